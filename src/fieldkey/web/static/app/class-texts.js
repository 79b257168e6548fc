import { language, locale } from "./i18n.js";

/** The text in the app's language among `translations`, whose names are `prefix` and a language such as "es" or "es_mx". */
function translated(translations, prefix) {
  const plain = (name) => name.toLowerCase().replaceAll("-", "_");
  const texts = new Map(Object.entries(translations ?? {}).map(([name, text]) => [plain(name), text]));
  const column = prefix + language();
  const otherRegions = language() === "en" ? [] : [...texts.keys()].filter((name) => name.startsWith(`${column}_`));
  return [prefix + plain(locale()), column, ...otherRegions].map((name) => texts.get(name)).find(Boolean);
}

/** A field of a class in the app's language, or else as the author wrote it. */
export const classText = (info, field) => translated(info.translations, `${field}_`) ?? info[field] ?? "";

/** The key's notice in the app's language, or else as the author wrote it. */
export const keyNotice = (key) => translated(key.notice_translations, "") ?? key.notice ?? "";

/** A folder's name as words, for showing only: `Tomato___Late_blight` reads "Tomato: Late blight". */
export function inWords(label) {
  const parts = label.split(/_{2,}/).map((part) => part.replaceAll("_", " ").trim());
  const words = parts.filter(Boolean).join(": ") || label;
  return words.replace(/^\p{Ll}(?=\p{Ll}*(?![\p{L}\p{N}]))/u, (first) => (/\p{sc=Georgian}/u.test(first) ? first : first.toUpperCase()));
}

/** A name typed by the person has a label and no other names, and stays as it was typed. */
const labelName = (info) => ("common_name" in info ? inWords(info.label) : info.label);

export const className = (info) => classText(info, "common_name") || labelName(info);

/** The scientific name or the label, where the first name does not already say it. */
export function secondName(info) {
  const name = info.scientific_name ? inWords(info.scientific_name) : labelName(info);
  return className(info).toLowerCase().includes(name.toLowerCase()) ? "" : name;
}

export const monthName = (month) =>
  new Date(2001, month - 1, 15).toLocaleString(locale(), { month: "long", calendar: "gregory" });

export const findClass = (classes, label) => classes.find((info) => info.label === label);

export const classOrLabel = (classes, label) => findClass(classes, label) ?? { label };

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Whether every word of a search occurs in some name, whatever the case and the accents. */
export function matchesSearch(info, search) {
  const shown = ["common_name", "group", "hazard"].map((field) => classText(info, field));
  const names = folded(
    [info.label, info.scientific_name, info.common_name, info.genus, info.family, labelName(info), ...shown].join(" "),
  );
  return folded(search)
    .split(/\s+/)
    .every((word) => names.includes(word));
}
