import { className, classOrLabel, findClass, secondName } from "../class-texts.js";
import { el, isolated } from "../dom.js";
import { headline, identifiedClass, isCaution, isDangerous } from "../finding.js";
import { hasText, percent, phrase, t } from "../i18n.js";
import { classRow } from "./class-row.js";
import { cautionPanel, hazardPanel, hazardTexts, noWarningPanel, warningTexts } from "./hazard.js";

/** A correction adds its hazard to the key's, and takes none away. */
function warningOf(finding, correction) {
  const { answer, hazards, key } = finding;
  const corrected = correction?.hazard ? [correction] : [];
  if (!answer.hazard && !corrected.length) return null;
  const calm = !corrected.length && isCaution(finding);
  const lead = t(calm ? "hazard.caution" : corrected.length || isDangerous(finding) ? "hazard.certain" : "hazard.possible");
  const texts = [...new Set([...hazardTexts(corrected), ...warningTexts(finding)])];
  const others = hazards.filter(({ label }) => label !== corrected[0]?.label);
  return { lead, texts, classes: [...corrected, ...others], key, calm };
}

function reasonOf({ status, reason, reason_code }) {
  if (hasText(`reason.${reason_code}`)) return t(`reason.${reason_code}`);
  return status === "unreadable" ? t("reason.unreadable") : reason;
}

function verdict(finding) {
  const { answer, key } = finding;
  const info = identifiedClass(finding);
  const rank = hasText(`class.${answer.rank}`) ? t(`class.${answer.rank}`) : "";
  return el(
    "section.verdict",
    { "data-status": answer.status },
    answer.answer && el("p.eyebrow", info ? t("status.identified") : rank),
    el("h2", isolated(headline(finding))),
    info && secondName(info) && el("p", el("i", isolated(secondName(info)))),
    el("p.reason", reasonOf(answer)),
    !key.knows_other_subjects && el("p.small", t("notice.no_novelty")),
  );
}

/** For another subject the likeliest labels mean nothing, so they are not shown. */
function candidates({ answer, classes }, currentClasses) {
  if (answer.status === "unknown" || !answer.candidates.length) return null;
  const row = ({ label, probability }) =>
    classRow(classOrLabel(classes, label), {
      linked: Boolean(findClass(currentClasses, label)),
      after: el("span.figure", isolated(percent(probability))),
    });
  const title = t(answer.answer ? "answer.candidates" : "answer.possibilities");
  return el("section.candidates", el("h2", title), el("ul.items", answer.candidates.map(row)));
}

export function answerView(finding, correction, currentClasses) {
  const warning = warningOf(finding, correction);
  return [
    warning && !warning.calm && hazardPanel(warning),
    correction && el("p.correction", phrase("correct.done", { name: className(correction) })),
    verdict(finding),
    warning?.calm && cautionPanel(warning),
    !warning && noWarningPanel(finding.key),
    candidates(finding, currentClasses),
  ];
}

export function spokenAnswer(finding) {
  const warning = warningOf(finding);
  const sentences = [
    warning && !warning.calm && `${warning.lead}: ${warning.texts.join("; ")}.`,
    `${headline(finding)}.`,
    warning?.calm && `${warning.lead}.`,
    reasonOf(finding.answer),
    !warning && finding.key.has_hazards && t("hazard.not_safe"),
  ];
  return sentences.filter(Boolean).join(" ");
}
