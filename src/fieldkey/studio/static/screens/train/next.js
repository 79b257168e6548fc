// What the next key would be made of, and the button that trains it.
import { button, command, empty, icon, notice } from "../../parts/controls.js";
import { thumbnail } from "../../parts/grid.js";
import { post } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { t } from "../../texts.js";

const EFFORTS = ["fast", "standard", "thorough"];
const LABELS_NAMED = 8;
const FIXED_IN = { folder: "photos", few: "label", hazards: "classes", empty: "classes", classes: "classes" };

const some = (labels) => labels.slice(0, LABELS_NAMED).map((label) => `\u2068${label}\u2069`).join(", ") + (labels.length > LABELS_NAMED ? ", …" : "");
const afresh = () => button(t("train.afresh"), () => post("train/grow", { name: "" }), "", { id: "afresh" });

function classCard({ label, photos, first, is_thin: isThin, is_inherited: isInherited }) {
  const count = (photos > 0 || !isInherited) && el(isThin ? "span.chip.warn" : "span.small", t("photos", { count: photos }));
  return el("li", first ? thumbnail(first) : el("div.thumbnail", icon("leaf")), el("bdi", { title: label }, label), el("div.row", count, isInherited && el("span.chip", t("train.inherited"))));
}

function obstacle({ obstacle: name, unstated, empty: lacking, base, objection }) {
  const text = t(`train.obstacle.${name}`, { labels: some(name === "hazards" ? unstated : lacking), base, objection });
  const fix = FIXED_IN[name] ? el("a.button.primary", { href: `#/${FIXED_IN[name]}` }, t(`train.go.${FIXED_IN[name]}`)) : afresh();
  return notice(el("div.spread", text, el("div.row", fix)), "warn");
}

function starter(plan, view) {
  const repeat = el("div", command(plan.commands[view.effort]));
  const choice = (effort) => {
    const onchange = () => fill(repeat, command(plan.commands[(view.effort = effort)]));
    const input = el("input", { type: "radio", name: "effort", id: `effort-${effort}`, checked: effort === view.effort, onchange });
    return el("label", input, el("span", el("strong", t(`train.effort.${effort}`)), el("small", t(`train.effort.${effort}.help`))));
  };
  const start = button([icon("train"), t(plan.base ? "train.start.grow" : "train.start")], () => post("train", { effort: view.effort }), ".primary.big", { id: "start" });
  const efforts = el("div.efforts", { role: "radiogroup", "aria-label": t("train.effort") }, EFFORTS.map(choice));
  return [el("div.starter", !plan.base && efforts, start), repeat];
}

/** `view.effort` keeps the choice while the screen is drawn afresh. */
export function nextKey(plan, view) {
  if (!plan.classes.length && !plan.base) return empty("train", t("train.nothing"), el("a.button.primary", { href: "#/label" }, t("train.go.label")));
  const thin = plan.classes.filter((each) => each.is_thin && each.photos > 0).map((each) => each.label);
  const filled = plan.classes.filter((each) => each.photos > 0).length;
  return el(
    "section.card.stack",
    el("h2", t("train.plan", { photos: t("photos", { count: plan.photos }), classes: t("train.classes", { count: filled }) })),
    plan.base && plan.obstacle !== "base_gone" && notice(el("div.spread", t("train.base", { base: `\u2068${plan.base}\u2069` }), afresh())),
    plan.obstacle ? obstacle(plan) : starter(plan, view),
    plan.missing > 0 && plan.obstacle !== "folder" && notice(t("train.missing", { count: plan.missing }), "warn"),
    plan.empty.length > 0 && !plan.obstacle && notice(t("train.empty", { labels: some(plan.empty) }), "warn"),
    el("ul.class-cards", plan.classes.map(classCard)),
    thin.length > 0 && el("p.small", t("train.thin", { labels: some(thin) })),
  );
}
