// Have the scores shifted? Their distribution beside the reference's, which needs no labels.

import { Chart, roundTicks } from "../chart.js";
import { $, bad, element, faint, fill, swatch } from "../dom.js";
import { amount, moment, percent, secondsBetween, tick, zoneName } from "../spell.js";
import { table } from "../table.js";

const SIDES = [
  { title: "This period", prefix: "", colour: "var(--accent)" },
  { title: "Reference", prefix: "reference_", colour: "var(--faint)" },
];

const DAY_SECONDS = 86_400;

const chart = new Chart(220);
$("distribution").append(chart.node);

// A period with no start has nothing before it, so its last day stands in.
async function load(reader, view) {
  const hasStart = view.window ? view.window !== "all" : view.from;
  if (!hasStart && view.to) return null;
  const drift = await reader.read("drift", view);
  if (view.window && !drift.scores_shifted && secondsBetween(drift.from, drift.to) > DAY_SECONDS) {
    // The healthy days of a long window would hide a model that broke yesterday.
    const lastDay = await reader.read("drift", { ...view, window: "24h" });
    if (lastDay.scores_shifted) return { ...lastDay, isLastDay: true };
  }
  return drift.histogram?.reference_shares ? drift : null;
}

function verdict(drift) {
  const { scores_shifted: shifted, score_psi: psi, notes } = drift;
  const size = psi !== null && ` The population stability index is ${psi.toFixed(2)}.`;
  if (shifted === null) return [`This is unknown: ${drift.undefined.scores_shifted}.`, size];
  const warning = `The scores ${drift.isLastDay ? "of the last 24 hours " : ""}have shifted.`;
  return [shifted ? bad(warning) : element("strong", {}, "No shift."), notes.map((note) => ` ${note}`), size];
}

// With enough digits to tell the edges of the bins apart.
function scoreText({ edges }) {
  const digits = 2 + Math.ceil(Math.log10(Math.max(...edges.map(Math.abs)) / (edges[1] - edges[0])));
  return (score) => String(+score.toPrecision(Math.min(17, digits)));
}

function figures(drift) {
  const score = scoreText(drift.histogram);
  const rows = [
    ["Rows", "predictions", amount],
    ["Alarm rate", "alarm_rate", percent],
    ["Median score", "score_quantiles", (levels) => score(levels["0.5"])],
    ["Middle 90% of scores", "score_quantiles", (levels) => `${score(levels["0.05"])} to ${score(levels["0.95"])}`],
  ].filter(([, key]) => drift[key] !== null);
  const columns = SIDES.map(({ title, prefix, colour }) => ({
    title: [swatch(colour), title],
    cell: ([, key, spell]) => spell(drift[prefix + key]),
  }));
  return table([{ title: "", cell: ([title]) => title }, ...columns], rows);
}

function plot({ histogram }) {
  const { edges, shares } = histogram;
  const score = scoreText(histogram);
  const bins = shares.length;
  const bin = (i) => (i === 0 ? `Below ${score(edges[1])}` : i === bins - 1 ? `From ${score(edges[i])} up` : `${score(edges[i])} to ${score(edges[i + 1])}`);
  const sides = SIDES.map((side) => ({ ...side, values: histogram[`${side.prefix}shares`] }));
  return {
    title: "Share of rows by score",
    xs: shares.map((_, i) => (i + 0.5) / bins),
    yTicks: roundTicks(Math.max(...sides.flatMap(({ values }) => values))),
    spellY: (value) => `${tick(100 * value)}%`,
    xTicks: (most) => edges.map((edge, i) => [i / bins, score(edge)]).filter((_, i) => i % (bins / (most > 3 ? 4 : 2)) === 0),
    lines: sides.toReversed().map(({ values, colour }) => ({ values, colour, width: 2, dotted: true })),
    start: shares.indexOf(Math.max(...shares)),
    readout: (i) => [`${bin(i)}:`, sides.map(({ title, colour, values }) => [" ", swatch(colour), `${title.toLowerCase()} ${percent(values[i])}`])],
  };
}

function draw(drift) {
  // A shift may be the only sign of trouble, so it stands right under the headline figures.
  const above = $(drift.scores_shifted ? "now" : "classes");
  if (above.nextElementSibling !== $("drift")) above.after($("drift"));
  const span = (prefix) => `${moment(drift[`${prefix}from`])} to ${moment(drift[`${prefix}to`])}`;
  const periods = faint(`This period is ${span("")}, and the reference ${span("reference_")} ${zoneName()}.`);
  fill($("drift-figures"), element("p", {}, verdict(drift)), figures(drift), periods);
  chart.show(plot(drift));
}

export default { id: "drift", load, draw };
