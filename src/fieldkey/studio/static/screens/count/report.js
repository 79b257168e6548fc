// The lot report: what a person knows of each photo, and the figures of each lot.
import { button, command, icon, notice, toast } from "../../parts/controls.js";
import { linkTo, photoUrl, post } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { number, t } from "../../texts.js";
import { asTyped, decimalCommas } from "./numbers.js";

const DETAILS = ["lot", "weight_g", "area"];
const figure = (name, digits) => (lot) => (lot[name] === null ? null : number(lot[name], digits));
const size = (name, digits) => (lot) =>
  lot[`mean_${name}`] && [number(lot[`mean_${name}`], digits), lot[`sd_${name}`] !== null && el("small", ` ± ${number(lot[`sd_${name}`], digits)}`)];
const inPixels = (name) => (lot) => (lot.mean_length_mm ? null : size(name, 0)(lot));
const COLUMNS = {
  photos: figure("photos_counted"),
  count: figure("count"),
  length_mm: size("length_mm", 2),
  width_mm: size("width_mm", 2),
  length_px: inPixels("length_px"),
  width_px: inPixels("width_px"),
  thousand: figure("thousand_seed_weight_g", 2),
  cv: figure("weight_cv_percent", 1),
  per_area: figure("seeds_per_area", 1),
  main: (lot) => lot.main_label && el("bdi", lot.main_label),
  purity: figure("purity_percent", 1),
  unnamed: figure("unnamed"),
};

const flag = () => [icon("warning"), t("count.needs_look")];
const table = (names, body) => el("table", el("thead", el("tr", names.map((name) => el("th", { scope: "col" }, t(`count.column.${name}`))))), body);

function lotsTable(lots) {
  const names = Object.keys(COLUMNS).filter((name) => lots.some((lot) => COLUMNS[name](lot) !== null));
  const row = (lot) =>
    el("tr", el("th", { scope: "row" }, el("bdi", lot.lot), " ", (lot.doubt || lot.problem) && el("span.chip.warn", flag())), names.map((name) => el("td", COLUMNS[name](lot) ?? "–")));
  return table(["lot", ...names], el("tbody", lots.map(row)));
}

/** A row stays in place when the figures change, so that typing is never cut short. */
function photoRow({ id, name }) {
  const [count, link] = [el("td"), { href: `#/count/${id}` }];
  const inputs = DETAILS.map((detail) => {
    const label = t("count.detail", { detail: t(`count.column.${detail}`), name });
    const input = el("input", { type: "text", "aria-label": label, inputmode: detail !== "lot" && "decimal", dir: "auto", maxlength: 200 });
    input.addEventListener("input", () => (input.dataset.unsaved = "yes"));
    input.addEventListener("change", async () => {
      const sent = input.value;
      input.ariaInvalid = true; // until the server has taken it
      await post(`count/photos/${id}/details`, { [detail]: sent, decimal_commas: decimalCommas }).catch((error) => {
        input.classList.add("refused");
        throw error;
      });
      input.ariaInvalid = null;
      input.classList.remove("refused");
      if (input.value === sent) delete input.dataset.unsaved;
    });
    return input;
  });
  const picture = el("img", { src: photoUrl(id, 320), loading: "lazy", alt: "" });
  return {
    node: el("tr", el("th", { scope: "row" }, el("a", { ...link, tabindex: -1 }, picture, el("bdi", name))), count, inputs.map((input) => el("td", input))),
    show(photo) {
      fill(count, photo.count === null ? "–" : number(photo.count), " ", photo.doubt && el("a.chip.warn", { ...link, title: photo.doubt }, flag()));
      inputs.forEach((input, at) => input.dataset.unsaved || (input.value = at ? asTyped(photo[DETAILS[at]]) : photo.lot));
    },
  };
}

export function lotReport() {
  const [lots, body, repeat, rows] = [el("div.stack"), el("tbody"), el("div"), new Map()];
  const naming = el("input", { type: "checkbox", onchange: () => post("count/naming", { with_key: naming.checked }) });
  const namingLabel = el("label.row", naming, t("count.naming"));
  const download = button(t("count.download"), async () => {
    const { number: saved, path } = await post("count/workbook");
    el("a", { href: linkTo(`count/workbook/${saved}`), download: true }).click();
    toast(t("count.saved", { path }));
  }, ".primary");
  return {
    actions: [el("a.button", { href: "#/count" }, t("count.back")), download],
    node: el(
      "div.stack.count-report",
      el("section.card.stack", el("div", el("h2", t("count.details")), el("p.small", t("count.details.help"))), el("div.count-scroll", table(["photo", "count", ...DETAILS], body))),
      el("section.card.stack", el("div.spread", el("h2", t("count.lots")), namingLabel), lots),
      repeat,
    ),
    show(report) {
      if (String([...rows.keys()]) !== String(report.photos.map((photo) => photo.id))) {
        rows.clear();
        fill(body, report.photos.map((photo) => rows.set(photo.id, photoRow(photo)).get(photo.id).node));
      }
      for (const photo of report.photos) rows.get(photo.id).show(photo);
      const doubted = report.photos.filter((photo) => photo.doubt).length;
      [namingLabel.hidden, naming.checked, download.disabled] = [!report.can_name, report.with_key, report.waiting > 0];
      fill(repeat, command(report.command));
      if (report.waiting) return fill(lots, el("p.small", t("count.waiting", { count: report.waiting })));
      fill(
        lots,
        doubted > 0 && notice(t("count.doubted", { count: doubted }), "warn"),
        report.hazards.length > 0 && notice([t("count.hazards"), " ", el("bdi", report.hazards.join("; "))], "bad"),
        el("div.count-wide", { tabindex: 0, role: "region", "aria-label": t("count.lots") }, lotsTable(report.lots)),
        el("p.small", t("count.lots.help"), " ", report.with_key && t("count.purity.help")),
        report.notes.map((note) => el("p.small", note)),
      );
    },
  };
}
