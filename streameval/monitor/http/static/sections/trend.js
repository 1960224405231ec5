// Is it getting worse? The period against the one before, and a chart of each figure over time.

import { Chart, roundTicks } from "../chart.js";
import { $, bad, element, fill, name, offer, swatch } from "../dom.js";
import { ends, FIGURES, interval, isDelayed, isDue, needsLabels, pendingIncidents, suited, text } from "../figures.js";
import { amount, duration, moment, percent, rate, secondsBetween, tick, zoneName } from "../spell.js";
import { change, chosenFields, fieldName, currentView, link, pinning } from "../view.js";

const COLOURS = ["#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a6fd1", "#999933", "#0072b2"];
const STEPS = ["1h", "6h", "1d", "1w", "1mo"];
const INK = "var(--ink)";

const charts = new Map(); // kept between draws, with their focus and their picked point

// The period of the same length before, or less of it: the time before a stream's first firing
// would count as observed and quiet.
async function earlier(reader, view, from, to, { oldest }) {
  if (!from || !to) return null;
  const start = new Date(Math.max(2 * new Date(from) - new Date(to), new Date(oldest)));
  if (start >= new Date(from)) return null;
  const found = await reader.read("metrics", view, { window: undefined, from: start.toISOString(), to: from });
  // Alarms that log only their firings were at work, and quiet, in a period that has none.
  return found.predictions || found.signal === "firings" ? found : null;
}

function showStep(view, found) {
  const steps = STEPS.map((step) => [step, step]);
  offer($("step"), [["", found && !view.step ? `${found} (automatic)` : "automatic"], ...steps], view.step ?? "");
}

// A line of the view is "source:NAME" or "version:NAME".
async function readLine(reader, view, id, step) {
  const [, field, value] = id.match(/^(source|version):(.*)$/s);
  const { points } = await reader.read("series", view, { step, [field]: value });
  return { id, field, value, points: new Map(points.map((point) => [point.from, point])) };
}

// The points and lines of the view's period, and the figures of the period before these times.
async function readTrend(reader, view, from, to, details) {
  const series = await reader.read("series", view, { step: view.step });
  const ids = view.line.filter((id) => /^(source|version):/.test(id)).slice(0, COLOURS.length);
  const [before, ...lines] = await Promise.all([
    earlier(reader, view, from, to, details),
    ...ids.map((id) => readLine(reader, view, id, series.step)),
  ]);
  return { series, before, lines: lines.map((line, i) => ({ ...line, colour: COLOURS[i] })) };
}

// Under a label delay, the figures that need labels have a period of their own, and so a trend.
async function load(reader, view) {
  if (view.step) showStep(view); // before the answer, which may be a refusal of this step
  const [metrics, details] = await Promise.all([reader.metrics(view), reader.details(view)]);
  const hasStart = view.window ? view.window !== "all" : view.from;
  const read = (from, to) => {
    const own = isDelayed(metrics) ? { ...view, window: undefined, from: from ?? undefined, to } : view;
    return readTrend(reader, own, hasStart && from, to, details);
  };
  const [ofRows, ofLabels] = await Promise.all([
    read(metrics.from, metrics.to),
    isDelayed(metrics) && isDue(metrics) && read(metrics.labelled_from, metrics.labelled_to),
  ]);
  const trendOf = (key) => (needsLabels(key) && ofLabels) || ofRows;
  return ofRows.series.points.length ? { metrics, details, ofRows, trendOf } : null;
}

// A change is called clear only if the two intervals do not overlap.
function changes({ metrics, ofRows: { before }, trendOf }) {
  if (!before) return element("li", {}, "There is no earlier period to compare this one with.");
  const verdicts = suited(metrics, "charts").map((key) => {
    const other = trendOf(key).before;
    if (!(FIGURES[key].better && other && ends(metrics, key) && ends(other, key))) return null;
    const [[low, high], [lowBefore, highBefore]] = [ends(metrics, key), ends(other, key)];
    const gain = FIGURES[key].better * ((low > highBefore) - (high < lowBefore));
    const verdict = gain < 0 ? bad("worse") : gain > 0 ? "better" : "no clear change";
    const length = duration(secondsBetween(other.from, other.to));
    const values = `${text(metrics, key)} against ${text(other, key)} in the ${length} before`;
    return element("li", { "data-figure": key }, `${FIGURES[key].title}: `, verdict, `, ${values}.`);
  });
  const sparse = metrics.signal === "scores" && 2 * before.predictions < metrics.predictions;
  const sizes = `The period before has far fewer rows: ${amount(before.predictions)} against ${amount(metrics.predictions)}.`;
  return [verdicts, sparse && element("li", {}, sizes)];
}

