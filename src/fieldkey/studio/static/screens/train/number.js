// Keys that give a number: training one from a table, and how good it is.
import { choosePath } from "../../parts/chooser.js";
import { ask, button, command, field, notice } from "../../parts/controls.js";
import { get, post } from "../../server.js";
import { el } from "../../shared/dom.js";
import { amount, percent, t } from "../../texts.js";
import { headline, link, reportLink } from "./results.js";

export async function learnNumber() {
  const path = await choosePath(t("train.number.choose"), [".csv", ".tsv", ".txt", ".xlsx"]);
  if (!path) return;
  const select = el("select", (await get("train/columns", { path })).map((value) => el("option", { value }, value)));
  const column = await ask(t("train.number"), (finish) => [
    field(t("train.number.column"), select, t("train.number.help")),
    el("div.row", button(t("cancel"), () => finish()), button(t("train.start"), () => finish(select.value), ".primary")),
  ]);
  if (column) await post("train/number", { path, column });
}

export function numberResults(found, canTrain) {
  const { name, quantity, figures, corrected } = found;
  const size = (value) => amount(value, { unit: quantity.unit && ` ${t("train.number.points")}` });
  const against = figures && t("train.number.against", { guess: size(figures.mean_error_of_median), held: percent(figures.interval_coverage), count: figures.photos });
  const lines = [...found.verdict, ...found.warnings];
  return el(
    "section.card.stack",
    el("h2", t("train.verdict", { name })),
    !quantity.beats_guessing && notice(t("train.number.useless"), "bad"),
    figures ? headline(size(figures.mean_error), el("h3", t("train.number.error", quantity)), el("p", against), el("p.small", t("train.scope"))) : el("p", t("train.makers.none")),
    el("p", t("train.number.range", { low: amount(quantity.lowest, quantity), high: amount(quantity.highest, quantity) })),
    el(
      "div.row",
      link("identify", "train.go.identify", ".primary"),
      link("share", "train.go.share"),
      reportLink(found),
      corrected > 0 && canTrain && !found.cannot_grow && button(t("train.number.grow", { count: corrected }), () => post("train/number/grow", { name })),
    ),
    lines.length > 0 && el("div.stack.in-full", { lang: "en" }, lines.map((line) => el("p", line))),
    found.command && command(found.command),
  );
}
