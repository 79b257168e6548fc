// Copies a photo's file with only what fieldkey/images reads for its pixels: the compressed data, the orientation
// and the colour profile. Each format lists what stays, so that whatever is unknown goes.
import { number, orientationOf, text, tiffTags } from "./tiff-tags.js";
import { crc32 } from "./zip.js";

const BLANK = 0x20; // zeros would look like a failed copy
const ascii = (words) => Uint8Array.from(words, (letter) => letter.charCodeAt(0));
const digits = (value, length) => Uint8Array.from({ length }, (_, place) => value >>> (8 * (length - 1 - place)));
const joined = (...parts) => Uint8Array.from(parts.flatMap((part) => [...part]));

/** A new EXIF block with nothing but the orientation of the given one. */
function bareExif(block) {
  return joined(ascii("MM\0*"), [0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientationOf(block), 0, 0, 0, 0, 0, 0]);
}

function jpeg(bytes) {
  const nextMarker = (from) => {
    for (let at = bytes.indexOf(0xff, from); at >= 0; at = bytes.indexOf(0xff, at + 1)) {
      const code = bytes[at + 1];
      if (code > 1 && code < 0xff && (code < 0xd0 || code > 0xd7)) return at;
    }
    return bytes.length;
  };
  const parts = [bytes.subarray(0, 2)];
  const add = (code, body) => parts.push(joined([0xff, code], digits(body.length + 2, 2)), body);
  let hasExif = false;
  for (let at = nextMarker(2); at + 1 < bytes.length; ) {
    const code = bytes[at + 1];
    if (code === 0xd9) parts.push(bytes.subarray(at, at + 2));
    if (code === 0xd9 || code === 0xd8 || at + 4 > bytes.length) break; // further pictures and videos follow the end
    const end = at + 2 + number(bytes, at + 2, 2), body = bytes.subarray(at + 4, end), next = nextMarker(end);
    const is = (wanted, name) => code === wanted && text(body, 0, name.length) === name;
    if (code >= 0xc0 && code < 0xe0) parts.push(bytes.subarray(at, code === 0xda ? next : end));
    else if (is(0xe2, "ICC_PROFILE\0")) add(code, body);
    // These two say how the colours are coded.
    else if (is(0xe0, "JFIF\0")) add(code, joined(ascii("JFIF\0"), [1, 1, 0, 0, 1, 0, 1, 0, 0]));
    else if (is(0xee, "Adobe")) add(code, body.subarray(0, 12));
    else if (is(0xe1, "Exif\0\0") && !hasExif) add(code, joined(ascii("Exif\0\0"), bareExif(body)));
    hasExif ||= is(0xe1, "Exif\0\0");
    at = next;
  }
  return parts;
}

const PNG_CHUNKS = ["IHDR", "PLTE", "tRNS", "iCCP", "IDAT", "IEND"];

function png(bytes) {
  const parts = [bytes.subarray(0, 8)];
  for (let at = 8, name; name !== "IEND" && at + 8 <= bytes.length; ) {
    const end = at + 12 + number(bytes, at, 4);
    name = text(bytes, at + 4, 4);
    if (PNG_CHUNKS.includes(name)) parts.push(bytes.subarray(at, end));
    if (name === "eXIf") {
      const chunk = joined(ascii(name), bareExif(bytes.subarray(at + 8, end - 4)));
      parts.push(digits(chunk.length - 4, 4), chunk, digits(crc32(chunk), 4));
    }
    at = end;
  }
  return parts;
}

const WEBP_CHUNKS = ["VP8 ", "VP8L", "ALPH", "ICCP", "ANIM", "ANMF"];
const HAS_XMP = 4;

function webp(bytes) {
  const parts = [ascii("WEBP")], last = 8 + number(bytes, 4, 4, true);
  const missing = Math.max(0, last - bytes.length); // a file that is cut off stays so
  for (let at = 12; at + 8 <= Math.min(last, bytes.length); ) {
    const name = text(bytes, at, 4), length = number(bytes, at + 4, 4, true), end = at + 8 + length + (length % 2);
    if (name === "VP8X") bytes[at + 8] &= ~HAS_XMP;
    if (name === "VP8X" || WEBP_CHUNKS.includes(name)) parts.push(bytes.subarray(at, end));
    if (name === "EXIF") {
      const block = bareExif(bytes.subarray(at + 8, end));
      parts.push(ascii(name), digits(block.length, 4).reverse(), block);
    }
    at = end;
  }
  return [ascii("RIFF"), digits(parts.reduce((sum, part) => sum + part.length, missing), 4).reverse(), ...parts];
}

