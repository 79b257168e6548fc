import { mode } from "../engine/index.js";
import { jpegCopy } from "./files.js";
import { describeKey, findingOf } from "./finding.js";
import { readGeotag } from "./geotag.js";
import { keepClasses } from "./history/names.js";
import { deleteEntries, updateEntry } from "./history/store.js";
import { locate, recentPlace } from "./place.js";
import { preferences } from "./preferences.js";
import { localList } from "./region.js";

export const MAX_PHOTOS = 10;
const COPY_SIDE = 1600;
const THUMBNAIL_SIDE = 400;
const STORAGE_PATIENCE_MS = 3000; // storage that hangs must not hold back a warning

// crypto.randomUUID needs a secure origin.
const newId = () =>
  [...crypto.getRandomValues(new Uint32Array(2))].map((word) => word.toString(16).padStart(8, "0")).join("");

// One queue for all specimens, since an earlier one may still be saving when the next has its answer.
let writes = Promise.resolve();
// A batch's files are read one at a time.
let geotags = Promise.resolve();

/** A photo that was once read stays, even if a crop of it or a later reading fails. */
export const isWorthKeeping = ({ unreadable, wasRead }) => !unreadable || wasRead;

/** Settles once the history holds all that is known so far. */
export const allSaved = () => writes;

/**
 * The photos of one animal or plant, and their `entry` in the history, which follows every change.
 * The app is told what changed: "photos", "answer" or "record".
 */
export class Specimen {
  error = null;
  tooManyPhotos = false;
  unsaved = false;
  locating = false;
  deleted = false;
  /** The identification that is under way, if any. */
  attempt = null;

  #app;
  #stored;
  #dating = Promise.resolve();
  #copying = Promise.resolve();
  #changed = new Set();
  #thumbnailOf = null;

  /** Opens a stored entry, given its full photos. One whose full photo has gone makes do with its copy. */
  constructor(app, entry, originals = null) {
    this.#app = app;
    this.#stored = Boolean(originals);
    this.entry = entry;
    this.photos = entry.photos.map(({ id = newId(), copy, crop, map }, index) => {
      const name = entry.files[index] ?? "";
      const source = originals.get(id) ?? copy;
      const blob = source && new File([source], name, { type: source.type });
      return { id, name, blob, kept: true, wasRead: Boolean(entry.answer && copy), small: copy, crop, map };
    });
    this.photos = this.photos.filter(({ blob }) => blob);
  }

  /** Starts a specimen. One from the camera is of here and now, and one from the gallery is as its photos say. */
  static begin(app, files, fromCamera) {
    const entry = { id: newId(), time: Date.now(), place: null, correction: null, files: [], photos: [], thumbnail: null };
    const specimen = new Specimen(app, { ...entry, key: describeKey(app.engine.key), undated: !fromCamera });
    if (fromCamera) specimen.#locate();
    else specimen.#dating = geotags = geotags.then(() => specimen.#readGeotags(files.slice(0, MAX_PHOTOS)));
    specimen.add(files);
    return specimen;
  }

  get id() {
    return this.entry.id;
  }

  /** Whether the entry lacks nothing that the app is still to bring. */
  get settled() {
    return this.deleted || !(this.entry.waiting || this.entry.unsent || this.locating);
  }

  get isUnreadable() {
    return !this.entry.waiting && this.entry.answer.status === "unreadable";
  }

  /** The local list that identifying would use now. */
  get localList() {
    const { engine } = this.#app, { time, undated, where } = this.entry;
    return engine ? localList(engine.key, undated ? null : time) : where;
  }

