import { className, classText, keyNotice } from "../class-texts.js";
import { el, isolated, quoted } from "../dom.js";
import { locale, number, t } from "../i18n.js";
import { icon } from "./icons.js";

const HEADLINE_LENGTH = 16; // longer warnings in the largest type would push the name off the screen
const MOST_NAMED = 3;

export const hazardTexts = (classes) => [...new Set(classes.map((info) => classText(info, "hazard")))];

/** What a finding warns of. The answer's own words stand in where its classes are not known. */
export const warningTexts = ({ answer, hazards }) =>
  hazards.length ? hazardTexts(hazards) : [answer.hazard].filter(Boolean);

export const hazardBadge = (text, calm = false) =>
  text && el(calm ? "span.badge.calm" : "span.badge", icon("warning"), isolated(text));

export const notExpectedTag = () => el("span.tag", t("answer.not_expected"));

const speciesName = (info) => [isolated(className(info)), info.notExpected && [" ", notExpectedTag()]];

/** "A, B or C", with no more than `most` names. */
function anyOf(classes, most) {
  const rest = classes.length - most;
  const names = [...classes.slice(0, most).map(speciesName), ...(rest > 0 ? [t("hazard.more", { count: number(rest) })] : [])];
  const parts = new Intl.ListFormat(locale(), { type: "disjunction" }).formatToParts(Object.keys(names));
  return parts.map(({ type, value }) => (type === "element" ? names[value] : value));
}

/** Each hazard with its advice once, under the species that it is for, of which `most` are named. */
function advice(classes, { most = Infinity, withHazard = true } = {}) {
  const groups = new Map();
  for (const info of classes) {
    const texts = JSON.stringify([classText(info, "hazard"), classText(info, "advice")]);
    groups.set(texts, [...(groups.get(texts) ?? []), info]);
  }
  const piece = (members) =>
    el(
      "div.advice",
      el("p.whose", t("hazard.for"), " ", anyOf(members, most)),
      withHazard && el("p.harm", { dir: "auto" }, classText(members[0], "hazard")),
      quoted(classText(members[0], "advice")),
    );
  return [...groups.values()].map(piece);
}

const hasAdvice = (classes) => classes.some((info) => classText(info, "advice"));

export const keyNotices = (key) => [quoted(keyNotice(key)), key.has_hazards && el("p.small", t("notice.own_species"))];

/**
 * Frames `subject` in red: what to warn of (`texts`) stands above it, and the advice of `classes` below,
 * so that advice of any length leaves the subject in view. A heading that is cut short is repeated in full.
 */
export function hazardPanel({ lead, texts, classes, key }, subject) {
  const wordy = texts.join("").length > HEADLINE_LENGTH;
  return el(
    wordy ? "section.hazard.wordy" : "section.hazard",
    el(
      "h2.banner",
      el("span.hazard-lead", icon("warning"), lead),
      " ",
      el("span.hazard-texts", { dir: "auto" }, texts.map((text) => [el("span.hazard-text", text), " "])),
    ),
    subject,
    el(
      "div.stack.guidance",
      hasAdvice(classes) && el("h3", t("hazard.if_harmed")),
      advice(classes, { withHazard: wordy || texts.length > 1 }),
      wordy && !classes.length && quoted(texts.join("; ")),
      el("p", t("hazard.distance")),
      keyNotices(key),
    ),
  );
}

/** Says quietly that a hazard cannot be ruled out. It names only the `likely` species, and the advice opens with a tap. */
export function cautionPanel({ lead, texts, classes, likely, status, key }) {
  const conduct = status === "unknown" ? "hazard.if_living" : "hazard.treat";
  const suspect = (info) => el("li", speciesName(info), " ", hazardBadge(classText(info, "hazard"), true));
  const summary = t(hasAdvice(classes) ? "hazard.advice" : "hazard.which");
  const folded = classes.length ? advice(classes, { most: MOST_NAMED }) : texts.map(quoted);
  return el(
    "section.caution.possible.stack",
    el("h2", icon("info"), lead),
    el("p", t("hazard.not_ruled_out"), " ", t(conduct)),
    likely.length > 0 && el("ul.suspects", likely.slice(0, MOST_NAMED).map(suspect)),
    quoted(keyNotice(key)),
    folded.length > 0 &&
      el("details", el("summary", summary), el("div.stack", folded, el("p.small", t("notice.own_species")))),
  );
}

export function classHazardPanel(info, key, subject) {
  return hazardPanel({ lead: t("hazard.certain"), texts: hazardTexts([info]), classes: [info], key }, subject);
}

/** Stands where there is no warning, in a neutral colour: that is never an all-clear. */
export function noWarningPanel(key) {
  if (!key.has_hazards && !keyNotice(key)) return null;
  return el("section.caution.stack", key.has_hazards && el("h2", t("hazard.not_safe")), keyNotices(key));
}
