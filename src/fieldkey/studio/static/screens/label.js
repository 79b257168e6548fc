// The Label screen: five ways of looking at the photos, beside one palette of classes.
import { ask, button, empty, header, jobBar, notice } from "../parts/controls.js";
import { get, onChange, post, state, watch } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";
import { accuracyCard } from "./label/accuracy.js";
import { allPhotos, groups, guesses } from "./label/grids.js";
import { inTurn, openMarks } from "./label/marks.js";
import { palette } from "./label/palette.js";
import { questions, test } from "./label/single.js";
import { addFolder } from "./photos.js";

// A view is `make(marks)`. It has a `node`, `focus()`, the `chosen()` photos, and `update(isChange)`, which follows a
// change to the project or else the reading of more photos. It may have a `how`, `done()`, `accept()` and `actions`.
const VIEWS = { groups, questions, guesses, test, all: allPhotos };
const READING_MS = 1500;

export default function show(screen, signal) {
  let shown = new AbortController();
  signal.addEventListener("abort", () => shown.abort());
  watch(signal, () => state.project?.photos > 0, () => {
    shown.abort();
    shown = new AbortController();
    if (state.project?.photos > 0) return showPhotos(screen, shown.signal);
    const add = button(t("folders.add"), () => addFolder("label"), ".primary");
    fill(screen, header(t("step.label")), empty("photos", t("label.no_photos"), add));
  });
}

function showPhotos(screen, signal) {
  const name = Object.keys(VIEWS).find((each) => location.hash.split("/")[2] === each) ?? "groups";
  const marks = openMarks((isChange) => signal.aborted || view.update(isChange));
  const view = VIEWS[name](marks, signal);
  const tab = (each) => el("a", { href: `#/label/${each}`, "aria-current": each === name && "page" }, t(`label.tab.${each}`));
  const top = header(t("step.label"));
  top.lastChild.replaceWith(el("nav.label-tabs", { "aria-label": t("label.tabs") }, Object.keys(VIEWS).map(tab)));
  const beside = el("aside.label-side", palette(view, marks, signal), accuracyCard(name === "test", signal));
  fill(screen, top, el("div.label-work.fills", el("div.label-main", view.node, readingLine(marks, signal)), beside));
  view.focus();
  onChange(signal, () => state.project && marks.load());
}

/** Says how far the reading is, and lists the photos that cannot be read. Asking keeps the reading going. */
function readingLine(marks, signal) {
  const [status, faults] = [el("div"), el("div")];
  const again = () => button(t("label.read_again"), () => post("label/read"));
  const bar = jobBar("read", signal);
  let last;

  function list(unreadable) {
    const rows = unreadable.map(({ name, why }) => el("li", el("strong", el("bdi", name)), el("p.small", why)));
    ask(t("label.unreadable", { count: unreadable.length }), (finish) => [
      el("p", t("label.unreadable.about")),
      el("ul.stack.label-faults", { tabindex: 0 }, rows),
      el("div.row", button(t("label.read_retry"), () => post("label/read").then(finish)), button(t("close"), () => finish(), ".primary")),
    ]);
  }

  const look = inTurn(async () => {
    if (signal.aborted || !state.project) return;
    const reading = await get("label/reading");
    const job = state.jobs.read;
    const now = JSON.stringify([reading, job?.state]);
    if (now === last) return;
    last = now;
    const { unreadable } = reading;
    const stopped = { failed: job?.error, cancelled: t("label.read_stopped", reading) }[reading.state];
    fill(status, stopped ? notice(el("div.spread", stopped, again()), reading.state === "failed" ? "bad" : "note") : reading.state === "running" && job?.state === "running" && bar);
    fill(faults, unreadable.length > 0 && button(t("label.unreadable", { count: unreadable.length }), () => list(unreadable), ".link"));
    marks.setReading(reading);
  });
  const timer = setInterval(() => marks.reading.state === "running" && !state.problem && look(), READING_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  watch(signal, () => [state.project?.revision, state.jobs.read?.state, state.jobs.read?.number], look);
  return el("div.label-reading.small", status, faults);
}
