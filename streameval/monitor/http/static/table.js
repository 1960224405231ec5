// Tables. A column has a `title` and a `cell` function, and `words` if its cells are of any length.
// It can be sorted if it has a `key` and a `value` function.

import { element, faint } from "./dom.js";
import { amount } from "./spell.js";
import { link } from "./view.js";

const FIRST_ROWS = 20;
const MOST_NARROW_COLUMNS = 3;

const alignment = (column) => (column.words ? "words" : null);

export function table(columns, rows, heading = (column) => element("th", { class: alignment(column) }, column.title)) {
  const cell = (row, column) => element("td", { class: alignment(column), "data-title": column.title }, column.cell(row));
  return element(
    "table",
    { class: columns.length > MOST_NARROW_COLUMNS ? "wide" : null },
    element("thead", {}, element("tr", {}, columns.map((column) => heading(column)))),
    element("tbody", {}, rows.map((row) => element("tr", {}, columns.map((column) => cell(row, column))))),
  );
}

const compareText = new Intl.Collator("en", { numeric: true }).compare;

// An undefined value comes last in either direction.
function sorted(rows, value, descending) {
  const compare = (a, b) => (typeof a === "string" ? compareText(a, b) : a - b);
  const known = rows.filter((row) => value(row) !== null);
  known.sort((a, b) => (descending ? -1 : 1) * compare(value(a), value(b)));
  return [...known, ...rows.filter((row) => value(row) === null)];
}

// A table whose order and length are in the view: `sources=-missed` sorts the table "sources" by
// that column, descending, and `all_sources=1` shows all its rows. Until then it shows the first
// rows, and after them those of the others with the highest `urgency`, if it is above 0.
export function sortableTable(id, view, columns, rows, firstKey, urgency = () => 0) {
  const order = (column, descending) => `${descending ? "-" : ""}${column.key}`;
  const asked = columns.find((column) => column.key === view[id]?.replace(/^-/, ""));
  const by = asked ?? columns.find((column) => column.key === firstKey);
  const descending = asked ? view[id].startsWith("-") : by.descending;
  const heading = (column) =>
    element(
      "th",
      { class: alignment(column), "aria-sort": column === by ? (descending ? "descending" : "ascending") : null },
      link(column.key, { [id]: order(column, column === by ? !descending : column.descending) }, column.title),
    );

  const whole = view[`all_${id}`];
  const all = sorted(rows, by.value, descending);
  const urgent = sorted(all.slice(FIRST_ROWS).filter(urgency), urgency, true);
  const shown = whole ? all : [...all.slice(0, FIRST_ROWS), ...urgent.slice(0, FIRST_ROWS)];
  const toggle = link("all", { [`all_${id}`]: whole ? null : "1" }, whole ? "Show fewer" : "Show all");
  const footer = rows.length > FIRST_ROWS && faint(`${amount(shown.length)} of ${amount(rows.length)} ${id}. `, toggle);
  return [table(columns, shown, heading), footer];
}
