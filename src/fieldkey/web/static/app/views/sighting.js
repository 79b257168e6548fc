// When and where a specimen was seen.

import { el, facts, fill } from "../dom.js";
import { localTime } from "../history/local-time.js";
import { dateAndTime, number, phrase, t } from "../i18n.js";
import { plainDigits } from "../values.js";
import { field, problem } from "./controls.js";
import { ask, cancelButton } from "./dialog.js";

const coordinates = ({ latitude, longitude }) => `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`;

function placeText(place) {
  if (!place.accuracy) return el("span", { dir: "ltr" }, coordinates(place));
  return phrase("entry.coordinates", { coordinates: coordinates(place), metres: number(Math.round(place.accuracy)) });
}

export function sightingFacts({ time, undated, place, key }) {
  return facts([
    [t("entry.time"), undated ? t("entry.undated") : dateAndTime(time)],
    [t("entry.place"), place && placeText(place)],
    [t("entry.key"), key.name],
  ]);
}

/** Reads decimal degrees as people type them. Gives null for no text, and undefined for text that is no place. */
export function parsePlace(text) {
  const plain = plainDigits(text);
  if (!plain) return null;
  const spaced = plain.split(/\s*[;،]\s*|,?\s+/);
  const parts = spaced.length === 1 && plain.includes(".") ? plain.split(",") : spaced;
  if (parts.length !== 2 || !parts.every((part) => /^[+-]?\d+([.,]\d+)?°?$/.test(part))) return undefined;
  const [latitude, longitude] = parts.map((part) => parseFloat(part.replace(",", ".")));
  return Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 ? { latitude, longitude, accuracy: null } : undefined;
}

/** Gives only what the person changed, or undefined when dismissed. */
export function askForSighting({ time, undated, place }) {
  const clock = (moment) => localTime(moment).slice(0, 16);
  const when = el("input", { id: "seen", type: "datetime-local", value: undated ? "" : clock(time) });
  const where = el("input", { id: "place", type: "text", dir: "ltr", autocomplete: "off", value: place ? coordinates(place) : "" });
  const isEdited = (input) => input.value !== input.defaultValue;
  const outlet = el("div");
  return ask(t("entry.edit"), (finish) => {
    const onsubmit = (event) => {
      event.preventDefault();
      const typed = parsePlace(where.value), seen = Date.parse(when.value);
      if (typed === undefined) return fill(outlet, problem(t("entry.bad_place")));
      if (isEdited(when) && when.value && !(seen <= Date.now())) return fill(outlet, problem(t("entry.bad_time")));
      finish({
        ...(isEdited(when) && (when.value ? { time: seen, undated: false } : { undated: true })),
        ...(isEdited(where) && { place: typed }),
      });
    };
    return el(
      "form.stack",
      { onsubmit },
      field(t("entry.time"), when),
      field(t("entry.latitude_longitude"), where),
      outlet,
      el("div.row", cancelButton(finish), el("button.button.primary", t("entry.save"))),
    );
  });
}
