import { el, fill, heading } from "../dom.js";
import { describeKey, isDangerous } from "../finding.js";
import { number, t } from "../i18n.js";
import { locate } from "../place.js";
import { regionPicker } from "../region.js";
import { Specimen } from "../specimen.js";
import { button, filePicker, problem } from "../views/controls.js";
import { hazardBadge, keyNotices } from "../views/hazard.js";
import { icon } from "../views/icons.js";
import { CAMERA, GALLERY, specimenView, waitingNote } from "../views/specimen.js";
import { installAdvice, storageWarning } from "../views/storage.js";
import { tile } from "../views/tiles.js";

export const identifyScreen = (app) => (app.batch ? batchScreen : app.specimen ? specimenScreen : startScreen)(app);

function turnTo(app, { specimen = null, batch = null } = {}) {
  Object.assign(app, { specimen, batch });
  app.show();
}

function newSpecimenPickers(app, camera, gallery) {
  const begin = (fromCamera) => (files) => turnTo(app, { specimen: Specimen.begin(app, files, fromCamera) });
  // The place is sought while the camera is open, so that it is often there with the photo.
  return [
    filePicker([icon("camera"), camera], { id: "new-camera", ...CAMERA, onclick: locate }, begin(true), ".primary"),
    filePicker([icon("gallery"), gallery], { id: "new-gallery", ...GALLERY }, begin(false)),
  ];
}

function batchPicker(app) {
  const begin = (files) => turnTo(app, { batch: files.map((file) => Specimen.begin(app, [file], false)) });
  return filePicker([icon("batch"), t("batch.choose")], { id: "new-batch", ...GALLERY }, begin);
}

const whereNotice = (engine) => el("p.small", t(`mode.${engine.mode}`, { host: location.host }));

function startScreen(app) {
  const key = describeKey(app.engine.key);
  const [camera, gallery] = newSpecimenPickers(app, t("identify.take"), t("identify.choose"));
  return el(
    "div.stack.home",
    installAdvice({ brief: true }),
    heading(t("identify.title")),
    el("div.start", camera),
    key.has_hazards && el("p.keep-back", t("identify.distance")),
    el("div.sources", gallery, batchPicker(app)),
    regionPicker(app.engine.key, () => {}),
    el("div.stack.imprint", keyNotices(key), whereNotice(app.engine), storageWarning({ brief: true })),
  );
}

function footer(app) {
  return [
    app.engine.mode === "server" && whereNotice(app.engine),
    el(
      "div.new-specimen",
      newSpecimenPickers(app, t("identify.new"), el("span.spoken", t("identify.new_gallery"))),
      button([icon("home"), el("span.spoken", t("identify.home"))], () => turnTo(app)),
    ),
  ];
}

const specimenScreen = (app) => specimenView(app, app.specimen, { footer: footer(app), onDeleted: () => turnTo(app) });

function batchScreen(app) {
  const { batch } = app;
  const list = el("ul.tiles.entries", batch.map(({ entry }) => tile(entry)));
  const total = el("p.total.batch-total", { role: "status" }), note = el("div.stack");
  const bar = el("progress", { max: batch.length, "aria-hidden": "true" });
  let noted;

  function drawProgress() {
    const done = batch.filter(({ entry }) => !entry.waiting);
    const dangerous = done.filter(({ entry }) => isDangerous(entry)).length;
    const stuck = batch.find(({ entry, error }) => entry.waiting && error), unsaved = batch.some((each) => each.unsaved);
    bar.value = done.length;
    fill(
      total,
      el("span", t("batch.progress", { done: number(done.length), total: number(batch.length) })),
      dangerous > 0 && hazardBadge(t("batch.dangerous", { count: number(dangerous) })),
    );
    const state = JSON.stringify([stuck?.error.code, unsaved]);
    if (state === noted) return; // a token may be half typed
    noted = state;
    fill(note, stuck && waitingNote(app, stuck), unsaved && problem(t("history.unsaved")));
  }

  function onspecimen({ detail: { specimen } }) {
    list.children[batch.indexOf(specimen)]?.replaceWith(tile(specimen.entry));
    drawProgress();
  }

  drawProgress();
  const notSafe = describeKey(app.engine.key).has_hazards && el("p.small", t("hazard.not_safe"));
  return el("div.stack.specimen", { onspecimen }, heading(t("batch.title")), total, bar, note, list, notSafe, footer(app));
}
