// A key in one file, as `fieldkey export --to web` writes it.
import { EngineError } from "./errors.js";
import { readZip } from "./zip.js";

const FORMAT_VERSION = 2;
const TEXTS = ["label", "scientific_name", "common_name", "genus", "family", "group", "hazard", "advice", "notes"];
const LIMITS = ["min_confidence", "min_margin", "min_taxon_confidence", "min_candidate", "min_hazard"];

const isQuantity = ({ name, unit, lowest, highest }) =>
  [name, unit].every((text) => typeof text === "string") && [lowest, highest].every(Number.isFinite);

function isWhole({ profile, thresholds, taxa, checks, looks = [] }) {
  const isClass = (each) =>
    TEXTS.every((name) => typeof each[name] === "string") &&
    [each.photos, each.look_alikes].every(Array.isArray) &&
    Object.values(each.translations).every((text) => typeof text === "string");
  return (
    [profile.id, profile.name, profile.created, profile.notice].every((text) => typeof text === "string") &&
    Object.values(profile.notice_translations ?? {}).every((text) => typeof text === "string") &&
    profile.classes.every(isClass) &&
    [profile.quantity, thresholds.quantity].every(thresholds.quantity ? isQuantity : (each) => !each) &&
    LIMITS.every((name) => Number.isFinite(thresholds[name])) &&
    Array.isArray(taxa) &&
    looks.every(({ view, size, max_area }) => ["whole", "subject"].includes(view) && size > 0 && max_area >= 0) &&
    checks.length > 0
  );
}

export async function readKeyFile(blob) {
  try {
    const read = await readZip(blob);
    const about = JSON.parse(new TextDecoder().decode(await read("about.json")));
    if (about.format_version > FORMAT_VERSION) throw new EngineError("newer_key");
    if (!isWhole(about)) throw new EngineError("damaged_key");
    return { blob, about, read };
  } catch (error) {
    throw error instanceof EngineError ? error : new EngineError("damaged_key", error.message);
  }
}
