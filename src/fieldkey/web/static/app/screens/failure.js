import { el, heading } from "../dom.js";
import { errorText, t } from "../i18n.js";
import { button, problem } from "../views/controls.js";
import { keyFileControls } from "../views/key-file.js";
import { tokenForm } from "../views/token-form.js";

const MENDED_BY_ANOTHER_KEY = ["no_key", "damaged_key", "newer_key", "self_check"];

export function failureScreen({ failure, engine }) {
  const reload = () => location.reload();
  return el(
    "div.stack",
    heading(t(failure.code === "unauthorised" ? "token.title" : "failure.title")),
    problem(errorText(failure)),
    failure.code === "unauthorised" ? tokenForm(reload) : button(t("retry"), reload, ".primary"),
    MENDED_BY_ANOTHER_KEY.includes(failure.code) && engine?.mode !== "server" && keyFileControls(),
  );
}

export const missingScreen = () => el("div.stack", heading(t("missing.title")), el("p", t("missing.text")));
