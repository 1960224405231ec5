// Small SVG charts. Text is only ever appended as text, never parsed.

const WIDTH = 560;
const MARGIN = { left: 46, right: 14, top: 10, bottom: 24 };

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const percent = (value) => (value === null ? "n/a" : `${+(100 * value).toPrecision(3)}%`);

// Axes with x from 0 to 1, and y from 0 to `top`. `ticks` are pairs of x and text.
export class Chart {
  constructor(title, height, top, ticks) {
    this.x = (x) => MARGIN.left + x * (WIDTH - MARGIN.left - MARGIN.right);
    this.y = (y) => height - MARGIN.bottom - (y / top) * (height - MARGIN.top - MARGIN.bottom);
    this.node = shape("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": title });
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      const y = this.y(share * top);
      this.node.append(
        shape("line", { class: "rule", x1: this.x(0), x2: this.x(1), y1: y, y2: y }),
        shape("text", { x: this.x(0) - 6, y: y + 4, "text-anchor": "end" }, percent(share * top)),
      );
    }
    for (const [x, text] of ticks) {
      const anchor = x > 0.96 ? "end" : "middle";
      this.node.append(shape("text", { x: this.x(x), y: height - 6, "text-anchor": anchor }, text));
    }
  }

  // An undefined value leaves a gap.
  line(xs, ys, colour, width, { staircase = false, opacity = 1 } = {}) {
    const moves = ys.map((value, i) => {
      if (value === null) return "";
      const [x, y] = [this.x(xs[i]), this.y(value)];
      if ((ys[i - 1] ?? null) === null) return `M${x},${y}h0`;
      return staircase ? `V${y}H${x}` : `L${x},${y}`;
    });
    this.node.append(shape("path", { d: moves.join(""), stroke: colour, "stroke-width": width, opacity }));
  }

  dot(x, y, radius, colour, title, { hollow = false, id = null } = {}) {
    const paint = { fill: hollow ? "none" : colour, stroke: colour, "stroke-width": hollow ? 2 : 0 };
    const attributes = { cx: this.x(x), cy: this.y(y), r: radius, ...paint, ...(id && { id }) };
    return this.node.appendChild(shape("circle", attributes, shape("title", {}, title)));
  }

  label(x, y, text) {
    // The curve falls to the right, so there is room above right of a point and below left.
    const left = x < 0.3;
    const place = { x: this.x(x) + (left ? 10 : -10), y: this.y(y) + ((left && y < 0.9) || y < 0.1 ? -8 : 18) };
    this.node.append(shape("text", { ...place, "text-anchor": left ? "start" : "end" }, text));
  }
}

// A top for the axis whose quarters are round numbers.
export function roundTop(values) {
  const most = Math.max(1e-6, ...values);
  const unit = 10 ** Math.floor(Math.log10(most));
  return Math.min(1, unit * [1, 2, 4, 6, 8, 10].find((factor) => factor * unit >= most));
}
