// The frame stays in the middle and the photo moves behind it, so a small subject is framed at a large size.
import { upright } from "../../engine/index.js";
import { el, fill } from "../dom.js";
import { t } from "../i18n.js";
import { button } from "./controls.js";
import { ask, cancelButton } from "./dialog.js";

const OVERVIEW_SIDE = 1600;
const MIN_SIDE = 16; // pixels of the overview
const REST_MS = 200;
const FIRST_CROP = { left: 0.15, top: 0.15, right: 0.85, bottom: 0.85 };
const WHOLE = { left: 0, top: 0, right: 1, bottom: 1 };
const KEY_STEP = 0.05; // of the frame
const ZOOM_STEP = 1.5;
const WHEEL_TO_DOUBLE = 300; // pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };
const CORNERS = ["top_left", "top_right", "bottom_left", "bottom_right"];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sizeOf = ({ left, top, right, bottom }) => [right - left, bottom - top];
const middleOf = ({ left, top, right, bottom }) => [(left + right) / 2, (top + bottom) / 2];

/** The part of this size that is nearest to having this middle, inside the photo. */
function around(middle, size) {
  const [[left, right], [top, bottom]] = size.map((length, axis) => {
    const start = Math.max(0, Math.min(middle[axis] - length / 2, 1 - length));
    return [start, Math.min(start + length, 1)];
  });
  return { left, top, right, bottom };
}

/** A crop on the screen. Parts of the photo are in shares of it, and points in client pixels. */
class Cropper {
  #frame = el("div.crop-frame");
  #detail = el("div.crop-detail");
  #window = el("div.crop-window");
  #fingers = new Map();
  #heldCorner = null;
  #sharpening = Promise.resolve();
  #rest;
  #fitted; // the part that fills the window: the crop, except while a corner is held
  #blob;
  #overview;
  #least;

  constructor(blob, overview, crop) {
    this.#blob = blob;
    this.#overview = overview;
    this.#least = [overview.width, overview.height].map((pixels) => Math.min(MIN_SIDE / pixels, 1));
    const control = (look, name, value) =>
      el(`button.${look}`, { type: "button", value, "aria-label": t(`crop.${name}`), "aria-describedby": "crop-help" });
    fill(
      this.#frame,
      control("crop-area", "area", null),
      CORNERS.map((corner) => control(`crop-corner.${corner.replace("_", ".")}`, corner, corner)),
    );
    this.stage = el(
      "div.crop-stage",
      {
        dir: "ltr", // a photo is not mirrored in Arabic
        onpointerdown: (event) => this.#press(event),
        onpointermove: (event) => this.#drag(event),
        onpointerup: (event) => this.#release(event),
        onpointercancel: (event) => this.#release(event),
        onwheel: (event) => this.#wheel(event),
        onkeydown: (event) => this.#type(event),
      },
      fill(this.#window, overview, this.#detail, this.#frame),
    );
    this.#show(crop);
  }

  /** Enlarges the photo about a point, or about the frame's middle. */
  zoom(times, point) {
    const size = sizeOf(this.crop);
    const shrink = Math.max(1 / times, Math.min(1, Math.max(...size.map((length, axis) => this.#least[axis] / length))));
    const centre = middleOf(this.#window.getBoundingClientRect());
    const offset = this.#inShares((point ?? centre).map((value, axis) => value - centre[axis]));
    const middle = middleOf(this.crop).map((value, axis) => value + offset[axis] * (1 - shrink));
    this.#show(around(middle, size.map((length) => length * shrink)));
  }

  #move(shift) {
    this.#show(around(middleOf(this.crop).map((value, axis) => value + shift[axis]), sizeOf(this.crop)));
  }

  #resize(corner, [dx, dy]) {
    const { left, top, right, bottom } = this.crop;
    const [width, height] = this.#least;
    const stretched = {
      left: Math.min(left + dx, right - width),
      top: Math.min(top + dy, bottom - height),
      right: Math.max(right + dx, left + width),
      bottom: Math.max(bottom + dy, top + height),
    };
    const edges = corner.split("_").map((edge) => [edge, clamp(stretched[edge], 0, 1)]);
    this.#show({ ...this.crop, ...Object.fromEntries(edges) });
  }

  #press({ pointerId, clientX, clientY, target, button }) {
    if (button) return;
    target.setPointerCapture(pointerId);
    this.#fingers.set(pointerId, [clientX, clientY]);
    this.#heldCorner = this.#fingers.size === 1 && target.value;
    this.#show(this.crop);
  }

  #drag({ pointerId, clientX, clientY }) {
    const from = this.#fingers.get(pointerId);
    if (!from) return;
    const to = [clientX, clientY];
    this.#fingers.set(pointerId, to);
    const shift = to.map((value, axis) => value - from[axis]);
    if (this.#heldCorner) return this.#resize(this.#heldCorner, this.#inShares(shift));
    const other = [...this.#fingers.values()].find((finger) => finger !== to);
    if (other) {
      const spread = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
      this.zoom(spread(to) / spread(from), from.map((value, axis) => (value + other[axis]) / 2));
    }
    this.#move(this.#inShares(shift).map((share) => -share / this.#fingers.size));
  }

  #release({ pointerId }) {
    this.#fingers.delete(pointerId);
    this.#heldCorner = null;
    this.#show(this.crop);
  }

  #wheel(event) {
    event.preventDefault();
    this.zoom(2 ** (-event.deltaY / WHEEL_TO_DOUBLE), [event.clientX, event.clientY]);
  }

  #type(event) {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey || !(ARROWS[key] || ZOOM_KEYS[key])) return;
    event.preventDefault();
    if (ZOOM_KEYS[key]) return this.zoom(ZOOM_KEYS[key]);
    const shift = sizeOf(this.crop).map((length, axis) => ARROWS[key][axis] * KEY_STEP * length);
    if (target.value) this.#resize(target.value, shift);
    else this.#move(shift);
  }

  /** The shares of the photo's width and height that the square window spans. */
  #span() {
    const { width, height } = this.#overview;
    const [across, down] = sizeOf(this.#fitted);
    const side = Math.max(across * width, down * height);
    return [side / width, side / height];
  }

  #inShares(pixels) {
    const { width } = this.#window.getBoundingClientRect();
    return this.#span().map((span, axis) => (pixels[axis] / width) * span);
  }

