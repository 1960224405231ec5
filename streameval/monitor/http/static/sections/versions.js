// Which version is better? Each version on its own rows, and two of them on the rows they share.

import { $, element, faint, fill, name, offer, small, UNNAMED } from "../dom.js";
import { column, FIGURES, hasClasses, interval, suited } from "../figures.js";
import { amount, counted, moment, rate, signed, zoneName } from "../spell.js";
import { sortableTable, table } from "../table.js";
import { change, link } from "../view.js";

async function load(reader, view) {
  const everyVersion = { ...view, version: undefined };
  if ((await reader.details(view)).version_count < 2) return null;
  const [metrics, { versions }] = await Promise.all([
    reader.read("metrics", everyVersion, { by: "version" }),
    reader.read("series", everyVersion),
  ]);
  const firsts = new Map(versions.toReversed().map(({ version, from }) => [version, from]));
  const rows = metrics.parts.map((part) => ({ ...part, first: firsts.get(part.version) ?? null }));
  // To `compare`, the rows that name no version have the version "".
  const byAge = rows.map((row) => ({ ...row, version: row.version ?? "" })).sort((x, y) => new Date(x.first) - new Date(y.first));
  if (byAge.length < 2) return null;
  if (hasClasses(metrics)) return { metrics, rows };
  // By default the newest shadow, or else the newest version, against the newest other live one.
  const b = view.b ?? (byAge.findLast((row) => row.shadow) ?? byAge.at(-1)).version;
  const others = byAge.filter((row) => row.version !== b);
  const a = view.a ?? (others.findLast((row) => !row.shadow) ?? others.at(-1)).version;
  // A refusal of this pair must leave the reader the means to choose another.
  const comparison = await reader.read("compare", everyVersion, { a, b }).catch((failure) => {
    if (failure.status >= 404 && failure.status < 500) return { notes: [failure.message] };
    throw failure;
  });
  return { metrics, rows, a, b, comparison };
}

function comparisonTable(answer, keys) {
  const winner = { "a is better": answer.a, "b is better": answer.b };
  const verdict = (key) => {
    const found = answer.verdicts[key];
    if (found === null) return answer[`delta_${key}`] === null ? "cannot tell" : "too few labels to tell";
    return found in winner ? element("strong", {}, name(winner[found]), " is better") : "too close to tell";
  };
  const spell = (key) => (FIGURES[key].spell === rate ? (value) => rate(value, 4) : FIGURES[key].spell);
  const difference = (key) => (value) => signed(value, spell(key));
  const columns = [
    { title: "Figure", cell: (key) => FIGURES[key].title },
    { title: answer.a || UNNAMED, cell: (key) => spell(key)(answer[`a_${key}`]) },
    { title: answer.b || UNNAMED, cell: (key) => spell(key)(answer[`b_${key}`]) },
    { title: "Difference", cell: (key) => difference(key)(answer[`delta_${key}`]) },
    { title: "Its 95% CI", words: true, cell: (key) => interval(answer, `delta_${key}`, difference(key)) || "n/a" },
    { title: "Verdict", words: true, cell: verdict },
  ];
  return table(columns, keys);
}

// Where incidents are the truth, figures of rows would favour the version that fires for longest.
function paired(answer) {
  const byIncidents = answer.truth === "incidents";
  const suiting = byIncidents ? ["incident_recall", "false_alarms_per_day"] : Object.keys(answer.verdicts);
  const keys = suiting.filter((key) => answer[`a_${key}`] !== null || answer[`b_${key}`] !== null);
  const period = `from ${moment(answer.from)} to ${moment(answer.to)} ${zoneName()}`;
  const incidents = answer.a_caught === null ? "" : ` Incidents: ${amount(answer.a_caught + answer.a_missed)}.`;
  const size = byIncidents ? incidents : ` Labelled: ${amount(answer.count)}.`;
  return [
    faint(`Paired on the ${counted(answer.predictions, "row")} that both scored, ${period}.${size}`),
    keys.length > 0 && comparisonTable(answer, keys),
  ];
}

function versionCell({ version, shadow }) {
  return [version ? link(version, { version }, name(version)) : name(version), shadow && small("shadow")];
}

function draw({ metrics, rows, a, b, comparison }, view) {
  const rates = suited(metrics, "rates").filter((key) => rows.some((row) => row[key] !== null));
  const columns = [
    { key: "version", title: "Version", cell: versionCell, value: (row) => row.version ?? "" },
    {
      key: "first", title: "Seen from", descending: true,
      cell: ({ first }) => (!first ? "n/a" : first === metrics.from ? "the period's start" : moment(first)),
      value: ({ first }) => first && +new Date(first),
    },
    ...[...rates, ...suited(metrics, "columns")].map(column),
  ];
  fill($("version-table"), sortableTable("versions", view, columns, rows, "first"));
  $("a").closest(".fields").hidden = $("comparison").hidden = !comparison;
  if (!comparison) return;
  const choices = rows.map(({ version, shadow }) => [version ?? "", `${version ?? UNNAMED}${shadow ? " (shadow)" : ""}`]);
  offer($("a"), choices, a);
  offer($("b"), choices, b);
  const unpaired = "These two scored no row in common, or none within the horizon. The table above judges each on its own rows.";
  const notes = comparison.predictions === 0 ? [unpaired] : comparison.notes;
  fill($("comparison"), comparison.predictions > 0 && paired(comparison), notes.map((note) => faint(note)));
}

$("a").onchange = $("b").onchange = () => change({ a: $("a").value, b: $("b").value });

export default { id: "versions", fields: ["a", "b"], load, draw };
