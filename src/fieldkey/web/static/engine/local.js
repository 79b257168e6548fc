// Identify in this browser. The model runs in a worker, so that the page stays alive.
import { decidePhotos } from "./decide.js";
import { EngineError } from "./errors.js";
import { forgetKey, keepKey, keptKey } from "./kept-key.js";
import { readKeyFile } from "./key-file.js";
import { root } from "./place.js";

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
    failure = new EngineError(navigator.onLine ? "unsupported" : "offline", event.message);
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

async function shippedKey() {
  let blob;
  try {
    const response = await fetch(new URL("key.zip", root));
    if (!response.ok) throw new EngineError("no_key");
    blob = await response.blob();
  } catch (error) {
    throw error instanceof EngineError ? error : new EngineError("offline");
  }
  return readKeyFile(blob);
}

/** A key that the person opened stands, until the app brings a later one of the same name. */
async function chooseKey() {
  const kept = await keptKey().then((blob) => blob && readKeyFile(blob)).catch(() => null);
  if (!kept) return { ...(await shippedKey()), imported: false };
  const shipped = await shippedKey().catch(() => null);
  const [ours, theirs] = [shipped?.about.profile, kept.about.profile];
  const outdated = ours?.name === theirs.name && ours.created > theirs.created;
  return outdated ? { ...shipped, imported: false } : { ...kept, imported: true };
}

export async function openLocal() {
  const { blob, about, read, imported } = await chooseKey();
  const worker = startWorker();
  const ready = worker.ask({ key: blob });
  ready.catch(() => {}); // whoever awaits it hears of the failure
  const readings = new WeakMap(), addresses = new Map();

  async function readPhoto({ blob, crop = null }) {
    const part = JSON.stringify(crop);
    if (readings.get(blob)?.part !== part) readings.set(blob, { part, reading: await worker.ask({ photo: blob, crop }) });
    return readings.get(blob).reading;
  }

  return {
    mode: "local",
    key: about.profile,
    imported,
    ready,
    keyFile: async () => new File([blob], `${about.profile.name}.key.zip`, { type: "application/zip" }),
    async photoUrl(path) {
      if (!addresses.has(path)) addresses.set(path, URL.createObjectURL(new Blob([await read(path)], { type: "image/jpeg" })));
      return addresses.get(path);
    },
    async identify(photos) {
      await ready;
      const found = [];
      for (const photo of photos) found.push(await readPhoto(photo));
      const answer = { file: photos[0].blob.name ?? "", ...decidePhotos(found.filter(Boolean), about) };
      return {
        answer,
        maps: found.map((each) => (each && about.labels[each.mapped] === answer.best_match ? each.map : null)),
        unreadable: found.flatMap((each, index) => (each ? [] : [{ index }])),
      };
    },
  };
}

/** Only a key that passes its self-check takes the place of the one in use. */
export async function openKeyFile(file) {
  await readKeyFile(file);
  const copy = new Blob([await file.arrayBuffer()]); // the file itself may be deleted
  const worker = startWorker();
  await worker.ask({ key: copy }).finally(worker.stop);
  await keepKey(copy);
}

export const forgetKeyFile = forgetKey;
