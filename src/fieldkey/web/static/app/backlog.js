// The work that outlasts a screen, a signal or a reload: photos that wait, and places and times that a server lacks.

import { keepClasses, readNames } from "./history/names.js";
import { readEntries, readEntry, readOriginals, trimOriginals } from "./history/store.js";
import { allSaved, Specimen } from "./specimen.js";

const PASSING_FAULTS = ["offline", "hung", "busy"];
const FIRST_PAUSE_MS = 2000, LONGEST_PAUSE_MS = 20_000;

export const willRetry = (error) => PASSING_FAULTS.includes(error?.code);

export class Backlog {
  #app;
  #specimens = new Map();
  #resumed = false;
  #running = false;
  #timer = null;
  #pause = FIRST_PAUSE_MS;

  constructor(app) {
    this.#app = app;
  }

  /** The specimens in memory, which may be ahead of their stored entries. */
  get open() {
    const { specimen, batch } = this.#app;
    return [...this.#specimens.values(), specimen, ...(batch ?? [])].filter((each) => each && !each.deleted);
  }

  /** The one Specimen of an entry, or null if there is no such entry. */
  async specimen(id) {
    const inMemory = () => this.open.find((specimen) => specimen.id === id);
    if (inMemory()) return inMemory();
    await allSaved();
    const [entry, originals] = await Promise.all([readEntry(id), readOriginals(id)]);
    return inMemory() ?? (entry ? this.#hold(new Specimen(this.#app, entry, originals)) : null);
  }

  /** Takes up what an earlier visit left. */
  async resume() {
    if (this.#resumed) return;
    this.#resumed = true;
    addEventListener("online", () => this.run());
    const entries = await readEntries();
    for (const { id, waiting, unsent } of entries) if (waiting || unsent) await this.specimen(id);
    this.run();
    const { keys } = await readNames(this.#app.engine);
    await keepClasses(keys.filter(({ id }) => entries.some(({ key }) => key.id === id)));
    await trimOriginals();
  }

  /** Follows a specimen that has changed. What the person is looking at goes ahead of all that waits. */
  async follow(specimen, isUrgent) {
    this.#hold(specimen);
    if (isUrgent && this.#isDue(specimen)) await specimen.identify();
    this.#runIn(willRetry(specimen.error) ? this.#pause : 0);
  }

  /** Tries at once, also what failed for a reason that does not pass by itself. */
  retry() {
    const failed = [...this.#specimens.values()].filter(({ error }) => error);
    for (const specimen of failed) specimen.error = null;
    for (const specimen of failed) this.#app.tell(specimen, "answer");
  }

  /** Works through the backlog, one specimen at a time, and comes back later if the server is away. */
  async run() {
    if (this.#running) return;
    this.#running = true;
    clearTimeout(this.#timer);
    let fault = null, refused = false;
    for (const specimen of this.#specimens.values()) {
      if (this.#isDue(specimen)) {
        if (fault) specimen.fail(fault);
        else await specimen.identify();
        if (willRetry(specimen.error)) fault = specimen.error;
        await specimen.savePictures();
      }
      if (!fault && this.#owesAmendment(specimen)) await specimen.sendAmendment().catch(() => (refused = true));
      if (specimen.settled) this.#specimens.delete(specimen.id);
    }
    this.#running = false;
    this.#pause = fault || refused ? Math.min(2 * this.#pause, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
    const isLeft = (each) => this.#owesAmendment(each) || this.#isDue(each);
    if ([...this.#specimens.values()].some(isLeft)) this.#runIn(this.#pause);
  }

  #runIn(milliseconds) {
    if (this.#running) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.run(), milliseconds);
  }

  #hold(specimen) {
    if (!specimen.settled) this.#specimens.set(specimen.id, specimen);
    return specimen;
  }

  /** Photos wait for the key that they were taken for: a key to plants would not warn of a snake. */
  #isDue({ entry, attempt, deleted, error }) {
    if (!entry.waiting || attempt || deleted || (error && !willRetry(error))) return false;
    return entry.waiting.keyName === this.#app.engine?.key.name;
  }

  #owesAmendment({ entry, deleted }) {
    return entry.unsent && !entry.waiting && !deleted && this.#app.engine?.amend;
  }
}
