// A finding is an answer with all that showing it needs, so that it reads the same under any later key.

import { gravestFirst } from "../engine/index.js";
import { className, classOrLabel, findClass, inWords } from "./class-texts.js";
import { t } from "./i18n.js";
import { amount, estimateOf, hasValue } from "./values.js";

/** A class without the parts that only its own key can serve. */
export const portable = ({ photos, look_alikes, ...info }) => info;

export function describeKey({ id, name, notice, notice_translations, knows_other_subjects, classes, quantity }) {
  return { id, name, notice, notice_translations, knows_other_subjects, quantity, has_hazards: classes.some((info) => info.hazard) };
}

export function findingOf(key, answer) {
  const candidates = answer.candidates.map(({ label }) => label);
  const position = ({ label }) => (candidates.includes(label) ? candidates.indexOf(label) : candidates.length);
  return {
    answer,
    key: describeKey(key),
    classes: key.classes.filter(({ label }) => candidates.includes(label)).map(portable),
    hazards: key.classes
      .filter(({ label }) => answer.hazard_labels.includes(label))
      .map(portable)
      .sort((a, b) => gravestFirst(a, b) || position(a) - position(b)),
  };
}

/** An entry with the notice and advice that its key now gives, since phone numbers change. Its warnings stay as they were. */
export function withLatestAdvice(entry, { notice, notice_translations, classes }) {
  const latest = (info) => {
    const now = info?.hazard && findClass(classes, info.label);
    return now?.advice && now.hazard === info.hazard ? { ...info, advice: now.advice, translations: now.translations } : info;
  };
  const key = notice ? { ...entry.key, notice, notice_translations } : entry.key;
  return { ...entry, key, hazards: entry.hazards.map(latest), correction: latest(entry.correction) };
}

/** The class that the key stands behind. There is none for a genus, a family or a doubt. */
export const identifiedClass = ({ answer, classes }) =>
  answer.status === "identified" && !hasValue(answer) ? classOrLabel(classes, answer.answer) : null;

/** Whether a dangerous class is named or likely. An entry of the first release has no level, and goes by its class. */
export const isDangerous = (finding) => finding.answer.hazard_level === "danger" || Boolean(identifiedClass(finding)?.hazard);

/** Whether the key merely fails to rule a hazard out. That is all it can do for another subject, whatever an old entry says. */
export const isCaution = ({ answer }) => answer.hazard_level === "caution" || ["unknown", "unreadable"].includes(answer.status);

export const correctionName = (correction) => (hasValue(correction) ? amount(correction.value, correction.unit) : className(correction));

export function headline(finding) {
  if (hasValue(finding.answer)) return estimateOf(finding).value;
  const info = identifiedClass(finding);
  return info ? className(info) : inWords(finding.answer.answer ?? "") || t(`status.${finding.answer.status}`);
}
