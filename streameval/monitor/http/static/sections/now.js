// Is it working? The warnings, and the headline figures.

import { learn } from "../controls.js";
import { $, bad, element, fill, name, small } from "../dom.js";
import { FIGURES, interval, isDelayed, isDue, isNoted, judge, needsLabels, suited, text } from "../figures.js";
import { counted, duration, moment, secondsBetween, zoneName } from "../spell.js";
import { chosenFields, fieldName, link, pinning } from "../view.js";

async function load(reader, view) {
  const [metrics, details] = await Promise.all([reader.metrics(view), reader.details(view)]);
  return { metrics, details };
}

const span = (from, to) => `${from ? moment(from) : "all rows up"} to ${moment(to)} ${zoneName()}`;

function subject({ metrics, details }, view) {
  const chosen = chosenFields(view).map((field) => [", ", name(fieldName(field)), " ", name(view[field])]);
  const period = metrics.to && span(metrics.from, metrics.to).replace(/^a/, "A");
  const labelled = isDue(metrics) ? `cover ${span(metrics.labelled_from, metrics.labelled_to)}` : "cover none of this period yet";
  const age = details.newest && Math.max(0, Math.round(secondsBetween(details.newest, details.now)));
  return [
    element("strong", {}, name(metrics.stream), chosen, metrics.shadow && " (shadow)"),
    `, judged by ${judge(metrics)}. `,
    period && [period, view.window && [" (", link("pin", pinning(details.pinned), "pin"), ")"], ". "],
    isDelayed(metrics) && `Labels take time, so the figures that need them ${labelled}. `,
    details.newest && `The stream's newest ${metrics.signal === "firings" ? "firing" : "row"} is ${duration(age)} old.`,
  ];
}

function warnings({ metrics, details }) {
  const silent = details.sources.filter((source) => source.silent);
  const named = silent.slice(0, 5).map(({ source, last }, i) => [i > 0 && ", ", name(source), last && ` (since ${moment(last)})`]);
  const found = [
    details.silent && [
      bad(`No row has arrived for ${duration(secondsBetween(details.newest, details.now))}.`),
      ` These figures end no later than ${moment(details.newest)} ${zoneName()}, and say nothing of the time since.`,
    ],
    silent.length > 0 && [`${counted(silent.length, "source")} went silent: `, named, silent.length > named.length ? " and others." : "."],
    !metrics.predictions && `There are no ${metrics.signal === "firings" ? "firings" : "rows"} in this period.`,
    ...metrics.notes,
  ];
  return found.filter(Boolean).map((warning) => element("li", {}, warning));
}

function whyUndefined(metrics, key) {
  const reason = metrics.undefined[key];
  if (isNoted(metrics, reason)) return "see the note above";
  if (!needsLabels(key) || metrics.count || !(metrics.pending + metrics.expired)) return reason;
  // The API speaks of labelled rows, so its reason would be that there are none.
  return metrics.pending ? `awaiting the labels of ${counted(metrics.pending, "row")}` : "no row got a label in time";
}

function explanation(metrics, key) {
  if (metrics[key] === null) return [whyUndefined(metrics, key)];
  return [interval(metrics, key) && `95% CI: ${interval(metrics, key)}`, FIGURES[key].detail(metrics)];
}

function tile(metrics, key) {
  const unmatched = key === "label_coverage" && metrics.waiting_labels;
  const lines = [...explanation(metrics, key), unmatched && bad(`${counted(unmatched, "label")} with no matching prediction`)];
  const value = element("strong", {}, text(metrics, key));
  return element("div", { "data-figure": key }, FIGURES[key].title, value, lines.filter(Boolean).map((line) => small(line)));
}

function draw(data, view) {
  const { metrics, details } = data;
  learn({ stream: metrics.stream, period: details.pinned, ...details.names });
  fill($("subject"), subject(data, view));
  fill($("notes"), warnings(data));
  fill($("tiles"), suited(metrics, "tiles").map((key) => tile(metrics, key)));
}

export default { id: "now", load, draw };
