// A specimen's answer, photos and record, whether it is new or from the history.

import { willRetry } from "../backlog.js";
import { announce, el, fill, heading } from "../dom.js";
import { withLatestAdvice } from "../finding.js";
import { readNames } from "../history/names.js";
import { readEntries } from "../history/store.js";
import { errorText, number, phrase, t } from "../i18n.js";
import { allSaved, isWorthKeeping, MAX_PHOTOS } from "../specimen.js";
import { answerView, spokenAnswer } from "./answer.js";
import { button, filePicker, problem, reporting } from "./controls.js";
import { askForCorrection } from "./correction.js";
import { askForCrop } from "./cropper.js";
import { confirm, confirmDeletion } from "./dialog.js";
import { icon } from "./icons.js";
import { ownPhoto, photoList } from "./photos.js";
import { askForSighting, sightingFacts } from "./sighting.js";
import { tokenForm } from "./token-form.js";

export const CAMERA = { accept: "image/*", capture: "environment" };
export const GALLERY = { accept: "image/*", multiple: true };

/** Why the photos have no answer yet. */
export function waitingNote(app, { entry, error, unsaved }) {
  const { keyName } = entry.waiting;
  if (keyName !== app.engine?.key.name) return el("p.waiting", phrase("waiting.key", { name: keyName }));
  if (!error) {
    const text = t(app.modelReady ? "identify.working" : "identify.loading");
    return el("div.waiting.stack", el("p", text), el("progress", { "aria-hidden": "true" }));
  }
  const retry = () => app.backlog.retry();
  return el(
    "div.waiting.stack",
    el("p", { role: "alert" }, errorText(error)),
    !unsaved && el("p.small", t(willRetry(error) && !app.engine.key.quantity ? "waiting.kept" : "waiting.saved")),
    error.code === "unauthorised" ? tokenForm(retry) : button(t("retry"), retry),
  );
}

function outcome(app, specimen) {
  const { entry } = specimen, { engine } = app, photos = specimen.shownPhotos();
  if (!entry.answer) return [photos[0] && ownPhoto(photos[0]), waitingNote(app, specimen)];
  // Reference photos and pages are those of the key in use, so they fit no other key's answer.
  const isOwn = engine?.key.name === entry.key.name;
  const shown = isOwn ? withLatestAdvice(entry, engine.key) : entry;
  const answer = answerView(shown, shown.correction, isOwn ? engine.key.classes : [], { photos, engine });
  if (!entry.waiting) return answer;
  const earlier = el("div.stack.earlier", answer);
  earlier.querySelector(".verdict").removeAttribute("data-status");
  const brief = !specimen.error && isOwn;
  return [el("p.earlier-mark", t("waiting.earlier"), brief && el("progress", { "aria-hidden": "true" })), earlier];
}

