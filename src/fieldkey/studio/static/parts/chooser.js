// A browser tells a page no paths, so folders are chosen from the server's own listing.
import { get } from "../server.js";
import { el, fill } from "../shared/dom.js";
import { t } from "../texts.js";
import { ask, button, icon, notice } from "./controls.js";

/** Gives the path of a folder, or of a file with one of the `suffixes`, such as ".zip"; or undefined. */
export function choosePath(title, suffixes = []) {
  return ask(title, (finish) => chooser(finish, suffixes), ".chooser");
}

function chooser(finish, suffixes) {
  const path = el("input", { type: "text", "aria-label": t("chooser.path"), dir: "ltr", autofocus: true, spellcheck: "false" });
  const [places, entries, status] = [el("div.places"), el("div.entries"), el("div.small")];
  const typed = () => path.value.trim().replace(/^"(.*)"$/, "$1"); // Windows copies a path with quotes
  let parent = null;

  async function go(to, isFirst = false) {
    if (suffixes.some((suffix) => to.toLowerCase().endsWith(suffix))) return finish(to);
    const hadFocus = [places, entries].some((list) => list.contains(document.activeElement));
    try {
      const folder = await get("start/browse", { path: to, suffixes: suffixes.join(" ") });
      if (!isFirst || !path.value) path.value = folder.path;
      parent = folder.parent;
      localStorage.setItem("place", parent ?? folder.path);
      const row = (each) => button([icon(each.is_folder === false ? "file" : "folder"), el("bdi", each.name)], () => go(each.path), ".quiet");
      fill(places, folder.places.map(row));
      fill(entries, folder.entries.length ? folder.entries.map(row) : el("p.small", t("chooser.empty")));
      fill(status, folder.photos > 0 && t("chooser.here", { count: folder.photos }));
      if (hadFocus) (entries.querySelector("button") ?? choose).focus();
    } catch (error) {
      if (isFirst && to) return go("", true);
      fill(status, notice(error.message, "bad"));
    }
  }

  const onsubmit = (event) => {
    event.preventDefault();
    go(typed());
  };
  const up = button(icon("up"), () => parent && go(parent), "", { "aria-label": t("chooser.up"), title: t("chooser.up") });
  const choose = button(t("chooser.choose"), () => finish(typed()), ".primary");
  go(localStorage.getItem("place") ?? "", true);
  return [
    el("form.row", { onsubmit }, up, path),
    el("div.listing", places, entries),
    el("div.spread", status, el("div.row", button(t("cancel"), () => finish()), choose)),
  ];
}
