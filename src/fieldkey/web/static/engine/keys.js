// The keys on this phone: the app's own and those opened from files. A key is {slot, blob, about, read, imported}.
import { exportedAt, isSameCopy, isSameKey, mayBeNewer, supersedes } from "./copies.js";
import { changeKept, readKept } from "./kept-key.js";
import { readKeyFile } from "./key-file.js";
import { checkKey, shippedKey } from "./local.js";

const OWN = "app";

const edition = ({ about }) => `${about.profile.id} ${exportedAt(about)}`;
const choiceOf = ({ slot, about }, keys) => ({ slot, passedOver: keys.filter((key) => supersedes(key.about, about)).map(edition) });

let shipped;

/** The keys, latest export first. `inUse` is missing only where the app's own key failed, and `failure` says why. */
export async function listKeys() {
  shipped ??= shippedKey();
  shipped.catch(() => {}); // it may fail before it is awaited below
  const { choice, files } = await readKept().catch(() => ({ choice: {}, files: {} })); // storage may be forbidden
  const opening = [[OWN, shipped], ...Object.entries(files).map(([slot, blob]) => [slot, readKeyFile(blob)])];
  const opened = await Promise.allSettled(
    opening.map(async ([slot, key]) => ({ ...(await key), slot, imported: slot !== OWN })),
  );
  const own = opened[0].value, all = opened.flatMap(({ value }) => value ?? []);
  const twins = all.filter((key) => own && key.imported && isSameCopy(key.about, own.about));
  const keys = all.filter((key) => !twins.includes(key)).sort((a, b) => exportedAt(b.about) - exportedAt(a.about));
  const chosen = keys.find(({ slot }) => slot === choice.slot) ?? own;
  // The choice stands until a newer copy arrives that the person has not passed over.
  const passedOver = chosen?.slot === choice.slot ? choice.passedOver : [];
  const newer = chosen && keys.find((key) => supersedes(key.about, chosen.about) && !passedOver.includes(edition(key)));
  return { keys, twins, inUse: newer ?? chosen, failure: opened[0].reason };
}

export async function keyInUse() {
  const { inUse, failure } = await listKeys();
  if (!inUse) throw failure;
  return inUse;
}

/** Once the app's own key has passed its self-check, its older files go, so that none can come back into use. */
export async function dropReplacedFiles() {
  const { keys, twins, inUse } = await listKeys();
  if (inUse.imported) return;
  const replaced = [...twins, ...keys.filter(({ about }) => supersedes(inUse.about, about))];
  if (replaced.length) await changeKept({ remove: replaced.map(({ slot }) => slot) });
}

/** The other copy of a key that has, or may have, later advice or a later notice. */
export const newerCopy = ({ about }, keys) =>
  keys.find((key) => mayBeNewer(key.about, about) && exportedAt(key.about) >= exportedAt(about));

/** Takes effect when the app next starts. */
export const useKey = async (key) => changeKept({ choice: choiceOf(key, (await listKeys()).keys) });

/** Where the key was in use, another copy of it takes over if there is one, and else the app's own key. */
export async function removeKey(key) {
  const { keys, inUse } = await listKeys();
  const others = keys.filter(({ slot }) => slot !== key.slot);
  const next = inUse?.slot === key.slot ? others.find(({ about }) => isSameKey(about, key.about)) : inUse;
  await changeKept({ remove: [key.slot], choice: next && choiceOf(next, others) });
}

/**
 * Keeps a key that passes its self-check in place of its older files, and chooses it. Gives whether it did.
 * Where the phone's copy may be the newer, `confirm(file's key, phone's key)` decides, and both copies stay.
 */
export async function openKeyFile(file, confirm = () => false) {
  const opened = await readKeyFile(file), { keys } = await listKeys();
  const rival = keys.find(({ about }) => mayBeNewer(about, opened.about));
  if (rival && !(await confirm(opened, rival))) return false;
  const blob = new Blob([await file.arrayBuffer()]); // the file itself may be deleted
  await checkKey(blob);
  // Stored even where a file of it is there, which may be damaged.
  const twin = keys.find(({ about }) => isSameCopy(about, opened.about));
  const slot = twin?.slot ?? `file ${crypto.getRandomValues(new Uint32Array(2)).join("")}`;
  await changeKept({
    add: slot === OWN ? {} : { [slot]: blob },
    remove: keys.filter((key) => key.imported && supersedes(opened.about, key.about)).map((key) => key.slot),
    choice: choiceOf({ ...opened, slot }, keys),
  });
  return true;
}

export const fileOf = ({ blob, about }) => new File([blob], `${about.profile.name}.key.zip`, { type: "application/zip" });
