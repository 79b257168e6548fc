// The classes with their number keys, and all else that can be done to the chosen photos.
import { button, labelInput, shortcuts, toast } from "../../parts/controls.js";
import { state, watch } from "../../server.js";
import { announce, el, fill } from "../../shared/dom.js";
import { number, t } from "../../texts.js";

const NUMBER_KEYS = [..."1234567890"];

export function palette(view, marks, signal) {
  const { input, node: field } = labelInput({ placeholder: t("label.name.hint"), "aria-label": t("label.name") });
  const list = el("div.label-classes", { role: "group", "aria-label": t("step.classes") });

  /** A press that comes before the person can have seen the photos was meant for the last ones, and does nothing. */
  function act(route, body, { isTyped = false } = {}) {
    const photos = view.chosen();
    if (!isTyped && view.node.ariaBusy) return view.focus();
    if (!photos.length) return toast(t("label.none_chosen"));
    const sent = marks.send(route, photos, { how: view.how ?? "picked", ...body });
    input.value = "";
    if (route !== "specimen") view.done?.();
    view.focus();
    sent.then(() => announce(t(`label.done.${route}`, { count: photos.length, label: body?.label })));
  }

  function accept() {
    const label = view.guess?.();
    if (label) act("name", { label, how: "guess" });
    else input.focus();
  }

  function specimen() {
    const names = view.chosen().map(({ id }) => marks.specimens[id]);
    const isOne = Boolean(names[0]) && names.every((name) => name === names[0]);
    if (names.length === 1 && !isOne) toast(t("label.specimen.few"));
    else act("specimen", { together: !isOne });
  }

  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) act("name", { label: input.value }, { isTyped: true });
    else input.focus();
  };
  input.addEventListener("keydown", ({ key }) => key === "Escape" && view.focus());
  view.node.addEventListener("accept", accept);

  const byNumber = (at) => () => state.project.classes[at] && act("name", { label: state.project.classes[at].label });
  const keys = { ...Object.fromEntries(NUMBER_KEYS.map((key, at) => [key, byNumber(at)])), Enter: accept, Delete: () => act("skip") };
  if (view.isGrid) keys["="] = specimen;
  // A key that is held down counts once.
  shortcuts(signal, Object.fromEntries(Object.entries(keys).map(([key, press]) => [key, (event) => event.repeat || press()])));
  function startName(event) {
    const isTaken = event.ctrlKey || event.metaKey || /^Digit/.test(event.code) || event.target.closest("input, select, dialog");
    if (isTaken || !/^\p{L}$/u.test(event.key) || event.key === "z") return;
    input.focus(); // the letter then lands in the field
    event.stopPropagation();
  }
  addEventListener("keydown", startName, { signal, capture: true });

  watch(signal, () => state.project?.classes, ({ project }) => {
    const row = ({ label, photos }, at) =>
      button([at < NUMBER_KEYS.length && el("kbd", NUMBER_KEYS[at]), el("bdi", label), el("small", number(photos))], () => act("name", { label }), ".quiet", { title: label });
    fill(list, project?.classes.length ? project.classes.map(row) : el("p.small", t("label.no_classes")));
  });

  const action = (name, press, key) => button([t(`label.${name}`), key && el("kbd", key)], press, ".quiet", { title: t(view.how === "sample" ? "label.skip.in_test" : `label.${name}.about`) });
  return el(
    "section.card.label-palette",
    el("form", { onsubmit }, field, el("button.primary", t("label.name.give"))),
    list,
    el(
      "div.label-actions",
      action("skip", () => act("skip"), t("label.skip.key")),
      view.isGrid && action("specimen", specimen, "="),
      view.hasLabelled && action("clear", () => act("clear")),
    ),
  );
}
