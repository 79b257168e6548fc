// An entry is {id, time, place, correction, key, files, photos: [{id, copy, crop, map}], thumbnail}, and a finding once
// it has an answer. A correction is a class, or a number: {label, unit, value}. An entry may also have:
//   waiting: {keyName, where}  its photos are yet to be identified, so any answer is an earlier one
//   lostRegion                 the region that it waited with, which the key no longer had
//   undated                    `time` is only when it was added
//   unsent                     the server lacks its latest place or time

import { restored, scope, writeBlobs } from "../../engine/index.js";

const ENTRIES = "entries";
const ORIGINALS = "originals"; // apart from the entries, so that each large file is written once
const KEYS = "keys";
const ORIGINALS_BYTES = 500e6;

// The database's version is the number of steps. Add a step for each change, and never edit an old one.
const MIGRATIONS = [
  (database) => database.createObjectStore(ENTRIES, { keyPath: "id" }),
  (database) => {
    database.createObjectStore(ORIGINALS, { keyPath: ["entry", "photo"] });
    database.createObjectStore(KEYS, { keyPath: "id" });
  },
];

function open() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(`fieldkey-history:${scope}`, MIGRATIONS.length);
    request.onupgradeneeded = ({ oldVersion }) => {
      for (const migrate of MIGRATIONS.slice(oldVersion)) migrate(request.result, request.transaction);
    };
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** Each transaction has its own connection, so an idle tab never blocks a newer app's upgrade. */
async function transact(mode, names, work) {
  const database = await open();
  try {
    return await new Promise((resolve, reject) => {
      const transaction = database.transaction(names, mode);
      const request = work(...names.map((name) => transaction.objectStore(name)));
      transaction.oncomplete = () => resolve(restored(request?.result));
      transaction.onabort = () => reject(transaction.error);
    });
  } finally {
    database.close();
  }
}

const whenRead = (request, use) => void (request.onsuccess = () => use(restored(request.result)));
const originalsOf = (id) => IDBKeyRange.bound([id], [id, []]);

export async function readEntries() {
  const entries = await transact("readonly", [ENTRIES], (store) => store.getAll());
  return entries.sort((first, second) => second.time - first.time);
}

export const readEntry = (id) => transact("readonly", [ENTRIES], (store) => store.get(id));

/** An entry's full photos, by their ids. They hold their EXIF, so they must never be exported as they are. */
export async function readOriginals(id) {
  const originals = await transact("readonly", [ORIGINALS], (store) => store.getAll(originalsOf(id)));
  return new Map(originals.map(({ photo, blob }) => [photo, blob]));
}

/** `change` takes the stored entry, if any, and gives the one to store, if any. `added` are its new `{id, blob}`. */
export function updateEntry(id, change, added = []) {
  const update = (storable) => (entries, originals) =>
    whenRead(entries.get(id), (stored) => {
      const entry = change(stored);
      if (!entry) return;
      for (const { id: photo, blob } of added) originals.put(storable({ entry: id, photo, blob, added: Date.now() }));
      for (const old of stored?.photos ?? [])
        if (old.id && !entry.photos.some((photo) => photo.id === old.id)) originals.delete([id, old.id]);
      entries.put(storable(entry));
    });
  return writeBlobs((storable) => transact("readwrite", [ENTRIES, ORIGINALS], update(storable)));
}

export function deleteEntries(ids) {
  return transact("readwrite", [ENTRIES, ORIGINALS], (entries, originals) => {
    for (const id of ids) {
      entries.delete(id);
      originals.delete(originalsOf(id));
    }
  });
}

/** Lets the oldest full photos go, beyond `mostBytes`. One that waits, or has no smaller copy, always stays. */
export function trimOriginals(mostBytes = ORIGINALS_BYTES) {
  return transact("readwrite", [ENTRIES, ORIGINALS], (entries, originals) =>
    whenRead(originals.getAll(), (all) => {
      let bytes = 0;
      for (const { entry, photo, blob } of all.sort((first, second) => second.added - first.added)) {
        bytes += blob.size;
        if (bytes <= mostBytes) continue;
        whenRead(entries.get(entry), ({ waiting, photos }) => {
          if (!waiting && photos.some(({ id, copy }) => id === photo && copy)) originals.delete([entry, photo]);
        });
      }
    }),
  );
}

export const readKeys = () => transact("readonly", [KEYS], (store) => store.getAll());

export const writeKeys = (keys) => transact("readwrite", [KEYS], (store) => keys.forEach((key) => store.put(key)));
