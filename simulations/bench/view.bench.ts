import type { Page } from "playwright-core";
import { formatBytes } from "../../base/units.ts";
import { DEFAULT_GRID } from "../../events/samples/window.ts";
import type { CoordinatorProcess } from "../fleet/coordinator-process.ts";
import { waitFor } from "../lab/wait.ts";
import { synthesiseRack } from "../synthetic/host.ts";
import { planRack } from "../synthetic/plan.ts";
import { withPods } from "../synthetic/pods.ts";
import { median, type Row } from "./benchmark.ts";
import { HOSTS_PER_RACK, startHosts, templateOf } from "./fleet/hosts.ts";
import { cpuSeconds, type Rig, withRig } from "./fleet/rig.ts";

export const title = "Opening a capture of 92 simulated hosts with 60 pods each, in Chromium";

const CAPTURES = 5;
const MAX_BYTES = 2_000_000;
const MAX_CPU_SECONDS = 0.5;

/** What a step cost: the bytes of its answers before compression, and the coordinator's CPU time. */
type Cost = [bytes: number, seconds: number];

type View = Record<"load" | "burst" | "colour", Cost>;

export function run(): Promise<Row[]> {
  return withRig(async (rig) => {
    const first = await ready(rig);
    const captureIds = await capture(rig);
    const [captureId = ""] = captureIds;
    const views = await view(first, captureIds);
    // A new process has neither the sample sets in memory, nor any of the code compiled.
    await first.kill();
    const second = await ready(rig);
    await rig.client.captures();
    const afterRestart = await view(second, [captureId]);
    const before = cpuSeconds(second.child.pid);
    const whole = await (await fetch(`${urlOf(second)}/api/v1/captures/${captureId}?series=true`)).arrayBuffer();

    const row = (what: string, [bytes, seconds]: Cost): Row => ({
      what,
      measured: `${formatBytes(bytes)}, ${seconds.toFixed(2)} s of CPU`,
    });
    const middle = (some: View[], step: keyof View): Cost => [
      median(some.map((one) => one[step][0])),
      median(some.map((one) => one[step][1])),
    ];
    const judged = (what: string, cost: Cost): Row => ({
      ...row(what, cost),
      target: `under ${formatBytes(MAX_BYTES)} and ${MAX_CPU_SECONDS} s`,
      met: cost[0] < MAX_BYTES && cost[1] < MAX_CPU_SECONDS,
    });
    return [
      judged(`First load with the page itself, median of ${CAPTURES} captures`, middle(views, "load")),
      row("The same, as a restarted coordinator's first work", middle(afterRestart, "load")),
      row("Opening the worst burst", middle(views, "burst")),
      row("Colouring by task", middle(views, "colour")),
      row("For scale: the report with all its series", [whole.byteLength, cpuSeconds(second.child.pid) - before]),
    ];
  });
}

async function ready(rig: Rig): Promise<CoordinatorProcess> {
  const coordinator = rig.startCoordinator();
  await waitFor("the coordinator", () => coordinator.loggedAtMs("ready") && urlOf(coordinator), 60_000);
  return coordinator;
}

function urlOf({ lines }: CoordinatorProcess): string | undefined {
  return lines.map(({ text }) => /"url":"(http[^"]+)"/.exec(text)?.[1]).find(Boolean);
}

async function capture({ client }: Rig): Promise<string[]> {
  const plan = planRack({ seed: 1, rack: "template", hosts: HOSTS_PER_RACK, cause: "noisy-neighbour" });
  const sets = synthesiseRack(plan, "template", { ...DEFAULT_GRID, startUs: 0 });
  const hosts = startHosts(client.connection.bus, ["r"], [sets.map((set) => templateOf(withPods(set, 60)))]);
  try {
    await waitFor("every host to join", hosts.allWelcomed, 60_000);
    const captureIds: string[] = [];
    while (captureIds.length < CAPTURES) {
      captureIds.push((await client.requestCapture({ rack: "r" })).captureId);
      await waitFor("a complete report", async () => (await client.captures())[0]?.status === "complete", 120_000);
    }
    return captureIds;
  } finally {
    hosts.stop();
  }
}

async function view(coordinator: CoordinatorProcess, captureIds: string[]): Promise<View[]> {
  const { launchChromium } = await import("../browser/chromium.ts");
  const browser = await launchChromium();
  try {
    const views: View[] = [];
    for (const captureId of captureIds) {
      const page = await browser.newPage();
      views.push(await lookAt(page, coordinator, captureId));
      await page.close();
    }
    return views;
  } finally {
    await browser.close();
  }
}

async function lookAt(page: Page, coordinator: CoordinatorProcess, captureId: string): Promise<View> {
  const bodies: Promise<Buffer>[] = [];
  page.on("response", (response) => bodies.push(response.body()));
  const cost = async (step: () => Promise<unknown>): Promise<Cost> => {
    const before = cpuSeconds(coordinator.child.pid);
    await step();
    const seconds = cpuSeconds(coordinator.child.pid) - before;
    return [(await Promise.all(bodies.splice(0))).reduce((sum, { length }) => sum + length, 0), seconds];
  };
  const load = await cost(async () => {
    await page.goto(`${urlOf(coordinator)}/#/captures/${captureId}`);
    await page.locator("canvas.rows").waitFor();
  });
  const burst = await cost(async () => {
    await page.getByRole("complementary").getByRole("button").first().click();
    await page.getByText("Senders", { exact: true }).waitFor();
    await page.locator(".plot canvas").waitFor();
  });
  const colour = await cost(async () => {
    await page.getByLabel("Colour by").selectOption("task");
    await page.getByText("Solid: a burst").waitFor();
  });
  return { load, burst, colour };
}
