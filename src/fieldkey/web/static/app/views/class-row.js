import { className, classText, secondName } from "../class-texts.js";
import { el, isolated } from "../dom.js";
import { hazardBadge } from "./hazard.js";

export const classLink = (label) => `#/classes/${encodeURIComponent(label)}`;

export function classNames(info, note = null) {
  const second = secondName(info);
  return el(
    "span.names",
    el("strong", isolated(className(info))),
    " ",
    second && el("i", isolated(second)),
    " ",
    hazardBadge(classText(info, "hazard")),
    " ",
    note,
  );
}

/** A list item, which calls `onOpen`, or else leads to the class's page if it has one. */
export function classRow(info, { linked = true, onOpen = null, before = null, note = null, after = null } = {}) {
  const content = [before, classNames(info, note), after];
  if (onOpen) return el("li", el("button.item", { type: "button", "aria-haspopup": "dialog", onclick: onOpen }, content));
  return el("li", linked ? el("a.item", { href: classLink(info.label) }, content) : el("div.item", content));
}
