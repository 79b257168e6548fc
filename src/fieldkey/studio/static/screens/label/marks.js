// What the page knows of the photos and their labels. A photo counts as dealt with from the moment a key is pressed.
import { get, post, state } from "../../server.js";

/** Wraps `work` so that one call runs at a time. Calls that come meanwhile share one more run. */
export function inTurn(work) {
  let [last, waiting] = [Promise.resolve(), null];
  return () => {
    waiting ??= last.then(() => {
      waiting = null;
      return work();
    });
    last = waiting.catch(() => {});
    return waiting;
  };
}

/** Takes the latest answers that `isUndone` off their list, and gives the earliest of those. */
export function takeBack(answers, isUndone) {
  return answers.splice(answers.findLastIndex((answer) => !isUndone(answer)) + 1)[0];
}

let listed = { version: null, photos: new Map() };

/** `changed(isChange)` is called with true after a change to the project, and with false when more photos are read. */
export function openMarks(changed) {
  const underWay = new Set();
  let revision;

  const marks = {
    isLoaded: false,
    photos: new Map(),
    labels: {},
    specimens: {},
    skipped: new Set(),
    drawn: new Set(),
    reading: { state: "running", read: 0, total: 0, unreadable: [] },
    isOpen: (id) => marks.photos.has(id) && !marks.labels[id] && !marks.skipped.has(id) && !underWay.has(id),
    isUntested: (id) => marks.photos.has(id) && !marks.drawn.has(id) && !underWay.has(id),
    /** The photos of these IDs that have no label and were not skipped. */
    open: (ids) => ids.filter(marks.isOpen).map((id) => marks.photos.get(id)),

    load: inTurn(async () => {
      const now = state.project?.revision;
      if (now === revision || !now) return;
      const { skipped, drawn, version, ...fresh } = await get("label/marks");
      if (version !== listed.version) listed = { version, photos: new Map((await get("label/photos")).map((photo) => [photo.id, photo])) };
      Object.assign(marks, fresh, { skipped: new Set(skipped), drawn: new Set(drawn), photos: listed.photos, isLoaded: true });
      revision = now;
      changed(true);
    }),

    setReading(reading) {
      marks.reading = reading;
      if (marks.isLoaded) changed(false);
    },

    /** Sends a change to the given photos. If it is refused, they come back. */
    async send(route, photos, body = {}) {
      const ids = photos.map((photo) => photo.id);
      if (route !== "specimen") for (const id of ids) underWay.add(id);
      try {
        await post(`label/${route}`, { ids, ...body });
        await marks.load();
      } finally {
        for (const id of ids) underWay.delete(id);
        if (ids.some(body.how === "sample" ? marks.isUntested : marks.isOpen)) changed(true);
      }
    },
  };
  return marks;
}
