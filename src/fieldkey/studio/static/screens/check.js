// The audit's findings: one kind, and one finding of it, at a time.
import { button, command, empty, header, jobBar, notice, shortcuts } from "../parts/controls.js";
import { get, onChange, post, state, watch } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { number, t } from "../texts.js";
import { findingCard } from "./check/finding.js";

export default function show(screen, signal) {
  const [actions, body] = [el("div.row"), el("div.stack.findings")];
  let [audit, kind, at, asked] = [null, "", 0, 0];
  const isRunning = () => state.jobs.check?.state === "running";
  const run = (text, look) => button(t(text), () => post("check/run"), look, { disabled: isRunning() });
  const onward = (look) => el(`a.button${look}`, { href: "#/classes" }, t("check.onward"));
  const callRight = (some) => post("check/right", { kind, findings: some.map((each) => [each.photos[0].id, each.detail]) });

  function findings() {
    const kinds = Map.groupBy(audit.findings, (each) => each.kind);
    if (!kinds.has(kind)) [kind, at] = [audit.findings[0].kind, 0];
    const some = kinds.get(kind);
    at = Math.min(at, some.length - 1);
    const go = (toKind, to) => {
      [kind, at] = [toKind, (to + some.length) % some.length];
      draw();
    };
    const tab = ([name, { length }]) =>
      button([t(`check.kind.${name}`), el("span.chip", number(length))], () => go(name, 0), "", { "aria-pressed": String(name === kind), name });
    const step = (name, key, by) => button(t(`viewer.${name}`), () => go(kind, at + by), ".quiet", { "aria-keyshortcuts": key, name });
    const paging = some.length > 1 && [
      button(t("check.all_right", { count: some.length }), () => callRight(some), ".link", { name: "all" }),
      step("previous", "ArrowLeft", -1),
      el("span.small", t("check.place", { at: at + 1, count: some.length })),
      step("next", "ArrowRight", 1),
    ];
    const typical = new Map(audit.typical.map(({ label, photos }) => [label, photos]));
    return [
      el("div.row", { role: "group", "aria-label": t("check.kinds") }, [...kinds].map(tab)),
      el("div.spread", el("p.small", t(`check.advice.${kind}`)), el("div.row", paging)),
      findingCard(some[at], typical, () => callRight([some[at]])),
    ];
  }

  function content() {
    if (!audit.has_enough && !audit.findings?.length) return empty("label", t("check.too_few"), el("a.button.primary", { href: "#/label" }, t("check.to_label")));
    if (!audit.is_audited) return empty("check", t(isRunning() ? "check.running" : "check.invite"), !isRunning() && run("check.run", ".primary"));
    const changed = audit.changed > 0 && t("check.changed", { count: audit.changed });
    if (audit.findings.length) return [findings(), el("div.spread.foot", command(audit.command), changed && el("span.chip.warn", changed))];
    const done = t(audit.changed ? "check.done_stale" : audit.found ? "check.done" : "check.clean");
    return [changed && notice(changed), empty("check", done, changed && run("check.again", ".primary"), onward(changed ? "" : ".primary")), command(audit.command)];
  }

  function draw() {
    if (!audit) return;
    const focused = body.contains(document.activeElement) && document.activeElement;
    fill(actions, audit.is_audited && (audit.findings.length > 0 ? [run("check.again", ""), onward("")] : !audit.changed && run("check.again", "")));
    fill(body, content());
    if (focused) (body.querySelector(`[name="${focused.name}"]`) ?? screen.querySelector("h1")).focus();
  }

  async function load() {
    const mine = ++asked;
    const fresh = await get("check");
    if (mine !== asked) return;
    audit = fresh;
    draw();
  }

  const press = (key) => [key, (event) => (event.repeat && key.length === 1) || body.querySelector(`[aria-keyshortcuts="${key}"]`)?.click()];
  shortcuts(signal, Object.fromEntries(["ArrowLeft", "ArrowRight", "a", "l", "r", "s", "x", "z"].map(press)));
  fill(screen, header(t("step.check"), t("check.lead"), actions), jobBar("check", signal), body);
  onChange(signal, load);
  watch(signal, () => [state.jobs.check?.number, state.jobs.check?.state], load);
}
