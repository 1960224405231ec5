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

function sourceCell({ source, silent, last, predictions }) {
  const silence = silent && last ? `silent since ${moment(last)}` : !predictions && "nothing in this period";
  return [source ? link(source, { source }, name(source)) : name(source), silence && small(bad(silence))];
}

function draw({ metrics, rows }, view) {
  const keys = suited(metrics, "columns");
  const columns = [{ key: "source", title: "Source", cell: sourceCell, value: (row) => row.source }, ...keys.map(column)];
  fill($("source-table"), sortableTable("sources", view, columns, rows, keys[0], (row) => row.silent));
}

export default { id: "sources", load, draw };
