import { Chart, percent, roundTop } from "./charts.js";

const REFRESH_MS = 30_000;
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a6fd1", "#999933"];
const FILTERS = ["stream", "window", "source", "version"];

const $ = (id) => document.getElementById(id);
const amount = (value) => (value === null ? "n/a" : value.toLocaleString("en"));
const rate = (value) => (value === null ? "n/a" : value && value < 0.001 ? value.toExponential(1) : value.toFixed(3));
const moment = (time) => time.slice(0, 16).replace("T", " ");
const sourceName = (name) => name || "(none)";

function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([s]) => Math.abs(seconds) >= s) ?? [1, "s"];
  return `${+(seconds / size).toFixed(1)} ${unit}`;
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function fillTable(id, heads, rows, empty = "") {
  const line = (tag, texts) =>
    element("tr", "", ...texts.map((text) => Object.assign(element(tag, "", text), { title: text })));
  $(id).replaceChildren(...(rows.length ? [line("th", heads), ...rows.map((row) => line("td", row))] : [line("th", [empty])]));
}

function showTiles(m) {
  const tile = (title, key, shown, detail) =>
    element("div", "tile", title, element("strong", "", shown), element("span", "faint", m.undefined[key] ?? detail));
  const bounds = m.exact ? "over all thresholds" : `certainly ${m.average_precision_bounds.map(rate).join(" to ")}`;
  const tiles = [
    tile("Precision", "precision", rate(m.precision), `${amount(m.fp)} false of ${amount(m.tp + m.fp)} judged`),
    tile("Recall", "recall", rate(m.recall), `${amount(m.fn)} missed of ${amount(m.tp + m.fn)}`),
    tile("Average precision", "average_precision", rate(m.average_precision), bounds),
    tile("Alarm rate", "alarm_rate", percent(m.alarm_rate), `${amount(m.fired)} of ${amount(m.predictions)} rows`),
    tile("Label coverage", "label_coverage", percent(m.label_coverage), `${amount(m.pending)} pending, ${amount(m.expired)} expired`),
  ];
  if (m.caught !== null) {
    const delay = m.time_to_detect === null ? "" : `typically after ${span(m.time_to_detect)}`;
    tiles.push(
      tile("Incidents caught", "incident_recall", `${amount(m.caught)} of ${amount(m.caught + m.missed)}`, delay),
      tile("False alarms", "false_alarms_per_day", amount(m.false_alarms), `${rate(m.false_alarms_per_day)} per source and day`),
    );
  }
  $("tiles").replaceChildren(...tiles);
}

function showSeries(series, metrics) {
  const keys = ["precision", "recall", "alarm_rate", "label_coverage"];
  $("legend").replaceChildren();
  for (const key of keys) $(key).replaceChildren(element("p", "faint", metrics.undefined[key] ?? ""));
  if (!series) return;
  const lines = [
    ...series.lines.map((line, i) => ({ ...line, name: sourceName(line.source), colour: COLOURS[i], width: 1.3 })),
    { ...series.all, name: "all rows", colour: "var(--ink)", width: 2.4 },
  ];
  for (const { name, colour } of lines) {
    const swatch = element("b", "");
    swatch.style.background = colour;
    $("legend").append(element("span", "", swatch, name.length > 40 ? `${name.slice(0, 39)}…` : name));
  }
  const cut = series.sources > series.lines.length && series.lines.length;
  const which = cut ? `; of ${amount(series.sources)} sources, the ${cut} that fire most` : "";
  $("legend").append(element("span", "faint", `one point per ${series.bucket}, UTC${which}`));

  const count = series.starts.length;
  const xs = series.starts.map((_, i) => (count > 1 ? i / (count - 1) : 0.5));
  const short = (time) => (series.bucket.endsWith("d") ? time.slice(0, 10) : moment(time).slice(5));
  const ticks = xs.map((x, i) => [x, short(series.starts[i])]).filter((_, i) => i % Math.ceil(count / 5) === 0);
  for (const key of keys.filter((key) => metrics[key] !== null)) {
    const top = key === "alarm_rate" ? roundTop(lines.flatMap((line) => line[key])) : 1;
    const chart = new Chart(key.replace("_", " "), 170, top, ticks);
    for (const { name, colour, width, [key]: values } of lines) {
      chart.line(xs, values, colour, width);
      values.forEach((value, i) => {
        if (value !== null) chart.dot(xs[i], value, width + 0.4, colour, `${name}, ${moment(series.starts[i])}: ${percent(value)}`);
      });
    }
    $(key).replaceChildren(chart.node);
  }
}

function showCurve({ curve, metrics }, tried) {
  if (!curve) return $("curve").replaceChildren(element("p", "faint", metrics.undefined.average_precision));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((x) => [x, x === 1 ? "recall 100%" : percent(x)]);
  const chart = new Chart("precision by recall", 290, 1, ticks);
  const best = curve.interpolated_precision;
  chart.line(curve.recall, curve.precision, "var(--accent)", 1, { opacity: 0.35 });
  chart.line([0, ...curve.recall], [best[0], ...best], "var(--accent)", 2.2, { staircase: true });
  const now = metrics.what_if;
  if (now.precision !== null) {
    chart.dot(now.recall, now.precision, 4.5, "var(--ink)", "the current threshold", { id: "current" });
    chart.label(now.recall, now.precision, `current threshold ${now.threshold}`);
  }
  if (tried.precision !== null) chart.dot(tried.recall, tried.precision, 7.5, "var(--warning)", "the one tried", { hollow: true });
  $("curve").replaceChildren(chart.node);
}

