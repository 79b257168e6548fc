// The project's classes in a list, beside the form of the chosen one.
import { choosePath } from "../parts/chooser.js";
import { ask, button, empty, header, notice, toast } from "../parts/controls.js";
import { thumbnail } from "../parts/grid.js";
import { get, onChange, post } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { language, t } from "../texts.js";
import { classForm } from "./classes/form.js";

const NEW = { label: "", photos: 0, first: [], stance: "unstated", grade: 0, cells: {} };
const THUMBNAILS = 2;
const byName = new Intl.Collator(language, { numeric: true });

export default function show(screen, signal) {
  const [alerts, body] = [el("div.stack"), el("div.classes.fills")];
  const [list, pane] = [el("div.class-list", { role: "group", "aria-label": t("step.classes") }), el("div.class-pane")];
  let [classes, unstated, chosen, form, drawn, asked] = [[], [], null, null, "", 0];

  /** Gives whether the person may leave the form, which is saved first if they have changed it. */
  const settle = async () => !form?.isChanged() || (await form.save());

  async function choose(label) {
    if (!(await settle())) return;
    chosen = label;
    draw();
    pane.querySelector("input").focus();
  }

  async function reveal(label) {
    [chosen, drawn] = [label, ""];
    await load();
    (list.querySelector("[aria-pressed=true]") ?? screen.querySelector("h1")).focus();
  }

  async function importTable() {
    const path = (await settle()) && (await choosePath(t("classes.import"), [".csv", ".tsv", ".txt", ".xlsx"]));
    if (path) toast(t("classes.imported", await post("check/classes/import", { path })));
  }

  function entry({ label, photos, first, stance, cells }) {
    const tone = stance === "hazardous" ? ".bad" : unstated.includes(label) ? ".warn" : "";
    const chip = (tone || stance === "harmless") && el(`span.chip${tone}`, t(`classes.stance.${stance}`));
    const words = el("span.words", el("bdi", label), el("small", t("photos", { count: photos }), cells.common_name && [" · ", el("bdi", cells.common_name)]));
    const pictures = el("span.pictures", first.slice(0, THUMBNAILS).map((id) => thumbnail(id)));
    return button([pictures, words, chip], () => choose(label), ".quiet", { "aria-pressed": String(label === chosen) });
  }

  function draw() {
    if (!classes.length && chosen !== "") {
      form = null;
      drawn = "";
      return fill(body, empty("classes", t("classes.none"), el("a.button.primary", { href: "#/label" }, t("classes.to_label"))));
    }
    const shown = chosen === "" ? NEW : (classes.find((each) => each.label === chosen) ?? classes.find((each) => unstated.includes(each.label)) ?? classes[0]);
    chosen = shown.label;
    if (!list.isConnected) fill(body, list, pane);
    fill(list, classes.map(entry));
    // What a person is typing outlasts a change to other classes or to photos.
    const now = JSON.stringify([shown.label, shown.cells]);
    if (now === drawn && form.isChanged()) return;
    drawn = now;
    form = classForm(shown, classes, reveal);
    fill(pane, form.node);
  }

  let last = "";
  async function load() {
    const mine = ++asked;
    const fresh = await get("check/classes");
    if (mine !== asked || (drawn && last === JSON.stringify(fresh))) return;
    last = JSON.stringify(fresh);
    [classes, unstated] = [fresh.classes.sort((a, b) => byName.compare(a.label, b.label)), fresh.unstated];
    const rest = button(t("classes.rest"), restHarmless);
    fill(alerts, unstated.length > 0 && notice(el("div.spread", t("classes.unstated", { count: unstated.length }), rest), "warn"), fresh.objection && notice(fresh.objection, "warn"));
    draw();
  }

  async function restHarmless() {
    if (!(await settle())) return;
    const labels = unstated;
    const isSure = labels.length > 0 && (await ask(t("classes.rest_title"), (finish) => [
      el("p", t("classes.rest_help")),
      el("div.row", labels.map((label) => el("bdi.chip", label))),
      el("div.row", button(t("cancel"), () => finish()), button(t("classes.rest_sure"), () => finish(true), ".primary")),
    ]));
    if (isSure) await post("check/classes/harmless", { labels });
  }

  const onward = button(t("classes.onward"), async () => (await settle()) && (location.hash = "#/train"));
  const top = header(t("step.classes"), t("classes.lead"), button(t("classes.import"), importTable), button(t("classes.add"), () => choose("")), onward);
  fill(screen, top, alerts, body);
  signal.addEventListener("abort", () => form?.isChanged() && form.send()); // leaving the screen loses no typing
  onChange(signal, load);
}
