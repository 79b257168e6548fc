// How an answer is put into words. An item is the key's answer, with `named` where a person gave the photo a name,
// or `warned` where the project knows of a hazard that the key does not.
import { icon } from "../../parts/controls.js";
import { el } from "../../shared/dom.js";
import { percent, t } from "../../texts.js";

export const statusOf = (item) => (item.named ? "named" : item.status);
export const labelOf = (item) => item.named?.label ?? item.guess;
export const warningOf = (item) => item.named ?? item.warned ?? item;
export const canConfirm = (item) => Boolean(item.guess) && !item.named;
export const chance = (share) => (share > 0.99 ? t("identify.over", { chance: percent(0.99) }) : percent(share));

/** Only a name that the key or a person stands behind is bold, and has no question mark. */
export function title(item) {
  const name = item.named?.label ?? item.answer;
  if (name) return [el("strong", el("bdi", name)), statusOf(item) === "higher_taxon" && el("small", ` ${t(`identify.only.${item.rank}`)}`)];
  return el("span.doubt", item.guess ? el("bdi", t("identify.maybe", { label: item.guess })) : t(`identify.status.${item.status}`));
}

export function standing(item) {
  const status = t(`identify.status.${statusOf(item)}`);
  if (statusOf(item) === "identified") return el("small", t("identify.with_chance", { status, chance: chance(item.confidence) }));
  if (statusOf(item) === "higher_taxon") return el("small", el("bdi", t("identify.maybe", { label: item.guess })));
  return item.named ? el("small.by-person", status) : item.guess && el("small", status);
}

export function warning(item) {
  const { hazard, hazard_level: level } = warningOf(item);
  return hazard && el(`div.hazard.${level}`, icon("warning"), el("span", t(`identify.${level}`, { hazard })));
}

export const caption = (item) => [el("div", title(item)), el("div", standing(item)), warning(item)];
