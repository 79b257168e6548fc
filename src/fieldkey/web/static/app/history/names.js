// The classes of every key that this phone has or has had, so that an entry outlives its key.

import { knownKeys } from "../../engine/index.js";
import { portable } from "../finding.js";
import { labelKey } from "./folder-names.js";
import { readKeys, writeKeys } from "./store.js";

const translated = (info, pattern) => Object.entries(info.translations ?? {}).filter(([column]) => pattern.test(column));

/** Every name of a class, in any language, folded so that letter case does not count. */
export function namesOf(info) {
  const common = translated(info, /^common_name/).map(([, text]) => text);
  return [info.label, info.scientific_name, info.common_name, ...common].filter(Boolean).map(labelKey);
}

export const keepClasses = (keys) =>
  writeKeys(keys.map(({ id, name, classes }) => ({ id, name, classes: classes.map(portable) })));

export async function readNames(engine) {
  const [kept, known] = await Promise.all([readKeys().catch(() => []), knownKeys().catch(() => [])]);
  return new Names([engine?.key, ...known, ...kept].filter(Boolean));
}

class Names {
  #byName = new Map();

  constructor(keys) {
    this.keys = keys.filter((key, index) => keys.findIndex(({ id }) => id === key.id) === index);
    this.classes = this.keys.flatMap((key) => key.classes);
    for (const info of this.classes)
      for (const name of namesOf(info)) this.#byName.set(name, [...(this.#byName.get(name) ?? []), info]);
  }

  /** The classes of an entry's own key, or else of another version of it, or else those that the entry holds. */
  classesOf({ key, classes = [], hazards = [] }) {
    const own = this.keys.find(({ id }) => id === key.id) ?? this.keys.find(({ name }) => name === key.name);
    return own?.classes ?? [...new Map([...classes, ...hazards].map((info) => [info.label, info])).values()];
  }

  /** The classes, in any key, that share a name with this one. */
  namesakes(info) {
    return namesOf(info).flatMap((name) => this.#byName.get(name) ?? []);
  }

  /** A correction, with the hazard and the advice that any key gives to one of its names. */
  warned(info) {
    if (!info || info.hazard) return info;
    const hazardous = this.namesakes(info).filter(({ hazard }) => hazard);
    const [gravest] = hazardous.sort((a, b) => (b.hazard_grade ?? 0) - (a.hazard_grade ?? 0));
    if (!gravest) return info;
    const { hazard, hazard_grade, advice } = gravest;
    const texts = [...translated(info, /^(?!hazard|advice)/), ...translated(gravest, /^(hazard|advice)/)];
    return { ...info, hazard, hazard_grade, advice, translations: Object.fromEntries(texts) };
  }
}
