// Which version is better? Each version on its own rows, and two of them on the rows they share.

import { $, element, faint, fill, name, offer, small } from "../dom.js";
import { column, FIGURES, interval, judge, suited } from "../figures.js";
import { amount, counted, moment, rate, signed } from "../spell.js";
import { sortableTable, table } from "../table.js";
import { change, link } from "../view.js";

async function load(reader, view) {
  const everyVersion = { ...view, version: undefined };
  if ((await reader.details(view)).names.version.length < 2) return null;
  const [metrics, { versions }] = await Promise.all([
    reader.read("metrics", everyVersion, { by: "version" }),
    reader.read("series", everyVersion),
  ]);
  const firsts = new Map(versions.toReversed().map(({ version, from }) => [version, from]));
  const rows = metrics.parts.map((part) => ({ ...part, first: firsts.get(part.version) ?? null }));
  const named = rows.filter((row) => row.version).sort((x, y) => new Date(x.first) - new Date(y.first));
  if (named.length < 2) return null;
  // By default the newest shadow, or else the newest version, against the newest other live one.
  const b = view.b ?? (named.findLast((row) => row.shadow) ?? named.at(-1)).version;
  const others = named.filter((row) => row.version !== b);
  const a = view.a ?? (others.findLast((row) => !row.shadow) ?? others.at(-1)).version;
  // A refusal of this pair must leave the reader the means to choose another.
  const comparison = await reader.read("compare", everyVersion, { a, b }).catch((failure) => {
    if (failure.status >= 404 && failure.status < 500) return { notes: [failure.message] };
    throw failure;
  });
  return { metrics, rows, a, b, comparison };
}

function comparisonTable(answer) {
  const winner = { "a is better": answer.a, "b is better": answer.b };
  const verdict = (key) => {
    const found = answer.verdicts[key];
    if (found === null) return "too few labels to tell";
    return winner[found] ? element("strong", {}, name(winner[found]), " is better") : "too close to tell";
  };
  const columns = [
    { title: "Figure", cell: (key) => FIGURES[key]?.title ?? key },
    { title: answer.a, cell: (key) => rate(answer[`a_${key}`], 4) },
    { title: answer.b, cell: (key) => rate(answer[`b_${key}`], 4) },
    { title: "Difference", cell: (key) => signed(answer[`delta_${key}`]) },
    { title: "Its 95% CI", words: true, cell: (key) => interval(answer, `delta_${key}`, signed) || "n/a" },
    { title: "Verdict", words: true, cell: verdict },
  ];
  const keys = Object.keys(answer.verdicts).filter((key) => answer[`delta_${key}`] !== null);
  const period = answer.from && answer.to ? `, from ${moment(answer.from)} to ${moment(answer.to)} UTC` : "";
  return [
    faint(`Paired on the ${counted(answer.predictions, "row")} that both scored${period}. Labelled: ${amount(answer.count)}.`),
    keys.length > 0 && table(columns, keys),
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
  const choices = rows.filter((row) => row.version).map(({ version, shadow }) => [version, shadow ? `${version} (shadow)` : version]);
  offer($("a"), choices, a);
  offer($("b"), choices, b);
  const unpaired = "These two scored no row in common, or none within the horizon. The table above judges each on its own rows.";
  const ofRows = "The paired figures count rows, though one alarm is enough to catch an incident. The table above counts incidents.";
  const caveats = comparison.predictions && judge(metrics) === "incidents" ? [ofRows] : [];
  const notes = comparison.predictions === 0 ? [unpaired] : [...caveats, ...comparison.notes];
  fill($("comparison"), comparison.predictions > 0 && comparisonTable(comparison), notes.map((note) => faint(note)));
}

$("a").onchange = $("b").onchange = () => change({ a: $("a").value, b: $("b").value });

export default { id: "versions", fields: ["a", "b"], load, draw };
