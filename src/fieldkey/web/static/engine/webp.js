// Some browsers follow a WebP's EXIF orientation and some do not, so it is hidden from them all and followed here.
import { orientationOf } from "./tiff-tags.js";

// For each orientation, how a stored pixel's x and y move: the first four numbers of a canvas transform.
const TURNS = { 2: [-1, 0, 0, 1], 3: [-1, 0, 0, -1], 4: [1, 0, 0, -1], 5: [0, 1, 1, 0], 6: [0, 1, -1, 0], 7: [0, -1, -1, 0], 8: [0, -1, 1, 0] };

export async function webpBitmap(blob) {
  const view = new DataView(await blob.arrayBuffer());
  let turn;
  for (let at = 12; at + 8 < view.byteLength; at += 8 + Math.ceil(view.getUint32(at + 4, true) / 2) * 2) {
    if (view.getUint32(at) !== 0x45584946) continue; // "EXIF"
    view.setUint8(at, 0x58);
    turn = TURNS[orientationOf(new Uint8Array(view.buffer, at + 8))];
  }
  const stored = await createImageBitmap(new Blob([view]));
  if (!turn) return stored;
  const [width, height] = turn[0] ? [stored.width, stored.height] : [stored.height, stored.width];
  const canvas = Object.assign(globalThis.document?.createElement("canvas") ?? new OffscreenCanvas(1, 1), { width, height });
  const context = canvas.getContext("2d");
  context.setTransform(...turn, turn[0] + turn[2] < 0 ? width : 0, turn[1] + turn[3] < 0 ? height : 0);
  context.drawImage(stored, 0, 0);
  stored.close();
  return createImageBitmap(canvas);
}
