import { isolated } from "./dom.js";
import ar from "./languages/ar/index.js";
import en from "./languages/en/index.js";
import es from "./languages/es/index.js";
import fr from "./languages/fr/index.js";
import { preferences } from "./preferences.js";

export const LANGUAGES = { en, es, fr, ar };

const languageOf = (tag) => tag.split("-")[0].toLowerCase();
const isOffered = (code) => Object.hasOwn(LANGUAGES, code);

export const language = () => [preferences.language, ...navigator.languages.map(languageOf), "en"].find(isOffered);

/** The language with the browser's region, which decides how dates are written. */
export const locale = () =>
  navigator.languages.find((tag) => /^[a-z]+-[a-z]{2}$/i.test(tag) && languageOf(tag) === language()) ?? language();

export function applyLanguage() {
  document.documentElement.lang = language();
  document.documentElement.dir = LANGUAGES[language()].direction;
}

export const hasText = (name) => Object.hasOwn(en.texts, name);

function parts(name, values, wrap) {
  const pieces = LANGUAGES[language()].texts[name].split(/\{(\w+)\}/);
  return pieces.map((piece, index) => (index % 2 ? wrap(values[piece]) : piece));
}

export const t = (name, values = {}) => parts(name, values, String).join("");

/** Like `t`, as nodes in which each value keeps its own direction. */
export const phrase = (name, values) => parts(name, values, isolated);

export const errorText = (error) => t([`error.${error?.wording}`, `error.${error?.code}`].find(hasText) ?? "error.unexpected");

export const number = (value) => value.toLocaleString(locale());

const share = (fraction) => Number(fraction).toLocaleString(locale(), { style: "percent" });

/** Never rounds to a certainty. */
export function percent(fraction) {
  if (fraction >= 0.995) return `> ${share(0.99)}`;
  return fraction < 0.005 ? `< ${share(0.01)}` : share(fraction);
}

export const dateAndTime = (time) =>
  new Date(time).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" });

export const alphabetically = (first, second) => first.localeCompare(second, locale(), { numeric: true });
