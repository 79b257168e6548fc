import { upright } from "../../engine/index.js";
import { el, fill, isolated } from "../dom.js";
import { number, t } from "../i18n.js";
import { problem } from "./controls.js";
import { heatMap } from "./heat-map.js";

const SHOWN_SIDE = 480;
const LEAD_SIDE = 960;

function described(canvas, text) {
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", text);
  return canvas;
}

/** The person's photo as it was cropped. A blurred copy fills the frame around it, so that nothing is cut off. */
export function ownPhoto({ blob, copy, crop }) {
  const frame = el("div.own-photo");
  const draw = async () => {
    const photo = await upright((crop && blob) || (await copy), LEAD_SIDE, crop); // a small crop of the copy is a blur
    const backdrop = el("canvas.backdrop", { width: 8, height: 8, "aria-hidden": "true" });
    backdrop.getContext("2d").drawImage(photo, 0, 0, backdrop.width, backdrop.height);
    fill(frame, backdrop, described(photo, t("photo.yours")));
  };
  draw().catch(() => fill(frame, el("p.small", t("photo.no_preview"))));
  return frame;
}

export function keyPhoto(engine, path, alt) {
  const image = el("img", { alt, loading: "lazy" });
  engine.photoUrl(path).then(
    (url) => (image.src = url),
    () => image.remove(),
  );
  return image;
}

/** A class's first reference photo, or an empty frame that keeps its row in line with the others. */
export const thumbnail = (engine, info) => el("span.thumbnail", info?.photos.length > 0 && keyPhoto(engine, info.photos[0], ""));

/** Who made a photo, its licence and its source. A key's texts are a stranger's, so only a web address is a link. */
export function credit(info, path) {
  const given = info.credits?.[path];
  const part = (text) => {
    const address = /^https?:\/\/(.+)/i.exec(text);
    return address ? el("a", { href: text, target: "_blank", rel: "noreferrer" }, address[1]) : text;
  };
  const parts = [given?.creator, given?.license, given?.source].filter(Boolean).map(String);
  const lines = parts.map((text) => el("div", isolated(part(text))));
  return lines.length > 0 && el("figcaption.small", lines);
}

/** What the key saw, beside where it looked. `copy` may be a promise. */
function pictures({ copy, crop, map }, position) {
  const pair = el("div.pictures");
  const draw = async () => {
    const photo = await upright(await copy, SHOWN_SIDE, crop);
    fill(
      pair,
      described(photo, t("photo.number", position)),
      map && described(heatMap(photo, map), t("photo.map", position)),
    );
  };
  draw().catch(() => fill(pair, el("p.small", t("photo.no_preview"))));
  return pair;
}

export function photoList(photos, actions, { quantity }) {
  const item = (photo, index) => {
    const position = { number: number(index + 1) };
    const shown = photo.unreadable ? problem(t("photo.unreadable", position)) : pictures(photo, position);
    return el("li.stack", { "aria-label": t("photo.number", position) }, shown, actions(photo));
  };
  const legend = el("p.legend.small", el("span.ramp"), t(quantity ? "value.legend" : "photo.legend"));
  return el("div.stack", el("ol.photos", photos.map(item)), photos.some((photo) => photo.map) && legend);
}
