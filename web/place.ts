// Where the reader is in a part of the page, so that drawing it anew does not move them.

const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

/** Notes the scrolled tables and the keyboard's focus. The result puts them back, on elements that look the same. */
export function markPlace(root: HTMLElement): () => void {
  const boxes = Array.from(root.querySelectorAll(".scrolls"), (box) => ({
    find: finderOf(root, box),
    position: { top: box.scrollTop, left: box.scrollLeft },
  }));
  const active = document.activeElement;
  // Where a focused row has gone, its table keeps the keyboard.
  const focused = (root.contains(active) ? [active, active?.closest(".scrolls")] : []).flatMap((element) =>
    element ? finderOf(root, element) : [],
  );
  return () => {
    for (const { find, position } of boxes) find()?.scrollTo(position);
    if (document.activeElement !== document.body) return;
    const target = focused.map((find) => find()).find(Boolean);
    target?.focus({ preventScroll: true });
  };
}

function finderOf(root: HTMLElement, element: Element): () => HTMLElement | undefined {
  const lookOf = (one: Element): string =>
    `${one.tagName} ${one.getAttribute("aria-label") ?? one.getAttribute("href") ?? one.textContent}`;
  const look = lookOf(element);
  const alike = (): HTMLElement[] =>
    [...root.querySelectorAll<HTMLElement>(FOCUSABLE)].filter((one) => lookOf(one) === look);
  const index = alike().indexOf(element as HTMLElement);
  return () => alike()[index];
}
