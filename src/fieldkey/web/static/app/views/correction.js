import { className, inWords, matchesSearch } from "../class-texts.js";
import { el, fill } from "../dom.js";
import { portable } from "../finding.js";
import { isPortableName, labelKey, MAX_NAME_LENGTH, normalLabel } from "../history/folder-names.js";
import { namesOf } from "../history/names.js";
import { alphabetically, phrase, t } from "../i18n.js";
import { hasValue, parseValue } from "../values.js";
import { classNames } from "./class-row.js";
import { button, field, problem } from "./controls.js";
import { ask, cancelButton } from "./dialog.js";

/** Typing any name of a known class must not start a second label for it. */
const isNameOf = (info, typed) => [...namesOf(info), labelKey(className(info))].includes(labelKey(typed));

/** The first of the classes that share a name. */
function distinct(classes, taken) {
  const seen = new Set(taken.flatMap(namesOf));
  return classes.filter(({ label }) => !seen.has(labelKey(label)) && seen.add(labelKey(label)));
}

function askForValue({ name, unit, lowest }, current) {
  // An iPhone's keypad for decimals has no minus.
  const input = el("input", { id: "correction", type: "text", inputmode: lowest >= 0 && "decimal", dir: "ltr", autocomplete: "off" });
  const outlet = el("div");
  return ask(t("correct.title"), (finish) => {
    const onsubmit = (event) => {
      event.preventDefault();
      const { value, fault } = parseValue(input.value, unit);
      if (fault) fill(outlet, problem(t(fault)));
      else finish({ label: name, unit, value });
    };
    return el(
      "form.stack",
      { onsubmit },
      field(phrase("value.true", { name: inWords(name) + (name.includes(unit) ? "" : ` (${unit})`) }), input),
      outlet,
      el("div.row", cancelButton(finish), el("button.button.primary", t("entry.save"))),
      current && button(t("correct.undo"), () => finish(null)),
    );
  });
}

/**
 * Offers the classes of the entry's own key and the names given to earlier `entries`. A search also finds the classes
 * of other keys. Gives a class, or a typed number where the key gives one; null to take the correction back, or
 * undefined when dismissed.
 */
export function askForCorrection(entry, names, entries) {
  if (entry.key.quantity) return askForValue(entry.key.quantity, entry.correction);
  const current = entry.correction, own = names.classesOf(entry);
  const given = distinct(entries.map(({ correction }) => correction).filter((each) => each && !hasValue(each)).reverse(), own);
  const sort = (classes) => classes.map((info) => names.warned(info)).sort((a, b) => alphabetically(className(a), className(b)));
  const offered = sort([...own, ...given]), classes = [...offered, ...sort(distinct(names.classes, offered))];
  return ask(t("correct.title"), (finish) => {
    const choices = el("div.stack.choices");
    const choice = (info) =>
      el("li", el("button.item", { type: "button", onclick: () => finish(portable(info)) }, classNames(info)));

    function newName(label) {
      if (!label || classes.some((info) => isNameOf(info, label))) return null;
      if (!isPortableName(label)) return problem(t("correct.bad_name"));
      return button(el("span", phrase("correct.new_name", { name: label })), () => finish(names.warned({ label })));
    }

    function list(typed) {
      const matching = (typed.trim() ? classes : offered).filter((info) => matchesSearch(info, typed) || isNameOf(info, typed));
      fill(choices, el("ul.items", matching.map(choice)), newName(normalLabel(typed)));
    }

    const oninput = ({ target }) => list(target.value);
    list("");
    return el(
      "div.stack",
      field(
        t("correct.search"),
        el("input", {
          id: "correction",
          type: "text",
          dir: "auto",
          autocomplete: "off",
          maxlength: MAX_NAME_LENGTH,
          oninput,
        }),
      ),
      choices,
      el("div.row", current && button(t("correct.undo"), () => finish(null)), cancelButton(finish)),
    );
  });
}
