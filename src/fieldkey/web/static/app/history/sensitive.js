// The place that an export gives for a sensitive species, by the rules of fieldkey/records/sensitive.py.

import { labelKey } from "./folder-names.js";
import { namesOf } from "./names.js";

const DEGREES = 0.1;
const METRES_A_DEGREE = 111_700;

function couldBeSensitive(entry, names) {
  const { answer, correction, files, waiting, where } = entry;
  if (correction && [correction, ...names.namesakes(correction)].some((info) => info.sensitive)) return true;
  // Every version of the key counts, since a species may have been marked after the entry was made.
  const versions = names.keys.filter(({ name }) => name === entry.key.name || name === waiting?.keyName).flatMap((key) => key.classes);
  const marked = [...versions, ...names.classesOf(entry)].filter((info) => info.sensitive);
  if (!marked.length) return false;
  if (waiting || !answer.answer) return true; // nothing is ruled out
  if (files.length > 1) return true; // the candidates may lack what only one of the photos shows
  const written = labelKey([...files, correction?.label].join(" ").replaceAll("-", " "));
  const lacks = (list, value) => value && list?.length && !list.some((each) => labelKey(`${each}`) === labelKey(`${value}`));
  return marked.some(
    (info) =>
      info[answer.rank] === answer.answer ||
      answer.candidates.some(({ label }) => label === info.label) ||
      namesOf(info).some((name) => written.includes(name.replaceAll("-", " "))) ||
      // A local list keeps a species out of the candidates.
      lacks(info.regions, where?.region) ||
      lacks(info.months, where?.month),
  );
}

/** The entry's place, on a grid of about 11 km if it could be of a sensitive species. */
export function exportedPlace(entry, names) {
  const { place } = entry;
  if (!place || !couldBeSensitive(entry, names)) return place;
  const [latitude, longitude] = [place.latitude, place.longitude].map((angle) => Math.round(angle / DEGREES) * DEGREES);
  const widest = Math.cos((Math.max(0, Math.abs(latitude) - DEGREES / 2) * Math.PI) / 180);
  const reach = ((METRES_A_DEGREE * DEGREES) / 2) * Math.hypot(1, widest);
  return { latitude, longitude, accuracy: reach * (1 + Math.round((place.accuracy ?? 0) / reach)) };
}