  #place(node, part) {
    const [[x, y], [across, down], [width, height]] = [middleOf(this.#fitted), this.#span(), sizeOf(part)];
    const box = {
      left: 0.5 + (part.left - x) / across,
      top: 0.5 + (part.top - y) / down,
      width: width / across,
      height: height / down,
    };
    for (const [name, share] of Object.entries(box)) node.style[name] = `${share * 100}%`;
  }

  #show(crop) {
    this.crop = crop;
    if (!this.#heldCorner) this.#fitted = crop;
    this.#place(this.#overview, WHOLE);
    this.#place(this.#frame, crop);
    this.#place(this.#detail, this.#detail.part ?? WHOLE);
    clearTimeout(this.#rest);
    const rest = (this.#rest = setTimeout(() => {
      // Without a sharp part the overview still serves.
      this.#sharpening = this.#sharpening.then(() => rest === this.#rest && this.#sharpen()).catch(() => {});
    }, REST_MS));
  }

  /** Draws what is in view from the full photo. That is 200 MB at 50 megapixels, so it is opened once at a time, and not kept. */
  async #sharpen() {
    if (!this.stage.isConnected || this.#fingers.size) return;
    const { width, height } = this.#overview;
    const side = this.stage.clientWidth * devicePixelRatio;
    const inView = this.#inShares([this.stage.clientWidth, this.stage.clientHeight]);
    if (Math.max(width, height) < OVERVIEW_SIDE || inView[0] * width >= side) return;
    const part = around(middleOf(this.#fitted), inView);
    fill(this.#detail, await upright(this.#blob, side, part)).part = part;
    this.#place(this.#detail, part);
  }

  /** Settles once the full photo is no longer open. */
  finished() {
    clearTimeout(this.#rest);
    return this.#sharpening;
  }
}

/** Gives a crop in shares of the upright photo, null for the whole photo, or undefined when dismissed. */
export async function askForCrop(blob, previous) {
  const cropper = new Cropper(blob, await upright(blob, OVERVIEW_SIDE), previous ?? FIRST_CROP);
  const zoomButton = (sign, name, times) =>
    el("button.button", { type: "button", "aria-label": t(name), onclick: () => cropper.zoom(times) }, sign);
  const chosen = await ask(t("crop.title"), (finish) =>
    el(
      "div.stack.cropper",
      cropper.stage,
      el(
        "div.crop-tools",
        el("p.small", { id: "crop-help" }, t("crop.help"), el("span.spoken", " ", t("crop.keys"))),
        zoomButton("−", "crop.zoom_out", 1 / ZOOM_STEP),
        zoomButton("+", "crop.zoom_in", ZOOM_STEP),
      ),
      button(t("crop.apply"), () => finish(cropper.crop), ".primary"),
      el(
        "div.row",
        button(t("crop.whole"), () => finish(null)),
        cancelButton(finish),
      ),
    ),
  );
  await cropper.finished();
  return chosen;
}
