// All the project's keys. Any can be put in use.
import { button } from "../../parts/controls.js";
import { post, state } from "../../server.js";
import { el } from "../../shared/dom.js";
import { language, number, t } from "../../texts.js";

function row({ name, created, photos, classes, quantity, problem }, base) {
  const made = new Date(created).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
  const use = button(t("train.use"), () => post("train/use", { name }), "", { "aria-label": t("train.use.named", { name }) });
  return el(
    "tr",
    el("th", { scope: "row" }, el("div.row", el("bdi", name), name === base && el("span.chip", t("train.is_base")))),
    problem ? el("td", { colspan: 3 }, problem) : [el("td", made), el("td", quantity ? t("gives", quantity) : number(classes)), el("td", number(photos))],
    el("td.action", name === state.project.key ? el("span.chip.in-use", t("train.in_use")) : !problem && use),
  );
}

export function keyList({ keys, base }) {
  const headings = ["key", "made", "classes", "photos"].map((name) => el("th", t(`train.column.${name}`)));
  return el(
    "section.card.stack",
    el("h2", t("train.keys")),
    el("table.keys", el("thead", el("tr", headings, el("td"))), el("tbody", keys.map((key) => row(key, base)))),
  );
}
