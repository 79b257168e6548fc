// As fieldkey/images/decode.py: upright sRGB, shrunk by a whole factor. Browsers' own shrinking differs too much.
import { open } from "./upright.js";

const PIXELS_A_STRIP = 2e6; // a phone refuses a large canvas
const DEEP_DATA_PEAK = 64;

function factorFor(shorter, atLeast, isJpeg) {
  const draft = isJpeg ? ([8, 4, 2].find((scale) => shorter / atLeast >= scale) ?? 1) : 1;
  return draft * Math.max(1, Math.floor(Math.ceil(shorter / draft) / atLeast));
}

/** Whether this is a PNG of 16 bits a sample, of which a browser keeps the top 8. */
async function isDeepPng(blob) {
  const head = new Uint8Array(await blob.slice(0, 26).arrayBuffer());
  return head[1] === 0x50 && head[24] === 16;
}

/** RGBA: the colours on white, and the opacity. */
export async function decode(blob, atLeast, crop) {
  const head = new Uint8Array(await blob.slice(0, 2).arrayBuffer());
  const { bitmap, x, y, width, height } = await open(blob, crop);
  const factor = factorFor(Math.min(width, height), atLeast, head[0] === 0xff && head[1] === 0xd8);
  const small = { width: Math.ceil(width / factor), height: Math.ceil(height / factor) };
  small.data = new Uint8ClampedArray(small.width * small.height * 4);
  const rows = Math.min(height, factor * Math.ceil(PIXELS_A_STRIP / (width * factor)));
  const context = new OffscreenCanvas(width, rows).getContext("2d", { willReadFrequently: true });
  for (let top = 0; top < height; top += rows) {
    context.clearRect(0, 0, width, rows);
    context.drawImage(bitmap, -x, -y - top);
    shrinkInto(small, top / factor, context.getImageData(0, 0, width, Math.min(rows, height - top)), factor);
  }
  bitmap.close();
  // A microscope's 10 to 14 bits inside 16 reach a page nearly black, and their detail is lost.
  if ((await isDeepPng(blob)) && small.data.every((value, i) => i % 4 === 3 || value < DEEP_DATA_PEAK)) throw new RangeError("Too deep.");
  return small;
}

function shrinkInto(small, firstRow, { data, width, height }, factor) {
  let at = firstRow * small.width * 4;
  for (let top = 0; top < height; top += factor) {
    const bottom = Math.min(top + factor, height);
    for (let left = 0; left < width; left += factor) {
      const right = Math.min(left + factor, width), count = (right - left) * (bottom - top);
      let red = 0, green = 0, blue = 0, opacity = 0;
      for (let row = top; row < bottom; row++) {
        for (let i = (row * width + left) * 4, end = (row * width + right) * 4; i < end; i += 4) {
          const alpha = data[i + 3];
          red += data[i] * alpha;
          green += data[i + 1] * alpha;
          blue += data[i + 2] * alpha;
          opacity += alpha;
        }
      }
      const white = 255 - opacity / count;
      small.data[at++] = red / (255 * count) + white;
      small.data[at++] = green / (255 * count) + white;
      small.data[at++] = blue / (255 * count) + white;
      small.data[at++] = opacity / count;
    }
  }
}
