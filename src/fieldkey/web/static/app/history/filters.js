import { className } from "../class-texts.js";
import { headline } from "../finding.js";
import { alphabetically, t } from "../i18n.js";
import { labelKey } from "./folder-names.js";
import { localDate } from "./local-time.js";

/** What an entry counts as: the person's word before the key's, and "" where neither named it. */
export const speciesOf = (entry) => entry.correction?.label ?? entry.answer?.answer ?? "";

export function entryName(entry) {
  if (entry.correction) return className(entry.correction);
  return entry.answer ? headline(entry) : t("waiting.short");
}

/** `species` is null for all. `from` and `to` are local dates, both included, or "". */
export function filtered(entries, { species, from, to }) {
  return entries.filter((entry) => {
    const date = localDate(entry.time);
    const isInTime = entry.undated ? !from && !to : (!from || date >= from) && (!to || date <= to);
    return isInTime && (species === null || labelKey(speciesOf(entry)) === labelKey(species));
  });
}

export function countBySpecies(entries) {
  const counts = new Map();
  for (const entry of entries) {
    const species = speciesOf(entry);
    if (!counts.has(labelKey(species)))
      counts.set(labelKey(species), { species, name: species ? entryName(entry) : t("history.unnamed"), count: 0 });
    counts.get(labelKey(species)).count += 1;
  }
  return [...counts.values()].sort((a, b) => b.count - a.count || alphabetically(a.name, b.name));
}
