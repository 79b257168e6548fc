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

function crops(photo, { size, trimmed }) {
  const onBlack = { ...photo, data: photo.data.map((value, i) => (value * photo.data[i | 3]) / 255) };
  const trunk = trimmed ? trim(onBlack) : onBlack;
  const sides = [trunk.width, trunk.height], detail = 2 * size;
  const factor = Math.min(1, detail / Math.min(...sides), (detail * LONGEST_PHOTO) / Math.max(...sides));
  const image = resize(trunk, ...sides.map((length) => Math.max(1, roundToEven(length * factor))));
  const side = Math.max(1, Math.min(image.width >> 1, image.height));
  const starts = (length, most) => {
    const count = Math.min(roundToEven(length / side), most);
    if (count <= 1) return [(length - side) >> 1];
    return Array.from({ length: count }, (_, i) => Math.trunc((i * (length - side)) / (count - 1)));
  };
  const onTrunk = (top, left) => {
    const [first, end] = span(shownShares(cut(image, 0, top, image.width, side)).columns, (share) => share >= 1 - MOST_MASKED);
    const inside = end - first >= side ? Math.min(Math.max(left, first), end - side) : (first + end - side) >> 1;
    return Math.min(Math.max(inside, 0), image.width - side);
  };
  const lefts = starts(image.width, MOST_CROPS);
  const tops = starts(image.height, Math.floor(MOST_CROPS / lefts.length));
  const squares = tops.flatMap((top) => lefts.map((left) => cut(image, trimmed ? onTrunk(top, left) : left, top, side, side)));
  const masked = squares.map(maskedShare), limit = Math.max(MOST_MASKED, Math.min(...masked));
  return squares.filter((_, index) => masked[index] <= limit).map((square) => resize(square, size, size));
}

function trim(image) {
  const counts = (share) => share > MOST_MASKED;
  const [left, right] = span(shownShares(image).columns, counts);
  const strip = cut(image, left, 0, right - left, image.height);
  const [top, bottom] = span(shownShares(strip).rows, counts);
  return cut(strip, 0, top, strip.width, bottom - top);
}

/** The share of each column and of each row that is not masked. */
function shownShares({ data, width, height }) {
  const columns = new Float64Array(width), rows = new Float64Array(height);
  for (let row = 0, at = 0; row < height; row++) {
    for (let column = 0; column < width; column++, at += 4) {
      if (isBlack(data, at)) continue;
      columns[column]++;
      rows[row]++;
    }
  }
  return { columns: columns.map((count) => count / height), rows: rows.map((count) => count / width) };
}

/** From the first share that counts to just past the last; or all, if none does. */
function span(shares, counts) {
  const marked = Array.from(shares, counts);
  return marked.includes(true) ? [marked.indexOf(true), marked.lastIndexOf(true) + 1] : [0, marked.length];
}

function isBlack(data, at) {
  return Math.max(data[at], data[at + 1], data[at + 2]) <= BLACK;
}

function cut(image, left, top, width, height) {
  const data = new Uint8ClampedArray(width * height * 4);
  for (let row = 0; row < height; row++) {
    const start = ((top + row) * image.width + left) * 4;
    data.set(image.data.subarray(start, start + width * 4), row * width * 4);
  }
  return { data, width, height };
}

function maskedShare({ data, width }) {
  let black = 0;
  for (let row = 0; row < width; row += 2) {
    for (let at = row * width * 4; at < (row + 1) * width * 4; at += 8) {
      if (isBlack(data, at)) black++;
    }
  }
  return black / Math.ceil(width / 2) ** 2;
}
