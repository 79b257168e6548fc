// The keys on this phone: switching between them, and passing them from phone to phone as files.
import { exportedAt, fileOf, listKeys, mode, newerCopy, openKeyFile, removeKey, supersedes, useKey } from "../../engine/index.js";
import { inWords, keyNotice } from "../class-texts.js";
import { el, fill, isolated, quoted } from "../dom.js";
import { shareOrDownload } from "../files.js";
import { dateAndTime, number, phrase, t } from "../i18n.js";
import { allSaved } from "../specimen.js";
import { button, filePicker, reporting } from "./controls.js";
import { ask, cancelButton } from "./dialog.js";

const nameOf = ({ about }) => about.profile.name;
const scopeOf = ({ quantity, classes }) =>
  quantity ? isolated(inWords(quantity.name)) : t("keys.classes", { count: number(classes.length) });

/** Starting afresh leaves nothing of the last key on any screen. */
async function restart() {
  await allSaved();
  location.reload();
}

function copyCard(title, { about }) {
  return el(
    "div.key-copy",
    el("strong", title),
    el("p.small", phrase("keys.made", { date: dateAndTime(Date.parse(about.profile.created) || 0) })),
    about.exported && el("p.small", phrase("keys.exported", { date: dateAndTime(exportedAt(about)) })),
    quoted(keyNotice(about.profile)),
  );
}

/** Shows both notices, so that nobody goes back to an old emergency number unawares. */
function confirmOlder(older, newer) {
  const doubt = supersedes(newer.about, older.about) ? "older" : "maybe_older";
  return ask(t(`keys.${doubt}`), (finish) =>
    el(
      "div.stack",
      el("p", phrase("keys.older_text", { name: nameOf(newer) })),
      copyCard(t("keys.this_copy"), older),
      copyCard(t("keys.other_copy"), newer),
      button(t("keys.keep"), () => finish(false), ".primary"),
      button(t("keys.use_older"), () => finish(true)),
    ),
  );
}

function confirmRemoval(key, keys) {
  const older = keys.find((other) => newerCopy(other, [key]));
  return ask(t("keys.remove_title"), (finish) =>
    el(
      "div.stack",
      el("p", phrase("keys.remove_text", { name: nameOf(key) })),
      older && copyCard(t("keys.older_stays"), older),
      el("div.row", cancelButton(finish), button(t("keys.remove"), () => finish(true), ".danger")),
    ),
  );
}

function keyRow(key, { keys, inUse }, act, redraw) {
  const isInUse = key === inUse, newer = newerCopy(key, keys);
  const use = async () => {
    if (isInUse || (newer && !(await confirmOlder(key, newer)))) return;
    await useKey(key);
    await restart();
  };
  const remove = async () => {
    if (!(await confirmRemoval(key, keys))) return;
    await removeKey(key);
    await (isInUse ? restart() : redraw());
  };
  const named = (text) => [text, el("span.spoken", " ", nameOf(key))];
  return el(
    "li.key",
    el(
      "button.key-choice",
      { type: "button", "aria-current": isInUse && "true", onclick: act(use) },
      el("strong", isolated(nameOf(key))),
      isInUse && el("span.key-mark", t("keys.in_use")),
      el("span.small", t(key.imported ? "keys.from_file" : "keys.own"), " · ", scopeOf(key.about.profile)),
      el("span.small", isolated(dateAndTime(exportedAt(key.about)))),
      newer && el("span.key-older", t(supersedes(newer.about, key.about) ? "keys.older" : "keys.maybe_older")),
    ),
    el(
      "div.key-actions",
      button(named(t("keys.share")), act(() => shareOrDownload(fileOf(key)))),
      key.imported && button(named(t("keys.remove")), act(remove)),
    ),
  );
}

/** The list of keys, and the way to add one. It needs no engine, so it also mends a key that fails. */
export function keyFileControls() {
  const list = el("ul.keys"), outlet = el("div");
  const act = (work) => reporting(outlet, work);
  const redraw = async () => {
    const found = await listKeys();
    fill(list, found.keys.map((key) => keyRow(key, found, act, redraw)));
  };
  const open = async ([file]) => (await openKeyFile(file, confirmOlder)) && restart();
  redraw();
  return el("div.stack", list, filePicker(t("key.open"), { id: "key-file" }, act(open)), outlet, el("p.small", t("key.trust")));
}

function chooseKey() {
  ask(t("keys.title"), (finish) => el("div.stack", keyFileControls(), button(t("keys.close"), () => finish())));
}

/** The key's name in the masthead, which opens the list. A server has only its one key. */
export function keySwitch(name) {
  if (mode === "server") return name;
  return el("button", { type: "button", id: "key-switch", "aria-haspopup": "dialog", onclick: chooseKey }, name, el("span.spoken", t("keys.change")));
}
