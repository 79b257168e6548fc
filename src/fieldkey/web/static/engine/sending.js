// What goes to a server for each photo: its own pixels where they fit, and never what else its file holds.
import { EngineError } from "./errors.js";
import { withoutMetadata } from "./metadata.js";
import { upright } from "./upright.js";

const LONGEST_SIDE = 4096; // of a canvas that every phone allows
const SHORTEST_SIDE = 300, QUALITY = 0.92;
// Goes in place of a file that can be neither cleaned nor drawn, and is answered as any file that is no photo.
const NO_PHOTO = new Blob(["not sent"]);

const encode = (canvas, type) => new Promise((resolve) => canvas.toBlob(resolve, type, QUALITY));

/** Draws the crop as large and as exactly as fits. Null if the browser cannot read the file. */
async function redrawn({ blob, crop }, mostBytes, isExact) {
  for (let side = LONGEST_SIDE; ; ) {
    const canvas = await upright(blob, side, crop).catch(() => null);
    if (!canvas) return null;
    let drawn = isExact && side === LONGEST_SIDE && (await encode(canvas, "image/png"));
    if (!drawn || drawn.size > mostBytes) drawn = await encode(canvas, "image/jpeg");
    if (drawn.size <= mostBytes || side < SHORTEST_SIDE) return drawn;
    side = Math.floor(Math.max(canvas.width, canvas.height) * 0.9 * Math.sqrt(mostBytes / drawn.size));
  }
}

/** Gives `{blob, crop}` for each photo, within `room` bytes in all. The smallest go first, and leave room for the rest. */
export async function toSend(photos, room) {
  const sent = [];
  for (const { blob, crop = null } of photos) sent.push({ blob: await withoutMetadata(blob), crop, original: blob });
  const size = ({ blob }) => blob?.size ?? Number.MAX_SAFE_INTEGER;
  const queue = [...sent].sort((one, other) => size(one) - size(other));
  for (const [place, photo] of queue.entries()) {
    const share = room / (queue.length - place);
    if (size(photo) > share) {
      const drawn = await redrawn({ blob: photo.original, crop: photo.crop }, share, !photo.blob || photo.crop);
      if (!drawn && photo.blob) throw new EngineError("too_large");
      Object.assign(photo, { blob: drawn ?? NO_PHOTO, crop: null });
    }
    room -= photo.blob.size;
  }
  return sent.map(({ blob, crop }) => ({ blob, crop }));
}
