// The heatmap's elements, and what the pointer and the keyboard do to them.

import { fill, h } from "../dom.ts";
import { DRAG_PIXELS } from "../plot.ts";
import { LEFT, RIGHT } from "./canvas.ts";
import { drawContention } from "./draw-contention.ts";
import { boxHeight, drawRows, rowHeight } from "./draw-rows.ts";
import { endOf, type Row, type RowBurst } from "./model.ts";
import { tooltip } from "./tooltip.ts";
import type { ViewState } from "./view-state.ts";

/** A burst may be one pixel wide, so a click near it counts. */
const NEAR_PIXELS = 4;
/** A pointer that only crosses a row loads nothing. */
const REST_MS = 120;

export const HELP =
  "Drag, or Ctrl+scroll, to zoom; double-click to reset. Keys: + − 0 zoom, ← → pan, ↑ ↓ host, n p burst.";

export function heatmap(view: ViewState): HTMLElement {
  const strip = h("canvas");
  const canvas = h("canvas", { class: "rows" });
  const extent = h("div", {}, canvas);
  const box = h("div", { class: "box", tabindex: -1 }, extent);
  const band = h("div", { class: "band", hidden: true });
  const tip = h("div", { class: "tip", hidden: true });
  const attributes = { class: "heatmap", tabindex: 0, role: "application", "aria-label": `Hosts by time. ${HELP}` };
  const hidden = h("p", { class: "help" });
  const element = h("div", attributes, strip, box, hidden, band, tip);

  let revealed = "";
  const layOut = (): void => {
    const [height, most] = [rowHeight(view), boxHeight()];
    box.style.maxHeight = `${most}px`;
    extent.style.height = `${height * view.rows.length}px`;
    // A new order or size moves the selected row too.
    const top = view.row ? view.rows.indexOf(view.row) * height : undefined;
    const selection = `${top} ${height} ${view.burst?.startBucket}`;
    const isHidden = top !== undefined && (top < box.scrollTop || top + height > box.scrollTop + most);
    if (isHidden && selection !== revealed) box.scrollTop = top - most / 2;
    if (box.isConnected) revealed = selection;
    const [first, last] = [box.scrollTop, box.scrollTop + most].map((y) => Math.round(y / height));
    const scrolls = height * view.rows.length > most;
    fill(hidden, scrolls && `Rows ${(first ?? 0) + 1} to ${last} of ${view.rows.length}; scroll for the others.`);
  };
  const draw = (): void => {
    layOut();
    drawContention(strip, box.clientWidth, view);
    drawRows(canvas, box.clientWidth, box.scrollTop, view);
  };
  // As soon as it is in the page, so that the page has its height before the reader's place is put back.
  queueMicrotask(draw);
  view.onChange(draw);
  box.addEventListener("scroll", draw);
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(box);

  const across = (event: MouseEvent): number => event.clientX - element.getBoundingClientRect().left;
  const perPixel = (): number => view.span / (box.clientWidth - LEFT - RIGHT);
  const bucketAt = (x: number): number => Math.min(Math.max(view.from + (x - LEFT) * perPixel(), view.from), view.to);
  const rowAt = (event: MouseEvent): Row | undefined => {
    const y = event.clientY - box.getBoundingClientRect().top;
    return y < 0 || y >= box.clientHeight ? undefined : view.rows[Math.floor((y + box.scrollTop) / rowHeight(view))];
  };

  let pointer: MouseEvent | undefined;
  let resting: ReturnType<typeof setTimeout> | undefined;
  const showTip = (): void => {
    if (!pointer || tip.hidden) return;
    const x = across(pointer);
    fill(tip, tooltip(view, rowAt(pointer), bucketAt(x), perPixel()));
    const left = x + tip.offsetWidth + 16 > box.clientWidth ? x - tip.offsetWidth - 12 : x + 14;
    Object.assign(tip.style, {
      left: `${left}px`,
      top: `${pointer.clientY - element.getBoundingClientRect().top + 14}px`,
    });
  };
  view.onChange(showTip);

  let dragFrom: number | undefined;
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || across(event) > box.clientWidth) return;
    dragFrom = across(event);
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    const x = across(event);
    band.hidden = dragFrom === undefined || Math.abs(x - dragFrom) < DRAG_PIXELS;
    Object.assign(band.style, { left: `${Math.min(x, dragFrom ?? x)}px`, width: `${Math.abs(x - (dragFrom ?? x))}px` });
    tip.hidden = !band.hidden || x < 0 || x > box.clientWidth - RIGHT;
    pointer = event;
    showTip();
    clearTimeout(resting);
    const row = tip.hidden ? undefined : rowAt(event);
    if (row?.port.status === "sampled") resting = setTimeout(() => view.details.get("series", row.port.host), REST_MS);
  });
  element.addEventListener("pointerup", (event) => {
    if (dragFrom === undefined) return;
    const [from, x, row] = [dragFrom, across(event), rowAt(event)];
    if (!band.hidden) view.show(bucketAt(Math.min(from, x)), bucketAt(Math.max(from, x)));
    else if (row)
      view.set({ row, burst: x < LEFT ? undefined : burstNear(row, bucketAt(x), NEAR_PIXELS * perPixel()) });
  });
  for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
    element.addEventListener(type, () => {
      [dragFrom, band.hidden, tip.hidden] = [undefined, true, true];
    });
  }
  element.addEventListener("dblclick", () => view.reset());
  const onWheel = (event: WheelEvent): void => {
    if (event.ctrlKey || event.metaKey) view.zoom(2 ** (-event.deltaY / 250), bucketAt(across(event)));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.pan(event.deltaX * perPixel());
    else return;
    event.preventDefault();
  };
  element.addEventListener("wheel", onWheel, { passive: false });
  element.addEventListener("keydown", (event) => {
    const act = KEYS[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(view);
  });
  return element;
}

const KEYS: Record<string, (view: ViewState) => void> = {
  "+": (view) => view.zoom(2),
  "=": (view) => view.zoom(2),
  "-": (view) => view.zoom(0.5),
  "0": (view) => view.reset(),
  ArrowLeft: (view) => view.pan(-view.span / 5),
  ArrowRight: (view) => view.pan(view.span / 5),
  ArrowUp: (view) => stepRow(view, -1),
  ArrowDown: (view) => stepRow(view, 1),
  n: (view) => stepBurst(view, 1),
  p: (view) => stepBurst(view, -1),
  Escape: (view) => view.set({ row: undefined, burst: undefined }),
};

function stepRow(view: ViewState, step: number): void {
  const row = view.rows[view.row ? view.rows.indexOf(view.row) + step : 0];
  if (row) view.set({ row, burst: undefined });
}

/** Along the selected row, and on into the next that has bursts. */
function stepBurst(view: ViewState, step: number): void {
  const bursts = view.rows.flatMap((row) => row.bursts);
  const start = view.row?.bursts.find((burst) => endOf(burst) > view.from) ?? bursts[0];
  const burst = view.burst ? bursts[bursts.indexOf(view.burst) + step] : start;
  if (burst) view.open(burst);
}

function burstNear(row: Row, bucket: number, slack: number): RowBurst | undefined {
  const distance = (burst: RowBurst): number => Math.max(burst.startBucket - bucket, bucket - endOf(burst), 0);
  return row.bursts.filter((burst) => distance(burst) <= slack).sort((a, b) => distance(a) - distance(b))[0];
}
