// Which incidents were missed? Every incident of the period, with its outcome.

import { $, bad, faint, fill, name, small } from "../dom.js";
import { amount, delay, duration, moment, secondsBetween, zoneName } from "../spell.js";
import { sortableTable } from "../table.js";
import { link } from "../view.js";

const OUTCOMES = { pending: "Pending", missed: "Missed", caught: "Caught" };

const outcomeOf = ({ outcome }) => (outcome === "no data" ? "missed" : outcome);

const length = ({ start, end }) => (end ? secondsBetween(start, end) : Infinity);

function outcomeCell(incident) {
  const said = { caught: `caught ${delay(incident.delay)}`, missed: bad("missed"), pending: "no alarm yet" };
  return [said[outcomeOf(incident)], incident.outcome === "no data" && small("no row arrived")];
}

const COLUMNS = [
  { key: "id", title: "Incident", value: (row) => row.title || row.id, cell: ({ id, title }) => [name(title || id), title && small(name(id))] },
  { key: "outcome", title: "Outcome", value: (row) => Object.keys(OUTCOMES).indexOf(outcomeOf(row)), cell: outcomeCell },
  { key: "start", get title() { return `Start (${zoneName()})`; }, descending: true, value: (row) => +new Date(row.start), cell: (row) => moment(row.start) },
  { key: "length", title: "Length", descending: true, value: length, cell: (row) => (row.end ? duration(length(row)) : "still open") },
  { key: "source", title: "Source", words: true, value: (row) => row.source ?? "", cell: ({ source }) => (source ? name(source) : "all") },
];

async function load(reader, view) {
  const { incidents } = await reader.details(view);
  return incidents.length ? incidents.toReversed() : null;
}

function draw(incidents, view) {
  const chosen = Object.hasOwn(OUTCOMES, view.outcome) ? view.outcome : null;
  const having = (outcome) => incidents.filter((incident) => !outcome || outcomeOf(incident) === outcome);
  const filters = [[null, "All"], ...Object.entries(OUTCOMES)].map(([outcome, title]) =>
    link(title, { outcome }, `${title} (${amount(having(outcome).length)})`, { "aria-current": outcome === chosen }),
  );
  fill($("outcomes"), filters);
  const rows = having(chosen);
  fill($("incident-table"), rows.length ? sortableTable("incidents", view, COLUMNS, rows, "outcome") : faint("None in this period."));
}

export default { id: "incidents", load, draw };
