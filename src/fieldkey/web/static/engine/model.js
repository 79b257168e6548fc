// Starts the worker that runs a key's graphs.
import { THREADS } from "./browser.js";
import { EngineError } from "./errors.js";
import { retry } from "./retry.js";

function startWorker() {
  const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  const waiting = [];
  let failure = null;
  worker.onmessage = ({ data }) => {
    const { resolve, reject } = waiting.shift();
    if (data.error) reject(new EngineError(data.error, data.detail));
    else resolve(data.result);
  };
  worker.onerror = (event) => {
    // An error with no message is a script that did not arrive.
    failure = Object.assign(new EngineError(event.message ? "unsupported" : "offline", event.message), { isPassing: !event.message });
    waiting.splice(0).forEach(({ reject }) => reject(failure));
  };
  const ask = (message) =>
    new Promise((resolve, reject) => {
      if (failure) return reject(failure);
      waiting.push({ resolve, reject });
      worker.postMessage(message);
    });
  return { ask, stop: () => worker.terminate() };
}

async function load(key, threads) {
  const worker = startWorker();
  try {
    await worker.ask({ key, threads });
    return worker;
  } catch (error) {
    worker.stop();
    // The runtime starts only once in a worker, so a single thread gets a new one.
    if (threads > 1) return load(key, 1);
    throw error;
  }
}

/** Gives a worker, with `ask(message)` and `stop()`, in which the key has passed its self-check. */
export const loadModel = (key) => retry(() => load(key, THREADS), (error) => error.isPassing);