function showWhatIf(data) {
  const [tried, m] = [data.stops[$("threshold").valueAsNumber], data.metrics];
  $("chosen").value = `${tried.threshold}${tried.threshold === data.settings.threshold ? " (current)" : ""}`;
  const rows = [
    ["False positives", "fp", amount],
    ["Positives missed", "fn", amount],
    ["Precision", "precision", rate],
    ["Recall", "recall", rate],
  ];
  if (m.caught !== null) {
    rows.push(["False alarms outside incidents", "false_alarms", amount], ["Incidents missed", "missed", amount]);
  }
  fillTable("what-if", ["", "as fired", "at this threshold"], rows.map(([title, key, show]) => [title, show(m[key]), show(tried[key])]));
  $("what-if-note").textContent = tried.exact
    ? (tried.undefined.fp ?? "")
    : `Rows are counted at ${tried.rows_counted_at}, the nearest threshold that the stored cells allow.`;
  showCurve(data, tried);
}

function showTables({ parts, incidents }) {
  const badness = (part) => part.f1 ?? part.precision ?? 2;
  fillTable(
    "sources",
    ["source", "rows", "alarm rate", "labelled", "precision", "recall", "AP"],
    parts.toSorted((a, b) => badness(a) - badness(b)).map((part) => [
      sourceName(part.source), amount(part.predictions), percent(part.alarm_rate), percent(part.label_coverage),
      rate(part.precision), rate(part.recall), rate(part.average_precision),
    ]),
    "No rows in this period.",
  );
  fillTable(
    "incidents",
    ["incident", "source", "start (UTC)", "length", "outcome"],
    incidents.map(({ id, source, start, end, outcome, delay }) => [
      id, source ?? "all", moment(start), end ? span((new Date(end) - new Date(start)) / 1000) : "open",
      delay === null ? outcome : `caught after ${span(delay)}`,
    ]),
    "None in this period.",
  );
}

let shown = null; // the data on the page
let tried = null; // the threshold that the user picked, kept through refreshes
let latest = 0; // so that a slow answer cannot replace a newer one

function show(data) {
  const { metrics, stops, settings } = (shown = data);
  const period = metrics.to ? `${metrics.from ? moment(metrics.from) : "up"} to ${moment(metrics.to)} UTC; ` : "";
  $("period").textContent = `${period}truth: ${metrics.truth}`;
  $("notes").replaceChildren(...metrics.notes.map((note) => element("li", "", note)));
  for (const field of ["source", "version"]) offer(field, data[`${field}s`], new Option("All", ""));
  const place = stops.findIndex((stop) => stop.threshold >= (tried ?? settings.threshold));
  $("threshold").max = stops.length - 1;
  $("threshold").value = place < 0 ? stops.length - 1 : place;
  showTiles(metrics);
  showSeries(data.series, metrics);
  showWhatIf(data);
  showTables(data);
}

const chosen = () => new URLSearchParams(location.hash.slice(1));

function offer(id, names, ...others) {
  const wanted = chosen().get(id); // offered even if it is gone, so that the choice shown is the one asked for
  const all = wanted && !names.includes(wanted) ? [...names, wanted] : names;
  $(id).replaceChildren(...others, ...all.map((name) => new Option(name, name, false, name === wanted)));
}

async function get(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  $("login").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(token ? "That token was refused." : "This monitor needs its token.");
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.json();
}

async function refresh() {
  const turn = ++latest;
  let message = "";
  try {
    const streams = await get("v1/streams");
    offer("stream", streams.map(({ stream }) => stream));
    if (!streams.length) throw new Error("There are no streams yet. POST a JSON list to /v1/streams/NAME/predictions.");
    const query = chosen();
    $("window").value = query.get("window") ?? "7d";
    query.set("window", $("window").value);
    const filters = [...query].filter(([name, value]) => value && FILTERS.slice(1).includes(name));
    const data = await get(`dashboard/${encodeURIComponent($("stream").value)}?${new URLSearchParams(filters)}`);
    if (turn === latest) show(data);
  } catch (error) {
    message = error instanceof TypeError ? `The monitor does not answer (${error.message}).` : error.message;
  }
  if (turn !== latest) return;
  // Stale figures are hidden, so that they are not taken for current ones.
  document.querySelector("main").hidden = Boolean(message);
  Object.assign($("message"), { textContent: message, hidden: !message });
}

for (const id of FILTERS) {
  $(id).onchange = () => {
    const kept = id === "stream" ? FILTERS.slice(0, 2) : FILTERS;
    if (id === "stream") tried = null;
    location.hash = new URLSearchParams(kept.map((name) => [name, $(name).value]));
  };
}
$("threshold").oninput = () => {
  tried = shown.stops[$("threshold").valueAsNumber].threshold;
  showWhatIf(shown);
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  refresh();
};
window.onhashchange = refresh;
setInterval(() => document.hidden || refresh(), REFRESH_MS);
refresh();
