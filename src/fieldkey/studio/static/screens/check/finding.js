// One finding: its photos, large, beside typical ones, with the ways to mend it.
import { ask, button, field, labelInput, toast } from "../../parts/controls.js";
import { thumbnail } from "../../parts/grid.js";
import { view } from "../../parts/viewer.js";
import { post } from "../../server.js";
import { el } from "../../shared/dom.js";
import { t } from "../../texts.js";

const LARGE_SIDE = 960;
const MOST_SHOWN = 6;

const action = (text, key, act, look = "") =>
  button([el("bdi", text), key && el("kbd", key.toUpperCase())], act, look, { "aria-keyshortcuts": key || false, name: key || false });

function picture(photos, index, side, key = false) {
  const about = { "aria-label": t("check.enlarge", photos[index]), "aria-keyshortcuts": key };
  return button(thumbnail(photos[index].id, side), () => view(photos, index), ".picture", about);
}

function askLabel() {
  return ask(t("check.relabel"), (finish) => {
    const { input, node } = labelInput({ required: true, autofocus: true });
    const onsubmit = (event) => {
      event.preventDefault();
      finish(input.value);
    };
    const buttons = el("div.row", el("button.primary", t("save")), button(t("cancel"), () => finish()));
    return el("form.stack", { onsubmit }, field(t("check.right_label"), node), buttons);
  });
}

/** `typical` maps a label to its typical photos, and `callRight()` dismisses the finding. */
export function findingCard({ kind, detail, looks_like: looksLike, photos }, typical, callRight) {
  const ids = (some) => some.map((photo) => photo.id);
  const relabel = (label) => label && post("check/relabel", { photos: ids(photos), label }).then(() => toast(t("check.relabelled", { label })));
  const takeOut = (some) => post("check/take-out", { photos: ids(some) }).then(() => toast(t("check.taken_out", { count: some.length })));
  const labels = [...new Set(photos.map((photo) => photo.label))];
  const other = action(t("check.other_label"), "l", async () => relabel(await askLabel()));
  const out = (look) => action(t(photos.length > 1 ? "check.take_all_out" : "check.take_out"), "x", () => takeOut(photos), look);
  const right = (text = "check.right") => action(t(text), "r", callRight);
  const buttons = {
    copy_across_labels: () => [labels.map((label) => action(t("check.all_are", { label }), "", () => relabel(label))), other, out(), right()],
    copy: () => [
      action(t("check.keep_first"), "x", () => takeOut(photos.slice(1)), ".primary"),
      action(t("check.one_specimen"), "s", () => post("check/one-specimen", { photos: ids(photos) })),
      right(),
    ],
    shortcut: () => right("check.accept"),
    thin_class: () => [el("a.button.primary", { href: "#/label" }, t("check.to_label")), right("check.accept")],
    unreadable: () => out(".primary"),
  }[kind]?.() ?? [looksLike && action(t("check.it_is", { label: looksLike }), "a", () => relabel(looksLike), ".primary"), other, out(), right()];

  const figure = (photo, index) =>
    el("figure", picture(photos, index, LARGE_SIDE, index === 0 && "z"), el("figcaption", el("strong", el("bdi", photo.label)), " ", el("small", { title: photo.name }, el("bdi", photo.name))));
  const examples = (label) => {
    const some = (typical.get(label) ?? []).filter(({ id }) => !ids(photos).includes(id));
    const title = t(label === looksLike ? "check.typical_other" : "check.typical", { label });
    return some.length > 0 && el("section", el("h3", { dir: "auto" }, title), el("div.examples", some.map((_, index) => picture(some, index, 480))));
  };
  const compared = ["shortcut", "unreadable", "copy"].includes(kind) ? [] : [...labels, looksLike].slice(0, 2).map(examples).filter(Boolean);
  const more = photos.length > MOST_SHOWN && button(t("check.see_all", { count: photos.length }), () => view(photos), ".link");
  return el(
    "article.card.stack.finding",
    el("div.spread", el("h2", { dir: "auto" }, detail), more),
    el("div.compared", el("div.doubted", photos.slice(0, MOST_SHOWN).map(figure)), compared.length > 0 && el("div.typical", compared)),
    el("div.row", buttons),
  );
}
