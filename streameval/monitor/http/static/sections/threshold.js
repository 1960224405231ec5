// What should the threshold be? The figures at a typed threshold, or at the best one for a goal.

import { Chart, roundTicks } from "../chart.js";
import { $, bad, element, faint, fill, name, offer, preset } from "../dom.js";
import { cell, FIGURES, hasClasses, hasIncidents, isNoted, suited } from "../figures.js";
import { rate, tick } from "../spell.js";
import { table } from "../table.js";
import { change, link } from "../view.js";

// A budget counts periods of false alarm if incidents are the truth, and otherwise rows.
const budgeted = ({ truth }) => (truth === "incidents" ? "false_alarms_per_day" : "fp_per_day");

const SHARE = { least: 0, most: 1, advice: "a share from 0 to 1, such as 0.95 or 95%" };

// By the parameter that each has in the API and in the view.
const GOALS = {
  threshold: { title: () => "A threshold of", suits: () => true, advice: "a number, such as 0.8" },
  min_recall: { title: () => "Recall of at least", suits: ({ truth }) => truth === "rows", ...SHARE },
  min_incident_recall: { title: () => "Incident recall of at least", suits: hasIncidents, ...SHARE },
  max_false_alarms_per_day: {
    title: (metrics) => `${FIGURES[budgeted(metrics)].title}, at most`,
    suits: () => true, least: 0, advice: "a number of 0 or more, such as 2",
  },
};
const KINDS = Object.keys(GOALS);
const RATE_OF = { fp: "precision", fn: "recall" };
const MOST_VERSION_LINKS = 5;

const chart = new Chart(280);
$("curve").append(chart.node);

const goalOf = (view) => KINDS.find((kind) => view[kind]);
const trying = (kind, value) => ({ ...Object.fromEntries(KINDS.map((other) => [other, null])), [kind]: value });

// The number that was typed, or null if the goal cannot take it. A share may be a percentage.
function typed(kind, text) {
  const { least = -Infinity, most = Infinity } = GOALS[kind];
  const [, digits, percent] = text.match(/^\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*(%?)\s*$/i) ?? [];
  const value = percent ? (most === 1 ? Number(`${digits}e-2`) : NaN) : Number(digits);
  return Number.isFinite(value) && value >= least && value <= most ? value : null;
}

function answerTo(reader, view, kind) {
  const value = typed(kind, view[kind]);
  if (value === null) return { refusal: `This needs ${GOALS[kind].advice}.` };
  // A refused value must leave the form in place, to be corrected.
  return reader.read(kind === "threshold" ? "metrics" : "threshold", view, { [kind]: value }).catch((failure) => {
    if (failure.status === 422) return { refusal: failure.message };
    throw failure;
  });
}

// One more digit than elsewhere, so that 0.9897 does not seem to meet a goal of 0.99.
const finely = (key) => (FIGURES[key].spell === rate ? (value) => rate(value, 4) : FIGURES[key].spell);

function showForm(metrics, view) {
  const kind = goalOf(view) ?? "threshold";
  const choices = KINDS.filter((one) => one === kind || GOALS[one].suits(metrics)).map((one) => [one, GOALS[one].title(metrics)]);
  const typing = $("goal-kind").value;
  offer($("goal-kind"), choices, choices.some(([one]) => one === typing) ? typing : kind);
  preset($("goal-kind"), kind);
  preset($("goal-value"), view[kind] ?? String(metrics.what_if.threshold));
}

async function load(reader, view) {
  const [metrics, { curve }] = await Promise.all([reader.metrics(view), reader.details(view)]);
  if (metrics.signal === "firings" || hasClasses(metrics) || !metrics.predictions) return null;
  const kind = goalOf(view);
  const answer = kind ? await answerTo(reader, view, kind) : metrics;
  const tried = answer.what_if ?? (answer.met ? answer : null);
  return { metrics, curve, answer, tried };
}

function whyUnmet({ curve, answer }) {
  const highest = curve?.incident_recall?.at(-1);
  return Number.isFinite(highest) ? `the highest incident recall is ${rate(highest, 4)}` : answer.undefined.threshold;
}

