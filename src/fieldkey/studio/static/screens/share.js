// Three ways to pass on the key in use, and what goes along with it.
import { button, command, empty, field, header, icon, jobBar, notice, toast } from "../parts/controls.js";
import { get, linkTo, onChange, post, state, watch } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";

const steps = (...names) => el("ol.steps", names.map((name) => el("li", t(name))));
const isCurrent = (made, now) => JSON.stringify(made?.shared) === JSON.stringify(now.shared);
const typed = (text) => el("code", { dir: "ltr" }, text);

/** A card whose `draw(now, job)` gives what lies below its words. `redraw(now)` shows it afresh. */
function way(form, picture, signal, draw) {
  const kind = `share_${form}`;
  const [body, repeat] = [el("div.stack.doing"), el("div")];
  const node = el("section.card.stack", { tabindex: -1, "aria-label": t(`share.${form}`) }, el("h2", icon(picture), t(`share.${form}`)), body, repeat);
  let now, drawn;
  function redraw(fresh = now) {
    if (!(now = fresh)) return;
    fill(repeat, command(now.commands[form]));
    // Leaving the notice saves it, and a button that was replaced then would lose its click.
    const job = state.jobs[kind];
    const wanted = JSON.stringify([job?.number, job?.state, Boolean(job?.result), isCurrent(job?.result, now)]);
    if (wanted === drawn) return;
    drawn = wanted;
    const hadFocus = body.contains(document.activeElement) || document.activeElement === node;
    fill(body, draw(now, job));
    if (hadFocus) (body.querySelector("a.primary") ?? node).focus({ preventScroll: true });
  }
  watch(signal, ({ jobs: { [kind]: job } }) => [job?.number, job?.state, Boolean(job?.result)], () => redraw());
  return { node, redraw };
}

function exported(form, picture, signal, after) {
  const bar = jobBar(`share_${form}`, signal);
  return way(form, picture, signal, (now, job) => {
    const made = job?.state === "done" && isCurrent(job.result, now) && job.result;
    if (made) {
      const link = el("a.button.primary", { href: linkTo(`share/download/${form}`), download: made.download }, t("share.download", { size: Math.ceil(made.bytes / 1e6) }));
      return [link, after(), job.warnings.map((words) => notice(words, "warn")), el("p.small", t("share.saved"), " ", el("bdi", made.path), " ", button(t("share.again"), () => post(`share/${form}`), ".link"))];
    }
    return [
      el("p", t(`share.${form}.about`)),
      el("div.act.stack", bar, job?.state !== "running" && button(t(`share.${form}.make`), () => post(`share/${form}`))),
    ];
  });
}

function phones(signal) {
  const stop = () => button(t("share.phones.stop"), () => post("jobs/share_phones/cancel"), ".danger");
  return way("phones", "identify", signal, (now, job) => {
    const isOn = job?.state === "running";
    const live = isOn && job.result;
    if (!live) {
      const start = button(t("share.phones.start"), () => post("share/phones"), ".primary");
      return [
        el("p", t("share.phones.about")),
        el("p.small", t("share.phones.who")),
        el("div.act.stack", job?.state === "failed" && notice(job.error, "bad"), isOn ? [el("progress", { "aria-label": t("share.phones.starting") }), stop()] : start),
      ];
    }
    const copy = () => navigator.clipboard.writeText(live.link).then(() => toast(t("copied")));
    return [
      !live.has_network && notice(t("share.phones.offline"), "warn"),
      !isCurrent(live, now) && notice(t("share.phones.outdated"), "warn"),
      el(
        "div.live",
        el("div.stack", el("img", { src: live.code, alt: t("share.phones.code") }), stop()),
        el(
          "div.stack",
          steps("share.phones.scan", "share.phones.warning"),
          field(t("share.phones.fingerprint"), typed(live.fingerprint)),
          el("div.row.link", typed(live.link), button(t("copy"), copy)),
          el("p.small", t("share.phones.on")),
          el("details.small", el("summary", t("share.phones.trouble")), el("p", t("share.phones.firewall")), live.others.map((link) => el("p", typed(link)))),
        ),
      ),
    ];
  });
}

function choices() {
  const words = el("input", { type: "text", dir: "auto", maxlength: 2000, placeholder: t("share.notice.example"), onchange: () => post("share/choices", { notice: words.value }) });
  const photos = el("input", { type: "checkbox", onchange: () => post("share/choices", { with_photos: photos.checked }) });
  const node = el(
    "section.card.choices",
    field(t("share.notice"), words, t("share.notice.help")),
    el("label.field", el("span.row", photos, t("share.photos")), el("small", t("share.photos.help"))),
  );
  let saved;
  function redraw({ shared }) {
    if (shared.notice !== saved) words.value = saved = shared.notice;
    photos.checked = shared.with_photos;
  }
  return { node, redraw };
}

async function addIcon() {
  toast(t("share.icon.done", { places: (await post("share/icon")).join(", ") }));
}

export default function show(screen, signal) {
  const ways = [
    phones(signal),
    exported("app", "photos", signal, () => steps("share.app.host", "share.app.open", "share.app.install")),
    exported("file", "file", signal, () => el("p", t("share.file.send"))),
  ];
  const chosen = choices();
  const [top, content] = [header(t("step.share"), t("share.lead")), el("div.stack.content")];
  const ready = [chosen.node, el("div.outlets", ways.map((each) => each.node))];
  const which = el("span.chip", { hidden: true });
  top.lastChild.append(which);
  fill(screen, top, content, el("footer.row.small", t("share.icon.about"), button(t("share.icon"), addIcon, ".link")));
  onChange(signal, async () => {
    const now = await get("share");
    which.hidden = !now.shared;
    if (!now.shared) return fill(content, empty("share", t("share.none"), el("a.button.primary", { href: "#/train" }, t("share.train"))));
    fill(which, el("bdi", now.shared.key), " · ", now.quantity ? t("gives", now.quantity) : t("share.classes", { count: now.classes }));
    for (const each of [chosen, ...ways]) each.redraw(now);
    if (!chosen.node.isConnected) fill(content, ready);
  });
}
