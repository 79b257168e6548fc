// Everything that the screens need in order to identify, wherever that happens.
import { EngineError } from "./errors.js";
import { dropReplacedFiles, keyInUse, listKeys } from "./keys.js";
import { openLocal } from "./local.js";
import { mode } from "./mode.js";
import { openRemote } from "./remote.js";

export { EngineError, listKeys, mode };
export { exportedAt, supersedes } from "./copies.js";
export { gravestFirst } from "./decide.js";
export { fileOf, newerCopy, openKeyFile, removeKey, useKey } from "./keys.js";
export { keepOffline } from "./offline.js";
export { scope } from "./place.js";
export { setToken } from "./remote.js";
export { restored, writeBlobs } from "./storable.js";
export { upright } from "./upright.js";
export { writeZip } from "./zip.js";

let engine;

export async function openEngine() {
  if (typeof OffscreenCanvas === "undefined" && mode === "local") throw new EngineError("unsupported");
  engine = mode === "local" ? openLocal(await keyInUse()) : await openRemote();
  if (mode === "local") engine.ready.then(dropReplacedFiles).catch(() => {}); // the next start tries again
  return engine;
}

/** The profiles of all keys on the phone, latest export first. A server has one. */
export async function knownKeys() {
  if (mode === "server") return engine ? [engine.key] : [];
  return (await listKeys()).keys.map(({ about }) => about.profile);
}
