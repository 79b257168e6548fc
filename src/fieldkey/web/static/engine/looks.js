// As fieldkey/key/looks.py, this takes a key's looks at a photo in turn, until one is sure.
import { isIdentified } from "./decide.js";

const MAP_SIDE = 64; // cells over the whole photo, into which a crop's map is laid
const WHOLE = { left: 0, top: 0, right: 1, bottom: 1 };

/** The reading that the answer rests on. `read(look, crop)` runs one look on a part of the full-size photo. */
export async function takeLooks(first, crop, read, about) {
  let reading = first;
  for (const look of about.looks ?? []) {
    if (isIdentified(reading, about)) break;
    const box = reading.subjectBox;
    if (look.view === "whole") {
      const { logits, probabilities, taxonProbabilities, hazardProbability, matchDistances } = await read(look, crop);
      reading = { ...reading, logits, probabilities, taxonProbabilities, hazardProbability, matchDistances };
    } else {
      if ((box.right - box.left) * (box.bottom - box.top) > look.max_area) break;
      const closer = await read(look, within(crop ?? WHOLE, box));
      if (!(closer.subjectDistance < reading.subjectDistance)) break;
      reading = { ...closer, subjectBox: within(box, closer.subjectBox), map: closer.map && laidIn(closer.map, box) };
    }
    // A later look never lifts the warning: a crop may have left a second animal out.
    reading.hazardProbability = Math.max(reading.hazardProbability, about.thresholds.min_hazard);
  }
  return reading;
}

/** Turns a box from shares of `outer` into shares of the picture that `outer` lies in. */
function within(outer, { left, top, right, bottom }) {
  const x = (share) => outer.left + share * (outer.right - outer.left);
  const y = (share) => outer.top + share * (outer.bottom - outer.top);
  return { left: x(left), top: y(top), right: x(right), bottom: y(bottom) };
}

/** Lays a crop's map into its place in an empty map of the whole photo. */
function laidIn(map, { left, top, right, bottom }) {
  const sources = (from, to, count) => {
    const start = Math.floor(from * MAP_SIDE), length = Math.ceil(to * MAP_SIDE) - start;
    return Array.from({ length: MAP_SIDE }, (_, cell) => Math.floor(((cell + 0.5 - start) / length) * count));
  };
  const columns = sources(left, right, map[0].length);
  return sources(top, bottom, map.length).map((row) => columns.map((column) => map[row]?.[column] ?? 0));
}
