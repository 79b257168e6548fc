import { parts } from "./mode.js";
import { root } from "./place.js";
import { fetchWhole } from "./retry.js";

/** Gives one of the app's files as a blob, put together again if the export cut it into parts. */
export async function download(name) {
  const blobs = [];
  for (const part of parts[name] ?? [name]) blobs.push(await fetchWhole(new URL(part, root)));
  return new Blob(blobs);
}
