// What stands in for a host's kernel, under the real agent.
import type { WindowSampler } from "../../agent/deps.ts";
import { type Clock, sleep } from "../../base/clock.ts";
import type { SampleSet } from "../../events/samples/sample-set.ts";
import { endUs } from "../../events/samples/window.ts";
import { synthesiseHost } from "../synthetic/host.ts";
import type { RackPlan } from "../synthetic/plan.ts";

export function syntheticSampler(plan: RackPlan, host: string, clock: Clock): WindowSampler {
  return {
    ports: () => [{ interface: "eth0", switch: plan.rack, linkBitsPerSecond: plan.linkBitsPerSecond }],
    clock: () => ({ source: "stated", status: "synchronised", offsetUs: 0, errorUs: plan.clockErrorUs, server: null }),
    async sample(captureId, window): Promise<SampleSet> {
      await sleep(clock, (endUs(window) - clock.nowUs()) / 1000);
      return synthesiseHost(plan, host, captureId, window);
    },
  };
}
