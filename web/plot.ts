import uPlot from "uplot";
import { formatBitsPerSecond } from "../base/units.ts";
import { h } from "./dom.ts";
import { cssColour } from "./theme.ts";

/** Anything shorter is a click. */
export const DRAG_PIXELS = 5;

export interface Plot {
  element: HTMLElement;
  current(): uPlot | undefined;
}

/** A uPlot that follows its box's width and the theme, and goes when its box leaves the page. */
export function plot(label: string, make: () => [Omit<uPlot.Options, "width">, uPlot.AlignedData]): Plot {
  const element = h("div", { class: "plot", role: "img", "aria-label": label });
  let chart: uPlot | undefined;
  const draw = (): void => {
    chart?.destroy();
    chart = undefined;
    if (!element.isConnected) {
      observer.disconnect();
      window.removeEventListener("theme", draw);
      return;
    }
    const [options, data] = make();
    chart = new uPlot({ ...options, width: element.clientWidth }, data, element);
  };
  const observer = new ResizeObserver(() => {
    if (chart?.width !== element.clientWidth) requestAnimationFrame(draw);
  });
  // As soon as it is in the page, so that the page has its height before the reader's place is put back.
  queueMicrotask(draw);
  observer.observe(element);
  window.addEventListener("theme", draw);
  return { element, current: () => chart };
}

/** Hooks that hand over the dragged span of x, in place of uPlot's own zoom. */
export function onDrag(zoom: (from: number, to: number) => void): uPlot.Hooks.Arrays {
  const selected = (chart: uPlot): void => {
    const { left, width } = chart.select;
    if (width >= DRAG_PIXELS) zoom(chart.posToVal(left, "x"), chart.posToVal(left + width, "x"));
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  return { setSelect: [selected] };
}

export function axis(more: uPlot.Axis = {}): uPlot.Axis {
  const line = { stroke: cssColour("line"), width: 1 };
  return {
    stroke: cssColour("muted"),
    grid: line,
    ticks: { ...line, size: 4 },
    font: "11px system-ui, sans-serif",
    ...more,
  };
}

export function rateAxis(size: number): uPlot.Axis {
  return axis({ size, values: (_, ticks) => ticks.map(formatBitsPerSecond) });
}

export function rateValue(_: uPlot, rate: number | null): string {
  return rate === null ? "–" : formatBitsPerSecond(rate);
}
