import { mode } from "../../engine/index.js";
import { inWords, keyNotice } from "../class-texts.js";
import { el, facts, fill, heading, quoted } from "../dom.js";
import { dateAndTime, errorText, language, LANGUAGES, number, percent, t } from "../i18n.js";
import { requestPlace } from "../place.js";
import { prefer, preferences } from "../preferences.js";
import { applyTheme, THEMES } from "../theme.js";
import { amount } from "../values.js";
import { field, problem, select } from "../views/controls.js";
import { keyFileControls } from "../views/key-file.js";
import { installAdvice, storageWarning } from "../views/storage.js";

function languageField(app) {
  const choices = Object.entries(LANGUAGES).map(([code, { name }]) => [code, name]);
  const choose = async (code) => {
    prefer({ language: code });
    await app.show();
    document.getElementById("language").focus();
  };
  return field(t("settings.language"), select("language", choices, language(), choose));
}

function themeField() {
  const choose = (theme) => {
    prefer({ theme });
    applyTheme();
  };
  return field(
    t("settings.theme"),
    select(
      "theme",
      THEMES.map((theme) => [theme, t(`theme.${theme}`)]),
      preferences.theme,
      choose,
    ),
  );
}

function placeSwitch() {
  const outlet = el("div");
  const onchange = async ({ target }) => {
    prefer({ place: target.checked });
    fill(outlet);
    if (!target.checked) return;
    // Asking now keeps the browser's question from covering an answer later.
    const refused = await requestPlace().then(
      () => false,
      (error) => error.code === error.PERMISSION_DENIED,
    );
    if (!refused) return;
    target.checked = false;
    prefer({ place: false });
    fill(outlet, problem(t("settings.place_refused")));
  };
  return [
    el("label.switch", el("input", { type: "checkbox", checked: preferences.place, onchange }), t("settings.place")),
    el("p.small", t("settings.place_source"), " ", t(`settings.place_${mode}`)),
    outlet,
  ];
}

function serverCounts(engine) {
  const outlet = el("div");
  engine.stats().then(
    ({ identifications, devices }) =>
      fill(
        outlet,
        facts([
          [t("server.identifications"), number(identifications)],
          [t("server.devices"), number(devices)],
        ]),
      ),
    (error) => fill(outlet, problem(errorText(error))),
  );
  return outlet;
}

function quantityFacts({ quantity: { name, unit, lowest, highest }, mean_error, mean_error_of_median, interval_coverage }) {
  const shown = (value) => typeof value === "number" && amount(value, unit, { maximumSignificantDigits: 3 });
  return [
    [t("value.gives"), inWords(name)],
    [t("value.range"), t("value.from_to", { low: shown(lowest), high: shown(highest) })],
    [t("value.error"), shown(mean_error)],
    [t("value.error_of_guessing"), shown(mean_error_of_median)],
    [t("value.coverage"), typeof interval_coverage === "number" && percent(interval_coverage)],
  ];
}

function keySection(engine) {
  const { name, created, classes, accuracy, accuracy_new_conditions, knows_other_subjects, quantity } = engine.key;
  const score = (fraction) => typeof fraction === "number" && percent(fraction);
  return el(
    "section.stack",
    el("h2", t("key.title")),
    facts([
      [t("key.name"), name],
      [t("key.created"), !Number.isNaN(Date.parse(created)) && dateAndTime(created)],
      ...(quantity ? quantityFacts(engine.key) : [[t("tab.classes"), number(classes.length)]]),
      [t("key.accuracy"), score(accuracy)],
      [t("key.accuracy_new"), score(accuracy_new_conditions)],
    ]),
    (quantity || score(accuracy)) && el("p.small", t("key.accuracy_scope")),
    quoted(keyNotice(engine.key)),
    !knows_other_subjects && el("p", t("notice.no_novelty")),
    engine.imported && el("p", t("key.imported")),
    mode === "server" && serverCounts(engine),
  );
}

export function settingsScreen(app) {
  return el(
    "div.stack",
    heading(t("tab.settings")),
    installAdvice(),
    storageWarning(),
    languageField(app),
    language() !== "en" && el("p.small", t("settings.translated")),
    themeField(),
    placeSwitch(),
    el("p.small", t(`mode.${mode}`, { host: location.host })),
    mode === "local" && el("section.stack", el("h2", t("keys.title")), keyFileControls()),
    app.engine && keySection(app.engine),
  );
}
