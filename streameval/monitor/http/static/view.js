// The view: all that the reader has chosen. It is kept in the URL's fragment and nowhere else.

import { element } from "./dom.js";

const parameters = () => new URLSearchParams(location.hash.slice(1));

// An empty value counts as none, except that `a` and `b` choose with it the rows without a version.
const isGiven = (field, value) => Boolean(value) || (value === "" && ["a", "b"].includes(field));

// `line` may be given several times, so it is a list.
export function currentView() {
  const given = parameters();
  const view = Object.fromEntries([...given].filter(([field, value]) => isGiven(field, value)));
  const pinned = view.from || view.to;
  const window = pinned ? undefined : given.has("window") ? (view.window ?? "all") : "7d";
  return { ...view, window, line: given.getAll("line") };
}

// The fragment of the current view with some changes. Null removes a field.
export function changed(changes) {
  const next = parameters();
  for (const [field, value] of Object.entries(changes)) {
    next.delete(field);
    for (const one of [value].flat()) if (isGiven(field, one)) next.append(field, one);
  }
  return `#${next}`.replaceAll("%3A", ":");
}

export function change(changes) {
  location.hash = changed(changes);
}

// Only the period carries over to another stream.
export function changeStream(stream) {
  const dropped = [...parameters().keys()].filter((field) => !["window", "from", "to", "tz"].includes(field));
  change({ ...Object.fromEntries(dropped.map((field) => [field, null])), stream });
}

// `key` tells the link from the others in its part of the page, so that it can keep the focus.
export const link = (key, changes, children, attributes = {}) =>
  element("a", { href: changed(changes), "data-key": key, ...attributes }, children);

// The change that lists the rows of an outcome, or of "all", from the newest. Null hides the list.
export const listing = (outcome, changes = {}) => ({ rows: outcome, after: null, id: null, label: null, predicted: null, ...changes });

// A count that leads to its rows.
export const rowsLink = (outcome, changes, children) =>
  link(JSON.stringify([outcome, changes]), listing(outcome, changes), children, { "data-leads-to-rows": "", title: "Show these rows" });

// The change that pins a period, from the times of an answer.
export function pinning({ from, to }) {
  const short = (time) => time?.replace("+00:00", "Z");
  return { window: null, from: short(from), to: short(to) };
}

// The fields that select rows by name: a source, a version, and tags such as `tag.country`.
export const chosenFields = (view) =>
  ["source", "version", ...Object.keys(view).filter((field) => field.startsWith("tag."))].filter((field) => view[field]);

export const fieldName = (field) => field.replace(/^tag\./, "");

// The parameters of the API that select the view's rows.
export const selection = (view) => ({
  window: view.window === "all" ? undefined : view.window,
  from: view.from,
  to: view.to,
  tz: view.tz,
  ...Object.fromEntries(chosenFields(view).map((field) => [field, view[field]])),
});
