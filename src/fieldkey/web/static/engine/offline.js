import { mode } from "./mode.js";
import { root } from "./place.js";
import { retry } from "./retry.js";

const ended = (worker) =>
  new Promise((resolve) => {
    worker.addEventListener("statechange", () => ["activated", "redundant"].includes(worker.state) && resolve());
  });

/**
 * Keeps the app's files on the phone. On a first visit it waits for them, so that the key is downloaded only once.
 * Without HTTPS a browser offers none of this, and `onReady` is never called.
 */
export async function keepOffline({ onReady = () => {}, onUpdate = () => {} } = {}) {
  navigator.storage?.persist?.().catch(() => {});
  const workers = navigator.serviceWorker;
  if (!workers) return;
  let installed = Boolean(workers.controller);
  workers.addEventListener("controllerchange", () => {
    if (installed) onUpdate(() => location.reload());
    installed = true;
  });
  workers.ready.then(() => onReady());
  // Registered anew each time, since a browser forgets a first download that the signal cut short.
  async function look() {
    const registration = await workers.register(new URL("sw.js", root), { updateViaCache: "none" });
    await (registration?.installing ? ended(registration.installing) : registration?.update());
  }
  // With no signal, or a certificate that the browser does not trust, the page still works.
  const isPassing = (error) => error.name !== "SecurityError";
  const keepLooking = () => retry(look, isPassing).catch(() => {});
  addEventListener("online", keepLooking);
  const looked = keepLooking();
  if (mode === "local" && !(await workers.getRegistration(root).catch(() => null))?.active) await looked;
}
