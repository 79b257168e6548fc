import { className, classText, findClass, matchesSearch, secondName } from "../class-texts.js";
import { el, facts, fill, heading, isolated, quoted } from "../dom.js";
import { describeKey } from "../finding.js";
import { alphabetically, number, t } from "../i18n.js";
import { classRow } from "../views/class-row.js";
import { field } from "../views/controls.js";
import { classHazardPanel, noWarningPanel } from "../views/hazard.js";
import { missingScreen } from "./failure.js";

let search = "";

function keyPhoto(engine, path, alt) {
  const image = el("img", { alt, loading: "lazy" });
  engine.photoUrl(path).then(
    (url) => (image.src = url),
    () => image.remove(),
  );
  return image;
}

/** Who made a photo, its licence and its source. A key's texts are a stranger's, so only a web address is a link. */
function credit(given) {
  const part = (text) => {
    const address = /^https?:\/\/(.+)/i.exec(text);
    return address ? el("a", { href: text, target: "_blank", rel: "noreferrer" }, address[1]) : text;
  };
  const parts = [given?.creator, given?.license, given?.source].filter(Boolean).map(String);
  const lines = parts.map((text) => el("div", isolated(part(text))));
  return lines.length > 0 && el("figcaption.small", lines);
}

export function classesScreen({ engine }) {
  const classes = [...engine.key.classes].sort((a, b) => alphabetically(className(a), className(b)));
  const thumbnail = ({ photos }) => photos.length > 0 && el("span.thumbnail", keyPhoto(engine, photos[0], ""));
  const rows = classes.map((info) => classRow(info, { before: thumbnail(info) }));
  const total = el("p.total", { role: "status" });
  const list = el("ul.items");
  function draw(typed) {
    search = typed;
    fill(
      list,
      rows.filter((_, index) => matchesSearch(classes[index], search)),
    );
    fill(total, t("classes.total", { shown: number(list.children.length), total: number(classes.length) }));
  }
  draw(search);
  const input = el("input", {
    id: "search",
    type: "search",
    value: search,
    autocomplete: "off",
    oninput: () => draw(input.value),
  });
  return el("div.stack", heading(t("tab.classes")), field(t("classes.search"), input), total, list);
}

export function classScreen({ engine }, label) {
  const { classes } = engine.key;
  const info = findClass(classes, label);
  if (!info) return missingScreen();
  const key = describeKey(engine.key);
  const section = (title, content) => content && el("section.stack", el("h2", t(title)), content);
  const lookAlikes = info.look_alikes.map((other) => findClass(classes, other)).filter(Boolean);
  const photo = (path, index) =>
    el("figure", keyPhoto(engine, path, t("photo.number", { number: number(index + 1) })), credit(info.credits?.[path]));
  return el(
    "div.stack",
    el("div", heading(isolated(className(info))), secondName(info) && el("p", el("i", isolated(secondName(info))))),
    classHazardPanel(info, key),
    info.photos.length > 0 && el("div.gallery", info.photos.map(photo)),
    facts([
      [t("class.genus"), info.genus],
      [t("class.family"), info.family],
      [t("class.group"), classText(info, "group")],
      [t("class.folder"), info.label],
    ]),
    section("class.notes", quoted(classText(info, "notes"))),
    !info.hazard && [section("class.advice", quoted(classText(info, "advice"))), noWarningPanel(key)],
    section(
      "class.look_alikes",
      lookAlikes.length > 0 &&
        el(
          "ul.items",
          lookAlikes.map((other) => classRow(other)),
        ),
    ),
  );
}
