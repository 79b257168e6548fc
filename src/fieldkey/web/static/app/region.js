// The region and month whose local list narrows an answer.
import { listedIn, usableList } from "../engine/decide.js";
import { monthName } from "./class-texts.js";
import { el, fill } from "./dom.js";
import { alphabetically, locale, t } from "./i18n.js";
import { prefer, preferences } from "./preferences.js";
import { field, select } from "./views/controls.js";

const YEAR = Array.from({ length: 12 }, (_, index) => index + 1);

const regionsOf = (key) => [...new Set(key.classes.flatMap((info) => info.regions ?? []))].sort(alphabetically);
const hasMonths = (key) => key.classes.some((info) => info.months?.length);
const leavesAClass = (key, region, month) => listedIn(key.classes, { region, month }).includes(true);

// Kept by the key's name, so that the choice outlasts an update of the key.
const storedAs = (key) => `where:${key.name}`;

function choiceFor(key) {
  const { region, byMonth } = preferences[storedAs(key)] ?? {};
  return { region: regionsOf(key).includes(region) ? region : null, byMonth: Boolean(byMonth) && hasMonths(key) };
}

/** What to pass to `engine.identify` for a specimen that was seen at `time`: `{ region, month }`, each or null. */
export function localList(key, time) {
  const { region, byMonth } = choiceFor(key);
  return usableList(key.classes, { region, month: byMonth && time && new Date(time).getMonth() + 1 });
}

/** The picker, or null for a key with no regions or months. */
export function regionPicker(key, onChange) {
  const regions = regionsOf(key), chosen = choiceFor(key);
  if (!regions.length && !hasMonths(key)) return null;
  const note = el("p.small", { "aria-live": "polite" });

  function explain() {
    const { region, byMonth } = choiceFor(key);
    const empty = byMonth ? YEAR.filter((month) => !leavesAClass(key, region, month)).map(monthName) : [];
    const sentences = [
      (region || byMonth) && key.classes.some((info) => info.hazard) && t("region.warnings_stay"),
      empty.length && t("region.empty_months", { months: new Intl.ListFormat(locale()).format(empty) }),
    ].filter(Boolean);
    fill(note, sentences.join(" ")).hidden = !sentences.length;
  }

  function choose(change) {
    prefer({ [storedAs(key)]: { ...choiceFor(key), ...change } });
    explain();
    onChange?.();
  }

  const choices = [[null, t("region.everywhere")], ...regions.map((name) => [name, name])];
  const onchange = ({ target }) => choose({ byMonth: target.checked });
  explain();
  return el(
    "div.stack.region-picker",
    regions.length > 0 && field(t("region.title"), select("region", choices, chosen.region, (region) => choose({ region }))),
    hasMonths(key) && el("label.switch", el("input", { type: "checkbox", id: "by-month", checked: chosen.byMonth, onchange }), t("region.by_month")),
    note,
  );
}
