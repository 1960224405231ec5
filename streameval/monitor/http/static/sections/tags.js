// Which tag values are worse? A verdict on each tag, and a table of the values of one.

import { $, bad, element, fill, name, small } from "../dom.js";
import { column, suited } from "../figures.js";
import { amount, counted, shortened } from "../spell.js";
import { sortableTable } from "../table.js";
import { link } from "../view.js";

const MOST_NAMED = 5;
const WORDS = { recall: "misses more positives", specificity: "fires on more negatives", accuracy: "has more wrong classes" };

async function load(reader, view) {
  if (!(await reader.details(view)).tags.length) return null;
  const tags = (await reader.details(view, "/tags")).filter(({ tag }) => !view[`tag.${tag}`]);
  if (!tags.length) return null;
  const shown = tags.find(({ tag }) => tag === view.values_of) ?? tags.find(({ worse }) => worse.length) ?? tags[0];
  return { tags, tag: shown.tag, metrics: await reader.read("metrics", view, { by: `tag.${shown.tag}` }) };
}

const valueLink = (tag, value, text = value) => (value ? link(`${tag}=${value}`, { [`tag.${tag}`]: value }, name(text)) : name(value));

function verdict({ tag, values, tested, worse, why_untested: why }) {
  if (!values) return "no rows in this period.";
  if (!tested) return `${counted(values, "value")}, which cannot be tested: ${why}.`;
  const untested = values > tested && ` ${amount(values - tested)} could not be tested.`;
  if (!worse.length) return [`none of ${counted(values, "value")} is surely worse than the others.`, untested];
  const named = worse.slice(0, MOST_NAMED).map((value, i) => [i > 0 && ", ", valueLink(tag, value, shortened(value, 41))]);
  const finding = `${amount(worse.length)} of ${counted(values, "value")} ${worse.length === 1 ? "is" : "are"} surely worse`;
  return [bad(finding), ": ", named, worse.length > MOST_NAMED ? " and others." : ".", untested];
}

function draw({ tags, tag, metrics }, view) {
  const choice = (own) => link(own, { values_of: own }, name(own), { "aria-current": own === tag });
  fill($("tag-verdicts"), tags.map((one) => element("li", {}, choice(one.tag), ": ", verdict(one))));

  const valueOf = (row) => row[`tag.${tag}`] ?? "";
  const cell = (row) => [valueLink(tag, valueOf(row)), row.worse_in?.map((key) => small(bad(WORDS[key] ?? key)))];
  const keys = suited(metrics, "columns").filter((key) => metrics.parts.some((part) => part[key] !== null));
  const columns = [{ key: "value", title: "Value", cell, value: valueOf }, ...[...new Set([...keys, "predictions"])].map(column)];
  // Values with a few rows have the most extreme figures, so the largest come first, after the surely worse.
  const worse = new Set(tags.find((one) => one.tag === tag).worse);
  const rank = (row) => row.predictions + (worse.has(valueOf(row)) ? metrics.predictions : 0);
  const ranked = columns.map((one) => (one.key === "predictions" && !view.values ? { ...one, value: rank } : one));
  fill($("tag-table"), element("h3", {}, "By ", name(tag)), metrics.parts.length > 0 && sortableTable("values", view, ranked, metrics.parts, "predictions"));
}

export default { id: "tags", fields: ["values_of"], load, draw };
