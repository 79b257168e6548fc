// Identifying a folder with the key in use, and putting its answers right.
import { button, empty, header, jobBar } from "../parts/controls.js";
import { get, onChange, post, state, watch } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";
import { exportAnswers, importCorrections, outcomes } from "./identify/files.js";
import { showPlots } from "./identify/plots.js";
import { review } from "./identify/review.js";
import { addFolder } from "./photos.js";

export default function show(screen, signal) {
  const memory = `identify ${state.project.folder}`;
  const folders = el("select", { "aria-label": t("identify.folder"), hidden: true, onchange: () => open(folders.value) });
  const choose = button(t("identify.choose"), chooseFolder, "", { hidden: true });
  const save = button(t("identify.export"), () => exportAnswers(batch), "", { disabled: true });
  const plots = button(t("plots.open"), () => showPlots(batch), "", { disabled: true });
  const [content, progress] = [el("div.stack.fills"), el("div", jobBar("identify", signal))];
  let [opened, batch, leaving] = [undefined, null, new AbortController()];
  signal.addEventListener("abort", () => leaving.abort());
  fill(screen, header(t("step.identify"), "", folders, choose, button(t("identify.import"), importCorrections), plots, save), el("div.stack.outcomes", progress, outcomes(signal)), content);

  async function chooseFolder() {
    const path = await addFolder("identify");
    if (!path) return;
    localStorage.setItem(memory, path);
    await list();
    await post("identify/run", { path });
  }

  /** Shows a folder. "" stands for none, and null for a project with no key. */
  function open(path) {
    if (path === opened || signal.aborted) return;
    leaving.abort();
    [opened, leaving, save.disabled, plots.disabled] = [path, new AbortController(), true, true];
    if (path === null) return fill(content, empty("identify", t("identify.no_key"), el("a.button.primary", { href: "#/train" }, t("identify.to_train"))));
    if (!path) return fill(content, empty("identify", t("identify.no_folder"), button(t("identify.choose"), chooseFolder, ".primary")));
    localStorage.setItem(memory, path);
    const onLoad = (loaded) => ([batch, save.disabled, plots.disabled] = [loaded, !loaded.items.size, !loaded.items.size]);
    fill(content, review(path, leaving.signal, onLoad));
  }

  async function list() {
    const listed = await get("identify");
    const last = [localStorage.getItem(memory), opened].find((path) => listed.some((each) => each.path === path));
    const path = last ?? listed.find((each) => each.is_new)?.path ?? "";
    const option = (each) => el("option", { value: each.path, title: each.path, selected: each.path === path }, each.name);
    fill(folders, !path && el("option", { value: "" }, t("identify.folder")), listed.map(option));
    folders.hidden = !state.project?.key || !listed.length;
    choose.hidden = !state.project?.key || !path;
    open(state.project?.key ? path : null);
  }

  onChange(signal, list);
  // The answers so far are kept, so a cancelled run needs no message beside the offer to go on.
  watch(signal, () => state.jobs.identify?.state, ({ jobs }) => (progress.hidden = !["running", "failed"].includes(jobs.identify?.state)));
}
