// And by weight? The figures with each row counted once, beside those with each counted by its weight.

import { $, element, fill } from "../dom.js";
import { FIGURES, cell, needsLabels, suited } from "../figures.js";
import { number } from "../spell.js";
import { table } from "../table.js";

async function load(reader, view) {
  if (!(await reader.details(view)).has_weights) return null;
  const [counted, weighted] = await Promise.all([reader.metrics(view), reader.read("metrics", view, { weighted: true })]);
  const rates = suited(counted, "tiles").filter((key) => needsLabels(key) && key !== "label_coverage");
  const amounts = suited(counted, "tried").filter((key) => ["fp", "fn"].includes(key));
  return rates.length ? { counted, weighted, rates, amounts } : null;
}

function draw({ counted, weighted, rates, amounts }) {
  const columns = [
    { title: "Figure", cell: (key) => FIGURES[key].title },
    { title: "By count", cell: (key) => cell(counted, key) },
    { title: "By weight", cell: (key) => cell(weighted, key, amounts.includes(key) ? number : undefined) },
  ];
  const notes = weighted.notes.filter((note) => !counted.notes.includes(note));
  const caveat = "Figures by weight have no interval: a few heavy rows can move them far.";
  fill($("weight-table"), table(columns, [...rates, ...amounts]), element("p", { class: "faint" }, [caveat, ...notes].join(" ")));
}

export default { id: "weights", load, draw };