/** TIFF and HEIF point to their parts by offset, so what stays is copied to its own place in a blank file. */
function blankCopy(bytes) {
  const copy = new Uint8Array(bytes.length).fill(BLANK);
  return { copy, keep: (start, end) => start < bytes.length && copy.set(bytes.subarray(start, end), start) };
}

// The size, layout, compression, orientation and colours of the samples.
const TIFF_TAGS = [256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 284, 292, 293, 317, 320, 322, 323, 324, 325, 332, 338, 339, 347, 529, 530, 531, 532, 32997, 34675];
const DESCRIPTION = 270, SUBFILE_KIND = 254, SUBFILES = 330, DNG = 50706, OFFSETS_AND_LENGTHS = [[273, 279], [324, 325]];
const IMAGEJ_LENGTHS = 50838, IMAGEJ_BLOCKS = 50839, COLOUR_TABLES = 0x6c757473; // "luts"

/** All that a microscope's description says of its channels, where it has a page for each. */
function channelsIn(description) {
  const [imageJ] = description.match(/^channels=\d+$/m) ?? [];
  if (imageJ) return `ImageJ=1\n${imageJ}\n`;
  const [pixels] = description.match(/<(\w+:)?Pixels\s.*?<\/(\w+:)?Pixels>/s) ?? [];
  if (!pixels) return "";
  const sizes = pixels.split(">")[0].match(/\s(Size[CZT]="\d+"|DimensionOrder="[XYCZT]{5}")/g) ?? [];
  const colours = [...pixels.matchAll(/Channel\b[^>]*(\sColor="-?\d+")/g)].map(([, colour]) => `<Channel${colour}/>`);
  return `<OME><Pixels${sizes.join("")}>${colours.join("")}</Pixels></OME>`;
}

/** Yields the start and end of the index of ImageJ's blocks, and of those that give each channel its colour. */
function* imageJColours(lengths, { start }, read) {
  let at = start + lengths.value(0), block = 1;
  yield [start, at];
  for (let kind = start + 4; kind < start + lengths.value(0); kind += 8) {
    for (let count = read(kind + 4, 4); count > 0; count--) {
      const from = at;
      at += lengths.value(block++);
      if (read(kind, 4) === COLOUR_TABLES) yield [from, at];
    }
  }
}

function tiff(bytes) {
  const { copy, keep } = blankCopy(bytes), isLittle = bytes[0] === 0x49;
  const read = (at, length) => number(bytes, at, length, isLittle);
  const tagsAt = (directory) => new Map([...tiffTags(bytes, directory)].map((each) => [each.tag, each]));
  const first = tagsAt(), about = first.get(DESCRIPTION);
  // A RAW file's first picture is only a preview.
  if (first.has(DNG) || (first.has(SUBFILES) && first.get(SUBFILE_KIND)?.value(0) === 1)) return null;
  const channels = about && channelsIn(new TextDecoder().decode(bytes.subarray(about.start, about.start + about.length)));
  const seen = new Set();
  for (let directory = read(4, 4); directory && !seen.has(directory); ) {
    const tags = tagsAt(directory), next = directory + 2 + 12 * read(directory, 2);
    const described = channels && !seen.size ? [DESCRIPTION, IMAGEJ_LENGTHS, IMAGEJ_BLOCKS] : [];
    const kept = [...tags.values()].filter(({ tag }) => TIFF_TAGS.includes(tag) || described.includes(tag));
    for (const { tag, start, length } of kept) if (length > 4 && tag !== DESCRIPTION && tag !== IMAGEJ_BLOCKS) keep(start, start + length);
    for (const [offsets, lengths] of OFFSETS_AND_LENGTHS.map((pair) => pair.map((tag) => tags.get(tag)))) {
      for (let part = 0; part < (offsets?.count ?? 0); part++) keep(offsets.value(part), offsets.value(part) + lengths.value(part));
    }
    const count = isLittle ? [kept.length, 0] : [0, kept.length], onward = channels ? bytes.subarray(next, next + 4) : [0, 0, 0, 0];
    copy.set(joined(count, ...kept.map(({ at }) => bytes.subarray(at, at + 12)), onward), directory);
    seen.add(directory);
    directory = channels && read(next, 4);
  }
  keep(0, 8);
  if (!channels) return [copy];
  copy.fill(0, about.start, about.start + about.length).set(ascii(channels.slice(0, about.length)), about.start);
  if (first.has(IMAGEJ_BLOCKS)) for (const span of imageJColours(first.get(IMAGEJ_LENGTHS), first.get(IMAGEJ_BLOCKS), read)) keep(...span);
  return [copy];
}

