// The form of one class.
import { ask, button, field, notice, toast } from "../../parts/controls.js";
import { thumbnail } from "../../parts/grid.js";
import { post } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { number, t } from "../../texts.js";

// Columns of classes.csv. A new one needs an entry here, and the text `classes.field.COLUMN`.
const NAMES = ["common_name", "scientific_name", "genus", "family"];
const TEXTS = ["advice", "notes"];
const RANGES = ["regions", "months"];
const STANCES = ["hazardous", "harmless", "unstated"];
const GRADES = [0, 1, 2, 3, 4];

function askTarget(shown, others) {
  return ask(t("classes.merge_title", shown), (finish) => {
    const outcome = el("div");
    const onchange = () => {
      const into = others[select.selectedIndex];
      const hazardous = [shown, into].find((each) => each.stance === "hazardous");
      const stance = hazardous ? "hazardous" : into.stance;
      fill(outcome, notice(t(`classes.merge_${stance}`, { into: into.label, from: hazardous?.label }), hazardous ? "warn" : "note"));
    };
    const select = el("select", { onchange }, others.map(({ label }) => el("option", label)));
    onchange();
    const merge = button(t("classes.merge"), () => finish(others[select.selectedIndex].label), ".primary");
    return [field(t("classes.merge_into"), select, t("classes.merge_help")), outcome, el("div.row", merge, button(t("cancel"), () => finish()))];
  });
}

/** `reveal(label)` shows a class afresh. `save()` gives whether it worked, and `send()` only posts the form. */
export function classForm(shown, classes, reveal) {
  const { label, cells } = shown;
  const line = (name, value, more) => el("input", { type: "text", name, value, dir: "auto", autocomplete: "off", ...more });
  const named = (name, control) => field(t(`classes.field.${name}`), control);
  const choice = (value) => el("label.choice", el("input", { type: "radio", name: "stance", value, checked: value === shown.stance }), t(`classes.stance.${value}`));
  const grade = (value) => el("option", { value: value || "", selected: value === shown.grade }, GRADES.includes(value) ? t(`classes.grade.${value}`) : number(value, 4));
  const others = classes.filter((each) => each !== shown);
  const problem = el("div", { role: "alert" });

  async function merge() {
    if (isChanged()) return fill(problem, notice(t("classes.save_first"), "warn"));
    const into = await askTarget(shown, others);
    if (into) await post("check/classes/merge", { label, into }).then(() => reveal(into));
  }
  const remove = () => post("check/classes/delete", { label }).then(() => toast(t("classes.deleted", { label, count: shown.photos })));

  const node = el(
    "form.card.class-form",
    el(
      "div.stack",
      shown.first.length > 0 && el("div.strip", shown.first.map((id) => thumbnail(id))),
      shown.is_inherited && el("p.small", t("classes.inherited")),
      el("div.fields", named("name", line("name", label, { required: true, readonly: Boolean(shown.is_inherited) })), NAMES.map((name) => named(name, line(name, cells[name] ?? "")))),
      el("fieldset", el("legend", t("classes.stance")), el("div.row", STANCES.map(choice))),
      el(
        "div.fields.of-hazard",
        named("hazard", line("hazard", shown.stance === "hazardous" ? cells.hazard : "", { placeholder: t("classes.hazard_example") })),
        named("hazard_grade", el("select", { name: "hazard_grade" }, [...new Set([...GRADES, shown.grade])].map(grade))),
      ),
      el("div.fields.wide", TEXTS.map((name) => named(name, el("textarea", { name, rows: 2, dir: "auto" }, cells[name])))),
      el("div.fields", RANGES.map((name) => field(t(`classes.field.${name}`), line(name, cells[name] ?? ""), t(`classes.${name}_help`)))),
      el("label.choice", el("input", { type: "checkbox", name: "sensitive", value: "yes", checked: Boolean(shown.is_sensitive) }), t("classes.field.sensitive")),
    ),
    el(
      "footer.stack",
      problem,
      el(
        "div.spread",
        el("button.primary", t(label ? "save" : "classes.add_this")),
        label ? !shown.is_inherited && el("div.row", others.length > 0 && button(t("classes.merge_button"), merge), button(t("classes.delete"), remove, ".danger")) : button(t("cancel"), () => reveal(null)),
      ),
    ),
  );
  const values = () => ({ sensitive: "", ...Object.fromEntries(new FormData(node)) });
  let saved = JSON.stringify(values());
  const isChanged = () => saved !== JSON.stringify(values());

  async function send() {
    const { name, stance, ...typed } = values();
    const answer = await post("check/classes/save", { label, name, stance, cells: typed });
    saved = JSON.stringify(values());
    return answer.label;
  }

  async function save() {
    try {
      await reveal(await send());
      toast(t("classes.saved"));
      return true;
    } catch (error) {
      fill(problem, notice(el("div.spread", error.message, button(t("classes.discard"), () => reveal(label || null), ".link")), "bad"));
      return false;
    }
  }

  node.addEventListener("submit", (event) => {
    event.preventDefault();
    save();
  });
  return { node, isChanged, save, send };
}
