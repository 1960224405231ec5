// A section of the page, and the state of its figures: loading, ready, stale or failed.
// Figures are shown only under the view that they were read for.

import { Failure } from "./api.js";
import { $ } from "./dom.js";
import { useZone } from "./spell.js";
import { selection } from "./view.js";

export class Section {
  #key = null; // what the data is of, or is being read for
  #data = null;
  #view = null;
  #turn = 0; // so that a slow answer cannot replace a newer one
  state = "loading";
  failure = null;
  time = null; // when the data was read

  // `load(reader, view)` gives the data, or null if the stream has no use for the section.
  // `fields` are those of the view that it depends on, beside the stream and the selection.
  constructor({ id, fields = [], load, draw }) {
    Object.assign(this, { node: $(id), fields, load, draw });
  }

  // Reads the data if the view needs other data, or if `again`. Otherwise only redraws it.
  async update(reader, view, again) {
    const key = JSON.stringify([view.stream, selection(view), this.fields.map((field) => view[field])]);
    this.#view = view;
    if (key !== this.#key) {
      this.clear();
      this.#key = key;
    } else if (!again) {
      return this.#data && this.draw(this.#data, view);
    }
    const turn = ++this.#turn;
    try {
      const [data, zone] = await Promise.all([this.load(reader, view), reader.zone(view)]);
      if (turn !== this.#turn) return;
      useZone(zone);
      [this.#data, this.time, this.node.hidden] = [data, reader.time, !data];
      if (data) this.draw(data, this.#view);
      this.#enter("ready");
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (turn === this.#turn) this.#enter(this.time ? "stale" : "failed", error);
    }
  }

  clear() {
    this.#turn++;
    this.#key = this.#data = this.time = null;
    this.#enter("loading");
  }

  #enter(state, failure = null) {
    Object.assign(this, { state, failure });
    this.node.dataset.state = state;
    if (state === "failed") this.node.hidden = false;
    this.node.querySelector(".state").textContent = { loading: "Loading…", failed: failure?.message }[state] ?? "";
  }
}
