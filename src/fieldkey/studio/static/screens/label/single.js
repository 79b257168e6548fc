// The views of one photo at a time: the most useful questions, and the test with no guess shown.
import { button, empty, icon, shortcuts } from "../../parts/controls.js";
import { thumbnail } from "../../parts/grid.js";
import { view as enlarge } from "../../parts/viewer.js";
import { get, photoUrl } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { t } from "../../texts.js";
import { inTurn, takeBack } from "./marks.js";

const SIDE = 1024;
const GLANCE_MS = 250; // nobody sees a photo and answers sooner
const GLIMPSED = 8;
const FETCHED_AHEAD = 2;

/** Marks a view as busy until its new photos have been on screen for a moment. */
export async function glance(node, shown = null) {
  const mine = (node.glancing = Symbol());
  node.ariaBusy = "true";
  await shown;
  await new Promise((resolve) => setTimeout(resolve, GLANCE_MS));
  if (node.glancing === mine) node.ariaBusy = null;
}

export const acceptButton = (text) =>
  button([text, el("kbd", t("label.enter"))], ({ target }) => target.dispatchEvent(new Event("accept", { bubbles: true })), ".primary");

export const link = (href, name, kind = "") => el(`a.button${kind}`, { href }, t(name));

/** Says why a view has no photo to offer. */
export function nothingLeft(marks) {
  const unreadable = new Set(marks.reading.unreadable.map((each) => each.id));
  if (![...marks.photos.keys()].some((id) => marks.isOpen(id) && !unreadable.has(id))) {
    return empty("check", t("label.finished"), link("#/train", "step.train"), link("#/check", "label.to_check", ".primary"));
  }
  const all = link("#/label/all", "label.tab.all");
  if (marks.reading.state !== "running" && marks.reading.read < marks.reading.total - unreadable.size) return empty("photos", t("label.unread"), all);
  if (marks.reading.read) return empty("photos", t("label.looking"), all);
  marks.glimpse ??= el("div.label-glimpse", [...marks.photos.keys()].slice(0, GLIMPSED).map((id) => thumbnail(id)));
  return el("div.empty", marks.glimpse, el("p", t("label.waiting")), all);
}

function oneAtATime(name, marks, signal, isAsked) {
  const [stage, words, file] = [el("div.label-stage"), el("div.row"), el("bdi.small")];
  const zoom = () => current && enlarge([marks.photos.get(current.id)]);
  const bar = el("div.spread", words, el("div.row", button([icon("zoom"), t("viewer.zoom")], zoom)));
  const node = el("div.label-view", { tabindex: -1 }, bar, stage, el("p.small.label-help", t(`label.help.${name}`)));
  const answered = [];
  let [queue, current] = [null, null];

  // The photo and its guess stay as they are until the person has answered.
  function present(item) {
    current = item;
    node.classList.toggle("is-empty", !item);
    stage.dataset.id = item?.id ?? "";
    if (!item) return;
    fill(file, marks.photos.get(item.id).name);
    const image = el("img", { src: photoUrl(item.id, SIDE), alt: file.textContent, onclick: zoom });
    fill(stage, image, file);
    const guess = item.guess && [el("h2", t("label.guess"), " ", el("bdi.label-guess", item.guess)), acceptButton(t("label.accept"))];
    fill(words, guess || el("h2", t("label.what")));
    glance(node, image.decode().catch(() => image.replaceWith(el("p", t("photo.unreadable")))));
  }

  function next() {
    const open = (queue ?? []).filter(({ id }) => isAsked(id));
    if (!current || !isAsked(current.id)) present(open[0]);
    if (!current) fill(stage, queue && nothingLeft(marks));
    for (const { id } of open.slice(0, FETCHED_AHEAD + 1)) new Image().src = photoUrl(id, SIDE);
  }

  const load = inTurn(async () => {
    queue = await get(`label/${name}`);
    next();
  });

  function update(isChange) {
    const undone = takeBack(answered, ({ id }) => isAsked(id));
    if (undone) present(undone);
    else next();
    return (isChange || !current) && load();
  }

  function done() {
    answered.push(current);
    next();
  }
  shortcuts(signal, { z: zoom });
  return { node, update, done, focus: () => node.focus(), chosen: () => (current ? [current] : []), guess: () => current?.guess };
}

export const questions = (marks, signal) => oneAtATime("questions", marks, signal, marks.isOpen);

export const test = (marks, signal) => ({ ...oneAtATime("test", marks, signal, marks.isUntested), how: "sample" });
