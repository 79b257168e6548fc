import { el } from "../dom.js";
import { t } from "../i18n.js";
import { button } from "./controls.js";

/** Shows `build(finish)`. Gives the value passed to `finish`, or undefined when dismissed. */
export function ask(title, build) {
  return new Promise((resolve) => {
    const heading = el("h2", title);
    const dialog = el("dialog", { "aria-label": heading.textContent });
    const finish = (value) => {
      dialog.close();
      dialog.remove();
      resolve(value);
    };
    dialog.addEventListener("close", () => finish());
    dialog.append(heading, build(finish));
    document.body.append(dialog);
    dialog.showModal();
  });
}

export const cancelButton = (finish) => button(t("cancel"), () => finish());

export function confirm(title, text, action, look) {
  return ask(title, (finish) =>
    el("div.stack", el("p", text), el("div.row", cancelButton(finish), button(action, () => finish(true), look))),
  );
}

export const confirmDeletion = (count) => confirm(t("delete.title"), t("delete.warning", { count }), t("delete"), ".danger");

export function dismissDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
