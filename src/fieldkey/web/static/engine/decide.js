// As fieldkey/decision/decide.py, this turns the graph's numbers into a status. tests/vectors/answers.json tests both.
const COPY_COSINE = 0.97;
const MIN_DANGER = 0.25; // for a key of format 1, which states none
const UNREADABLE = "The browser cannot read this file. Take the photo again, or save it as JPEG.";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const rounded = (probability) => Number(probability.toFixed(4));
const beyond = (distance, limit) => limit != null && !(distance <= limit); // NaN is beyond too
const bestOf = ({ logits }) => Math.max(0, logits.indexOf(Math.max(...logits)));

export const gravestFirst = (a, b) => (b.hazard_grade ?? 0) - (a.hazard_grade ?? 0);
export const isIdentified = (reading, about) => rule(reading, bestOf(reading), about).status === "identified";

/** One answer for the readable photos of one specimen. `about` describes the key. */
export function decidePhotos(readings, about) {
  const classes = about.profile.classes;
  const { answer, suspects, likely } = !readings.length ? unreadable() : readings.length > 1 ? together(readings, about) : judge(readings[0], about);
  const hazards = classes.filter((each, index) => each.hazard && suspects(index)).sort(gravestFirst);
  const notices = [
    about.thresholds.max_subject_distance === null && about.notices.no_novelty,
    classes.some((each) => each.hazard) && about.notices.own_species,
  ];
  const reason = [about.reasons[answer.reason_code] ?? UNREADABLE, ...notices].filter(Boolean).join(" ");
  const hazard = [...new Set(hazards.map((each) => each.hazard))].join("; ");
  const hazard_level = hazard && (likely && answer.status !== "unknown" ? "danger" : "caution");
  return { ...answer, hazard, hazard_level, hazard_labels: hazards.map((each) => each.label), reason };
}

function unreadable() {
  const answer = { status: "unreadable", answer: "", best_match: "", confidence: null, candidates: [], rank: "" };
  return { answer: { ...answer, reason_code: "cut_off_or_damaged" }, suspects: () => true, likely: false };
}

function rule(reading, best, { thresholds: rules, taxa, labels }) {
  const ruling = (status, reason_code, answer = "", rank = "") => ({ status, reason_code, answer, rank });
  const hasMargin = (members) =>
    reading.logits[best] - Math.max(...reading.logits.filter((_, index) => !members.includes(index))) >= rules.min_margin;
  if (beyond(reading.subjectDistance, rules.max_subject_distance)) return ruling("unknown", "other_subject");
  if (beyond(reading.conditionsDistance, rules.max_conditions_distance)) return ruling("unsure", "other_conditions");
  const confident = reading.probabilities[best] >= rules.min_confidence;
  const clear = rules.max_match_distance == null ? hasMargin([best]) : reading.matchDistances?.[best] <= rules.max_match_distance;
  if (confident && clear) return ruling("identified", "clear_match", labels[best], "label");
  const taxon = taxa.find(
    ({ members }, column) =>
      members.includes(best) && reading.taxonProbabilities[column] >= rules.min_taxon_confidence && hasMargin(members),
  );
  if (taxon) return ruling("higher_taxon", `${taxon.rank}_only`, taxon.name, taxon.rank);
  return ruling("unsure", confident ? "weak_match" : "low_confidence");
}

/** `suspects` tells, for a class's index, whether its hazard cannot be ruled out, and `likely` whether some hazard is likely. */
function judge(reading, about) {
  const { logits, probabilities } = reading, rules = about.thresholds, classes = about.profile.classes;
  const best = bestOf(reading);
  const ruling = rule(reading, best, about);
  const possible = [...logits.keys()]
    .filter((index) => index === best || probabilities[index] >= rules.min_candidate)
    .sort((a, b) => logits[b] - logits[a]);
  const answer = {
    ...ruling,
    best_match: about.labels[best],
    confidence: rounded(probabilities[best]),
    candidates: possible.map((index) => ({ label: about.labels[index], probability: rounded(probabilities[index]) })),
  };
  const diffuse = reading.hazardProbability >= rules.min_hazard && !possible.some((index) => classes[index].hazard);
  const inTaxon = (index) => ruling.status === "higher_taxon" && classes[index][ruling.rank] === ruling.answer;
  const near = (index) => possible.includes(index) || inTaxon(index);
  // Only a photo that is typical of a harmless class goes unwarned: an odd one may be a hazard that the key lacks.
  const odd = beyond(reading.matchDistances?.[best], rules.max_harmless_distance) && !classes.some((each, index) => each.hazard && near(index));
  const likely = Boolean(classes[best].hazard) || reading.hazardProbability >= (rules.min_danger ?? MIN_DANGER);
  return { answer, suspects: (index) => !ruling.answer || diffuse || odd || near(index), likely };
}

function together(readings, about) {
  const singly = readings.map((reading) => judge(reading, about).answer);
  const known = readings.filter((_, index) => singly[index].status !== "unknown");
  const counted = known.length ? known : readings;
  const whole = judge(pooled(counted, about), about), { answer, suspects } = whole;
  const likely = whole.likely || counted.some((reading) => judge(reading, about).likely);
  if (new Set(singly.filter((each) => each.status === "identified").map((each) => each.answer)).size > 1) {
    return { answer: { ...answer, status: "unsure", answer: "", rank: "", reason_code: "photos_disagree" }, suspects: () => true, likely };
  }
  // A mean must not drown what one photo shows.
  const seen = (index) =>
    singly.some((each) => each.best_match === about.labels[index]) ||
    counted.some((reading) => reading.probabilities[index] >= about.thresholds.min_candidate);
  return { answer, suspects: (index) => suspects(index) || seen(index), likely };
}

// The command line tells copies by their pixels. Here their embeddings stand in.
function areCopies(a, b) {
  if (!a.subject) return a.logits.every((value, index) => value === b.logits[index]);
  return sum(a.subject.map((value, index) => value * b.subject[index])) >= COPY_COSINE;
}

/** Logits are averaged, never added, and all copies of a photo count as one. */
function pooled(readings, { taxa }) {
  const groups = [];
  for (const reading of readings) {
    const group = groups.find((members) => members.some((other) => areCopies(reading, other)));
    if (group) group.push(reading);
    else groups.push([reading]);
  }
  const average = (value) => mean(groups.map((members) => mean(members.map(value))));
  const logits = readings[0].logits.map((_, index) => average((reading) => reading.logits[index]));
  const top = Math.max(...logits), powers = logits.map((logit) => Math.exp(logit - top)), total = sum(powers);
  const probabilities = powers.map((power) => power / total);
  return {
    logits,
    probabilities,
    taxonProbabilities: taxa.map(({ members }) => sum(members.map((index) => probabilities[index]))),
    hazardProbability: Math.max(...readings.map((reading) => reading.hazardProbability)),
    subjectDistance: average((reading) => reading.subjectDistance),
    conditionsDistance: average((reading) => reading.conditionsDistance),
    matchDistances: readings[0].matchDistances?.map((_, index) => average((reading) => reading.matchDistances[index])),
  };
}
