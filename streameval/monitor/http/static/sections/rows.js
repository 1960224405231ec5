// Which rows? Those behind a count, newest first, or the rows of one id.

import { Failure } from "../api.js";
import { $, bad, element, faint, fill, name, preset, small } from "../dom.js";
import { hasClasses } from "../figures.js";
import { amount, exactMoment, tick, zoneName } from "../spell.js";
import { table } from "../table.js";
import { change, currentView, link, listing } from "../view.js";

const PAGE_ROWS = 20;
// For each outcome: the name of its list, and what is said of one row.
const OUTCOMES = {
  fn: ["Missed", "missed"],
  fp: ["False positives", "false positive"],
  tp: ["Found", "found"],
  tn: ["Rightly passed", "rightly passed"],
  wrong: ["Wrong", "wrong"],
  right: ["Right", "right"],
  pending: ["Pending", "awaits its label"],
};
const ERRORS = ["fn", "fp", "wrong"];

let exportRows = null;

function outcomesOf(metrics) {
  if (hasClasses(metrics)) return ["wrong", "right", "pending"];
  if (metrics.truth === "verdicts" || metrics.signal === "firings") return ["fp", "tp", "pending"];
  return ["fn", "fp", "tp", "tn", ...(metrics.truth === "rows" ? ["pending"] : [])];
}

const filters = ({ rows, label, predicted }) => ({ outcome: rows === "all" ? undefined : rows, label, predicted });

async function lookUp(reader, view) {
  try {
    const row = await reader.row(view, view.id);
    return { rows: [row, ...row.shadows] };
  } catch (failure) {
    if (failure.status !== 404) throw failure;
    return { rows: [], notes: [failure.message] };
  }
}

async function load(reader, view) {
  if (!view.rows) return null;
  const query = { ...filters(view), order: "newest" };
  const page = view.id ? lookUp(reader, view) : reader.read("rows", view, { ...query, limit: PAGE_ROWS, after: view.after });
  const [metrics, found] = await Promise.all([reader.metrics(view), page]);
  return { metrics, ...found, asCsv: () => reader.file("rows", view, { ...query, format: "csv" }) };
}

function outcomeCell({ outcome }) {
  if (!outcome) return "not judged";
  return ERRORS.includes(outcome) ? bad(OUTCOMES[outcome][1]) : OUTCOMES[outcome][1];
}

const tagsCell = ({ tags }) => Object.entries(tags).map(([tag, value]) => small(name(tag), ": ", name(value)));

// A column that no row uses is left out.
function columnsOf(rows, metrics) {
  const optional = (field, title, cell) => rows.some((row) => (row[field] ?? null) !== null) && { title, cell: (row) => (row[field] === null ? "" : cell(row)) };
  return [
    { title: "Id", cell: (row) => name(row.id) },
    { title: `Time (${zoneName()})`, cell: (row) => exactMoment(row.time) },
    { title: "Outcome", cell: outcomeCell },
    hasClasses(metrics) && optional("predicted", "Predicted", (row) => name(String(row.predicted))),
    hasClasses(metrics) && optional("label", "Label", (row) => name(String(row.label))),
    optional("score", "Score", (row) => tick(row.score)),
    rows.some(({ weight = 1 }) => weight !== 1) && { title: "Weight", cell: (row) => amount(row.weight) },
    optional("source", "Source", (row) => name(row.source)),
    optional("version", "Version", (row) => [name(row.version), row.shadow && small("shadow")]),
    rows.some(({ tags = {} }) => Object.keys(tags).length) && { title: "Tags", words: true, cell: tagsCell },
  ].filter(Boolean);
}

function draw({ metrics, rows, next, notes = [], asCsv }, view) {
  const { label, predicted } = view;
  const lists = [["all", "All"], ...outcomesOf(metrics).map((outcome) => [outcome, OUTCOMES[outcome][0]])];
  const choices = lists.map(([outcome, title]) =>
    link(outcome, listing(outcome, { label, predicted }), title, { "aria-current": !view.id && outcome === view.rows }),
  );
  const narrowed = [["label", "labelled"], ["predicted", "predicted as"]]
    .filter(([field]) => view[field])
    .map(([field, words]) => element("span", {}, `Only those ${words} `, element("strong", {}, name(view[field])), " (", link(field, { [field]: null, after: null }, "show all"), ")"));
  fill($("row-outcomes"), choices, narrowed, link("close", listing(null), "Hide the rows"));
  preset($("row-id"), view.id ?? "");
  const turns = [view.after && link("newest", { after: null }, "Newest"), next && link("older", { after: next }, "Older")];
  fill(
    $("row-table"),
    rows.length ? table(columnsOf(rows, metrics), rows) : !view.id && faint("None in this period."),
    notes.map((note) => faint(note)),
    turns.some(Boolean) && element("nav", { "aria-label": "Pages" }, turns),
  );
  $("row-export").hidden = Boolean(view.id) || !rows.length;
  exportRows = asCsv;
}

$("row-search").onsubmit = (event) => {
  event.preventDefault();
  change({ id: $("row-id").value });
};
$("row-export").onclick = async () => {
  const { stream, rows } = currentView();
  try {
    const href = URL.createObjectURL(await exportRows());
    element("a", { href, download: `${stream}-${rows}.csv` }).click();
    URL.revokeObjectURL(href);
  } catch (failure) {
    if (!(failure instanceof Failure)) throw failure;
    $("row-table").prepend(element("p", {}, bad(failure.message)));
  }
};
// A count may be far up the page from its rows.
document.addEventListener("click", (event) => {
  if (!event.target.closest("a[data-leads-to-rows]") || event.ctrlKey || event.metaKey) return;
  $("rows").hidden = false;
  $("rows").querySelector("h2").focus({ preventScroll: true });
  $("rows").scrollIntoView();
});

export default { id: "rows", fields: ["rows", "after", "id", "label", "predicted"], load, draw };
