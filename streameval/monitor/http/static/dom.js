// Building the page. A string is only ever appended as text, and never parsed as markup.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function furnished(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const element = (tag, attributes, ...children) => furnished(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const small = (...children) => element("small", {}, children);
export const faint = (...children) => element("p", { class: "faint" }, children);
export const bad = (...children) => element("span", { class: "bad" }, children);

export const UNNAMED = "(none)";

// A name from the user's data, isolated so that right-to-left text cannot reorder its neighbours.
export const name = (text) => element("bdi", {}, text || UNNAMED);

// Replaces a node's children if they differ. The focus stays on the link with the same `data-key`.
export function fill(node, ...children) {
  const filled = furnished(node.cloneNode(), {}, children);
  if (filled.isEqualNode(node)) return;
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...filled.childNodes);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

// `choices` are pairs of value and text. A chosen value that is not among them is offered too,
// so that the page always shows what the URL asks for.
export function offer(select, choices, chosen) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  fill(select, all.map(([value, text]) => element("option", { value }, text)));
  select.value = chosen;
}

// Sets a field when the view's value for it changes, and otherwise leaves what is being typed.
export function preset(field, value) {
  if (field.dataset.preset !== value) field.value = field.dataset.preset = value;
}

export function swatch(colour) {
  const node = element("span", { class: "swatch" });
  node.style.background = colour; // the content security policy forbids a style attribute
  return node;
}
