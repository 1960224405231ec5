// What should the threshold be? The figures at a typed threshold, or at the best one for a goal.

import { Chart, roundTicks } from "../chart.js";
import { $, bad, element, faint, fill, name, offer, preset } from "../dom.js";
import { cell, FIGURES, suited } from "../figures.js";
import { number, rate, tick } from "../spell.js";
import { table } from "../table.js";
import { change, link } from "../view.js";

// By the parameter that each has in the API and in the view.
const GOALS = {
  threshold: { title: "A threshold of", suits: () => true },
  min_recall: { title: "Recall of at least", suits: ({ truth }) => truth === "rows" },
  min_incident_recall: { title: "Incident recall of at least", suits: ({ caught }) => caught !== null },
  max_false_alarms_per_day: { title: "False alarms per source and day, at most", suits: () => true },
};
const KINDS = Object.keys(GOALS);
const MOST_VERSION_LINKS = 5;

const chart = new Chart(280);
$("curve").append(chart.node);

const goalOf = (view) => KINDS.find((kind) => view[kind]);
const trying = (kind, value) => ({ ...Object.fromEntries(KINDS.map((other) => [other, null])), [kind]: value });

// One more digit than elsewhere, so that 0.9897 does not seem to meet a goal of 0.99.
const finely = (key) => (FIGURES[key].spell === rate ? (value) => rate(value, 4) : FIGURES[key].spell);

function showForm(metrics, view) {
  const kind = goalOf(view) ?? "threshold";
  const choices = KINDS.filter((one) => one === kind || GOALS[one].suits(metrics)).map((one) => [one, GOALS[one].title]);
  const typing = $("goal-kind").value;
  offer($("goal-kind"), choices, choices.some(([one]) => one === typing) ? typing : kind);
  preset($("goal-kind"), kind);
  preset($("goal-value"), view[kind] ?? String(metrics.what_if.threshold));
}

async function load(reader, view) {
  const [metrics, { curve }] = await Promise.all([reader.metrics(view), reader.details(view)]);
  if (metrics.signal === "firings" || !metrics.predictions) return null;
  const kind = goalOf(view);
  const query = { [kind]: view[kind] };
  const asked = !kind ? metrics : reader.read(kind === "threshold" ? "metrics" : "threshold", view, query);
  // A refused value must leave the form in place, to be corrected.
  const answer = await Promise.resolve(asked).catch((failure) => {
    if (failure.status === 422) return { refusal: failure.message };
    throw failure;
  });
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

function comparison({ metrics, answer, tried }) {
  const columns = [
    { title: "", cell: (key) => FIGURES[key].title },
    { title: "As fired", cell: (key) => cell(metrics, key, finely(key)) },
    { title: "At this threshold", cell: (key) => cell(tried, key, finely(key)) },
  ];
  const keys = suited(metrics, "tried");
  const notes = [
    "fp_per_day" in tried && `That is ${number(tried.fp_per_day)} false positives per source and day.`,
    !tried.exact && `Rows are counted at ${tried.rows_counted_at}, the nearest threshold that the stored cells allow.`,
    ...new Set(keys.filter((key) => tried[key] === null).map((key) => `Shown as n/a: ${tried.undefined[key]}.`)),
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
