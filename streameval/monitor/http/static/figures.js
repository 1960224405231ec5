// The figures of an answer: how each is named and shown, and which of them suit a stream.

import { element, small } from "./dom.js";
import { amount, counted, delay, number, percent, rate } from "./spell.js";

const HIGHER = 1;
const LOWER = -1;

// `top` is the top of a chart's axis, where it is fixed. `detail` gives the counts behind a rate.
export const FIGURES = {
  precision: {
    title: "Precision", spell: rate, better: HIGHER, top: 1,
    detail: (m) => `${amount(m.fp)} false of ${amount(m.tp + m.fp)} that fired and have a label`,
  },
  recall: {
    title: "Recall", spell: rate, better: HIGHER, top: 1,
    detail: (m) => `${amount(m.fn)} missed of ${counted(m.tp + m.fn, "positive")}`,
  },
  f1: { title: "F1", spell: rate, better: HIGHER },
  average_precision: {
    title: "Average precision", spell: rate, better: HIGHER,
    detail: (m) => (m.exact ? "over all thresholds" : `certainly ${range(m.average_precision_bounds, rate)}`),
  },
  roc_auc: { title: "ROC AUC", spell: rate, better: HIGHER },
  alarm_rate: {
    title: "Alarm rate", spell: percent,
    detail: (m) => `${amount(m.fired)} fired of ${counted(m.predictions, "row")}`,
  },
  label_coverage: {
    title: "Labelled", spell: percent, top: 1,
    detail: (m) => `${amount(m.pending)} pending, ${amount(m.expired)} expired`,
  },
  incident_recall: {
    title: "Incident recall", spell: rate, better: HIGHER, top: 1,
    detail: (m) => `${amount(m.caught)} caught, ${amount(m.missed)} missed${m.pending_incidents ? `, ${pendingIncidents(m)}` : ""}`,
  },
  false_alarms_per_day: {
    title: "False alarms per source and day", spell: number, better: LOWER,
    detail: (m) => `${amount(m.false_alarms)} in all${m.open_days ? `, leaving out ${number(m.open_days)} days under open incidents` : ""}`,
  },
  time_to_detect: { title: "Time to detect", spell: delay, better: LOWER, detail: () => "the median of those caught" },
  time_in_alarm: { title: "Time in alarm", spell: percent, detail: () => "of the time observed" },
  caught: { title: "Incidents caught", spell: amount, better: HIGHER },
  missed: { title: "Incidents missed", spell: amount, better: LOWER },
  false_alarms: { title: "False alarms", spell: amount, better: LOWER },
  fp: { title: "False positives", spell: amount, better: LOWER },
  fn: { title: "Positives missed", spell: amount, better: LOWER },
  predictions: { title: "Rows", spell: amount },
  fired: { title: "Firings", spell: amount, detail: () => "in this period" },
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

export const pendingIncidents = ({ pending_incidents: count }) => (count ? `${amount(count)} pending` : "");

// A figure over its interval, for a table.
export const cell = (answer, key, spell = FIGURES[key].spell) => [
  element("span", { "data-figure": key, title: answer.undefined[key] }, spell(answer[key])),
  small(key === "missed" && answer.pending_incidents ? `and ${pendingIncidents(answer)}` : interval(answer, key, spell)),
];

// A table's column. Its first click puts the worst first, or else the largest.
export const column = (key) => ({
  key,
  title: FIGURES[key].title,
  cell: (answer) => cell(answer, key),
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
  verdicts: { tiles: ["precision"], charts: ["precision"], columns: ["fp", "precision"], tried: ["precision", "fp"] },
  incidents: {
    tiles: ["incident_recall", "false_alarms_per_day", "time_to_detect"],
    charts: ["incident_recall", "false_alarms_per_day"],
    columns: ["false_alarms", "caught", "missed"],
    rates: ["incident_recall", "false_alarms_per_day"],
    tried: ["incident_recall", "caught", "missed", "false_alarms", "false_alarms_per_day", "time_to_detect"],
  },
  scores: { tiles: ["alarm_rate"], charts: ["alarm_rate"], columns: ["predictions", "alarm_rate"] },
  firings: { tiles: ["fired", "time_in_alarm"], charts: ["fired"], columns: ["fired", "time_in_alarm"] },
  coverage: { tiles: ["label_coverage"], charts: ["label_coverage"], columns: ["label_coverage"] },
};

// Firings with no labels are judged by incidents, whatever the stream's setting says.
export function judge({ truth, signal, count, caught }) {
  if (signal === "firings" && !count && caught !== null) return "incidents";
  return truth === "rows" ? "labels" : truth;
}

// The keys that suit a stream's truth and signal, most telling first. A stream that is judged by
// incidents gets no row recall: one alarm per incident is enough, and leaves that near 0.
export function suited(metrics, place) {
  const { truth, signal, caught } = metrics;
  const labelled = judge(metrics) !== "incidents";
  const kinds = [
    labelled && (truth === "rows" && signal === "scores" ? "labels" : "verdicts"),
    caught !== null && "incidents",
    signal,
    labelled && "coverage",
  ];
  return kinds.flatMap((kind) => EVIDENCE[kind]?.[place] ?? []);
}
