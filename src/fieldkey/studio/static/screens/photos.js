// The project's folders of photos.
import { choosePath } from "../parts/chooser.js";
import { button, empty, header, notice, toast } from "../parts/controls.js";
import { thumbnail } from "../parts/grid.js";
import { get, onChange, post, state } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";

const LABELS_NAMED = 8;

/** Lets the person open a folder for "label", "identify" or "count". Gives its path, or undefined. */
export async function addFolder(use) {
  const path = await choosePath(t("start.choose"));
  return path && (await post("start/folders", { path, use })).path;
}

function card({ path, uses, photos, first, warnings, is_missing: isMissing, offers }) {
  async function find() {
    const place = await choosePath(t("folders.find"));
    if (place) await post("start/folders/move", { old: path, new: place });
  }
  const remove = () => post("start/folders/remove", { path }).then(() => toast(t("folders.removed")));
  const labels = offers.slice(0, LABELS_NAMED).join(", ") + (offers.length > LABELS_NAMED ? ", …" : "");
  const offer = (text, name, act, tone) => notice(el("div.spread", text, button(t(name), act, ".primary")), tone);
  return el(
    "section.card.stack",
    el(
      "div.spread",
      el("div", el("h2", el("bdi", path)), el("div.row", el("span.small", t("photos", { count: photos })), uses.map((use) => el("span.chip", t(`folders.use.${use}`))))),
      el("div.row", !isMissing && button(t("folders.again"), () => post("start/folders", { path, use: uses[0] })), button(t("folders.remove"), remove, ".quiet")),
    ),
    isMissing && offer(t("folders.missing"), "folders.find", find, "warn"),
    offers.length > 0 && offer(t("folders.offer", { labels }), "folders.take", () => post("start/folders/labels", { path })),
    first.length > 0 && el("div.strip", first.map((id) => thumbnail(id))),
    warnings.map((warning) => el("p.small", warning)),
  );
}

export default function show(screen, signal) {
  const list = el("div.stack");
  const add = button(t("folders.add"), () => addFolder("label"), ".primary");
  fill(screen, header(t("step.photos"), t("folders.lead", { folder: state.project.folder }), add), list);
  onChange(signal, async () => {
    const folders = await get("start/folders");
    fill(list, folders.length ? folders.map(card) : empty("photos", t("folders.none")));
  });
}
