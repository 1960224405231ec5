// Keeps the page in step with the view and with the monitor.

import { Failure, Reader, signIn, signOut, token } from "./api.js";
import { hideControls, learn, showControls } from "./controls.js";
import { $, fill } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { Section } from "./section.js";
import drift from "./sections/drift.js";
import classes from "./sections/classes.js";
import incidents from "./sections/incidents.js";
import now from "./sections/now.js";
import rows from "./sections/rows.js";
import sources from "./sections/sources.js";
import tags from "./sections/tags.js";
import threshold from "./sections/threshold.js";
import trend from "./sections/trend.js";
import versions from "./sections/versions.js";
import weights from "./sections/weights.js";
import { exactMoment, zoneName } from "./spell.js";
import { changed, currentView } from "./view.js";

const REFRESH_MS = 30_000;
const OPENED = new Date().toISOString();

const sections = [now, weights, trend, classes, drift, sources, tags, incidents, versions, threshold, rows].map((section) => new Section(section));
const [headline] = sections;
let reader = new Reader();
let streams = { names: null, failure: null };
let timer = null;

function firstCommand() {
  const url = new URL("v1/streams/demo/predictions", location.href);
  const row = JSON.stringify([{ id: 1, time: OPENED, score: 0.9, label: 1 }]);
  const authorization = token() ? ' -H "Authorization: Bearer $STREAMEVAL_TOKEN"' : "";
  const quoted = `'${url.href.replaceAll("'", "%27")}'`;
  return `curl -H 'Content-Type: application/json'${authorization} \\\n  -d '${row}' \\\n  ${quoted}`;
}

function showFailure(message) {
  fill($("message"), message);
  $("status").classList.toggle("failed", Boolean(message));
}

function showStatus() {
  const view = currentView();
  const stale = sections.filter((section) => section.state === "stale");
  // A section that failed alone says so itself.
  const failure = streams.failure ?? headline.failure ?? stale[0]?.failure;
  const locked = Boolean(failure?.needsToken);
  const empty = streams.names?.length === 0 && !streams.failure;
  if (locked) {
    streams.failure = failure;
    for (const section of sections) section.clear();
  }
  if (locked || empty) hideControls();
  else showControls(view);

  const asks = locked && $("login").hidden;
  $("login").hidden = !locked;
  if (asks) $("token").focus();
  $("sign-out").hidden = locked || !token();
  $("welcome").hidden = !empty;
  $("command-token").hidden = !token();
  fill($("command"), firstCommand());
  document.querySelector("main").hidden = locked || empty || !view.stream || headline.state === "failed";
  document.title = view.stream && !locked ? `${view.stream} · streameval` : "streameval monitor";

  showFailure(failure && !empty && `${failure.message}${stale.length && !locked ? " The figures below are stale." : ""}`);
  const time = (stale[0] ?? headline).time;
  fill($("updated"), time ? `Updated at ${exactMoment(time)} ${zoneName()}` : !failure && !empty && "Loading…");
}

async function updateSections(again) {
  const view = currentView();
  const updates = view.stream ? sections.map((section) => section.update(reader, view, again).then(showStatus)) : [];
  showStatus();
  await Promise.all(updates);
}

async function readStreams(own) {
  let found;
  try {
    found = { names: (await own.streams()).map(({ stream }) => stream), failure: null };
  } catch (failure) {
    found = { names: streams.names, failure };
  }
  if (own !== reader) return;
  streams = found;
  learn({ streams: streams.names ?? [] });
  if (!currentView().stream && streams.names?.length) {
    // Once the URL names the stream, a new stream cannot take its place.
    location.replace(changed({ stream: streams.names[0], window: currentView().window }));
  }
  showStatus();
}

// The next refresh is timed from the end of this one, so that requests do not pile up.
async function refresh() {
  clearTimeout(timer);
  const own = (reader = new Reader());
  await Promise.all([readStreams(own), updateSections(true)]);
  if (own === reader && !streams.failure?.needsToken) timer = setTimeout(() => document.hidden || refresh(), REFRESH_MS);
}

$("login").onsubmit = (event) => {
  event.preventDefault();
  try {
    signIn($("token").value.trim());
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return showFailure(error.message);
  }
  $("token").value = "";
  streams.failure = null;
  keepingFocus(refresh);
};
$("sign-out").onclick = () => {
  signOut();
  location.reload(); // which leaves none of the figures in the page
};
// The browser keeps this much room clear when it scrolls to the focus.
new ResizeObserver(() => {
  document.documentElement.style.scrollPaddingTop = `${$("status").offsetHeight + 8}px`;
}).observe($("status"));
$("refresh").onclick = async () => {
  fill($("refresh"), "Refreshing…");
  await refresh();
  fill($("refresh"), "Refresh");
};
document.onvisibilitychange = () => document.hidden || refresh();
// After a failure all is read again, or its message would stay above figures that are new.
window.onhashchange = () => keepingFocus(() => (currentView().stream && !streams.failure ? updateSections(false) : refresh()));
refresh();
