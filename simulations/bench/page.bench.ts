import { correlate } from "../../correlator/correlate.ts";
import { AnalysisSettings } from "../../events/reports/correlation.ts";
import { DEFAULT_GRID } from "../../events/samples/window.ts";
import { renderPage } from "../../formats/html.ts";
import { synthesiseRack } from "../synthetic/host.ts";
import { planRack } from "../synthetic/plan.ts";
import { median, type Row } from "./benchmark.ts";

export const title = "Zooming the heatmap: 200 simulated hosts × 2,000 buckets, in Chromium with no GPU";

/** The time between frames, with a Ctrl+scroll step on each or with none. */
const frames = (zooming: boolean): string => `(async () => {
  const heatmap = document.querySelector(".heatmap");
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  for (let i = 0; i < 240; i++) {
    const step = { ctrlKey: true, clientX: 700, deltaY: i % 60 < 30 ? -40 : 40, cancelable: true };
    if (${zooming}) heatmap.dispatchEvent(new WheelEvent("wheel", step));
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps.sort((a, b) => a - b);
})()`;

export async function run(): Promise<Row[]> {
  const { launchChromium } = await import("../browser/chromium.ts");
  const window = { ...DEFAULT_GRID, startUs: 1.8e15 };
  const sets = synthesiseRack(planRack({ seed: 1, rack: "r", hosts: 200, cause: "noisy-neighbour" }), "bench", window);
  const scope = {
    captureId: "bench",
    revision: 1,
    rack: "r",
    window,
    absent: [],
    settings: AnalysisSettings.parse({}),
  };
  const browser = await launchChromium();
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.setContent(renderPage(correlate(scope, sets, { series: true })));
    await page.getByLabel("200 rows").selectOption("all");
    await page.locator(".heatmap").press("n");
    const idleMs = median(await page.evaluate<number[]>(frames(false)));
    const gaps = await page.evaluate<number[]>(frames(true));
    const row = (what: string, ms: number, most: number): Row => ({
      what: `${what} frame while zooming, against an idle page's`,
      measured: `${(ms / idleMs).toFixed(1)}× (${ms.toFixed(1)} ms)`,
      target: `at most ${most}×`,
      met: ms / idleMs < most + 0.05,
    });
    return [row("Median", median(gaps), 1), row("95th percentile", gaps[Math.floor(gaps.length * 0.95)] ?? 0, 2)];
  } finally {
    await browser.close();
  }
}
