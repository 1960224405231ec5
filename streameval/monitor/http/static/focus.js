// Keeps the keyboard's place. A change of view hides a section while it loads, or for good, and a
// browser then drops the focus to the start of the page.

const isVisible = (node) => node?.checkVisibility({ visibilityProperty: true });

// Runs `update`. If that drops the focus, it goes to the same link or the nearest heading.
export async function keepingFocus(update) {
  const focused = document.activeElement;
  const section = focused.closest("main section");
  await update();
  const isLost = document.activeElement === document.body || !isVisible(document.activeElement);
  if (focused === document.body || !isLost) return;
  const { key } = focused.dataset;
  const sections = [...document.querySelectorAll("main section")];
  const at = Math.max(0, sections.indexOf(section));
  const headings = [...sections.slice(at), ...sections.slice(0, at).reverse()].map((one) => one.querySelector("h2"));
  const same = key && section?.querySelector(`[data-key="${CSS.escape(key)}"]`);
  [focused, same, ...headings].find(isVisible)?.focus({ preventScroll: !section });
}
