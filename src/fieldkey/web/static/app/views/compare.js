import { className, classText, secondName } from "../class-texts.js";
import { el, fill, isolated, quoted } from "../dom.js";
import { number, t } from "../i18n.js";
import { classLink } from "./class-row.js";
import { button } from "./controls.js";
import { ask } from "./dialog.js";
import { hazardBadge } from "./hazard.js";
import { credit, keyPhoto, ownPhoto } from "./photos.js";

/** One side of a comparison, with a button that turns to its next photo. `draw` gives a picture and its caption. */
function side(title, photos, draw) {
  const figure = el("figure");
  const position = el("span", { "aria-live": "polite" });
  let shown = -1;
  function turn() {
    shown = (shown + 1) % photos.length;
    fill(figure, draw(photos[shown]));
    fill(position, t("compare.next", { number: number(shown + 1), total: number(photos.length) }));
  }
  turn();
  return el("div.side", { role: "group", "aria-label": title }, el("h3", title), figure, photos.length > 1 && button(position, turn, ".quiet"));
}

/** Shows the person's photos beside the reference photos of a class. */
export function compare(info, photos, engine) {
  return ask(isolated(className(info)), (finish) => {
    const pair = el(
      "div.comparison",
      side(t("photo.yours"), photos, (photo) => ownPhoto(photo)),
      side(t("compare.reference"), info.photos, (path) => [keyPhoto(engine, path, className(info)), credit(info, path)]),
    );
    const enlarge = button(t("compare.larger"), () => enlarge.setAttribute("aria-pressed", pair.classList.toggle("large")));
    enlarge.setAttribute("aria-pressed", "false");
    return el(
      "div.stack",
      el("div.names", secondName(info) && el("i", isolated(secondName(info))), hazardBadge(classText(info, "hazard"))),
      pair,
      quoted(classText(info, "notes")),
      el("div.row", enlarge, el("a.button", { href: classLink(info.label) }, t("compare.page"))),
      button(t("compare.close"), () => finish(), ".primary"),
    );
  });
}
