import { className, classText, findClass, matchesSearch, monthName, secondName } from "../class-texts.js";
import { el, facts, fill, heading, isolated, quoted } from "../dom.js";
import { describeKey } from "../finding.js";
import { alphabetically, number, t } from "../i18n.js";
import { classRow } from "../views/class-row.js";
import { field } from "../views/controls.js";
import { classHazardPanel, noWarningPanel } from "../views/hazard.js";
import { credit, keyPhoto, thumbnail } from "../views/photos.js";
import { missingScreen } from "./failure.js";

let search = "";

export function classesScreen({ engine }) {
  const classes = [...engine.key.classes].sort((a, b) => alphabetically(className(a), className(b)));
  const illustrated = classes.some(({ photos }) => photos.length > 0);
  const rows = classes.map((info) => classRow(info, { before: illustrated && thumbnail(engine, info) }));
  const total = el("p.total", { role: "status" });
  const list = el(illustrated ? "ul.items.plates" : "ul.items");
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
    el("figure", keyPhoto(engine, path, t("photo.number", { number: number(index + 1) })), credit(info, path));
  const [first, ...others] = info.photos.map(photo);
  const subject = el(
    "div.species",
    first && el("div.gallery.lead", first),
    el("div", heading(isolated(className(info))), secondName(info) && el("p", el("i", isolated(secondName(info))))),
  );
  return el(
    "div.stack",
    info.hazard ? classHazardPanel(info, key, subject) : subject,
    others.length > 0 && el("div.gallery", others),
    facts([
      [t("class.genus"), info.genus],
      [t("class.family"), info.family],
      [t("class.group"), classText(info, "group")],
      [t("class.regions"), info.regions?.join(" · ")],
      [t("class.months"), info.months?.map(monthName).join(" · ")],
      [t("class.folder"), info.label],
    ]),
    section("class.notes", quoted(classText(info, "notes"))),
    !info.hazard && [section("class.advice", quoted(classText(info, "advice"))), noWarningPanel(key)],
    section(
      "class.look_alikes",
      lookAlikes.length > 0 &&
        el(
          "ul.items",
          lookAlikes.map((other) => classRow(other, { before: other.photos.length > 0 && thumbnail(engine, other) })),
        ),
    ),
  );
}
