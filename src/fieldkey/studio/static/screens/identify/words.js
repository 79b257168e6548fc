// How an answer is put into words. An item is the key's answer, with `named` where a person gave the photo a name,
// or `warned` where the project knows of a hazard that the key does not. It has `quantity` where the key gives a number.
import { icon } from "../../parts/controls.js";
import { el } from "../../shared/dom.js";
import { amount, percent, t } from "../../texts.js";

export const statusOf = (item) => (item.named ? "named" : item.status);
export const statusText = (status, { quantity }) => t(`identify.${quantity && ["identified", "named"].includes(status) ? "value" : "status"}.${status}`);
export const hasValue = (item) => item.value !== null;
export const amounts = (item) => ({ value: amount(item.value, item.quantity), low: amount(item.value_low, item.quantity), high: amount(item.value_high, item.quantity) });
export const labelOf = (item) => item.named?.label ?? item.guess;
export const warningOf = (item) => item.named ?? item.warned ?? item;
export const canConfirm = (item) => Boolean(item.guess) && !item.named;
export const chance = (share) => (share > 0.99 ? t("identify.over", { chance: percent(0.99) }) : percent(share));

/** Only a name that the key or a person stands behind is bold, and has no question mark. */
export function title(item) {
  if (item.quantity && item.named) return el("strong", amount(item.named.value, item.quantity, 15));
  if (hasValue(item)) return item.answer ? el("strong", amounts(item).value) : el("span.doubt", t("identify.maybe", { label: amounts(item).value }));
  const name = item.named?.label ?? item.answer;
  if (name) return [el("strong", el("bdi", name)), statusOf(item) === "higher_taxon" && el("small", ` ${t(`identify.only.${item.rank}`)}`)];
  return el("span.doubt", item.guess ? el("bdi", t("identify.maybe", { label: item.guess })) : t(`identify.status.${item.status}`));
}

export function standing(item) {
  const status = statusText(statusOf(item), item);
  if (hasValue(item) && !item.named) return el("small", t("identify.value.interval", amounts(item)), !item.answer && ` · ${status}`);
  if (statusOf(item) === "identified") return el("small", t("identify.with_chance", { status, chance: chance(item.confidence) }));
  if (statusOf(item) === "higher_taxon") return el("small", el("bdi", t("identify.maybe", { label: item.guess })));
  return item.named ? el("small.by-person", status) : item.guess && el("small", status);
}

export function warning(item) {
  const { hazard, hazard_level: level } = warningOf(item);
  return hazard && el(`div.hazard.${level}`, icon("warning"), el("span", t(`identify.${level}`, { hazard })));
}

export const caption = (item) => [el("div", title(item)), el("div", standing(item)), warning(item)];
