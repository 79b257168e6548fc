// As fieldkey/backbones/preprocessing.py: from a decoded photo to the graph's input.
import { resize } from "./resize.js";

const MOST_CROPS = 12, LONGEST_PHOTO = 6, MOST_MASKED = 0.05, BLACK = 2;

export function prepare(photo, steps) {
  const squares = steps.kind === "crops" ? crops(photo, steps) : views(photo, steps);
  const side = Math.max(...squares.map((square) => square.width));
  const data = new Uint8Array(squares.length * side * side * 3);
  squares.forEach((square, index) => {
    for (let row = 0; row < square.height; row++) {
      for (let column = 0; column < square.width; column++) {
        const from = (row * square.width + (square.mirrored ? square.width - 1 - column : column)) * 4;
        const to = ((index * side + row) * side + column) * 3;
        for (let channel = 0; channel < 3; channel++) data[to + channel] = square.data[from + channel];
      }
    }
  });
  return { data, dims: [squares.length, side, side, 3] };
}

function views(photo, steps) {
  return (steps.views ?? [{ size: steps.size, share: 1 }]).map(({ size, share, mirrored }) => {
    const left = (photo.width * (1 - share)) / 2, top = (photo.height * (1 - share)) / 2;
    return { ...resize(photo, size, size, [left, top, photo.width - left, photo.height - top]), mirrored };
  });
}

function roundToEven(value) {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

function crops(photo, { size, decode_size: detail }) {
  const sides = [photo.width, photo.height];
  const onBlack = { ...photo, data: photo.data.map((value, i) => (value * photo.data[i | 3]) / 255) };
  const factor = Math.min(1, detail / Math.min(...sides), (detail * LONGEST_PHOTO) / Math.max(...sides));
  const image = resize(onBlack, ...sides.map((length) => Math.max(1, roundToEven(length * factor))));
  const side = Math.max(1, Math.min(image.width >> 1, image.height));
  const starts = (length, most) => {
    const count = Math.min(roundToEven(length / side), most);
    if (count <= 1) return [(length - side) >> 1];
    return Array.from({ length: count }, (_, i) => Math.trunc((i * (length - side)) / (count - 1)));
  };
  const lefts = starts(image.width, MOST_CROPS);
  const tops = starts(image.height, Math.floor(MOST_CROPS / lefts.length));
  const squares = tops.flatMap((top) => lefts.map((left) => cut(image, left, top, side)));
  const masked = squares.map(maskedShare), limit = Math.max(MOST_MASKED, Math.min(...masked));
  return squares.filter((_, index) => masked[index] <= limit).map((square) => resize(square, size, size));
}

function cut(image, left, top, side) {
  const data = new Uint8ClampedArray(side * side * 4);
  for (let row = 0; row < side; row++) {
    const start = ((top + row) * image.width + left) * 4;
    data.set(image.data.subarray(start, start + side * 4), row * side * 4);
  }
  return { data, width: side, height: side };
}

function maskedShare({ data, width }) {
  let black = 0;
  for (let row = 0; row < width; row += 2) {
    for (let at = row * width * 4; at < (row + 1) * width * 4; at += 8) {
      if (Math.max(data[at], data[at + 1], data[at + 2]) <= BLACK) black++;
    }
  }
  return black / Math.ceil(width / 2) ** 2;
}