// A threshold is set for one version, but the period may hold the scores of several.
function pooling({ versions }) {
  const links = versions.filter(Boolean).map((version, i) => [i > 0 && " or ", link(version, { version }, name(version))]);
  const choice = links.length > MOST_VERSION_LINKS ? "one at the top" : links;
  const warning = `This pools ${versions.length} versions, whose scores may not be comparable. Choose `;
  return versions.length > 1 && element("p", { id: "pooling" }, warning, choice, ".");
}

function verdict(data) {
  const { metrics, answer, tried } = data;
  if (!tried) return bad(answer.refusal ?? `No threshold meets this goal: ${whyUnmet(data)}.`);
  if (tried.threshold === null) return element("strong", {}, "For this goal it is best never to fire.");
  const value = element("strong", { id: "tried" }, String(tried.threshold));
  const current = metrics.what_if.threshold;
  const relation = tried.threshold === current ? ", which is the stream's own." : `. The stream's own is ${current}.`;
  return [answer.met ? "The best threshold for this goal is " : "At a threshold of ", value, relation];
}

// Where labels cannot give a rate, its count among the labelled rows would mislead.
function shown(answer, key) {
  const isPartial = key in RATE_OF && answer[RATE_OF[key]] === null && answer.tp > 0;
  return isPartial ? "n/a" : cell(answer, key, finely(key));
}

function comparison({ metrics, answer, tried }) {
  const columns = [
    { title: "", cell: (key) => FIGURES[key].title },
    { title: "As fired", cell: (key) => key in metrics && shown(metrics, key) },
    { title: "At this threshold", cell: (key) => shown(tried, key) },
  ];
  const keys = suited(metrics, "tried").flatMap((key) => (key === "fp" && "fp_per_day" in tried ? [key, "fp_per_day"] : key));
  const reasons = keys.filter((key) => tried[key] === null).map((key) => tried.undefined[key]);
  const notes = [
    !tried.exact && `Rows are counted at ${tried.rows_counted_at}, the nearest threshold that the stored cells allow.`,
    ...new Set(reasons.map((reason) => `Shown as n/a: ${isNoted(metrics, reason) ? "see the note at the top" : reason}.`)),
    ...answer.notes.filter((note) => !metrics.notes.includes(note)),
  ];
  return [table(columns, keys), notes.filter(Boolean).map((note) => faint(note))];
}

function plot({ metrics, curve, tried }) {
  const { x, y, thresholds } = curve;
  const [across, up] = [FIGURES[x], FIGURES[y]];
  const places = [[metrics.what_if, "var(--ink)", false], [tried, "var(--bad)", true]].filter(
    ([point]) => point && point[x] !== null && point[y] !== null,
  );
  const ticks = roundTicks(across.top ?? Math.max(...curve[x], ...places.map(([point]) => point[x])));
  const scaled = (value) => value / ticks.at(-1);
  const nearest = thresholds.findLastIndex((threshold) => threshold >= (tried ?? metrics.what_if).threshold);
  return {
    title: `${up.title} by ${across.title.toLowerCase()}`,
    xs: curve[x].map(scaled),
    yTicks: roundTicks(1),
    spellY: (value) => value.toFixed(2),
    xTicks: () => ticks.map((value) => [scaled(value), tick(value)]),
    lines: [{ values: curve[y], colour: "var(--accent)", width: 2, staircase: x !== "recall", dotted: thresholds.length < 50 }],
    dots: places.map(([point, colour, hollow]) => ({ x: scaled(point[x]), y: point[y], colour, hollow })),
    start: Math.max(0, nearest),
    readout: (i) => [
      link("try", trying("threshold", String(thresholds[i])), `Try ${thresholds[i]}`),
      `: ${[y, x].map((key) => `${FIGURES[key].title.toLowerCase()} ${finely(key)(curve[key][i])}`).join(", ")}.`,
      ` The dot is the stream's own threshold${tried ? ", and the ring is the one tried" : ""}.`,
    ],
  };
}

function draw(data, view) {
  showForm(data.metrics, view);
  fill($("what-if"), element("p", {}, verdict(data)), pooling(data.metrics), data.tried && comparison(data));
  $("curve").hidden = !data.curve;
  if (data.curve) chart.show(plot(data));
}

$("goal").onsubmit = (event) => {
  event.preventDefault();
  change(trying($("goal-kind").value, $("goal-value").value.trim()));
};

export default { id: "threshold", fields: KINDS, load, draw };
