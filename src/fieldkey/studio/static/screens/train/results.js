// How good the key in use is: the figure to quote, each class, and the photos that it got wrong.
import { button, labelInput, notice, toast } from "../../parts/controls.js";
import { thumbnail } from "../../parts/grid.js";
import { view } from "../../parts/viewer.js";
import { linkTo, post } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { percent, t } from "../../texts.js";

const WEAK = 0.8;
const PHOTO_SIDE = 480;
const PHOTOS_SHOWN = 4;

const apart = (text) => `\u2068${text}\u2069`;
export const link = (to, text, kind = "") => el(`a.button${kind}`, { href: `#/${to}` }, t(text));
export const reportLink = ({ name, has_report: hasReport }) =>
  hasReport && el("a.button", { href: linkTo(`train/pages/${encodeURIComponent(name)}/report.html`), target: "_blank", rel: "noreferrer" }, t("train.report"));
export const headline = (figure, ...words) => el("div.headline", figure && el("p.figure", figure), el("div", words));

function quoted({ is_measured: isMeasured, accuracy, quote, figures }) {
  if (!isMeasured) return headline(accuracy && percent(accuracy), el("p", t(accuracy ? "train.makers" : "train.makers.none")));
  if (!quote) return headline("", el("h3", t("train.biased")), el("p", t("train.biased.why")));
  if (figures.too_few_to_tell) return headline("", el("h3", t("train.too_few")), el("p", t("train.too_few.why")));
  const [low, high] = figures.interval.map((share) => percent(share));
  return headline(percent(figures.accuracy), el("h3", t(`train.quote.${quote}`)), el("p", t("train.interval", { low, high, count: figures.photos })), el("p.small", t("train.scope")));
}

function comparison({ standing, last, photos, before, after, is_biased: isBiased }) {
  const figures = standing !== "unknown" && t("train.compared", { count: photos, before: percent(before), after: percent(after) });
  const words = [el("strong", t(`train.standing.${standing}`, { last: apart(last) })), " ", figures || t("train.not_compared"), figures && isBiased && ` ${t("train.compared.biased")}`];
  return notice(words, standing === "worse" ? "warn" : "note");
}

function verdict(found, plan, retrain) {
  const { name, figures, hazard_misses: misses, is_measured: isMeasured } = found;
  const isUseless = isMeasured && figures.no_better_than_chance && !figures.too_few_to_tell;
  const next = !isMeasured ? "identify" : !found.quote ? "label/test" : figures.no_better_than_chance ? "label" : "identify";
  const isBehind = found.is_outdated && retrain;
  const lines = [...found.verdict, ...found.warnings];
  return el(
    "section.card.stack",
    el("h2", t("train.verdict", { name: apart(name) })),
    isBehind && notice(el("div.spread", t("train.outdated"), button(t("train.outdated.act"), retrain, ".primary", { id: "retrain" }))),
    isUseless && notice(t("train.chance"), "bad"),
    quoted(found),
    found.is_optimistic && found.quote && notice(t("train.optimistic"), "warn"),
    misses?.count > 0 && notice(t("train.hazard_misses", misses), "bad"),
    found.comparison && comparison(found.comparison),
    found.cannot_grow && notice([found.cannot_grow, " ", t("train.still_identifies")], "warn"),
    plan.base === name && notice(t("train.will_grow")),
    el(
      "div.row",
      link(next, `train.go.${next}`, isBehind ? "" : ".primary"),
      next !== "identify" && link("identify", "train.go.identify"),
      link("share", "train.go.share"),
      reportLink(found),
      !isMeasured && !found.cannot_grow && plan.base !== name && button(t("train.make_base"), () => post("train/grow", { name })),
    ),
    lines.length > 0 && el("details", el("summary", t("train.in_full")), el("div.stack.in-full", { lang: "en" }, lines.map((line) => el("p", line)))),
  );
}

function classes({ classes: all, steered, is_measured: isMeasured }) {
  const share = (each) => (each.of ? each.right / each.of : -1);
  const row = (each) =>
    el(
      "li",
      el("div.spread", el("div.row", el("bdi", each.label), each.hazard && el("span.chip.bad", { title: each.hazard }, t("train.hazard"))), isMeasured && el("span.small", each.of ? t("train.right", each) : t("train.unscored"))),
      each.of > 0 && el(`progress${share(each) < WEAK ? ".weak" : ""}`, { value: share(each), "aria-label": each.label }),
    );
  return el(
    "section.card.stack",
    el("div", el("h2", t(isMeasured ? "train.each_class" : "train.knows")), isMeasured && el("p.small", t(steered ? "train.each_class.biased" : "train.each_class.help"))),
    el("ul.class-scores", all.toSorted((a, b) => share(a) - share(b)).map(row)),
  );
}

async function relabel(photo, label) {
  await post("train/relabel", { photo: photo.id, label });
  photo.label = label;
  toast(t("train.relabelled", { label: apart(label) }));
}

function corrector(photo) {
  const { input, node } = labelInput({ "aria-label": t("train.relabel.to"), placeholder: t("train.relabel.to"), required: true });
  const now = el("span", t("train.labelled", { label: apart(photo.label) }));
  const onsubmit = async (event) => {
    event.preventDefault();
    await relabel(photo, input.value);
    fill(now, t("train.labelled", { label: apart(photo.label) }));
  };
  return el("form.row", { onsubmit }, now, node, el("button", t("train.relabel")));
}

function confusion({ label, said, count, is_grave: isGrave, photos }) {
  const card = (photo, at) =>
    el(
      "li",
      button(thumbnail(photo.id, PHOTO_SIDE), () => void view(photos, at, corrector), ".picture", { id: `see-${photo.id}`, "aria-label": t("train.enlarge", { name: photo.name }), title: photo.name }),
      photo.label === label
        ? button(t("train.it_is", { label: apart(said) }), () => relabel(photo, said), "", { id: `fix-${photo.id}` })
        : el("p.small", { id: `fix-${photo.id}`, tabindex: -1 }, photo.label ? t("train.now", { label: apart(photo.label) }) : t("train.now.none")),
    );
  return el(
    "div.stack.confusion",
    el("div", el("h3", t("train.taken_for", { label: apart(label), said: apart(said) })), el("div.row", el("span.small", t("photos", { count })), isGrave && el("span.chip.bad", t("train.grave")))),
    photos.length ? el("ul", photos.slice(0, PHOTOS_SHOWN).map(card)) : el("p.small", t("train.elsewhere")),
    photos.length > PHOTOS_SHOWN && el("div", button(t("train.more", { count: photos.length - PHOTOS_SHOWN }), () => void view(photos, PHOTOS_SHOWN, corrector), ".link")),
  );
}

/** `retrain` leads to the next key, and is false while one is being trained. */
export function results(found, plan, retrain) {
  const help = t(found.confusions.length ? "train.confusions.help" : "train.confusions.none");
  const confusions = el("section.card.stack", el("div", el("h2", t("train.confusions")), el("p.small", help)), el("div.confusions", found.confusions.map(confusion)));
  return [verdict(found, plan, retrain), classes(found), found.is_measured && confusions];
}
