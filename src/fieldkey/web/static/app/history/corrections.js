import { writeZip } from "../../engine/index.js";
import { jpegCopy } from "../files.js";
import { csvFile } from "./csv.js";
import { assignFolders, labelKey } from "./folder-names.js";
import { readOriginals } from "./store.js";

const CROP_SIDE = 1600;

export const corrected = (entries) => entries.filter((entry) => entry.correction && entry.photos.some(({ copy }) => copy));

/** LABEL/specimen-ID/N.jpg. Where a label cannot be a folder's name, `labels.csv` gives its true spelling. */
export async function correctionsZip(entries) {
  const folders = assignFolders(entries.map((entry) => entry.correction.label));
  // A label named "train" would be read as a split, unless it lies inside a real one.
  const root = [...folders.values()].some((name) => /^train(ing)?$/.test(labelKey(name))) ? "train/" : "";
  const files = [];
  const rows = [["file", "label", "specimen"]];
  for (const { id, correction, photos } of entries) {
    const originals = await readOriginals(id);
    for (const [index, { id: photo, copy, crop }] of photos.filter(({ copy }) => copy).entries()) {
      const name = `${root}${folders.get(correction.label)}/specimen-${id}/${index + 1}.jpg`;
      files.push({ name, blob: crop ? await jpegCopy(originals.get(photo) ?? copy, CROP_SIDE, crop) : copy });
      rows.push([`./${name}`, correction.label, `specimen-${id}`]);
    }
  }
  if ([...folders].some(([label, name]) => label !== name)) files.push({ name: "labels.csv", blob: csvFile(rows) });
  return writeZip(files);
}
