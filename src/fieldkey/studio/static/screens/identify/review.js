// A folder's answers as they come: the grid, its filters, and naming photos.
import { button, command, empty, notice, shortcuts, toast } from "../../parts/controls.js";
import { photoGrid } from "../../parts/grid.js";
import { get, post, state, watch } from "../../server.js";
import { announce, el, fill } from "../../shared/dom.js";
import { t } from "../../texts.js";
import { NUMBERED, sidePanel } from "./panel.js";
import { caption, labelOf, statusOf, statusText, warningOf } from "./words.js";

const ORDER = ["unsure", "higher_taxon", "unknown", "unreadable", "identified", "named"];
const CAPTION_HEIGHT = 68;

const doubtfulFirst = (a, b) => ORDER.indexOf(statusOf(a)) - ORDER.indexOf(statusOf(b)) || a.confidence - b.confidence;
const hasStatus = (item, status) => status === "all" || status === statusOf(item) || status === warningOf(item).hazard_level;

/** Gives the nodes for one folder, and tells `onLoad` of its batch whenever that is read. */
export function review(folder, signal, onLoad) {
  const batch = { folder, id: "", classes: [], items: new Map() };
  const grid = photoGrid({ title: t("identify.grid"), side: 150, caption, captionHeight: CAPTION_HEIGHT, extra: caption, onSelect: showPanel });
  const panel = sidePanel(batch, { name, unselect: () => grid.select([]) });
  const [status, label] = ["identify.show", "identify.class"].map((text) => el("select", { "aria-label": t(text), onchange: () => arrange(true) }));
  const sort = button(t("identify.sort"), () => arrange(true), ".link", { hidden: true });
  const train = el("a", { href: "#/train" });
  const [notes, none, foot] = [el("div.stack.notes"), el("p.small", t("identify.none")), el("div.foot")];
  const filters = el("div.row", status, label, sort);
  const body = el("div.review", { hidden: true }, el("div.stack", notes, filters, none, grid.node, foot), panel.node);
  const waiting = el("div.waiting", el("p.lead", t("identify.opening")));
  let [shown, isHeld, loading] = [[], false, Promise.resolve()];

  function showPanel() {
    panel.show(grid.current(), grid.selected());
  }

  /** Once a person works in the grid no tile moves, or a click or Enter could name a photo that they did not mean. */
  function arrange(afresh = false) {
    const all = [...batch.items.values()];
    const counted = (pick) => [...Map.groupBy(all, pick)].map(([value, some]) => [value, some.length]);
    const statuses = ["all", "danger", ...ORDER].map((each) => [each, all.filter((item) => hasStatus(item, each)).length]);
    offer(status, statuses.filter(([each, count]) => count || each === status.value || each === "all"), (each) => statusText(each, batch));
    label.hidden = Boolean(batch.quantity);
    const labels = new Map([...(label.value ? [[label.value, 0]] : []), ...counted(labelOf), ["", all.length]]);
    offer(label, [...labels].sort(([a], [b]) => a.localeCompare(b)), (each) => each || t("identify.any_class"));
    if (afresh) isHeld = false;
    const kept = new Set(isHeld ? shown.map((item) => item.id) : []);
    const fresh = all.filter((item) => !kept.has(item.id) && hasStatus(item, status.value) && (!label.value || labelOf(item) === label.value));
    sort.hidden = !isHeld || (sort.hidden && !fresh.length);
    shown = [...[...kept].map((id) => batch.items.get(id)), ...fresh.sort(doubtfulFirst)];
    none.hidden = shown.length > 0;
    grid.show(shown, afresh);
  }

  async function load() {
    const { answers, ...about } = await get("identify/answers", { folder, batch: batch.id, since: batch.items.size });
    const { named, warned, classes, has_new_labels: hasNewLabels } = await get("identify/names", { folder });
    if (signal.aborted) return;
    const isNew = about.batch !== batch.id;
    if (isNew) batch.items.clear();
    if (about.quantity) label.value = "";
    Object.assign(batch, about, { id: about.batch }, JSON.stringify(classes) !== JSON.stringify(batch.classes) && { classes });
    for (const item of answers) batch.items.set(item.id, { ...item, quantity: batch.quantity });
    for (const [id, item] of batch.items) {
      const [was, now] = [item.named ?? item.warned, named[id] ?? warned[id]];
      if (JSON.stringify(was) !== JSON.stringify(now)) batch.items.set(id, { ...item, named: named[id], warned: warned[id] });
    }
    const [count, isRunning] = [batch.photos - batch.items.size, state.jobs.identify?.state === "running"];
    const run = () => button(t("identify.run", { count }), () => post("identify/run", { path: folder }), ".primary");
    const wasHidden = body.hidden;
    body.hidden = !batch.items.size;
    waiting.hidden = !body.hidden || isRunning;
    fill(waiting, batch.is_missing ? empty("folder", t("identify.missing")) : empty("identify", t("identify.ready", { count, key: batch.key }), run()));
    fill(
      notes,
      count > 0 && !isRunning && notice(el("div.spread", t("identify.left", { count }), run())),
      batch.unlike > 0 && notice(t(batch.quantity ? "identify.value.unlike" : "identify.unlike", { count: batch.unlike }), "warn"),
    );
    if (isNew) fill(foot, !batch.quantity && el("p.small", t("identify.not_safe")), el("div.spread", command(batch.command), train));
    train.textContent = t(batch.quantity ? "identify.value.new_labels" : "identify.new_labels");
    train.hidden = !hasNewLabels;
    arrange(isNew);
    if (wasHidden && !document.activeElement.matches("select, input")) grid.node.focus();
    onLoad(batch);
  }

  async function name(typed) {
    const selected = grid.selected();
    const targets = selected.length ? selected : shown.length ? [grid.current()] : [];
    if (body.hidden || !targets.length || (batch.quantity && typed === undefined)) return;
    isHeld = true;
    const sent = post("identify/name", { folder, batch: batch.id, photos: targets.map((item) => item.id), label: typed });
    if (batch.quantity) await sent; // a slip is refused, and must be typed again for the same photos
    // The cursor moves on at once, so a quick second key goes to the next photo.
    grid.moveTo(shown.indexOf(targets.at(-1)) + 1);
    grid.select([]);
    grid.node.focus();
    const { named, passed } = await sent;
    announce(t("identify.named", { count: named }));
    if (passed) toast(t("identify.passed", { count: passed }));
  }

  for (const kind of ["pointerdown", "keydown", "wheel", "focusin"]) {
    body.addEventListener(kind, ({ target }) => {
      if (!filters.contains(target) && (kind !== "focusin" || target !== grid.node)) isHeld = true;
    }, { passive: true });
  }
  grid.node.addEventListener("keydown", showPanel);
  const numbers = Array.from({ length: NUMBERED }, (_, index) => [index + 1, () => batch.classes[index] && name(batch.classes[index].label)]);
  shortcuts(signal, { Enter: (event) => event.repeat || name(), n: panel.type, m: panel.toggleMap, ...Object.fromEntries(numbers) });

  // One reading runs at a time, and at most one waits.
  let isQueued = false;
  watch(signal, ({ project, jobs }) => [project?.revision, jobs.identify?.number, jobs.identify?.state, jobs.identify?.share], () => {
    if (isQueued) return;
    isQueued = true;
    loading = loading.then(() => ((isQueued = false), load())).catch((error) => {
      [body.hidden, waiting.hidden] = [true, false];
      fill(waiting, notice(error.message, "bad"));
    });
  });
  return [waiting, body];
}

/** Gives a list its options with their counts. They are changed in place, since the list may be open. */
function offer(select, counts, text) {
  const value = select.value;
  select.length = counts.length;
  counts.forEach(([each, count], index) => Object.assign(select.options[index], { value: each, text: t("identify.option", { name: text(each), count }) }));
  select.value = value || counts[0][0];
}
