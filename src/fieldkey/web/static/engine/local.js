// Identify in this browser. The model runs in a worker, so that the page stays alive.
import { decidePhotos, showsAnswer, usableList } from "./decide.js";
import { download } from "./download.js";
import { EngineError } from "./errors.js";
import { readKeyFile } from "./key-file.js";
import { loadModel } from "./model.js";
import { isBusy } from "./retry.js";

export async function shippedKey() {
  const refusal = ({ status }) => Promise.reject(new EngineError(status && !isBusy(status) ? "no_key" : "offline"));
  return readKeyFile(await download("key.zip").catch(refusal));
}

// A phone has room for one model, so keys take turns: trying a file puts the key in use aside until its next photo.
let loaded = null, turn = Promise.resolve();

function withModel(blob, work = () => {}) {
  const result = turn.then(async () => {
    if (loaded?.blob !== blob) {
      await loaded?.worker.then(({ stop }) => stop(), () => {});
      loaded = { blob, worker: loadModel(blob) };
    }
    return work(await loaded.worker);
  });
  turn = result.catch(() => {});
  return result;
}

/** Rejects unless the key loads and passes its self-check on this device. */
export const checkKey = (blob) => withModel(blob);

export function openLocal({ blob, about, read, imported }) {
  const ready = checkKey(blob);
  ready.catch(() => {}); // whoever awaits it hears of the failure
  const readings = new WeakMap(), addresses = new Map();
  const ask = (message) => withModel(blob, (worker) => worker.ask(message));

  async function readPhoto({ blob, crop = null }) {
    const part = JSON.stringify(crop);
    if (readings.get(blob)?.part !== part) readings.set(blob, { part, reading: await ask({ photo: blob, crop }) });
    return readings.get(blob).reading;
  }

  return {
    mode: "local",
    key: about.profile,
    imported,
    ready,
    async photoUrl(path) {
      if (!addresses.has(path)) addresses.set(path, URL.createObjectURL(new Blob([await read(path)], { type: "image/jpeg" })));
      return addresses.get(path);
    },
    async identify(photos, options) {
      await ready;
      const found = [];
      for (const photo of photos) found.push(await readPhoto(photo));
      const where = usableList(about.profile.classes, options);
      const answer = { file: photos[0].blob.name ?? "", ...decidePhotos(found.filter(Boolean), about, where) };
      return {
        answer,
        where,
        maps: found.map((each) => (each && showsAnswer(each, answer, about) ? each.map : null)),
        unreadable: found.flatMap((each, index) => (each ? [] : [{ index }])),
      };
    },
  };
}
