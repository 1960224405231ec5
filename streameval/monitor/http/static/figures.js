// The figures of an answer: how each is named and shown, and which of them suit a stream.

import { element, small } from "./dom.js";
import { amount, counted, delay, number, percent, rate } from "./spell.js";
import { rowsLink } from "./view.js";

const HIGHER = 1;
const LOWER = -1;

// The counts of a sample are scaled up, and so are seldom whole.
export const count = (value) => (value === null || Number.isInteger(value) ? amount(value) : `about ${amount(Math.round(value))}`);

// Words about a count, which lead to its rows if it has any.
const leading = (outcome, value, words, changes = {}) => (value ? rowsLink(outcome, changes, words) : words);

export const hasClasses = (metrics) => "confused" in metrics;

const summed = ({ classes }, key) => classes.reduce((sum, own) => sum + own[key], 0);

// `top` is the top of a chart's axis, where it is fixed. `detail` gives the counts behind a rate.
export const FIGURES = {
  precision: {
    title: "Precision", spell: rate, better: HIGHER, top: 1,
    detail: (m) => [leading("fp", m.fp, `${count(m.fp)} false`), ` of ${count(m.tp + m.fp)} that fired${m.unlabelled === "unknown" ? " and have a label" : ""}`],
  },
  recall: {
    title: "Recall", spell: rate, better: HIGHER, top: 1,
    detail: (m) => [leading("fn", m.fn, `${count(m.fn)} missed`), ` of ${count(m.tp + m.fn)} positive${m.tp + m.fn === 1 ? "" : "s"}`],
  },
  f1: { title: "F1", spell: rate, better: HIGHER },
  accuracy: {
    title: "Accuracy", spell: rate, better: HIGHER, top: 1,
    detail: (m) => [leading("wrong", summed(m, "fn"), `${count(summed(m, "fn"))} wrong`), ` of ${count(summed(m, "tp") + summed(m, "fn"))}`],
  },
  macro_f1: { title: "Macro F1", spell: rate, better: HIGHER, top: 1, detail: () => "each class counts alike" },
  balanced_accuracy: { title: "Balanced accuracy", spell: rate, better: HIGHER, detail: () => "the mean recall of the classes" },
  average_precision: {
    title: "Average precision", spell: rate, better: HIGHER,
    detail: (m) => (m.exact ? "over all thresholds" : `certainly ${range(m.average_precision_bounds, rate)}`),
  },
  roc_auc: { title: "ROC AUC", spell: rate, better: HIGHER },
  alarm_rate: {
    title: "Alarm rate", spell: percent,
    detail: (m) => [`${amount(m.fired)} fired of `, leading("all", m.predictions, counted(m.predictions, "row"))],
  },
  label_coverage: {
    title: "Labelled", spell: percent, top: 1,
    detail: (m) => [leading("pending", m.pending, `${amount(m.pending)} pending`), `, ${amount(m.expired)} expired`],
  },
  incident_recall: {
    title: "Incident recall", spell: rate, better: HIGHER, top: 1,
    detail: (m) => `${amount(m.caught)} caught, ${amount(m.missed)} missed${m.pending_incidents ? `, ${pendingIncidents(m)}` : ""}`,
  },
  false_alarms_per_day: {
    title: "False alarms per source and day", spell: number, better: LOWER,
    detail: (m) => `${amount(m.false_alarms)} in all`,
  },
  time_to_detect: { title: "Time to detect", spell: delay, better: LOWER, detail: () => "the median of those caught" },
  time_in_alarm: { title: "Time in alarm", spell: percent, detail: () => "of the time observed" },
  caught: { title: "Incidents caught", spell: amount, better: HIGHER },
  missed: { title: "Incidents missed", spell: amount, better: LOWER },
  false_alarms: { title: "False alarms", spell: amount, better: LOWER },
  fp: { title: "False positives", spell: count, better: LOWER },
  fp_per_day: { title: "False positives per source and day", spell: number, better: LOWER },
  fn: { title: "Positives missed", spell: count, better: LOWER },
  predictions: { title: "Rows", spell: amount },
  fired: { title: "Firings", spell: amount, detail: (m) => leading("all", m.fired, "in this period") },
};

const range = (ends, spell) => ends.map((end) => spell(end)).join(" to ");

// The ends of a figure's 95% interval, or null if it has none.
export function ends(answer, key) {
  const found = [answer[`${key}_low`], answer[`${key}_high`]];
  return found.every(Number.isFinite) ? found : null;
}

export function interval(answer, key, spell = FIGURES[key].spell) {
  return ends(answer, key) ? range(ends(answer, key), spell) : "";
}

export const text = (answer, key) => FIGURES[key].spell(answer[key]);

