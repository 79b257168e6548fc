// Counting seeds: the trays with their overlays, and then the lot report.
import { button, empty, header, jobBar, notice } from "../parts/controls.js";
import { get, post, state, watch } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";
import { lotReport } from "./count/report.js";
import { oneAtATime, trays } from "./count/trays.js";
import { addFolder } from "./photos.js";

export default function show(screen, signal) {
  const isReport = location.hash.split("/")[2] === "report";
  const view = (isReport ? lotReport : trays)(signal);
  const add = (kind) => button(t("count.add_folder"), () => addFolder("count"), kind);
  const run = () => post("count/run", { with_key: isReport });
  const goOn = button(t("count.go_on"), run, "", { hidden: true });
  const actions = el("div.row", { hidden: true }, goOn, !isReport && add(""), view.actions);
  const [fault, body] = [el("div.count-fault"), el("div.count-body.fills", el("div.empty", el("progress", { "aria-label": t("job.count") })))];
  const top = isReport ? header(t("count.report"), t("count.report.lead"), actions) : header(t("step.count"), "", actions);
  top.firstChild.after(el("div.count-status", jobBar("count", signal))); // below, it would move the photo under the pointer
  fill(screen, top, fault, body);

  const load = oneAtATime(signal, async () => {
    let content;
    try {
      await view.first?.();
      content = await get(isReport ? "count/report" : "count");
    } catch (error) {
      return fill(fault, notice(error.message, "bad"));
    }
    const job = state.jobs.count?.state;
    const isHalted = job === "cancelled" || job === "failed";
    fill(fault);
    actions.hidden = !content.photos.length;
    goOn.hidden = !(content.waiting && isHalted);
    if (!content.photos.length) return fill(body, empty("count", t("count.none"), add(".primary")));
    if (!view.node.isConnected) fill(body, view.node);
    view.show(content);
    if (content.waiting && !isHalted && job !== "running" && !signal.aborted) await run();
  });
  watch(signal, ({ project, jobs: { count: job } }) => [project?.revision, job?.number, job?.state, job?.share], load);
}
