// The views of many photos at once: a group of look-alikes, the guesses for a class, and all photos.
import { button, empty } from "../../parts/controls.js";
import { photoGrid } from "../../parts/grid.js";
import { get, state } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { number, t } from "../../texts.js";
import { inTurn, takeBack } from "./marks.js";
import { acceptButton, glance, link, nothingLeft } from "./single.js";

const CAPTION_HEIGHT = 26;

/** A grid under a bar of `controls`, with a line of help. `show` puts `instead` in its place if there is no photo. */
function gridView(name, controls, options = {}) {
  const [count, other] = [el("span.small"), el("div.label-instead")];
  let items = [];
  const onSelect = () => {
    const chosen = grid.selected().length;
    fill(count, t(chosen ? "label.chosen" : "photos", { chosen, count: items.length }));
    options.onSelect?.(chosen);
  };
  const grid = photoGrid({ title: t(`label.tab.${name}`), ...options, onSelect });
  const bar = el("div.spread", controls[0], el("div.row", count, controls.slice(1)));
  const node = el(`div.label-view.label-${name}`, { tabindex: -1 }, bar, grid.node, other, el("p.small.label-help", t(`label.help.${name}`)));
  const focus = () => (items.length ? grid.node : node).focus({ preventScroll: true });

  function show(fresh, isNew, instead) {
    const hadFocus = [node, grid.node].includes(document.activeElement);
    items = fresh;
    grid.node.hidden = !items.length;
    node.classList.toggle("is-empty", !items.length);
    fill(other, !items.length && instead);
    grid.show(items, isNew);
    if (hadFocus) focus();
  }
  const selectAll = () => grid.select(items.map((item) => item.id));
  return { node, show, focus, selectAll, selectNone: () => grid.select([]), chosen: grid.selected, isGrid: true };
}

const specimenChip = (name) => name && el("span.chip", el("bdi", name));

export function groups(marks) {
  const view = gridView("groups", [el("h2", t("label.groups.title")), button(t("label.groups.next"), () => next(true))], {
    caption: ({ specimen }) => specimenChip(specimen),
  });
  const [passed, named] = [new Set(), []];
  let [offered, group] = [[], []];

  // The group on screen changes only when the person is done with it, or takes the last one back.
  function present(ids) {
    const isNew = ids !== group;
    group = ids;
    const photos = marks.open(group).map((photo) => ({ ...photo, specimen: marks.specimens[photo.id] }));
    view.show(photos, isNew, !photos.length && nothingLeft(marks));
    if (!isNew || !photos.length) return;
    view.selectAll();
    glance(view.node);
  }

  function next(isPassed) {
    if (isPassed) for (const id of group) passed.add(id);
    const open = offered.map((ids) => ids.filter(marks.isOpen)).filter((ids) => ids.length);
    const fresh = open.find((ids) => 2 * ids.filter((id) => passed.has(id)).length < ids.length);
    if (!fresh) passed.clear();
    present(fresh ?? open[0] ?? []);
    if (isPassed) view.focus();
  }

  const load = inTurn(async () => {
    offered = await get("label/groups");
    if (!group.some(marks.isOpen)) next(false);
  });

  function done() {
    named.push({ ids: group, dealt: group.filter((id) => !marks.isOpen(id)) });
    next(true);
  }

  function update(isChange) {
    if (isChange) present(takeBack(named, ({ dealt }) => dealt.some(marks.isOpen))?.ids ?? group);
    if (isChange || !group.some(marks.isOpen)) return load();
  }
  return { ...view, done, update };
}

/** A list to choose from, whose entries may be replaced while it is open. */
function chooser(name, onchange) {
  const node = el("select", { "aria-label": name, onchange });
  let last;
  function offer(entries, value) {
    const now = JSON.stringify(entries);
    if (now !== last) fill(node, entries.map(([each, text, count]) => el("option", { value: each }, t("label.option", { text, count: number(count) }))));
    last = now;
    node.value = value;
  }
  // Number keys would choose an entry while the list has the focus.
  const leaveAfter = () => node.addEventListener("change", () => node.closest(".label-view").querySelector(".grid").focus(), { once: true });
  node.addEventListener("pointerdown", leaveAfter);
  return { node, offer };
}

export function guesses(marks) {
  const classes = chooser(t("label.guesses.class"), () => load((wanted = classes.node.value)));
  const accept = acceptButton(t("label.guesses.accept"));
  const all = button(t("label.select_all"), () => view.focus(view.selectAll()));
  const view = gridView("guesses", [classes.node, all, accept], { onSelect: (count) => (accept.disabled = !count) });
  let [wanted, shown, ids] = [null, null, []];
  const instead = () => (state.project?.classes.filter((each) => each.photos).length > 1 ? nothingLeft(marks) : empty("label", t("label.guesses.early"), link("#/label/groups", "label.tab.groups", ".primary")));

  const load = inTurn(async () => {
    const asked = wanted;
    const fresh = await get("label/guesses", { label: asked });
    if (asked !== wanted) return;
    const isNew = fresh.label !== shown;
    wanted = shown = fresh.label;
    ids = fresh.ids;
    classes.offer(fresh.classes.map(({ label, photos }) => [label, label, photos]), shown);
    view.show(marks.open(ids), isNew, instead());
  });
  // Photos that are read meanwhile wait for the next change, so that none slips into a range that is being chosen.
  const update = (isChange) => (isChange || !ids.some(marks.isOpen)) && load();
  view.show([], true, null);
  return { ...view, update, guess: () => shown, done: () => view.show(marks.open(ids), false, null) };
}

export function allPhotos(marks) {
  const filter = chooser(t("label.all.show"), () => draw(true));
  const all = button(t("label.select_all"), () => view.focus(view.selectAll()));
  const caption = ({ label, isSkipped, specimen, name }) => [
    specimenChip(specimen),
    label ? el("strong", el("bdi", label)) : el("span.small", isSkipped ? t("label.all.skipped") : el("bdi", name.split("/").at(-1))),
  ];
  const view = gridView("all", [filter.node, all], { caption, captionHeight: CAPTION_HEIGHT, extra: caption });
  let photos = [];

  function draw(isNew) {
    const filters = [
      ["all", t("label.tab.all"), () => true],
      ["open", t("label.all.open"), (photo) => !photo.label && !photo.isSkipped],
      ["skipped", t("label.all.skipped"), (photo) => photo.isSkipped],
      ...(state.project?.classes ?? []).map(({ label }) => [`:${label}`, label, (photo) => photo.label === label]),
    ];
    const [value, , isShown] = filters.find(([each]) => each === filter.node.value) ?? filters[0];
    const counts = Map.groupBy(photos, (photo) => (photo.label ? `:${photo.label}` : photo.isSkipped ? "skipped" : "open")).set("all", photos);
    filter.offer(filters.map(([each, text]) => [each, text, counts.get(each)?.length ?? 0]), value);
    view.show(photos.filter(isShown), isNew, empty("photos", t("label.all.none")));
  }

  function update(isChange) {
    if (!isChange) return;
    const { labels, specimens, skipped } = marks;
    photos = [...marks.photos.values()].map(({ id, name }) => ({ id, name, label: labels[id], specimen: specimens[id], isSkipped: skipped.has(id) }));
    draw(false);
  }
  return { ...view, update, done: view.selectNone, hasLabelled: true };
}