const HEIF_BOXES = "ftyp pitm iloc iref ipma grpl hvcC av1C ispe pixi colr irot imir clap pasp auxC clli mdcv lsel a1op a1lx".split(" ");
const HEIF_PICTURES = ["hvc1", "av01", "grid", "iden", "iovl", "tmap"];

function* boxes(bytes, from, to) {
  for (let at = from; at + 8 <= to; ) {
    const size = number(bytes, at, 4), start = at + (size === 1 ? 16 : 8);
    const end = size === 1 ? at + number(bytes, at + 8, 8) : size ? at + size : to;
    if (end < start) return;
    yield { name: text(bytes, at + 4, 4), at, start, end: Math.min(end, to) };
    at = end;
  }
}

/** Yields each item's id, and the start and end of each of its parts in the file. */
function* heifItems(bytes, { iloc, idat }) {
  let at = iloc.start;
  const take = (length) => number(bytes, (at += length) - length, length);
  const version = take(4) >>> 24, sizes = take(2), idSize = version < 2 ? 2 : 4;
  const [offsetSize, lengthSize, baseSize, indexSize] = [12, 8, 4, 0].map((shift) => (sizes >> shift) & 15);
  for (let items = take(idSize); items > 0; items--) {
    const id = take(idSize), method = version ? take(2) & 15 : 0, source = take(2);
    if (method > 1 || source || !lengthSize) throw new RangeError("The item lies elsewhere.");
    const base = take(baseSize) + (method ? idat.start : 0);
    const parts = Array.from({ length: take(2) }, () => {
      take(version ? indexSize : 0);
      const start = base + take(offsetSize);
      return [start, start + take(lengthSize)];
    });
    yield { id, parts };
  }
}

function heif(bytes) {
  const { copy, keep } = blankCopy(bytes), found = {}, kinds = new Map();
  let last = 0;
  const visit = (from, to) => {
    for (const box of boxes(bytes, from, to)) {
      const { name, at, start, end } = box;
      found[name] ??= box;
      const inner = { meta: 4, iprp: 0, ipco: 0, iinf: bytes[start] ? 8 : 6 }[name];
      keep(at, HEIF_BOXES.includes(name) ? end : start + (inner ?? 0));
      if (inner !== undefined) visit(start + inner, end);
      else if (name === "hdlr") copy.fill(0, start, end).set(bytes.subarray(start, start + 12), start);
      else if (name === "infe") {
        const idSize = bytes[start] < 3 ? 2 : 4, title = start + 10 + idSize;
        kinds.set(number(bytes, start + 4, idSize), text(bytes, title - 4, 4));
        keep(start, end);
        copy.fill(BLANK, title, Math.min(end, bytes.indexOf(0, title)));
      } else if (![...HEIF_BOXES, "mdat", "idat"].includes(name)) copy.set(ascii("free"), at + 4);
      if (name === "meta" || name === "mdat") last = Math.max(last, end);
    }
  };
  visit(0, bytes.length);
  if (found.moov) return null; // a sequence, whose frames are no items
  const { iref } = found;
  for (const { name, start } of iref ? boxes(bytes, iref.start + 4, iref.end) : []) {
    if (name === "thmb") kinds.delete(number(bytes, start, bytes[iref.start] ? 4 : 2));
  }
  for (const { id, parts } of heifItems(bytes, found)) {
    if (HEIF_PICTURES.includes(kinds.get(id))) for (const [start, end] of parts) keep(start, end);
    if (kinds.get(id) !== "Exif") continue;
    // Decoders refuse an EXIF item that is blank.
    const [[start, end]] = parts, block = bareExif(bytes.subarray(start + 4 + number(bytes, start, 4), end));
    copy.set(joined([0, 0, 0, 0], block).subarray(0, end - start), start);
  }
  return [copy.subarray(0, last)];
}

const FORMATS = [
  [/^\xff\xd8\xff/, jpeg],
  [/^\x89PNG/, png],
  [/^RIFF....WEBP/s, webp],
  [/^(II\*\0|MM\0\*)(?!....CR)/s, tiff],
  [/^....ftyp(avi[fs]|he[iv][cxms]|m[is]f1)/s, heif],
];

/** Null for a file that cannot be cleaned. */
export async function withoutMetadata(blob) {
  try {
    const head = text(new Uint8Array(await blob.slice(0, 12).arrayBuffer()), 0, 12);
    const clean = FORMATS.find(([start]) => start.test(head))?.[1];
    const parts = clean?.(new Uint8Array(await blob.arrayBuffer()));
    return parts ? new Blob(parts) : null;
  } catch {
    return null;
  }
}
