import { inWords } from "../class-texts.js";
import { el, fill, heading, isolated } from "../dom.js";
import { download } from "../files.js";
import { corrected, correctionsZip } from "../history/corrections.js";
import { historyCsv } from "../history/csv.js";
import { countBySpecies, filtered } from "../history/filters.js";
import { localDate } from "../history/local-time.js";
import { readNames } from "../history/names.js";
import { readEntries } from "../history/store.js";
import { number, t } from "../i18n.js";
import { allSaved } from "../specimen.js";
import { button, field, problem, reporting, select } from "../views/controls.js";
import { confirmDeletion } from "../views/dialog.js";
import { tile } from "../views/tiles.js";

const PAGE = 50;

// Kept while the app is open, so that coming back from an entry finds the same list.
const filters = { species: null, from: "", to: "" };

function entryList(entries) {
  const list = el("ul.tiles.entries");
  const more = button(t("history.more"), () => extend()[0].firstChild.focus());
  function extend() {
    const rows = entries.slice(list.children.length, list.children.length + PAGE).map(tile);
    list.append(...rows);
    more.hidden = list.children.length === entries.length;
    return rows;
  }
  extend();
  return [list, more];
}

const hasSpecies = (entries) => entries.some(({ key }) => !key.quantity);

function counts(entries) {
  if (!hasSpecies(entries)) return null;
  const row = ({ name, count }) => el("tr", el("th", { scope: "row" }, isolated(name)), el("td", number(count)));
  return el(
    "details",
    el("summary", t("history.counts")),
    el("table.counts", el("tbody", countBySpecies(entries).map(row))),
  );
}

function actions(app, entries, names) {
  const outlet = el("div");
  const today = localDate(Date.now());
  const exportButton = ([name, corrections]) =>
    button(
      t(name ? "value.export_corrections" : "history.export_corrections", { name: inWords(name), count: number(corrections.length) }),
      reporting(outlet, async () => download(await correctionsZip(corrections), `fieldkey-corrections-${today}.zip`)),
    );
  const deleteShown = async () => {
    if (!(await confirmDeletion(number(entries.length)))) return;
    await app.deleteEntries(entries.map(({ id }) => id));
    Object.assign(filters, { species: null, from: "", to: "" });
    app.show();
  };
  return el(
    "section.stack",
    el("h2", t("history.these")),
    button(t("history.export_csv"), () => download(historyCsv(entries, names), `fieldkey-history-${today}.csv`)),
    [...corrected(entries)].map(exportButton),
    button(t("history.delete"), reporting(outlet, deleteShown), ".danger"),
    outlet,
  );
}

function filterFields(entries, onChange) {
  const species = countBySpecies(entries).map((each) => [each.species, each.name]);
  if (!hasSpecies(entries) || !species.some(([value]) => value === filters.species)) filters.species = null;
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
    hasSpecies(entries) && field(t("history.species"), select("species", choices, filters.species, (value) => set("species", value))),
    el("div.row", date("from"), date("to")),
  ];
}

export async function historyScreen(app) {
  const page = (...content) => el("div.stack", heading(t("tab.history")), content);
  await allSaved();
  const [entries, names] = await Promise.all([readEntries().catch(() => null), readNames(app.engine)]);
  if (!entries) return page(problem(t("history.unavailable")));
  if (!entries.length) return page(el("p", t("history.empty")));
  const byId = new Map(entries.map((entry) => [entry.id, entry]));
  for (const { id, entry } of app.backlog.open) if (byId.has(id)) Object.assign(byId.get(id), entry);
  for (const entry of entries) entry.correction = names.warned(entry.correction);

  const total = el("p.total", { role: "status" });
  const results = el("div.stack"), tally = el("div");
  function draw() {
    const shown = filtered(entries, filters);
    fill(total, t("history.total", { shown: number(shown.length), total: number(entries.length) }));
    fill(tally, counts(shown));
    fill(results, shown.length > 0 && [entryList(shown), tally, actions(app, shown, names)]);
  }

  /** An answer that arrives changes its own tile, and leaves the rest where the person has it. */
  function onspecimen({ detail: { specimen } }) {
    const entry = byId.get(specimen.id);
    if (!entry) return;
    Object.assign(entry, specimen.entry, { correction: names.warned(specimen.entry.correction) });
    if (specimen.isUnreadable) {
      byId.delete(entry.id);
      entries.splice(entries.indexOf(entry), 1);
      return draw();
    }
    results.querySelector(`[data-id="${entry.id}"]`)?.replaceWith(tile(entry));
    fill(tally, counts(filtered(entries, filters)));
  }

  const fields = filterFields(entries, draw);
  const open = filters.species !== null || Boolean(filters.from || filters.to);
  draw();
  return el(
    "div.stack",
    { onspecimen },
    el("div.history-head", heading(t("tab.history")), total),
    el("details.filters", { open }, el("summary", t("history.filter")), el("div.stack", fields)),
    results,
  );
}