  /** The photos as the views take them. They are shrunk one at a time: ten at once would exhaust a phone's memory. */
  shownPhotos() {
    for (const photo of this.photos) {
      const shrink = async () => (photo.small = await jpegCopy(photo.blob, COPY_SIDE).catch(() => null));
      photo.copy ??= photo.small ? Promise.resolve(photo.small) : (this.#copying = this.#copying.then(shrink));
    }
    return this.photos;
  }

  add(files) {
    const room = MAX_PHOTOS - this.photos.length;
    this.tooManyPhotos = files.length > room;
    this.photos.push(...files.slice(0, room).map((blob) => ({ id: newId(), name: blob.name ?? "", blob, crop: null })));
    this.wait();
  }

  crop(photo, crop) {
    photo.crop = crop;
    this.wait();
  }

  remove(photo) {
    this.photos = this.photos.filter((other) => other !== photo);
    this.tooManyPhotos = false;
    this.wait();
  }

  correct(correction) {
    this.#change({ correction }, "record");
  }

  /** Changes the time or the place, which a server is then told. */
  amend(changes) {
    if ("place" in changes) this.locating = false;
    this.#change({ ...changes, unsent: mode === "server" && newId() }, "record");
  }

  /** Stores the photos as waiting for the key in use. Any answer stays until the next one comes. */
  wait() {
    this.attempt = this.error = null;
    for (const photo of this.photos) Object.assign(photo, { map: null, unreadable: false });
    if (this.entry.answer?.status === "unreadable") delete this.entry.answer;
    const keyName = (this.#app.engine ?? this.entry).key.name;
    this.#change({ waiting: { keyName, where: this.localList }, ...this.#storedPhotos() }, "photos");
  }

  /** Identifies the waiting photos. A failure is left in `error`, and they go on waiting. */
  async identify() {
    const attempt = (this.attempt = {}), { engine } = this.#app;
    const { keyName } = this.entry.waiting;
    const isOtherKey = () => engine.key.name !== keyName; // a server may come back with another key
    const isOutdated = () => attempt !== this.attempt || this.deleted || isOtherKey();
    await Promise.race([writes, new Promise((resolve) => setTimeout(resolve, STORAGE_PATIENCE_MS))]);
    this.savePictures();
    try {
      await Promise.all([engine.ready, this.#dating]);
      if (isOutdated()) return;
      const { where } = this.entry.waiting;
      const result = await engine.identify(
        this.photos.map(({ blob, crop }) => ({ blob, crop })),
        { ...this.#whenAndWhere(), ...where, specimen: this.id, isOutdated },
      );
      if (!isOutdated()) this.#answer(result, engine.key, where?.region);
    } catch (error) {
      if (!isOutdated()) this.fail(error);
    } finally {
      if (attempt === this.attempt) {
        this.attempt = null;
        if (isOtherKey()) this.fail(null);
      }
    }
  }

  fail(error) {
    const isNews = !this.error || this.error.code !== error?.code;
    this.error = error;
    if (isNews) this.#app.tell(this, "answer");
  }

  async sendAmendment() {
    const { unsent } = this.entry;
    if (!this.isUnreadable) await this.#app.engine.amend(this.id, this.#whenAndWhere());
    if (unsent === this.entry.unsent) this.#change({ unsent: false });
  }

  /** Stores the smaller copies and the thumbnail, if the photos have changed. */
  savePictures() {
    const photos = this.shownPhotos().filter(isWorthKeeping);
    const shown = JSON.stringify(photos.map(({ id, crop }) => [id, crop]));
    if (shown === this.#thumbnailOf) return writes;
    this.#thumbnailOf = shown;
    const draw = async () => {
      await this.#copying;
      const lead = photos.find(({ small }) => small);
      const thumbnail = lead && (await jpegCopy(lead.crop ? lead.blob : lead.small, THUMBNAIL_SIDE, lead.crop).catch(() => null));
      this.#set({ thumbnail, ...this.#storedPhotos() });
      this.#app.tell(this, "thumbnail");
    };
    writes = writes.then(draw);
    return this.#save();
  }

  #answer({ answer, maps, unreadable, where }, key, wantedRegion) {
    const lostRegion = (!where.region && wantedRegion) || null;
    // A map is for the best match, which means nothing for another subject.
    if (answer.status !== "unknown") this.photos.forEach((photo, index) => (photo.map = maps[index]));
    for (const { index } of unreadable) this.photos[index].unreadable = true;
    for (const photo of this.photos) photo.wasRead ||= !photo.unreadable;
    // A file that cannot be read takes no earlier answer away.
    const finding = answer.status === "unreadable" && this.entry.answer ? {} : { ...findingOf(key, answer), where, lostRegion };
    this.error = null;
    this.#change({ ...finding, waiting: null, ...this.#storedPhotos() }, "answer");
    this.savePictures();
    writes = writes.then(() => keepClasses([key])).catch(() => {}); // the entry holds its own classes
  }

  async #locate() {
    this.entry.place = recentPlace();
    this.locating = true;
    const place = await locate(); // may take minutes, in which the person may have typed a place
    const isNews = this.locating && place && JSON.stringify(place) !== JSON.stringify(this.entry.place);
    this.locating = false;
    if (isNews) this.amend({ place });
  }

  async #readGeotags(files) {
    for (const file of files) {
      const { time, place } = await readGeotag(file);
      if (time !== null && this.entry.undated) this.#set({ time, undated: false });
      if (place && preferences.place && !this.entry.place) this.#set({ place });
    }
    this.entry.waiting.where = this.localList;
    this.#app.tell(this, "record");
  }

  #whenAndWhere() {
    const { place, time, undated } = this.entry;
    return { place: place && { latitude: place.latitude, longitude: place.longitude }, time: undated ? null : time };
  }

  #storedPhotos() {
    const photos = this.photos.filter(isWorthKeeping);
    return {
      files: photos.map(({ name }) => name),
      photos: photos.map(({ id, small = null, crop, map }) => ({ id, copy: small, crop, map })),
    };
  }

  #set(changes) {
    Object.assign(this.entry, changes);
    for (const name of Object.keys(changes)) this.#changed.add(name);
  }

  #change(changes, what) {
    this.#set(changes);
    this.#save();
    if (what) this.#app.tell(this, what);
  }

  #save() {
    const report = (unsaved) => {
      if (unsaved === this.unsaved) return;
      this.unsaved = unsaved;
      this.#app.tell(this, "record");
    };
    return (writes = writes.then(() => this.#write()).then(() => report(false), () => report(true)));
  }

  /** Writes only what changed, so as to undo nothing that another tab did, nor bring a deleted entry back. */
  async #write() {
    await this.#dating;
    if (this.deleted || !this.#changed.size) return;
    if (this.isUnreadable) {
      this.#stored = false;
      for (const photo of this.photos) photo.kept = false;
      return deleteEntries([this.id]);
    }
    const names = [...this.#changed], entry = { ...this.entry };
    const changes = Object.fromEntries(names.map((name) => [name, entry[name]]));
    const merge = (stored) => (this.#stored ? stored && { ...stored, ...changes } : entry);
    const added = this.photos.filter((photo) => !photo.kept && isWorthKeeping(photo));
    this.#changed.clear();
    try {
      await updateEntry(this.id, merge, added).catch((error) => {
        // A phone too full for the full photos may have room for their copies.
        if (!added.length || !added.every(({ small }) => small)) throw error;
        return updateEntry(this.id, merge);
      });
    } catch (error) {
      for (const name of names) this.#changed.add(name);
      throw error;
    }
    this.#stored = true;
    for (const photo of added) photo.kept = true;
  }
}
