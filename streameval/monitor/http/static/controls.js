// The header's controls, which choose the stream, the period, the source and the version.

import { $, element, fill, name, offer, preset } from "./dom.js";
import { shortened, zoneName } from "./spell.js";
import { change, changeStream, chosenFields, fieldName, link, pinning } from "./view.js";

const PINNED = "pinned";
const WINDOWS = [
  ["24h", "24 hours"],
  ["7d", "7 days"],
  ["30d", "30 days"],
  ["90d", "90 days"],
  ["all", "All"],
  [PINNED, "From and to"],
];

// What the last answers said. The controls follow the view at once, without waiting for new ones.
const known = { streams: [], stream: null, source: [], version: [], period: {} };

export const learn = (facts) => Object.assign(known, facts);

const choices = (names) => names.map((name) => [name, name]);

// The status bar stays in view, so it is where a reader far down the page sees whose figures these are.
function showChosen(view) {
  const chosen = chosenFields(view).map((field) => {
    const clear = link(field, { [field]: null }, "show all", { "aria-label": field === fieldName(field) ? `Show all ${field}s` : `Show all values of ${fieldName(field)}` });
    return element("span", { title: view[field] }, "Only ", name(fieldName(field)), " ", element("strong", {}, name(shortened(view[field], 41))), " (", clear, ") ");
  });
  fill($("chosen"), chosen);
}

export function showControls(view) {
  showChosen(view);
  $("controls").hidden = !view.stream;
  if (!view.stream) return;
  offer($("stream"), choices(known.streams), view.stream);
  offer($("window"), WINDOWS, view.window ?? PINNED);
  for (const field of ["source", "version"]) {
    offer($(field), [["", "All"], ...choices(known.stream === view.stream ? known[field] : [])], view[field] ?? "");
  }
  fill($("from-title"), `From (${zoneName()})`);
  $("pinned").hidden = Boolean(view.window);
  for (const field of ["from", "to"]) preset($(field), view[field] ?? "");
}

export function hideControls() {
  $("controls").hidden = $("pinned").hidden = true;
  fill($("chosen"));
}

$("stream").onchange = () => changeStream($("stream").value);
$("window").onchange = () => {
  const window = $("window").value;
  const period = known.period.to ? known.period : { to: new Date().toISOString() };
  change(window === PINNED ? pinning(period) : { window, from: null, to: null });
};
for (const field of ["source", "version"]) $(field).onchange = () => change({ [field]: $(field).value });
$("pinned").onsubmit = (event) => {
  event.preventDefault();
  const [from, to] = [$("from").value.trim(), $("to").value.trim()];
  change({ window: from || to ? null : "all", from, to });
};
