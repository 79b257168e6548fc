import { className, classOrLabel, findClass, inWords, monthName, secondName } from "../class-texts.js";
import { el, isolated } from "../dom.js";
import { correctionName, headline, identifiedClass, isCaution, isDangerous } from "../finding.js";
import { hasText, percent, phrase, t } from "../i18n.js";
import { estimateOf, hasValue } from "../values.js";
import { classRow } from "./class-row.js";
import { compare } from "./compare.js";
import { cautionPanel, hazardPanel, hazardTexts, notExpectedTag, noWarningPanel, warningTexts } from "./hazard.js";
import { ownPhoto, thumbnail } from "./photos.js";

const LONG_NAME = 28;

const isNotExpected = ({ answer }, { label }) => answer.not_expected?.includes(label) ?? false;

/** A correction adds its hazard to the key's, and takes none away. A file that shows nothing points to no species. */
function warningOf(finding, correction) {
  const { answer, hazards, key } = finding;
  const corrected = correction?.hazard ? [correction] : [];
  if (!answer.hazard && !corrected.length) return null;
  const unread = answer.status === "unreadable";
  const calm = !corrected.length && isCaution(finding);
  const certain = correction ? corrected.length > 0 : isDangerous(finding);
  const others = unread ? [] : hazards.filter(({ label }) => label !== corrected[0]?.label);
  const classes = [...corrected, ...others].map((info) => ({ ...info, notExpected: isNotExpected(finding, info) }));
  const isCandidate = (info) => answer.status !== "unknown" && findClass(answer.candidates, info.label);
  return {
    lead: t(calm ? "hazard.caution" : certain ? "hazard.certain" : "hazard.possible"),
    texts: [...new Set([...hazardTexts(corrected), ...(unread ? [] : warningTexts(finding))])],
    classes,
    likely: classes.filter(isCandidate),
    status: answer.status,
    key,
    calm,
  };
}

function reasonOf({ status, reason, reason_code, value }) {
  if (hasValue({ value })) return t(`value.${reason_code}`);
  if (hasText(`reason.${reason_code}`)) return t(`reason.${reason_code}`);
  return status === "unreadable" ? t("reason.unreadable") : reason;
}

function statusOf({ status, rank, value }) {
  if (hasValue({ value })) return t(status === "identified" ? "value.status" : "status.unsure");
  if (status === "identified") return t("status.identified");
  return status === "higher_taxon" && hasText(`status.${rank}`) ? t(`status.${rank}`) : "";
}

/** The photo with its name and status. The person's name for it comes before the key's. */
function verdict(finding, correction, photo) {
  const { answer, key } = finding;
  const info = hasValue(correction) ? null : (correction ?? identifiedClass(finding));
  const name = correction ? correctionName(correction) : headline(finding);
  const quantity = hasValue(correction ?? answer) && inWords(correction?.label ?? key.quantity.name);
  const status = correction ? t("status.corrected") : statusOf(answer);
  return el(
    quantity ? `section.verdict.valued${!correction && answer.status === "unsure" ? ".doubted" : ""}` : "section.verdict",
    { "data-status": answer.status },
    photo && ownPhoto(photo),
    el(
      name.length > LONG_NAME ? "div.naming.long" : "div.naming",
      status && el("p.eyebrow", status),
      el("h2", quantity && [el("span.quantity", isolated(quantity)), " "], isolated(name)),
      info && secondName(info) && el("p", el("i", isolated(secondName(info)))),
      info && isNotExpected(finding, info) && notExpectedTag(),
    ),
    !correction && quantity && el("p.interval", phrase("value.interval", estimateOf(finding))),
    correction
      ? el("p.correction.small", phrase("answer.of_key", { name: headline(finding) }))
      : el("p.reason", reasonOf(answer)),
    !key.knows_other_subjects && el("p.small", t("notice.no_novelty")),
  );
}

function localListLine({ where, answer }) {
  const parts = [where?.region, where?.month && monthName(where.month)].filter(Boolean);
  if (!parts.length || answer.status === "unreadable") return null;
  return el("p.small.local-list", phrase("answer.local_list", { list: parts.join(" · ") }));
}

/** For another subject the likeliest labels mean nothing, so they are not shown. `guide` has the classes with pages. */
function candidates(finding, guide, photos, engine) {
  const { answer, classes } = finding;
  if (answer.status === "unknown" || !answer.candidates.length) return null;
  const illustrated = ({ label }) => Boolean(engine && findClass(guide, label)?.photos?.length);
  const withPictures = answer.candidates.some(illustrated);
  const comparable = (candidate) => photos.length > 0 && illustrated(candidate);
  const row = (candidate) => {
    const page = findClass(guide, candidate.label);
    return classRow(classOrLabel(classes, candidate.label), {
      linked: Boolean(page),
      onOpen: comparable(candidate) && (() => compare(page, photos, engine)),
      before: withPictures && thumbnail(engine, page),
      note: isNotExpected(finding, candidate) && notExpectedTag(),
      after: el("span.figure", isolated(percent(candidate.probability))),
    });
  };
  return el(
    "section.candidates",
    el("h2", t(answer.answer ? "answer.candidates" : "answer.possibilities")),
    answer.candidates.some(comparable) && el("p.small", t("compare.hint")),
    el("ul.items", answer.candidates.map(row)),
  );
}

/** Draws a finding. Reference photos come from `engine`, and only if its key is the one that answered, or an edition of it. */
export function answerView(finding, correction, classes, { photos = [], engine = null } = {}) {
  const warning = warningOf(finding, correction);
  const readable = photos.filter(({ copy, unreadable }) => copy && !unreadable);
  const named = verdict(finding, correction, readable[0]);
  const guide = engine ? (engine.key.name === finding.key.name ? engine.key.classes : []) : classes;
  return [
    warning && !warning.calm ? hazardPanel(warning, named) : named,
    warning?.calm && cautionPanel(warning),
    finding.answer.reason_code === "not_on_list" && finding.answer.not_expected?.length > 0 && !findClass(finding.answer.candidates, finding.answer.not_expected[0]) &&
      el("p.unexpected", phrase("region.unexpected", { name: className(classOrLabel(guide, finding.answer.not_expected[0])) })),
    finding.lostRegion && el("p.lost-region", phrase("region.lost", { region: finding.lostRegion })),
    localListLine(finding),
    !warning && noWarningPanel(finding.key),
    candidates(finding, guide, readable, engine),
  ];
}

export function spokenAnswer(finding, correction = null) {
  const warning = warningOf(finding, correction);
  const sentences = [
    warning && !warning.calm && `${warning.lead}: ${warning.texts.join("; ")}.`,
    `${correction ? correctionName(correction) : headline(finding)}.`,
    !correction && hasValue(finding.answer) && `${statusOf(finding.answer)}. ${t("value.interval", estimateOf(finding))}`,
    warning?.calm && `${warning.lead}. ${t("hazard.not_ruled_out")}`,
    correction ? `${t("status.corrected")}.` : reasonOf(finding.answer),
    !warning && finding.key.has_hazards && t("hazard.not_safe"),
  ];
  return sentences.filter(Boolean).join(" ");
}
