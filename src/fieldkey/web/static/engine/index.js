// Everything that the screens need in order to identify, wherever that happens.
import { EngineError } from "./errors.js";
import { openLocal } from "./local.js";
import { mode } from "./mode.js";
import { openRemote } from "./remote.js";

export { EngineError };
export { gravestFirst } from "./decide.js";
export { forgetKeyFile, openKeyFile } from "./local.js";
export { keepOffline } from "./offline.js";
export { scope } from "./place.js";
export { setToken } from "./remote.js";
export { upright } from "./upright.js";
export { writeZip } from "./zip.js";

export async function openEngine() {
  if (typeof OffscreenCanvas === "undefined" && mode === "local") throw new EngineError("unsupported");
  return mode === "local" ? openLocal() : openRemote();
}
