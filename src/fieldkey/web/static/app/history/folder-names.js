// Labels as folder names, by the rules of fieldkey/files.py and tables/labels.py.

export const MAX_NAME_LENGTH = 60; // four bytes a character still fit a file system's 255
const MAX_BYTES = 240;
const NOT_IN_A_NAME = /[/\\\p{Cc}\p{Cs}]/gu;
const DRIVE = /^([a-z]):/i;
const IGNORED =
  /^(\.|(thumbs\.db|desktop\.ini|__macosx|__pycache__|@eadir|#recycle|\$recycle\.bin|system volume information|lost\+found)$)/i;
const REFUSED_BY_WINDOWS = /[<>:"|?*]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;

export const normalLabel = (text) => text.normalize("NFC").trim();

/** Spellings with the same key are one label to `fieldkey train`. */
export const labelKey = (text) =>
  normalLabel(text)
    .toLowerCase()
    .replace(/[\s_]+/g, " ")
    .trim();

/** The label itself, unless it would lead out of the folder, be passed over or be too long. */
export function folderName(label) {
  const name = normalLabel(label).replace(NOT_IN_A_NAME, "_").replace(DRIVE, "$1_");
  const visible = !name || IGNORED.test(name) ? `_${name}` : name;
  return new Blob([visible]).size > MAX_BYTES ? [...visible].slice(0, MAX_NAME_LENGTH).join("").trim() : visible;
}

export const isPortableName = (label) =>
  folderName(label) === label && labelKey(label) !== "" && !REFUSED_BY_WINDOWS.test(label);

/** A folder for each label. One that had to be renamed never falls into another label's folder. */
export function assignFolders(labels) {
  const folders = new Map(labels.filter((label) => folderName(label) === label).map((label) => [label, label]));
  const taken = new Set([...folders.keys()].map(labelKey));
  for (const label of labels) {
    if (folders.has(label)) continue;
    let name = folderName(label);
    for (let number = 2; taken.has(labelKey(name)); number++) name = `${folderName(label)} (${number})`;
    taken.add(labelKey(name));
    folders.set(label, name);
  }
  return folders;
}
