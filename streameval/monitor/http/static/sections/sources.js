// Where? A row for each source, the silent ones included.

import { $, bad, fill, name, small } from "../dom.js";
import { column, suited } from "../figures.js";
import { moment } from "../spell.js";
import { sortableTable } from "../table.js";
import { link } from "../view.js";

async function load(reader, view) {
  if (view.source) return null;
  const [metrics, details] = await Promise.all([reader.metrics(view), reader.details(view)]);
  const parts = new Map(metrics.parts.map((part) => [part.source ?? "", part]));
  const activity = new Map(details.sources.map((source) => [source.source, source]));
  const blank = { ...Object.fromEntries(suited(metrics, "columns").map((key) => [key, null])), predictions: 0, fired: 0, undefined: {} };
  const names = [...new Set([...parts.keys(), ...activity.keys()])];
  const rows = names.map((source) => ({ ...(parts.get(source) ?? blank), ...activity.get(source), source }));
  return names.some(Boolean) ? { metrics, rows } : null;
}

const missedAll = ({ caught, missed }) => missed > 0 && !caught;

// Sorting by false alarms puts these last, since a source that never fires has none.
const urgency = (row) => (missedAll(row) ? 2 + row.missed : row.silent ? 2 : row.missed ? 1 - row.incident_recall : 0);

function sourceCell(row) {
  const { source, silent, last, predictions } = row;
  const silence = silent && last ? `silent since ${moment(last)}` : !predictions && "nothing in this period";
  const warnings = [silence, missedAll(row) && "caught none of its incidents"].filter(Boolean);
  return [source ? link(source, { source }, name(source)) : name(source), warnings.map((words) => small(bad(words)))];
}

function draw({ metrics, rows }, view) {
  const keys = suited(metrics, "columns");
  const columns = [{ key: "source", title: "Source", cell: sourceCell, value: (row) => row.source }, ...keys.map(column)];
  fill($("source-table"), sortableTable("sources", view, columns, rows, keys[0], urgency));
}

export default { id: "sources", load, draw };
