// When and where a photo was taken, from its EXIF, by the rules of fieldkey/images/geotags.py.

const MOST_BYTES = 32e6;
// The tags are a TIFF block: the file itself, or a part of a JPEG or HEIC, a PNG, or a WebP.
const BLOCK = /(?:^|Exif\0\0|eXIf|EXIF[^]{4})(?=II\*\0|MM\0\*)/;
const TAG = { details: 0x8769, gps: 0x8825, taken: 0x9003, digitised: 0x9004, offset: 0x9011 };
const GPS = { north: 1, latitude: 2, east: 3, longitude: 4, status: 9, error: 31 };
const TEXT = 2, FRACTIONS = 5, SIGNED_FRACTIONS = 10;
const AHEAD_OF_ANY_CLOCK_MS = 2 * 86_400_000;

/** Gives a function that reads one tag of the directory whose address is stored at `pointer`. */
function directory(view, pointer) {
  const little = view.getUint8(0) === 0x49;
  const short = (at) => view.getUint16(at, little), long = (at) => view.getUint32(at, little);
  const start = long(pointer);
  const fields = new Map(Array.from({ length: short(start) }, (_, n) => start + 2 + 12 * n).map((at) => [short(at), at]));
  return (tag) => {
    const at = fields.get(tag);
    if (!at) return undefined;
    if (tag === TAG.details || tag === TAG.gps) return directory(view, at + 8);
    const type = short(at + 2), length = Math.min(long(at + 4), 32);
    const from = type === TEXT && length <= 4 ? at + 8 : long(at + 8);
    if (type === TEXT) return String.fromCharCode(...Array.from({ length }, (_, n) => view.getUint8(from + n))).toUpperCase();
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
    return directory(new DataView(bytes, found.index + found[0].length), 4);
  };
  const tags = findTags();
  const [time, place] = await Promise.all([timeOf, placeOf].map((read) => tags.then(read).catch(() => null)));
  return { time, place };
}
