// The summary of a folder's answers by subfolder.
import { ask, button, command, notice } from "../../parts/controls.js";
import { get, post } from "../../server.js";
import { el } from "../../shared/dom.js";
import { amount, number, percent, t } from "../../texts.js";
import { warning } from "./words.js";

const DOUBTS = ["higher_taxon", "unsure", "unknown", "unreadable"];

function figures(plot, quantity) {
  if (quantity) {
    const [mean, low, high] = [plot.mean, plot.mean_low, plot.mean_high].map((each) => each !== null && amount(each, quantity));
    return mean && [el("strong", mean), " ", el("small", t(low ? "plots.mean" : "plots.mean.alone", { low, high, of: plot.out_of }))];
  }
  const found = Object.entries(plot.shares).filter(([, each]) => each.count).sort(([, a], [, b]) => b.count - a.count);
  return found.map(([label, { count, share, low, high }]) =>
    el("div", el("bdi", label), " ", el("strong", percent(share)), " ", el("small", t("plots.share", { count, of: plot.out_of, low: percent(low), high: percent(high) }))),
  );
}

function row(plot, quantity, hasHazards) {
  const hazard = (level) => plot[level] > 0 && warning({ hazard_level: level, hazard: t("identify.option", { name: plot[`${level}_hazard`], count: plot[level] }) });
  const doubts = DOUBTS.filter((status) => plot[status]).map((status) => el("div", t("identify.option", { name: t(`identify.status.${status}`), count: plot[status] })));
  return el(
    "tr",
    el("th", { scope: "row" }, el("bdi", plot.plot || t("plots.none"))),
    el("td", number(plot.photos)),
    el("td", figures(plot, quantity)),
    el("td", doubts, plot.doubt && el("small", { lang: "en" }, plot.doubt)),
    hasHazards && el("td", ["danger", "caution"].map(hazard)),
  );
}

export async function showPlots({ folder, quantity, photos }) {
  const { plots, command: repeat } = await get("identify/plots", { folder });
  const total = (name) => plots.reduce((sum, plot) => sum + (plot[name] ?? 0), 0);
  const [left, hasHazards] = [photos - total("photos"), total("danger") + total("caution") > 0];
  const headings = ["plot", "photos", quantity ? "mean" : "shares", "doubt", hasHazards && "hazard"].filter(Boolean);
  const table = el("table", el("thead", el("tr", headings.map((name) => el("th", t(`plots.column.${name}`, quantity ?? {}))))), el("tbody", plots.map((plot) => row(plot, quantity, hasHazards))));
  const build = (finish) => [
    left > 0 && notice(t("identify.left", { count: left }), "warn"),
    total("danger") > 0 && notice(t("plots.dangers", { count: total("danger") }), "bad"),
    el("div.rows", { tabindex: 0, role: "region", "aria-label": t("plots.title") }, table),
    el("p.small", t(quantity ? "plots.note.mean" : "plots.note.shares"), hasHazards && ` ${t("identify.not_safe")}`),
    command(repeat),
    el("div.row", button(t("close"), () => finish()), ["csv", "xlsx"].map((form) => button(t(`plots.export.${form}`), () => finish(form), form === "xlsx" ? ".primary" : "", { disabled: left > 0 }))),
  ];
  const form = await ask(t("plots.title"), build, ".plots");
  if (form) await post("identify/export", { folder, format: `plots_${form}` });
}
