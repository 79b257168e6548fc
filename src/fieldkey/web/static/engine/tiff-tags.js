// Reads the tags of a TIFF file or an EXIF block, which share one layout.

const ORIENTATION = 0x112;

export const text = (bytes, at, length) => String.fromCharCode(...bytes.subarray(at, at + length));

export function number(bytes, at, length, isLittle = false) {
  if (at + length > bytes.length) throw new RangeError("The file is cut off.");
  let value = 0;
  for (let place = 0; place < length; place++) value = value * 256 + bytes[at + (isLittle ? length - 1 - place : place)];
  return value;
}

const TYPE_SIZES = [0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4];

/** Yields the tags of a directory of a TIFF or an EXIF block, by default the first, with where each one and its values lie. */
export function* tiffTags(bytes, directory) {
  const read = (at, length) => number(bytes, at, length, bytes[0] === 0x49);
  directory ??= read(4, 4);
  for (let index = 0; index < read(directory, 2); index++) {
    const at = directory + 2 + 12 * index, type = read(at + 2, 2), size = TYPE_SIZES[type] ?? 0, count = read(at + 4, 4);
    const start = size * count > 4 ? read(at + 8, 4) : at + 8;
    yield { tag: read(at, 2), type, at, start, count, length: size * count, value: (place) => read(start + place * size, size) };
  }
}

/** The orientation that an EXIF block gives, or else 1. */
export function orientationOf(block) {
  let orientation = 1;
  try {
    while (text(block, 0, 4) === "Exif") block = block.subarray(6); // some writers put this first
    for (const { tag, value } of tiffTags(block)) if (tag === ORIENTATION && value(0) <= 8) orientation = value(0);
  } catch {
    // Nonsense in the tags does not spoil the photo.
  }
  return orientation;
}
