// Training a key, how good it is, and the project's keys.
import { choosePath } from "../parts/chooser.js";
import { button, header, jobBar, notice, toast } from "../parts/controls.js";
import { get, post, state, watch } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";
import { keyList } from "./train/keys.js";
import { nextKey } from "./train/next.js";
import { learnNumber, numberResults } from "./train/number.js";
import { results } from "./train/results.js";

async function openKey() {
  const path = await choosePath(t("train.open.choose"), [".zip"]);
  if (!path) return;
  await post("train/open", { path });
  toast(t("train.opened"));
}

export default function show(screen, signal) {
  const [actions, body] = [el("div.row"), el("div.stack.parts")];
  const progress = jobBar("train", signal);
  const working = el("section.card.stack.working");
  const view = { effort: "standard", isPreparing: false };
  let latest = 0;
  fill(screen, header(t("step.train"), t("train.lead"), actions), body);

  const isRunning = () => state.jobs.train?.state === "running";
  const prepare = (isPreparing) => draw(Object.assign(view, { isPreparing }), "h2");

  async function draw(_, focus = "") {
    const [turn, name] = [++latest, state.project.key];
    const [plan, found] = await Promise.all([get("train"), name && get("train/results", { name }).catch((error) => error)]);
    if (turn !== latest) return;
    const held = screen.contains(document.activeElement) && document.activeElement;
    if (isRunning()) view.isPreparing = false;
    const isNext = !isRunning() && (view.isPreparing || !found);
    const again = button(t(plan.base ? "train.grow" : "train.again"), () => prepare(true), "", { id: "again" });
    fill(actions, !isRunning() && [button(t("train.number"), learnNumber, "", { id: "number" }), button(t("train.open"), openKey, "", { id: "open-key" }), found && (isNext ? button(t("train.back"), () => prepare(false)) : again)]);
    fill(
      body,
      isRunning() ? fill(working, el("h2", t("train.working")), progress, el("p.small", t("train.meanwhile"))) : progress,
      isNext && nextKey(plan, view),
      found && !isNext && (found instanceof Error ? notice(found.message, "bad") : found.quantity ? numberResults(found, !isRunning()) : results(found, plan, !isRunning() && (() => prepare(true)))),
      plan.keys.length > 0 && keyList(plan),
    );
    // Drawing afresh must not send a person who uses the keyboard back to the top.
    if (focus) Object.assign(body.querySelector(focus) ?? body, { tabIndex: -1 }).focus({ preventScroll: true });
    else if (held && document.activeElement !== held) (held.isConnected ? held : (document.getElementById(held.id) ?? progress.querySelector("button") ?? screen.querySelector("h1"))).focus({ preventScroll: true });
  }

  watch(signal, () => state.project?.key, () => (view.isPreparing = false));
  watch(signal, () => [state.project?.revision, isRunning()], draw);
}
