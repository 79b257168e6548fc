import { classText } from "../class-texts.js";
import { blobImage, el, fill, heading, isolated } from "../dom.js";
import { download } from "../files.js";
import { isCaution, isDangerous } from "../finding.js";
import { corrected, correctionsZip } from "../history/corrections.js";
import { historyCsv } from "../history/csv.js";
import { countBySpecies, entryName, filtered } from "../history/filters.js";
import { localDate } from "../history/local-time.js";
import { readEntries } from "../history/store.js";
import { dateAndTime, number, t } from "../i18n.js";
import { allSaved } from "../specimen.js";
import { button, field, problem, reporting, select } from "../views/controls.js";
import { confirmDeletion } from "../views/dialog.js";
import { hazardBadge, warningTexts } from "../views/hazard.js";

const PAGE = 50;

// Kept while the app is open, so that coming back from an entry finds the same list.
const filters = { species: null, from: "", to: "" };

function badgeOf(entry) {
  const { correction } = entry;
  if (correction?.hazard) return hazardBadge(classText(correction, "hazard"));
  const texts = warningTexts(entry).join("; ");
  const certain = !correction && isDangerous(entry);
  return texts && hazardBadge(certain ? texts : t("hazard.maybe", { hazard: texts }), isCaution(entry));
}

function entryRow(entry) {
  const details = [dateAndTime(entry.time), entry.correction && t("history.corrected")].filter(Boolean).join(" · ");
  const names = el(
    "span.names",
    el("strong", isolated(entryName(entry))),
    " ",
    el("span.small", details),
    " ",
    badgeOf(entry),
  );
  return el(
    "li",
    el(
      "a.item",
      { href: `#/history/${entry.id}` },
      el("span.thumbnail", entry.thumbnail && blobImage(entry.thumbnail)),
      names,
    ),
  );
}

function entryList(entries) {
  const list = el("ul.items.entries");
  const more = button(t("history.more"), () => extend()[0].firstChild.focus());
  function extend() {
    const rows = entries.slice(list.children.length, list.children.length + PAGE).map(entryRow);
    list.append(...rows);
    more.hidden = list.children.length === entries.length;
    return rows;
  }
  extend();
  return [list, more];
}

function counts(entries) {
  const row = ({ name, count }) => el("tr", el("th", { scope: "row" }, isolated(name)), el("td", number(count)));
  return el(
    "details",
    el("summary", t("history.counts")),
    el("table.counts", el("tbody", countBySpecies(entries).map(row))),
  );
}

function actions(app, entries) {
  const outlet = el("div");
  const corrections = corrected(entries);
  const today = localDate(Date.now());
  const exportCorrections = async () =>
    download(await correctionsZip(corrections), `fieldkey-corrections-${today}.zip`);
  const deleteShown = async () => {
    if (!(await confirmDeletion(number(entries.length)))) return;
    await app.deleteEntries(entries.map(({ id }) => id));
    Object.assign(filters, { species: null, from: "", to: "" });
    app.show();
  };
  return el(
    "section.stack",
    el("h2", t("history.these")),
    button(t("history.export_csv"), () => download(historyCsv(entries), `fieldkey-history-${today}.csv`)),
    corrections.length > 0 &&
      button(
        t("history.export_corrections", { count: number(corrections.length) }),
        reporting(outlet, exportCorrections),
      ),
    button(t("history.delete"), reporting(outlet, deleteShown), ".danger"),
    outlet,
  );
}

function filterFields(entries, onChange) {
  const species = countBySpecies(entries).map((each) => [each.species, each.name]);
  if (!species.some(([value]) => value === filters.species)) filters.species = null;
  const set = (name, value) => {
    filters[name] = value;
    onChange();
  };
  const date = (name) =>
    field(
      t(`history.${name}`),
      el("input", { id: name, type: "date", value: filters[name], onchange: ({ target }) => set(name, target.value) }),
    );
  const choices = [[null, t("history.all")], ...species];
  return [
    field(
      t("history.species"),
      select("species", choices, filters.species, (value) => set("species", value)),
    ),
    el("div.row", date("from"), date("to")),
  ];
}

export async function historyScreen(app) {
  const page = (...content) => el("div.stack", heading(t("tab.history")), content);
  await allSaved();
  const entries = await readEntries().catch(() => null);
  if (!entries) return page(problem(t("history.unavailable")));
  if (!entries.length) return page(el("p", t("history.empty")));

  const total = el("p.total", { role: "status" });
  const results = el("div.stack");
  function draw() {
    const shown = filtered(entries, filters);
    fill(total, t("history.total", { shown: number(shown.length), total: number(entries.length) }));
    fill(results, shown.length > 0 && [counts(shown), entryList(shown), actions(app, shown)]);
  }
  const fields = filterFields(entries, draw);
  draw();
  return page(fields, total, results);
}
