// Which classes are confused? The figures of each class, and the most frequent mistakes.

import { $, faint, fill, name, small } from "../dom.js";
import { column, count, hasClasses } from "../figures.js";
import { percent } from "../spell.js";
import { sortableTable, table } from "../table.js";
import { rowsLink } from "../view.js";

const MOST_PAIRS = 10;

async function load(reader, view) {
  const metrics = await reader.metrics(view);
  return hasClasses(metrics) && metrics.count ? metrics : null;
}

// `field` is the one in which the count's rows have the class.
const countColumn = (key, title, outcome, field) => ({
  key,
  title,
  descending: true,
  value: (row) => row[key],
  cell: (row) => (row[key] ? rowsLink(outcome, { [field]: String(row.class) }, count(row[key])) : count(row[key])),
});

const CLASS_COLUMNS = [
  { key: "class", title: "Class", value: (row) => row.class, cell: (row) => name(String(row.class)) },
  ...["f1", "precision", "recall"].map(column),
  countColumn("tp", "Right", "right", "label"),
  countColumn("fn", "Missed", "wrong", "label"),
  countColumn("fp", "Wrongly given", "wrong", "predicted"),
];

const pairCell = ({ label, predicted, count: rows, share }) => [
  rowsLink("wrong", { label: String(label), predicted: String(predicted) }, count(rows)),
  share !== null && small(`${percent(share)} of its class`),
];

const PAIR_COLUMNS = [
  { title: "True class", cell: (pair) => name(String(pair.label)) },
  { title: "Taken for", words: true, cell: (pair) => name(String(pair.predicted)) },
  { title: "Rows", cell: pairCell },
];

function draw({ classes, confused }, view) {
  fill($("class-table"), sortableTable("classes", view, CLASS_COLUMNS, classes, "f1"));
  fill($("pair-table"), confused.length ? table(PAIR_COLUMNS, confused.slice(0, MOST_PAIRS)) : faint("No labelled row is wrong."));
}

export default { id: "classes", load, draw };
