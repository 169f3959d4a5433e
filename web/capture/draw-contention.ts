import { cssColour } from "../theme.ts";
import { columns, LEFT, surface, ticks } from "./canvas.ts";
import { offset } from "./model.ts";
import type { ViewState } from "./view-state.ts";

const TOP = 8;
const BASE = 62;
const HEIGHT = 82;

/** The contention line, over the time axis. */
export function drawContention(canvas: HTMLCanvasElement, fullWidth: number, view: ViewState): void {
  const sheet = surface(canvas, fullWidth, HEIGHT, view);
  if (!sheet) return;
  const { context, width, x } = sheet;
  const { report } = view.model;
  const { series, max } = report.contention;
  const highest = Math.max(2, max ?? 0);
  const y = (ports: number): number => BASE - (ports / highest) * (BASE - TOP);
  const [line, muted, text] = [cssColour("line"), cssColour("muted"), cssColour("text")];

  for (const bucket of ticks(width, view)) {
    context.fillStyle = line;
    context.fillRect(Math.round(x(bucket)), TOP, 1, HEIGHT - TOP - 15);
    context.fillStyle = muted;
    context.textAlign = x(bucket) > LEFT + width - 24 ? "right" : "center";
    context.fillText(offset(bucket, report), x(bucket), HEIGHT - 8);
  }
  context.textAlign = "right";
  for (const ports of new Set([0, Math.round(highest / 2), highest])) {
    context.fillStyle = line;
    context.fillRect(LEFT, Math.round(y(ports)), width, 1);
    context.fillStyle = muted;
    context.fillText(String(ports), LEFT - 6, y(ports));
  }
  context.textAlign = "left";
  context.fillText(max === null ? "not measured" : "ports in a burst", 0, 42);
  context.fillStyle = text;
  context.fillText("Contention", 0, 27);
  if (!series || max === null) return;

  const { starts, ends } = columns(width, view);
  context.beginPath();
  context.moveTo(LEFT, BASE);
  for (const [column, start] of starts.entries()) {
    const top = y(Math.max(0, ...series.slice(start, ends[column])));
    context.lineTo(LEFT + column, top);
    context.lineTo(LEFT + column + 1, top);
  }
  context.lineTo(LEFT + width, BASE);
  context.strokeStyle = text;
  context.globalAlpha = 0.15;
  context.fill();
  context.globalAlpha = 0.85;
  context.stroke();
  context.globalAlpha = 1;
}
