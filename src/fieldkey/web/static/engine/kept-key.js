// The key files that a person opened, and which key they chose, kept between visits.
import { scope } from "./place.js";
import { restored, writeBlobs } from "./storable.js";

const STORE = "files", CHOICE = "choice";
const RELEASED = "key"; // the slot of the first release's one file, which was in use whenever it was there

function transact(access, work) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(`${scope}:key`, 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(STORE, access);
      const result = work(transaction.objectStore(STORE));
      transaction.oncomplete = () => resolve(result);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close();
    };
  });
}

/** `choice.passedOver` names the newer copies that were on the phone when the person chose `choice.slot`. */
export async function readKept() {
  const [slots, values] = await transact("readonly", (store) => [store.getAllKeys(), store.getAll()]);
  const stored = Object.fromEntries(slots.result.map((slot, index) => [slot, restored(values.result[index])]));
  const { [CHOICE]: choice = { slot: RELEASED, passedOver: [] }, ...files } = stored;
  return { choice, files };
}

/** Makes all of the changes or none, so that a full phone loses no key. */
export const changeKept = ({ choice, add = {}, remove = [] }) =>
  writeBlobs((storable) =>
    transact("readwrite", (store) => {
      for (const slot of remove) store.delete(slot);
      for (const [slot, value] of Object.entries({ ...storable(add), ...(choice && { [CHOICE]: choice }) })) store.put(value, slot);
    }),
  );
