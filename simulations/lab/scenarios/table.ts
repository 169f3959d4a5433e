import type { Scenario } from "./scenario.ts";

export interface ScenarioEntry {
  summary: string;
  /** Only the chosen scenario is loaded. */
  load(): Promise<Scenario>;
}

export const DEFAULT_SCENARIO = "collocated";

/** What `rackscope demo --scenario` offers. */
export const SCENARIOS: Record<string, ScenarioEntry> = {
  collocated: plot("collocated", "one job bursts on most of a rack at once, beside a steady service that moves more"),
  "noisy-neighbour": plot("noisyNeighbour", "one job's bursts fill the buffer, and a service on another host loses"),
  incast: plot("incast", "many flows answer one host at once"),
  "nic-loss": plot("nicLoss", "a host's interface loses packets on a quiet link"),
  "path-loss": plot("pathLoss", "packets are lost before they reach the rack"),
  "stalled-host": plot("stalledHost", "a host falls silent, then takes a spike above line rate"),
  "buffer-share": plot("bufferShare", "each queue's share of a buffer whose size is configured"),
  healthy: plot("healthy", "a busy rack with nothing wrong"),
  rebalance: {
    summary: "a placer follows the reports' advice across two racks, and the drops fall",
    load: async () => (await import("./rebalance.ts")).rebalance,
  },
};

function plot(name: keyof typeof import("./plots.ts").PLOTS, summary: string): ScenarioEntry {
  return { summary, load: async () => (await import("./stage.ts")).staged((await import("./plots.ts")).PLOTS[name]) };
}
