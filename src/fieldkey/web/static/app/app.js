import { Backlog } from "./backlog.js";
import { announce, fill } from "./dom.js";
import { drawStatus, drawTabs } from "./frame.js";
import { deleteEntries } from "./history/store.js";
import { applyLanguage } from "./i18n.js";
import { currentRoute, screenFor } from "./router.js";
import { allSaved } from "./specimen.js";
import { dismissDialogs } from "./views/dialog.js";

/** What the screens share. */
export class App {
  engine = null;
  failure = null;
  specimen = null;
  batch = null;
  backlog = new Backlog(this);
  modelReady = false;
  cached = false;
  applyUpdate = null;

  #visit = 0;

  setStatus(changes) {
    Object.assign(this, changes);
    drawStatus(this);
  }

  /** Draws the screen that the address names. */
  async show() {
    const visit = ++this.#visit;
    applyLanguage();
    if (this.engine) this.backlog.resume().catch(() => {}); // the history says so, if storage is blocked
    const screen = await screenFor(this, currentRoute());
    if (visit !== this.#visit) return;
    dismissDialogs();
    announce("");
    drawStatus(this);
    drawTabs(this);
    const title = fill(document.getElementById("screen"), screen).querySelector("h1");
    document.title = `${title.textContent} · ${this.engine?.key.name ?? "fieldkey"}`;
    title.focus();
    scrollTo(0, 0);
  }

  /** Passes a specimen's change on to the screen, as a `specimen` event, and to the backlog. */
  tell(specimen, change) {
    for (const part of document.getElementById("screen").children)
      part.dispatchEvent(new CustomEvent("specimen", { detail: { specimen, change } }));
    // Later, since a specimen that has just begun is not yet in its batch.
    queueMicrotask(() => {
      const waitsItsTurn = this.batch?.includes(specimen) && !specimen.entry.answer;
      this.backlog.follow(specimen, change === "photos" && !waitsItsTurn);
    });
  }

  async deleteEntries(ids) {
    const doomed = this.backlog.open.filter(({ id }) => ids.includes(id));
    await allSaved();
    await deleteEntries(ids);
    for (const specimen of doomed) specimen.deleted = true;
    if (this.specimen?.deleted) this.specimen = null;
    const batch = this.batch?.filter(({ deleted }) => !deleted);
    this.batch = batch?.length ? batch : null;
  }
}
