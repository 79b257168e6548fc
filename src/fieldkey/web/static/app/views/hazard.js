import { className, classText } from "../class-texts.js";
import { el, isolated, quoted } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "./icons.js";

const HEADLINE_LENGTH = 30; // longer warnings in the largest type would push the advice off the screen
const MOST_CAUTION_TEXTS = 3;

export const hazardTexts = (classes) => [...new Set(classes.map((info) => classText(info, "hazard")))];

/** What a finding warns of. The answer's own words stand in where its classes are not known. */
export const warningTexts = ({ answer, hazards }) =>
  hazards.length ? hazardTexts(hazards) : [answer.hazard].filter(Boolean);

export const hazardBadge = (text, calm = false) =>
  text && el(calm ? "span.badge.calm" : "span.badge", icon("warning"), isolated(text));

/** Each piece of advice once. Where the classes differ in it, each piece says whom it is for. */
function advice(classes) {
  const names = new Map();
  for (const info of classes) {
    const text = classText(info, "advice");
    names.set(text, [...(names.get(text) ?? []), className(info)]);
  }
  const piece = ([text, owners]) =>
    el("div.advice", names.size > 1 && el("p.small", { dir: "auto" }, owners.join(" · ")), quoted(text));
  return [...names].filter(([text]) => text).map(piece);
}

export const keyNotices = (key) => [quoted(key.notice), key.has_hazards && el("p.small", t("notice.own_species"))];

/** `texts` is what to warn of, and `classes` are the ones whose advice applies. */
export function hazardPanel({ lead, texts, classes, key }) {
  return el(
    texts.join("").length > HEADLINE_LENGTH ? "section.hazard.wordy" : "section.hazard",
    el(
      "h2",
      el("span.hazard-lead", icon("warning"), lead),
      " ",
      texts.map((text) => [el("span.hazard-text", isolated(text)), " "]),
    ),
    el("div.stack", advice(classes), keyNotices(key)),
  );
}

/** Says that a hazard cannot be ruled out. What would fill the screen, species by species, is folded away. */
export function cautionPanel({ lead, texts, classes, key }) {
  const list = (shown) => el("p", isolated(shown.join("; ")), shown.length < texts.length && "…");
  const pieces = advice(classes), many = texts.length > MOST_CAUTION_TEXTS;
  const alike = new Set(classes.map((info) => classText(info, "advice"))).size < 2;
  return el(
    "section.caution.possible.stack",
    el("h2", icon("warning"), lead),
    list(texts.slice(0, MOST_CAUTION_TEXTS)),
    alike && !many ? pieces : el("details", el("summary", t("hazard.advice")), el("div.stack", many && list(texts), pieces)),
    keyNotices(key),
  );
}

export function classHazardPanel(info, key) {
  return info.hazard && hazardPanel({ lead: t("hazard.certain"), texts: hazardTexts([info]), classes: [info], key });
}

/** Stands where there is no warning, in a neutral colour: that is never an all-clear. */
export function noWarningPanel(key) {
  if (!key.has_hazards && !key.notice) return null;
  return el("section.caution.stack", key.has_hazards && el("h2", t("hazard.not_safe")), keyNotices(key));
}
