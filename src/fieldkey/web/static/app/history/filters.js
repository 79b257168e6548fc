import { inWords } from "../class-texts.js";
import { correctionName, headline } from "../finding.js";
import { alphabetically, t } from "../i18n.js";
import { hasValue } from "../values.js";
import { labelKey } from "./folder-names.js";
import { localDate } from "./local-time.js";

/** What an entry counts as: the person's word before the key's, and "" where neither named it. A number counts as its name. */
export const speciesOf = ({ correction, answer, key }) => correction?.label ?? (hasValue(answer) ? key.quantity.name : answer?.answer) ?? "";

export function entryName(entry) {
  if (entry.correction) return correctionName(entry.correction);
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
    const name = () => (hasValue(entry.correction ?? entry.answer) ? inWords(species) : entryName(entry));
    if (!counts.has(labelKey(species)))
      counts.set(labelKey(species), { species, name: species ? name() : t("history.unnamed"), count: 0 });
    counts.get(labelKey(species)).count += 1;
  }
  return [...counts.values()].sort((a, b) => b.count - a.count || alphabetically(a.name, b.name));
}
