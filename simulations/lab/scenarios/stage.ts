import { counted } from "../../../events/wording.ts";
import { startControlPlane } from "../control-plane.ts";
import type { Lab } from "../lab.ts";
import { buildRack, type Rack } from "../rack.ts";
import { type BufferOptions, shareBuffer, totalDrops } from "../shared-buffer.ts";
import { startWorkload, type WorkloadOptions } from "../traffic.ts";
import type { Output, Progress, Scenario } from "./scenario.ts";

/** What happens in one rack, whose switch has a shared buffer. */
export interface Plot {
  /** Says what was set up, so that the reader can check the report against it. */
  story: string;
  hosts: number;
  buffer?: BufferOptions;
  /** What rackscope.yaml holds. */
  config?: object;
  /** Each is fed from outside the rack. */
  workloads(rack: Rack): Omit<WorkloadOptions, "from">[];
  /** Changes the rack before the tasks start. */
  prepare?(rack: Rack, lab: Lab): void;
}

/** Builds a plot's rack, runs its tasks and captures it once. */
export function staged(plot: Plot): Scenario {
  return async function* (lab: Lab, progress: Progress): AsyncIterable<Output> {
    progress(`Building a rack of ${counted(plot.hosts, "host")}`);
    const rack = buildRack(lab, { name: "demo", hosts: plot.hosts });
    progress("Starting NATS, the coordinator and the agents");
    const [buffer, plane] = await Promise.all([
      shareBuffer(rack, plot.buffer),
      startControlPlane(lab, { config: plot.config }),
    ]);
    await plane.startAgents(rack.hosts);
    progress("Starting the tasks");
    plot.prepare?.(rack, lab);
    await Promise.all(plot.workloads(rack).map((workload) => startWorkload({ ...workload, from: rack.remote })));
    progress("Capturing");
    const report = await plane.capture(rack.name);
    const dropped = totalDrops(await buffer.counters());
    yield { report };
    yield {
      text: `\nWhat the lab did: ${plot.story} Its switch dropped ${counted(dropped, "packet")} while the tasks ran.`,
    };
  };
}
