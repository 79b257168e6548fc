import { writeZip } from "../../engine/index.js";
import { jpegCopy } from "../files.js";
import { hasValue } from "../values.js";
import { csvFile } from "./csv.js";
import { assignFolders, labelKey } from "./folder-names.js";
import { readOriginals } from "./store.js";

const CROP_SIDE = 1600;

/** The corrected entries, by the name of their number, and under "" those with a class. Each set trains another key. */
export function corrected(entries) {
  const sets = new Map();
  for (const entry of entries.filter(({ correction, photos }) => correction && photos.some(({ copy }) => copy))) {
    const name = hasValue(entry.correction) ? entry.correction.label : "";
    (sets.get(name) ?? sets.set(name, []).get(name)).push(entry);
  }
  return sets;
}

/**
 * LABEL/specimen-ID/N.jpg. Where a label cannot be a folder's name, `labels.csv` gives its true spelling.
 * The label of a number is its name, and `values.csv` holds the numbers.
 */
export async function correctionsZip(entries) {
  const folders = assignFolders(entries.map((entry) => entry.correction.label));
  // A label named "train" would be read as a split, unless it lies inside a real one.
  const root = [...folders.values()].some((name) => /^train(ing)?$/.test(labelKey(name))) ? "train/" : "";
  const files = [];
  const quantity = hasValue(entries[0].correction) && entries[0].correction.label;
  const rows = [["file", quantity || "label", "specimen"]];
  for (const { id, correction, photos } of entries) {
    const originals = await readOriginals(id);
    for (const [index, { id: photo, copy, crop }] of photos.filter(({ copy }) => copy).entries()) {
      const name = `${root}${folders.get(correction.label)}/specimen-${id}/${index + 1}.jpg`;
      files.push({ name, blob: crop ? await jpegCopy(originals.get(photo) ?? copy, CROP_SIDE, crop) : copy });
      rows.push([`./${name}`, quantity ? `${correction.value}${correction.unit}` : correction.label, `specimen-${id}`]);
    }
  }
  if (quantity) files.push({ name: "values.csv", blob: csvFile(rows) });
  else if ([...folders].some(([label, name]) => label !== name)) files.push({ name: "labels.csv", blob: csvFile(rows) });
  return writeZip(files);
}
