// The numbers that a key gives in place of a class: showing them, and reading one that a person types.

import { locale } from "./i18n.js";

const MAY_BE_THOUSANDS = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/;
const LARGEST = 1e15; // as in fieldkey/sources/value_tables.py

/** Whether an answer or a correction is a number. */
export const hasValue = (given) => typeof given?.value === "number";

export function amount(value, unit, digits = { maximumSignificantDigits: 15 }) {
  if (unit === "%") return value.toLocaleString(locale(), { style: "unit", unit: "percent", ...digits });
  return `${value.toLocaleString(locale(), digits)} ${unit}`.trim();
}

/** A finding's value and interval as texts, with no more decimals than the interval's width makes worth reading. */
export function estimateOf({ answer: { value, value_low, value_high }, key }) {
  const decimals = 1 - Math.floor(Math.log10(value_high - value_low));
  const digits = decimals <= 20 ? { maximumFractionDigits: Math.max(decimals, 0) } : undefined;
  const shown = (number) => amount(number, key.quantity.unit, digits);
  return { value: shown(value), low: shown(value_low), high: shown(value_high) };
}

/** Text with the digits, the minus and the decimal point of a Latin keyboard. */
export const plainDigits = (text) =>
  text.trim().replace(/[٠-٩]/g, (digit) => digit.charCodeAt(0) - 0x660).replaceAll("−", "-").replaceAll("٫", ".");

/** Reads a number with either decimal mark. Gives `{ value }`, or `{ fault }` with the name of a text. */
export function parseValue(text, unit) {
  const plain = plainDigits(unit === "%" ? text.replace(/[%٪]/, "") : text), value = Number(plain.replace(",", "."));
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(plain) || Math.abs(value) > LARGEST) return { fault: "value.bad_number" };
  const mark = MAY_BE_THOUSANDS.exec(plain)?.[1];
  return mark && !plainDigits(amount(0.5, "")).includes(mark) ? { fault: "value.two_ways" } : { value };
}
