// A line chart, drawn at the size that it is shown at, so that its text never shrinks.
// Pointing, touching or the arrow keys pick a point, whose values are written under the chart.

import { element, fill, shape } from "./dom.js";
import { shortened } from "./spell.js";

const LETTER = 7.7; // at least the width of a digit, in pixels
const TICK_ROOM = 106;
const MARGIN = { right: 10, top: 22, bottom: 40 };

// Round values from 0 to at least `most`.
export function roundTicks(most, { whole = false } = {}) {
  const least = Math.max((most || 1) / 4, whole ? 1 : 0);
  const unit = 10 ** Math.floor(Math.log10(least));
  const step = unit * [1, 2, whole ? 5 : 2.5, 5, 10].find((factor) => factor * unit >= least);
  return Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, i) => +(i * step).toPrecision(12));
}

// The stretches of consecutive points that have a value.
function stretches(values) {
  const found = [];
  values.forEach((value, i) => {
    if (value !== null) (i && values[i - 1] !== null ? found.at(-1) : found[found.push([]) - 1]).push(i);
  });
  return found;
}

export class Chart {
  #plot = null;
  #picked = null;
  #title = element("h3", {});
  #svg = shape("svg", { role: "img", tabindex: 0 });
  #cursor = shape("line", { class: "cursor" });
  #readout = element("p", { class: "readout" });
  node = element("div", {}, this.#title, this.#svg, this.#readout);

  constructor(height) {
    this.height = height;
    this.#svg.setAttribute("height", height);
    new ResizeObserver(() => this.#draw()).observe(this.#svg);
    this.#svg.onpointerdown = this.#svg.onpointermove = (event) => {
      const x = event.clientX - this.#svg.getBoundingClientRect().left;
      const distances = this.#plot.xs.map((value) => Math.abs(this.x(value) - x));
      this.#pick(distances.lastIndexOf(Math.min(...distances)));
    };
    this.#svg.onkeydown = (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (move) this.#pick(Math.max(0, this.#index + move));
    };
  }

  // `xs` run from 0 to 1, and `yTicks` give the other axis. `xTicks(most)` gives at most that many
  // ticks, each an x and its lines of text. `readout(i)` describes a point, at first point `start`.
  // A line has `values`, a `colour` and maybe `bands`. A mark is upright, and a dot is one point.
  show(plot) {
    this.#plot = { marks: [], dots: [], start: plot.xs.length - 1, ...plot };
    fill(this.#title, plot.title);
    this.#svg.setAttribute("aria-label", `${plot.title}. The arrow keys pick a point.`);
    this.#draw();
  }

  get #index() {
    return Math.min(this.#picked ?? this.#plot.start, this.#plot.xs.length - 1);
  }

  #pick(index) {
    this.#picked = index;
    this.#showPicked();
  }

  #showPicked() {
    const x = this.x(this.#plot.xs[this.#index]);
    const ends = { x1: x, x2: x, y1: MARGIN.top, y2: this.y(0) };
    for (const [name, value] of Object.entries(ends)) this.#cursor.setAttribute(name, value);
    fill(this.#readout, this.#plot.readout(this.#index));
  }

  #draw() {
    this.width = this.#svg.getBoundingClientRect().width;
    if (!this.#plot || !this.width) return;
    const { yTicks, spellY, lines, dots } = this.#plot;
    const left = 10 + LETTER * (1 + Math.max(...yTicks.map((tick) => spellY(tick).length)));
    const tall = this.height - MARGIN.top - MARGIN.bottom;
    this.x = (x) => left + x * (this.width - left - MARGIN.right);
    this.y = (y) => MARGIN.top + tall * (1 - Math.min(1, y / yTicks.at(-1)));
    const drawn = [this.#axes(), this.#cursor, this.#marks(), lines.map((line) => this.#line(line))];
    this.#svg.replaceChildren(shape("g", {}, drawn, dots.map((dot) => this.#dot(dot))));
    this.#showPicked();
  }

  // Centred on x, or moved as far as it must be to stay inside the chart.
  #text(x, y, text) {
    const half = (LETTER * text.length) / 2;
    return shape("text", { x: Math.max(half, Math.min(x, this.width - half)), y, "text-anchor": "middle" }, text);
  }

  #axes() {
    const { yTicks, spellY, xTicks } = this.#plot;
    const rules = yTicks.map((tick) => [
      shape("line", { class: "rule", x1: this.x(0), x2: this.x(1), y1: this.y(tick), y2: this.y(tick) }),
      shape("text", { x: this.x(0) - 8, y: this.y(tick) + 4, "text-anchor": "end" }, spellY(tick)),
    ]);
    const labels = xTicks(Math.max(1, Math.floor((this.x(1) - this.x(0)) / TICK_ROOM))).map(([x, ...texts]) => [
      shape("line", { class: "rule", x1: this.x(x), x2: this.x(x), y1: this.y(0), y2: this.y(0) + 5 }),
      texts.map((text, line) => this.#text(this.x(x), this.y(0) + 21 + 15 * line, text)),
    ]);
    return [rules, labels];
  }

  // A label is left out where it would overlap the one before. The readout names every mark.
  #marks() {
    let free = 0;
    return this.#plot.marks.map(({ x, text }) => {
      const label = this.#text(this.x(x), MARGIN.top - 8, shortened(text, 21));
      const [middle, half] = [+label.getAttribute("x"), (LETTER * label.textContent.length) / 2];
      const fits = middle - half >= free;
      if (fits) free = middle + half;
      const line = shape("line", { x1: this.x(x), x2: this.x(x), y1: MARGIN.top - 4, y2: this.y(0) });
      return shape("g", { class: "mark" }, line, fits && label);
    });
  }

  #line({ values, bands, colour, width = 1.5, dotted = false, staircase = false }) {
    const [x, y] = [(i) => this.x(this.#plot.xs[i]), (i) => this.y(values[i])];
    const onward = (i) => (staircase ? `H${x(i)}V${y(i)}` : `L${x(i)},${y(i)}`);
    const d = stretches(values).map((run) => `M${x(run[0])},${y(run[0])}h0${run.slice(1).map(onward).join("")}`);
    // A band reaches a little past its ends, so that a lone point has one too.
    const edge = (run, end) => {
      const corner = (i, shift) => `${x(i) + shift},${this.y(bands[i][end])}`;
      return [corner(run[0], -3), ...run.map((i) => corner(i, 0)), corner(run.at(-1), 3)];
    };
    return [
      stretches(bands ?? []).map((run) =>
        shape("polygon", { class: "band", fill: colour, points: [...edge(run, 0), ...edge(run, 1).reverse()].join(" ") }),
      ),
      shape("path", { class: "line", d: d.join(""), stroke: colour, "stroke-width": width }),
      dotted && stretches(values).flat().map((i) => shape("circle", { cx: x(i), cy: y(i), r: width + 0.6, fill: colour })),
    ];
  }

  #dot({ x, y, colour, hollow }) {
    const paint = { r: hollow ? 7 : 4, fill: hollow ? "none" : colour, stroke: colour, "stroke-width": 2 };
    return shape("circle", { class: "dot", cx: this.x(Math.min(x, 1)), cy: this.y(y), ...paint });
  }
}
