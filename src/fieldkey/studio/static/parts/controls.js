// The small pieces that every screen is made of.
import { post, state, watch } from "../server.js";
import { el, fill, heading } from "../shared/dom.js";
import { duration, t } from "../texts.js";

const TOAST_MS = { note: 4000, bad: 12000 };
const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  photos: "M3 5h18v14H3zM3 16l5-5 5 5 3-3 5 5M16 9v.1",
  label: "M3 4h9l9 9-8 8-10-9zM8 9v.1",
  check: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l5 5M8 11l2 2 4-4",
  classes: "M4 6v.1M9 6h11M4 12v.1M9 12h11M4 18v.1M9 18h11",
  train: "M4 20V4M4 20h16M7 16l4-5 3 2 6-7",
  identify: "M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12M9 12a3 3 0 1 0 6 0 3 3 0 1 0-6 0",
  count: "M4 8a3 3 0 1 0 6 0 3 3 0 1 0-6 0M14 7a3 3 0 1 0 6 0 3 3 0 1 0-6 0M9 17a3 3 0 1 0 6 0 3 3 0 1 0-6 0",
  share: "M12 15V3M8 7l4-4 4 4M5 12v8h14v-8",
  folder: "M3 5h6l2 3h10v11H3z",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  leaf: "M5 19C3 9 10 4 20 4c0 10-5 17-15 15M3 21 14 10",
  up: "M12 19V5M6 11l6-6 6 6",
  undo: "M9 5 4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  redo: "m15 5 5 5-5 5M20 10H10a5 5 0 0 0 0 10h3",
  warning: "M12 3 2 21h20zM12 10v5M12 18v.1",
  zoom: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
};

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  picture.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICONS[name]);
  for (const pair of Object.entries({ class: "icon", viewBox: "0 0 24 24", "aria-hidden": true })) picture.setAttribute(...pair);
  return picture;
}

/** `kind` is "", ".primary", ".quiet", ".link" or ".danger". It ignores clicks until an async `act` has ended. */
export function button(content, act, kind = "", attributes = {}) {
  const node = el(`button${kind}`, { type: "button", ...attributes }, content);
  node.addEventListener("click", async (event) => {
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    try {
      await act(event);
    } finally {
      node.ariaBusy = null;
    }
  });
  return node;
}

export const header = (title, lead = "", ...actions) =>
  el("header.top", el("div", heading(title), lead && el("p.lead", lead)), el("div.row", actions));

export const field = (name, control, help = "") => el("label.field", el("span", name), control, help && el("small", help));

/** `tone` is "note", "warn" or "bad". */
export const notice = (content, tone = "note") => el(`div.notice.${tone}`, tone !== "note" && icon("warning"), el("div", content));

/** What stands in for a screen's content until there is some. */
export const empty = (picture, text, ...actions) => el("div.empty", icon(picture), el("p", text), el("div.row", actions));

export function toast(text, tone = "note") {
  const node = el(`div.toast.${tone}`, { onclick: () => node.remove() }, text);
  fill(document.getElementById("toasts"), node);
  setTimeout(() => node.remove(), TOAST_MS[tone]);
}

/** Shows `build(finish)` in a dialog. Gives what is passed to `finish`, or undefined if the dialog is dismissed. */
export function ask(title, build, kind = "") {
  return new Promise((resolve) => {
    const dialog = el(`dialog${kind}`, { "aria-label": title });
    const finish = (value) => {
      resolve(value);
      dialog.close();
    };
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve();
    });
    document.body.append(fill(dialog, el("h2", title), build(finish)));
    dialog.showModal();
  });
}

/** The command that repeats a step, folded away. */
export function command(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast(t("copied")));
  return el(
    "details.command",
    el("summary", t("command.title")),
    el("div.row", el("code", { dir: "ltr" }, text), button(t("copy"), copy)),
    el("small", t("command.where", { folder: state.project.folder })),
  );
}

/** The progress of the job of a kind, with the time left and Cancel; or why it failed. It is hidden otherwise. */
export function jobBar(kind, signal, { brief = false } = {}) {
  const [title, left, bar] = [el("span"), el("small"), el("progress", { max: 1, "aria-label": t(`job.${kind}`) })];
  const cancel = !brief && button(t("cancel"), () => post(`jobs/${kind}/cancel`));
  const running = el("div.job", el("div", el("div.spread", title, left), bar), cancel);
  const node = el("div");
  watch(signal, () => state.jobs[kind], ({ jobs: { [kind]: job } }) => {
    node.hidden = !job || job.state === "done";
    if (job?.state === "failed") return fill(node, notice(job.error, "bad"));
    if (job?.state === "cancelled") return fill(node, notice(t("job.cancelled")));
    if (node.hidden) return;
    title.textContent = job.is_stopping ? t("job.stopping") : (!brief && job.task) || t(`job.${kind}`);
    left.textContent = job.seconds_left ? t("job.left", { time: duration(job.seconds_left) }) : "";
    if (job.share === null) bar.removeAttribute("value");
    else bar.value = job.share;
    if (!running.isConnected) fill(node, running);
  });
  return node;
}

/** A text field that offers the given labels, by default the project's, and takes a new one too. */
export function labelInput(attributes = {}, labels = () => state.project.classes.map((each) => each.label)) {
  const list = el("datalist", { id: `labels-${Math.random().toString(36).slice(2)}` });
  const onfocus = () => fill(list, labels().map((value) => el("option", { value })));
  const input = el("input", { type: "text", list: list.id, autocomplete: "off", dir: "auto", onfocus, ...attributes });
  return { input, node: el("span.label-input", input, list) };
}

/** Calls `keys[key](event)` for plain key presses, unless the person is typing or a dialog is open. */
export function shortcuts(signal, keys) {
  const onKey = (event) => {
    const isTaken = event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select") || document.querySelector("dialog[open]");
    const isPress = ["Enter", " "].includes(event.key) && event.target.matches("button, a, summary, input");
    // A French keyboard has other signs on its number keys.
    const act = keys[/^Digit\d$/.test(event.code) ? event.code.at(-1) : event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!act || isTaken || isPress || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(event);
  };
  addEventListener("keydown", onKey, { signal });
}
