// Entries as a grid of photos.

import { classText } from "../class-texts.js";
import { blobImage, el, isolated } from "../dom.js";
import { isCaution, isDangerous } from "../finding.js";
import { entryName } from "../history/filters.js";
import { dateAndTime, t } from "../i18n.js";
import { hasValue } from "../values.js";
import { hazardBadge, warningTexts } from "./hazard.js";
import { icon } from "./icons.js";

function badgeOf(entry) {
  const { correction, answer } = entry;
  if (correction?.hazard) return hazardBadge(classText(correction, "hazard"));
  const texts = answer && warningTexts(entry).join("; ");
  if (!texts) return null;
  if (isCaution(entry)) return hazardBadge(t("hazard.caution"), true);
  return hazardBadge(!correction && isDangerous(entry) ? texts : t("hazard.maybe", { hazard: texts }));
}

export function tile(entry) {
  const { id, answer, waiting, thumbnail, correction, undated, time } = entry;
  const isEntry = answer?.status !== "unreadable";
  const isDoubted = !correction && hasValue(answer) && answer.status === "unsure";
  const details = [isDoubted && t("status.unsure"), undated ? t("entry.undated") : dateAndTime(time), correction && t("history.corrected")];
  const content = [
    el("span.tile-photo", thumbnail ? blobImage(thumbnail) : icon("gallery")),
    el(
      "span.names",
      el("strong", isolated(entryName(entry))),
      " ",
      waiting && (answer || correction) && el("span.small", t("waiting.short")),
      " ",
      isEntry && [badgeOf(entry), " ", el("span.small", details.filter(Boolean).join(" · "))],
    ),
  ];
  return el(
    "li",
    { "data-id": id, "data-waiting": Boolean(waiting) },
    isEntry ? el("a.tile", { href: `#/history/${id}` }, content) : el("div.tile", content),
  );
}
