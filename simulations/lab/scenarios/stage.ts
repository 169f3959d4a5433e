import { counted } from "../../../base/wording.ts";
import { DEFAULT_GRID } from "../../../events/samples/window.ts";
import { startControlPlane } from "../control-plane.ts";
import type { Lab } from "../lab.ts";
import { buildRack, LINK_BITS_PER_SECOND, type Rack } from "../rack.ts";
import { type BufferOptions, shareBuffer, totalDrops } from "../shared-buffer.ts";
import { startWorkload, type WorkloadOptions } from "../traffic.ts";
import type { Output, Progress, Scenario } from "./scenario.ts";

const WINDOW_US = 2_000_000;

/** It is fed from outside the rack, unless it says from where. */
export type Workload = Omit<WorkloadOptions, "from"> & Partial<Pick<WorkloadOptions, "from">>;

/** What happens in one rack, whose switch has a shared buffer. */
export interface Plot {
  /** Says what was set up, so that the reader can check the report against it. */
  story: string;
  hosts: number;
  buffer?: BufferOptions;
  /** See `pace`. */
  slowdown?: number;
  /** What rackscope.yaml holds. */
  config?: object;
  workloads(rack: Rack): Workload[];
  /** Changes the rack before the tasks start. */
  prepare?(rack: Rack, lab: Lab): void;
}

/**
 * A queue grows only while its sender outruns the link, and a virtual CPU may take as long over a packet as the link
 * does. Slower links with longer buckets give the same picture, and leave the sender time to spare.
 */
export function pace(slowdown = 1): { linkBitsPerSecond: number; intervalUs: number } {
  return { linkBitsPerSecond: LINK_BITS_PER_SECOND / slowdown, intervalUs: DEFAULT_GRID.intervalUs * slowdown };
}

/** Builds a plot's rack, runs its tasks and captures it once. */
export function staged(plot: Plot): Scenario {
  return async function* (lab: Lab, progress: Progress): AsyncIterable<Output> {
    progress(`Building a rack of ${counted(plot.hosts, "host")}`);
    const { linkBitsPerSecond, intervalUs } = pace(plot.slowdown);
    const rack = buildRack(lab, { name: "demo", hosts: plot.hosts, linkBitsPerSecond });
    progress("Starting NATS, the coordinator and the agents");
    const [buffer, plane] = await Promise.all([
      shareBuffer(rack, plot.buffer),
      startControlPlane(lab, { config: plot.config }),
    ]);
    await plane.startAgents(rack.hosts);
    progress("Starting the tasks");
    plot.prepare?.(rack, lab);
    await Promise.all(plot.workloads(rack).map((workload) => startWorkload({ from: rack.remote, ...workload })));
    progress("Capturing");
    const report = await plane.capture(rack.name, { intervalUs, buckets: WINDOW_US / intervalUs });
    const dropped = counted(totalDrops(await buffer.counters()), "packet");
    yield { report };
    yield {
      text: `\nWhat the lab did: ${plot.story} Its switch dropped ${dropped} in all, counting the time before and after the window.`,
    };
  };
}