export const pendingIncidents = ({ pending_incidents: pending }) => (pending ? `${amount(pending)} pending` : "");

// These cover only the rows whose labels are due, from `labelled_from` to `labelled_to`.
export const needsLabels = (key) => ["precision", "recall", "f1", "average_precision", "label_coverage", ...EVIDENCE.classes.tiles].includes(key);

export const isDelayed = (metrics) => metrics.labelled_to !== metrics.to;

export const isDue = ({ labelled_from: from, labelled_to: to }) => to !== null && (!from || new Date(from) < new Date(to));

// Whether one of the answer's notes gives this reason for an undefined figure.
export const isNoted = ({ notes }, reason) => notes.some((note) => note.includes(reason.slice(1)));

// A figure over its interval, for a table.
export const cell = (answer, key, spell = FIGURES[key].spell) => [
  element("span", { "data-figure": key, title: answer.undefined[key] }, spell(answer[key])),
  small(key === "missed" && answer.pending_incidents ? `and ${pendingIncidents(answer)}` : interval(answer, key, spell)),
];

// By the key of a count, the outcome of its rows.
const LISTED = { fp: "fp", fn: "fn", predictions: "all" };

// A figure of one part. A count leads to the part's rows, if the view can select them.
function partCell(part, key) {
  const names = Object.entries(part).filter(([field]) => /^(source|version|tag\..*)$/s.test(field));
  const canLead = key in LISTED && names.length && names.every(([, value]) => value);
  return canLead ? leading(LISTED[key], part[key], cell(part, key), Object.fromEntries(names)) : cell(part, key);
}

// A table's column. Its first click puts the worst first, or else the largest.
export const column = (key) => ({
  key,
  title: FIGURES[key].title,
  cell: (answer) => partCell(answer, key),
  value: (answer) => answer[key],
  descending: FIGURES[key].better !== HIGHER,
});

// What each kind of evidence can tell, by where on the page it is shown. Versions run for different
// lengths of time, so their table has `rates` before its `columns` of counts.
const EVIDENCE = {
  labels: {
    tiles: ["precision", "recall", "average_precision"],
    charts: ["precision", "recall"],
    columns: ["f1", "precision", "recall", "average_precision"],
    tried: ["precision", "recall", "fp", "fn"],
  },
  classes: {
    tiles: ["accuracy", "macro_f1", "balanced_accuracy"],
    charts: ["accuracy", "macro_f1"],
    columns: ["accuracy", "macro_f1", "predictions"],
  },
  verdicts: { tiles: ["precision"], charts: ["precision"], columns: ["fp", "precision"], tried: ["precision", "fp"] },
  incidents: {
    tiles: ["incident_recall", "false_alarms_per_day", "time_to_detect"],
    charts: ["incident_recall", "false_alarms_per_day"],
    columns: ["false_alarms", "caught", "missed"],
    rates: ["incident_recall", "false_alarms_per_day"],
    tried: ["incident_recall", "caught", "missed", "false_alarms", "false_alarms_per_day", "time_to_detect"],
  },
  scores: { tiles: ["alarm_rate"], charts: ["alarm_rate"], columns: ["predictions", "alarm_rate"], tried: ["alarm_rate"] },
  firings: { tiles: ["fired", "time_in_alarm"], charts: ["fired"], columns: ["fired", "time_in_alarm"] },
  coverage: { tiles: ["label_coverage"], charts: ["label_coverage"], columns: ["label_coverage"] },
};

// The API has no figures of incidents until one is filed, and none while the threshold is unknown.
export const hasIncidents = ({ observed_days: days, caught }) => days !== null || caught !== null;

// Firings are judged by incidents if there are any, whatever the stream's setting says.
export function judge(metrics) {
  if (metrics.signal === "firings" && hasIncidents(metrics)) return "incidents";
  return metrics.truth === "rows" ? "labels" : metrics.truth;
}

// The keys that suit a stream's truth and signal, most telling first. A stream that is judged by
// incidents gets no row recall: one alarm per incident is enough, and leaves that near 0.
export function suited(metrics, place) {
  if (hasClasses(metrics)) return ["classes", "coverage"].flatMap((kind) => EVIDENCE[kind][place] ?? []);
  const { truth, signal, unlabelled, count: labels } = metrics;
  const ofLabels = truth === "rows" && signal === "scores" ? "labels" : "verdicts";
  const kinds =
    judge(metrics) === "incidents"
      ? ["incidents", signal, truth !== "incidents" && labels > 0 && ofLabels]
      : [ofLabels, hasIncidents(metrics) && "incidents", signal, unlabelled !== "negative" && "coverage"];
  return kinds.flatMap((kind) => EVIDENCE[kind]?.[place] ?? []);
}
