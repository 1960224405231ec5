// Requests to the monitor. Paths are relative, so that they work behind a proxy's path prefix.

import { selection } from "./view.js";

const TIMEOUT_SECONDS = 20;

export class Failure extends Error {
  // `status` is that of the monitor's own refusal, and null if no answer came from the monitor.
  constructor(message, status = null) {
    super(message);
    this.status = status;
  }

  get needsToken() {
    return this.status === 401 || (this.status === 403 && token() !== null);
  }
}

export const token = () => sessionStorage.getItem("token");

export function signIn(typed) {
  // The monitor takes no other token, and a browser cannot even send most other characters.
  const stray = typed.match(/[^ -~]/u);
  if (stray) throw new Failure(`A token is plain ASCII, but this one has the character ${stray[0]}.`, 401);
  sessionStorage.setItem("token", typed);
}

export const signOut = () => sessionStorage.removeItem("token");

// With `asFile`, the answer is a blob. Its time limit ends when it starts, since it may be long.
async function request(url, asFile = false) {
  const waiting = new AbortController();
  const timer = setTimeout(() => waiting.abort(), 1000 * TIMEOUT_SECONDS);
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  try {
    const response = await fetch(url, { headers, signal: waiting.signal });
    if (asFile && response.ok) {
      clearTimeout(timer);
      return await response.blob();
    }
    if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
      throw new Failure(`The monitor is unavailable: the server answered with status ${response.status}.`);
    }
    const body = await response.json();
    if (response.ok) return body;
    if (response.status === 401) {
      throw new Failure(token() ? "That token was refused." : "This monitor needs a token.", 401);
    }
    throw new Failure(`The monitor answered ${response.status}: ${body.detail ?? "no reason given"}.`, response.status);
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new Failure(`The monitor did not answer${waiting.signal.aborted ? ` within ${TIMEOUT_SECONDS} s` : ""}.`);
  } finally {
    clearTimeout(timer);
  }
}

function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

const pathOf = (view, route) => `v1/streams/${encodeURIComponent(view.stream)}/${route}`;

// One round of reading, in which the sections share each answer.
export class Reader {
  time = new Date();
  #answers = new Map();

  #get(path, query = {}) {
    const url = withQuery(path, query);
    if (!this.#answers.has(url)) {
      const answer = request(url);
      answer.catch(() => this.#answers.delete(url));
      this.#answers.set(url, answer);
    }
    return this.#answers.get(url);
  }

  streams() {
    return this.#get("v1/streams");
  }

  async zone(view) {
    return view.tz ?? (await this.streams()).find(({ stream }) => stream === view.stream)?.settings.timezone ?? "UTC";
  }

  // A public route of the view's stream, for the view's rows.
  read(route, view, query = {}) {
    return this.#get(pathOf(view, route), { ...selection(view), ...query });
  }

  file(route, view, query) {
    return request(withQuery(pathOf(view, route), { ...selection(view), ...query }), true);
  }

  row(view, id) {
    return this.#get(pathOf(view, `rows/${encodeURIComponent(id)}`));
  }

  metrics(view) {
    return this.read("metrics", view, { by: "source" });
  }

  // What no public route gives: see queries/dashboard.py.
  details(view, part = "") {
    return this.#get(`dashboard/${encodeURIComponent(view.stream)}${part}`, selection(view));
  }
}
