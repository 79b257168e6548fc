// Zip files without compression: photos and weights do not shrink.
const LOCAL = 0x04034b50, CENTRAL = 0x02014b50, END = 0x06054b50;
const UTF8_NAMES = 0x800;
const MOST_FILES = 0xffff, MOST_BYTES = 0xffffffff;

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

export function crc32(bytes) {
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = CRC_TABLE[(crc ^ bytes[i]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

/** Little-endian fields, each as [size in bytes, value]. */
function record(...fields) {
  return Uint8Array.from(fields.flatMap(([size, value]) => Array.from({ length: size }, (_, i) => value >>> (8 * i))));
}

export async function writeZip(files) {
  const now = new Date();
  const time = (now.getHours() << 11) | (now.getMinutes() << 5);
  const date = ((now.getFullYear() - 1980) << 9) | ((now.getMonth() + 1) << 5) | now.getDate();
  const parts = [], directory = [];
  let offset = 0;
  for (const { name, blob } of files) {
    const encoded = new TextEncoder().encode(name);
    const crc = crc32(new Uint8Array(await blob.arrayBuffer()));
    const shared = [[2, 20], [2, UTF8_NAMES], [2, 0], [2, time], [2, date], [4, crc], [4, blob.size], [4, blob.size],
      [2, encoded.length], [2, 0]];
    parts.push(record([4, LOCAL], ...shared), encoded, blob);
    // Marked as made on Unix, or Info-ZIP's unzip reads the names in a DOS code page.
    directory.push(record([4, CENTRAL], [2, 0x314], ...shared, [2, 0], [2, 0], [2, 0], [4, 0o100644 << 16], [4, offset]), encoded);
    offset += 30 + encoded.length + blob.size;
  }
  if (files.length > MOST_FILES || offset > MOST_BYTES) throw new RangeError("Too much for one zip file.");
  const listing = new Blob(directory);
  const end = record([4, END], [4, 0], [2, files.length], [2, files.length], [4, listing.size], [4, offset], [2, 0]);
  return new Blob([...parts, listing, end], { type: "application/zip" });
}

/** Gives a function that reads one file's bytes by name. Both throw on anything damaged or compressed. */
export async function readZip(blob) {
  const view = async (start, end) => new DataView(await blob.slice(start, end).arrayBuffer());
  const end = await view(blob.size - 22, blob.size);
  if (end.getUint32(0, true) !== END) throw new Error("The zip file is cut off.");
  const directory = await view(end.getUint32(16, true), blob.size - 22);
  const entries = new Map();
  for (let at = 0; at < directory.byteLength; ) {
    const short = (offset) => directory.getUint16(at + offset, true);
    const long = (offset) => directory.getUint32(at + offset, true);
    const name = new TextDecoder().decode(new Uint8Array(directory.buffer, at + 46, short(28)));
    entries.set(name, { crc: long(16), size: long(20), offset: long(42) });
    at += 46 + short(28) + short(30) + short(32);
  }
  return async (name) => {
    const { crc, size, offset } = entries.get(name);
    const header = await view(offset, offset + 30);
    const start = offset + 30 + header.getUint16(26, true) + header.getUint16(28, true);
    const bytes = new Uint8Array(await blob.slice(start, start + size).arrayBuffer());
    if (crc32(bytes) !== crc) throw new Error(`${name} is damaged.`);
    return bytes;
  };
}