function showLegend({ details: { names }, ofRows: { lines } }, view) {
  const entries = lines.map(({ id, field, value, colour }) => {
    const hide = link(id, { line: view.line.filter((other) => other !== id) }, "hide");
    return element("span", {}, swatch(colour), `${field} `, name(value), " ", hide);
  });
  const chosen = chosenFields(view).map((field, i) => [i > 0 && ", ", name(fieldName(field)), " ", name(view[field])]);
  fill($("legend"), element("span", {}, swatch(INK), chosen.length ? chosen : "overall"), entries);
  const others = ["source", "version"]
    .filter((field) => !view[field] && names[field].length > 1)
    .flatMap((field) => names[field].map((value) => [`${field}:${value}`, `${field} ${value}`]))
    .filter(([id]) => !view.line.includes(id));
  offer($("add-line"), [["", "Add a line…"], ...others], "");
  $("add-line").hidden = !others.length || lines.length === COLOURS.length;
}

// Where each version's rows begin, apart from the versions that were there from the first point.
function newVersions({ points, versions }) {
  return versions.flatMap(({ version, shadow, from }) => {
    const index = points.findLastIndex((point) => new Date(point.from) <= new Date(from));
    if (!version || index < 1) return [];
    const within = secondsBetween(points[index].from, from) / secondsBetween(points[index].from, points[index].to);
    return { text: shadow ? `${version} (shadow)` : version, index, x: Math.min(1, (index + within) / (points.length - 1)) };
  });
}

// At midnight if the points allow, so that a date is enough.
function timeTicks(points, xs, most) {
  const ticks = points.map(({ from }, i) => [xs[i], ...moment(from).split(" ")]);
  const days = ticks.filter(([, , time]) => time === "00:00").map(([x, date]) => [x, date]);
  const found = days.length > 2 ? days : ticks;
  return found.filter((_, i) => i % Math.ceil(found.length / most) === 0);
}

function plot(key, { metrics, details, trendOf }) {
  const { series, lines } = trendOf(key);
  const { points, step } = series;
  const marks = newVersions(series);
  const { title, spell, top } = FIGURES[key];
  const xs = points.map((_, i) => (points.length > 1 ? i / (points.length - 1) : 0.5));
  const label = ({ from }) => moment(from).slice(0, step.endsWith("mo") ? 7 : /[dw]$/.test(step) ? 10 : undefined);
  const values = points.map((point) => point[key]);
  const others = lines.map((line) => ({ ...line, values: points.map(({ from }) => line.points.get(from)?.[key] ?? null) }));
  const most = Math.max(...values, ...others.flatMap((line) => line.values));
  // The last point also counts the incidents after the newest row.
  const end = isDelayed(metrics) ? points.at(-1).to : details.pinned.to;
  const readout = (i) => [
    link(`zoom ${key}`, pinning(i < points.length - 1 ? points[i] : { ...points[i], to: end }), label(points[i]), { title: "Show only this time" }),
    ": ",
    element("strong", {}, spell(values[i])),
    interval(points[i], key) && ` (${interval(points[i], key)})`,
    key === "incident_recall" && pendingIncidents(points[i]) && `, ${pendingIncidents(points[i])}`,
    others.map((line) => [" · ", swatch(line.colour), name(line.value), ` ${spell(line.values[i])}`]),
    marks.filter(({ index }) => index === i).map((mark) => [" · first rows of ", name(mark.text)]),
  ];
  return {
    title,
    xs,
    marks,
    readout,
    start: Math.max(0, values.findLastIndex((value) => value !== null)),
    yTicks: roundTicks(top ?? (spell === percent ? Math.min(1, 1.1 * most) : 1.1 * most), { whole: spell === amount }),
    spellY: (value) => (spell === rate ? value.toFixed(2) : spell === percent ? `${tick(100 * value)}%` : tick(value)),
    xTicks: (most) => timeTicks(points, xs, most),
    lines: [
      ...others.map((line) => ({ ...line, dotted: true })),
      { values, bands: points.map((point) => ends(point, key)), colour: INK, width: 2, dotted: true },
    ],
  };
}

function draw(data, view) {
  const { metrics, ofRows: { series }, trendOf } = data;
  fill($("changes"), changes(data));
  showLegend(data, view);
  showStep(view, series.step);
  const keys = suited(metrics, "charts").filter((key) => trendOf(key).series.points.some((point) => point[key] !== null));
  for (const key of keys) if (!charts.has(key)) charts.set(key, new Chart(190));
  const shown = [...$("charts").children].map((node) => node.dataset.figure);
  if (shown.join() !== keys.join()) $("charts").replaceChildren(...keys.map((key) => charts.get(key).node));
  for (const key of keys) {
    charts.get(key).node.dataset.figure = key;
    charts.get(key).show(plot(key, data));
  }
  const marked = keys.some((key) => newVersions(trendOf(key).series).length) ? " A dashed line marks a version's first rows." : "";
  const delayed = isDelayed(metrics) ? ` The figures that need labels end at ${moment(metrics.labelled_to)}.` : "";
  fill($("trend-note"), `Times are in ${zoneName()}, and the shading is each point's 95% interval.${marked}${delayed}`);
}

$("step").onchange = () => change({ step: $("step").value });
$("add-line").onchange = () => change({ line: [...currentView().line, $("add-line").value] });

export default { id: "trend", fields: ["line", "step"], load, draw };
