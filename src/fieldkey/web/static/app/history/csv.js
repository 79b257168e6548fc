import { localTime } from "./local-time.js";
import { exportedPlace } from "./sensitive.js";

// As in fieldkey/spreadsheet.py.
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r])/;
const NUMBER = /^[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?$/;
// Where the list separator is a semicolon, Excel starts a new cell there, even between quotes.
const FORMULA_AFTER_BREAK = /([;\t\r\n](?:"|[^\S\t\r\n])*)(?=[=+\-@＝＋－＠])/g;
const ENDS_IN_BREAK = /[;\t\r\n]"*$/; // a closing quote straight after it would open a cell
const BYTE_ORDER_MARK = "\ufeff"; // without it Excel does not read UTF-8

function cell(value) {
  const text = String(value ?? "").replace(FORMULA_AFTER_BREAK, "$1'");
  const inert = FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  if (!/[",;\t\r\n]/.test(inert)) return inert;
  return `"${inert.replaceAll('"', '""')}${ENDS_IN_BREAK.test(inert) ? " " : ""}"`;
}

export function csvFile(rows) {
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  return new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv;charset=utf-8" });
}

const COLUMNS = {
  specimen: ({ id }) => `specimen-${id}`,
  time: ({ time, undated }) => (undated ? null : localTime(time)),
  file: ({ files }) => files.join("; "),
  status: ({ answer }) => answer.status,
  answer: ({ answer }) => answer.answer,
  best_match: ({ answer }) => answer.best_match,
  confidence: ({ answer }) => answer.confidence,
  candidates: ({ answer }) =>
    answer.candidates.map(({ label, probability }) => `${label} (${probability.toFixed(4)})`).join("; "),
  hazard: ({ answer }) => answer.hazard,
  reason: ({ answer }) => answer.reason,
  reason_code: ({ answer }) => answer.reason_code,
  rank: ({ answer }) => answer.rank,
  correction: ({ correction }) => correction?.value ?? correction?.label,
  latitude: ({ place }) => place?.latitude.toFixed(6),
  longitude: ({ place }) => place?.longitude.toFixed(6),
  place_accuracy_m: ({ place }) => place?.accuracy?.toFixed(0),
  key: ({ key }) => key.name,
  key_id: ({ key }) => key.id,
  hazard_level: ({ answer }) => answer.hazard_level,
  final_name: ({ correction, answer }) => correction?.value ?? correction?.label ?? answer.answer,
  final_hazard: ({ correction, answer }) => (correction ? correction.hazard : answer.hazard),
};

const VALUE_COLUMNS = {
  value: ({ answer }) => answer.value,
  value_low: ({ answer }) => answer.value_low,
  value_high: ({ answer }) => answer.value_high,
};

const NO_ANSWER = { status: "waiting", candidates: [] };

export function historyCsv(entries, names) {
  const columns = { ...COLUMNS, ...(entries.some(({ key }) => key.quantity) && VALUE_COLUMNS) };
  const rows = entries
    .map((entry) => ({ ...entry, answer: entry.answer ?? NO_ANSWER, place: exportedPlace(entry, names) }))
    .map((entry) => Object.values(columns).map((read) => read(entry)));
  return csvFile([Object.keys(columns), ...rows]);
}
