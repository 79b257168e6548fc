// How far the labelling has come, how often the guesses are right, and what to do next.
import { get, state, watch } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { percent, t } from "../../texts.js";
import { inTurn } from "./marks.js";
import { link } from "./single.js";

const REST_MS = 400; // the guesses come first

export function accuracyCard(isTesting, signal) {
  const [tally, figures] = [el("p.small"), el("div")];

  function describe({ estimate, tested, least, left, skipped, has_rest: hasRest, has_guesses: hasGuesses, has_levelled_off: isLevel }) {
    const test = !isTesting && link("#/label/test", "label.accuracy.test");
    if (!hasGuesses) return el("p", t("label.accuracy.early"));
    const level = isLevel && [el("p", t("label.accuracy.level")), link("#/train", "label.to_train", ".primary")];
    if (tested + left < least) return [el("p", t("label.accuracy.few")), level];
    if (!hasRest && tested < least) return [el("p", t("label.accuracy.for_train", { count: least - tested })), test];
    if (!hasRest) return [el("p", t("label.accuracy.enough", { count: tested })), link("#/train", "label.to_train", ".primary")];
    if (!estimate) return [el("p", tested < least ? t("label.accuracy.unknown", { count: least - tested }) : t("label.accuracy.soon")), test, level];
    const { accuracy, low, high, photos } = estimate;
    return [
      el("p", el("span.figure", percent(accuracy)), " ", t("label.accuracy.right")),
      el("p.small", t("label.accuracy.range", { low: percent(low), high: percent(high), count: photos })),
      skipped > 0 && el("p.small", t("label.accuracy.skipped", { count: skipped, worst: percent((accuracy * photos) / (photos + skipped)) })),
      level,
    ];
  }

  const load = inTurn(async () => {
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
    if (!signal.aborted && state.project) fill(figures, describe(await get("label/accuracy")));
  });
  watch(signal, () => [state.project?.revision, state.jobs.read?.state, Math.floor(20 * state.jobs.read?.share)], ({ project }) => {
    if (!project) return;
    const train = project.classes.filter((each) => each.photos).length > 1 && el("a", { href: "#/check" }, t("label.next"));
    fill(tally, el("span", t("label.tally", { labelled: project.labelled, count: project.photos })), train);
    return load();
  });
  return el("section.card.label-accuracy", { "aria-label": t("label.accuracy") }, figures, tally);
}
