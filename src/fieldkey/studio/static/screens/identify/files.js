// What leaves and enters as files: exports, and the phone app's corrections.
import { choosePath } from "../../parts/chooser.js";
import { ask, button, field, jobBar, notice } from "../../parts/controls.js";
import { linkTo, post, state, watch } from "../../server.js";
import { el, fill } from "../../shared/dom.js";
import { t } from "../../texts.js";

const FORMATS = ["xlsx", "csv", "dwc", "sorted"];
const NEED_NAMES = ["dwc", "sorted"];
const WARNINGS_SHOWN = 3;
const dismissed = new Set();

export async function importCorrections() {
  const path = await choosePath(t("identify.import_title"), [".zip"]);
  if (path) await post("identify/import", { path });
}

export async function exportAnswers(batch) {
  const asked = await ask(t("identify.export_title"), (finish) => {
    const person = el("input", { type: "text", autocomplete: "name", value: localStorage.getItem("person") });
    const round = el("input", { type: "checkbox", checked: true });
    const rounding = el("label.choice", { hidden: true }, round, t("identify.round"));
    const choice = (value, index) =>
      el("label.choice", el("input", { type: "radio", name: "format", value, checked: !index }), el("div", el("b", t(`identify.format.${value}`)), el("p.small", t(`identify.format.${value}_help`))));
    const onsubmit = (event) => {
      event.preventDefault();
      localStorage.setItem("person", person.value);
      finish({ format: form.elements.format.value, person: person.value, is_rounded: round.checked });
    };
    const form = el(
      "form.stack.exporting",
      { onsubmit, onchange: () => (rounding.hidden = form.elements.format.value !== "dwc") },
      el("p.lead", t("identify.export_lead", { count: batch.items.size })),
      FORMATS.filter((each) => !batch.quantity || !NEED_NAMES.includes(each)).map(choice),
      field(t("identify.person"), person),
      rounding,
      el("div.row", button(t("cancel"), () => finish()), el("button.primary", t("identify.export"))),
    );
    return form;
  });
  const into = asked?.format === "sorted" ? await choosePath(t("identify.sort_into")) : "";
  if (asked && into !== undefined) await post("identify/export", { ...asked, folder: batch.folder, into });
}

/** A job's progress, and then what came of it, until that is closed. */
function outcome(kind, signal, describe) {
  const [bar, node] = [jobBar(kind, signal), el("div")];
  const draw = () => {
    const job = state.jobs[kind];
    const mark = `${state.project?.id} ${job?.number}`;
    if (!job || dismissed.has(mark)) return fill(node);
    if (job.state === "running") return fill(node, bar);
    const close = button(t("close"), () => dismissed.add(mark) && draw(), ".quiet");
    if (job.state !== "done") return fill(node, notice(el("div.spread", job.error || t("identify.stopped"), close), job.error ? "bad" : "note"));
    const [text, action] = describe(job.result);
    const warnings = job.warnings.slice(0, WARNINGS_SHOWN).map((each) => el("p.small", each));
    fill(node, notice(el("div.spread", el("div", text, warnings), el("div.row", action, close))));
  };
  watch(signal, () => [state.jobs[kind]?.number, state.jobs[kind]?.state], draw);
  return node;
}

export const outcomes = (signal) => [
  outcome("export_answers", signal, ({ path, download }) => [
    t("identify.saved", { path }),
    download && el("a.button.primary", { href: linkTo(`identify/exports/${encodeURIComponent(download)}`), download }, t("identify.download")),
  ]),
  outcome("import_corrections", signal, ({ added, known, differing }) => [
    [t("identify.imported", { count: added }), known && t("identify.imported_known", { count: known }), differing && t("identify.imported_differing", { count: differing })].filter(Boolean).join(" "),
    added > 0 && el("a.button", { href: "#/train" }, t("identify.to_train")),
  ]),
];