/** `onDeleted` leaves the screen. The file inputs are never rebuilt: an answer may arrive while the camera is open. */
export function specimenView(app, specimen, { onDeleted, footer = null }) {
  const { entry } = specimen;
  const title = heading(t("answer.title"));
  const result = el("div.stack", { id: "result" });
  const warnings = el("div.stack"), photos = el("div"), record = el("div.stack"), outlet = el("div");

  /** Wraps a change that leads to a new answer, which another key gives only if the person agrees. */
  const anew = (change) => async (...values) => {
    const name = app.engine?.key.name ?? entry.key.name;
    const isAgreed = name === entry.key.name || name === entry.waiting?.keyName;
    const text = phrase("entry.change_key", { old: entry.key.name, name });
    if (isAgreed || (await confirm(t("entry.again"), text, t("entry.again"), ".primary"))) change(...values);
  };

  async function deleteIf(question) {
    if (!(await question)) return;
    await reporting(outlet, () => app.deleteEntries([specimen.id]).then(onDeleted))();
  }

  function photoActions(photo) {
    const crop = async () => {
      const chosen = await askForCrop(photo.blob, photo.crop);
      if (chosen !== undefined) anew(() => specimen.crop(photo, chosen))();
    };
    const remove = () =>
      specimen.photos.some((other) => other !== photo && (photo.unreadable || !other.unreadable))
        ? anew(() => specimen.remove(photo))()
        : deleteIf(confirm(t("remove_last.title"), t("remove_last.warning"), t("delete"), ".danger"));
    const cropButton = isWorthKeeping(photo) && button([icon("crop"), t("crop")], crop);
    if (cropButton) photo.copy.then((copy) => (cropButton.hidden = !copy));
    return el("div.row", cropButton, !specimen.isUnreadable && button(t("photo.remove"), remove));
  }

  const add = anew((files) => specimen.add(files));
  const adding = el(
    "fieldset",
    el("legend", t("identify.same")),
    el(
      "div.row",
      filePicker([icon("add"), t("identify.add_camera")], { id: "add-camera", ...CAMERA }, add),
      filePicker([icon("add"), t("identify.add_gallery")], { id: "add-gallery", ...GALLERY }, add),
    ),
  );
  const correcting = button(t("correct.title"), async () => {
    const [names, entries] = await Promise.all([readNames(app.engine), allSaved().then(readEntries).catch(() => [])]);
    const correction = await askForCorrection(entry, names, entries);
    if (correction === undefined) return;
    specimen.correct(correction);
    drawResult();
    toTop();
    announce(spokenAnswer(entry, correction));
  });

  async function editSighting() {
    const changes = await askForSighting(entry);
    if (changes && Object.keys(changes).length) specimen.amend(changes);
  }

  function toTop() {
    title.focus();
    scrollTo(0, 0);
  }

  const drawResult = () => fill(result, outcome(app, specimen));

  function drawRecord() {
    const { engine } = app;
    const otherKey = engine && entry.key.id !== engine.key.id;
    const otherList = ["region", "month"].some((part) => (entry.where?.[part] ?? null) !== (specimen.localList?.[part] ?? null));
    const isAnswering = entry.waiting && entry.waiting.keyName === engine?.key.name;
    fill(
      warnings,
      entry.waiting && entry.answer && (specimen.error || !isAnswering) && waitingNote(app, specimen),
      specimen.tooManyPhotos && problem(t("identify.too_many", { count: number(MAX_PHOTOS) })),
      specimen.unsaved && problem(t("history.unsaved")),
    );
    fill(
      record,
      !specimen.isUnreadable && [
        sightingFacts(entry),
        otherKey && entry.answer && el("p.small", t("entry.other_key")),
        (otherKey || otherList) && !isAnswering && specimen.photos.length > 0 && button(t("entry.again"), anew(() => specimen.wait())),
        el(
          "div.row",
          button(t("entry.edit"), editSighting),
          button(t("delete"), () => deleteIf(confirmDeletion(number(1))), ".danger"),
        ),
      ],
    );
  }

  function draw() {
    drawResult();
    drawRecord();
    fill(photos, photoList(specimen.shownPhotos(), photoActions, entry.key));
    adding.hidden = specimen.photos.length >= MAX_PHOTOS;
    correcting.hidden = !entry.answer || specimen.isUnreadable;
  }

  function onspecimen({ detail }) {
    if (detail.specimen !== specimen || detail.change === "thumbnail") return;
    if (detail.change === "record") return drawRecord();
    draw();
    toTop();
    if (!specimen.error) announce(entry.waiting ? t("identify.working") : spokenAnswer(entry, entry.correction));
  }

  title.classList.add("spoken");
  draw();
  return el(
    footer ? "div.stack.specimen" : "div.stack",
    { onspecimen },
    title,
    result,
    warnings,
    el("section.stack", el("h2", t("photo.title")), photos, adding),
    correcting,
    record,
    outlet,
    footer,
  );
}
