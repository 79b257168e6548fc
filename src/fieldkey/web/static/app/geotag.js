// When and where a photo was taken, from its EXIF, by the rules of fieldkey/images/geotags.py.

import { number, text, tiffTags } from "../engine/tiff-tags.js";

const MOST_BYTES = 32e6;
// The tags are a TIFF block: the file itself, or a part of a JPEG or HEIC, a PNG, or a WebP.
const BLOCK = /(?:^|Exif\0\0|eXIf|EXIF[^]{4})(?=II\*\0|MM\0\*)/;
const TAG = { details: 0x8769, gps: 0x8825, taken: 0x9003, digitised: 0x9004, offset: 0x9011 };
const GPS = { north: 1, latitude: 2, east: 3, longitude: 4, status: 9, error: 31 };
const TEXT = 2, FRACTIONS = 5, SIGNED_FRACTIONS = 10;
const AHEAD_OF_ANY_CLOCK_MS = 2 * 86_400_000;

/** Gives a function that reads one tag of the directory at `address`, by default the first. */
function directory(bytes, address) {
  const long = (at) => number(bytes, at, 4, bytes[0] === 0x49);
  const fields = new Map([...tiffTags(bytes, address)].map((field) => [field.tag, field]));
  return (tag) => {
    if (!fields.has(tag)) return undefined;
    const { type, at, start: from, count } = fields.get(tag), length = Math.min(count, 32);
    if (tag === TAG.details || tag === TAG.gps) return directory(bytes, long(at + 8));
    if (type === TEXT) return text(bytes, from, length).toUpperCase();
    if (type !== FRACTIONS && type !== SIGNED_FRACTIONS) return undefined;
    return Array.from({ length }, (_, n) => long(from + 8 * n) && long(from + 8 * n) / long(from + 8 * n + 4));
  };
}

/** A clock without a time zone is read in the phone's own. */
function timeOf(tags) {
  const details = tags(TAG.details) ?? tags;
  const [, date, clock] = /^(\d{4}\D\d\d\D\d\d)\D(\d\d:\d\d:\d\d)/.exec(details(TAG.taken) ?? details(TAG.digitised));
  const offset = /^[+-]\d\d:\d\d/.exec(details(TAG.offset))?.[0] ?? "";
  const time = Date.parse(`${date.replace(/\D/g, "-")}T${clock}${offset}`);
  return time < Date.now() + AHEAD_OF_ANY_CLOCK_MS ? time : null;
}

function placeOf(tags) {
  const gps = tags(TAG.gps);
  const degrees = ([whole, minutes = 0, seconds = 0]) => whole + minutes / 60 + seconds / 3600;
  // Without its hemisphere a number could be either of two places, so there is no default.
  const latitude = degrees(gps(GPS.latitude)) * { N: 1, S: -1 }[gps(GPS.north)[0]];
  const longitude = degrees(gps(GPS.longitude)) * { E: 1, W: -1 }[gps(GPS.east)[0]];
  const isFix = (latitude || longitude) && gps(GPS.status)?.[0] !== "V";
  const error = gps(GPS.error)?.[0];
  const accuracy = error > 0 && Number.isFinite(error) ? error : null;
  return isFix && Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 ? { latitude, longitude, accuracy } : null;
}

/** Gives `{time, place}`. What is missing, damaged or impossible is null. */
export async function readGeotag(blob) {
  const findTags = async () => {
    const bytes = await blob.slice(0, MOST_BYTES).arrayBuffer();
    const found = BLOCK.exec(new TextDecoder("latin1").decode(bytes));
    return directory(new Uint8Array(bytes, found.index + found[0].length));
  };
  const tags = findTags();
  const [time, place] = await Promise.all([timeOf, placeOf].map((read) => tags.then(read).catch(() => null)));
  return { time, place };
}
