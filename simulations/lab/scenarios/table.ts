import type { Cause } from "../../synthetic/plan.ts";
import type { Scenario } from "./scenario.ts";

export interface ScenarioEntry {
  summary: string;
  /** Its counterpart in the fleet simulator, for --simulated. */
  cause?: Cause;
  /** Only the chosen scenario is loaded. */
  load(): Promise<Scenario>;
}

export const DEFAULT_SCENARIO = "unasked";

/** What `rackscope demo --scenario` offers. */
export const SCENARIOS: Record<string, ScenarioEntry> = {
  unasked: {
    summary: "a job in another rack floods one host, once, and the recorder explains it with nobody asking",
    cause: "incast",
    load: async () => (await import("./unasked.ts")).unasked,
  },
  collocated: plot(
    "collocated",
    "one job bursts on most of a rack at once, beside a steady service that moves more",
    "self-contention",
  ),
  "noisy-neighbour": plot(
    "noisyNeighbour",
    "one job's bursts fill the buffer, and a service on another host loses",
    "noisy-neighbour",
  ),
  incast: plot("incast", "many flows answer one host at once", "incast"),
  senders: plot("senders", "a job on three hosts floods a fourth, and each sender is named"),
  "shared-port": plot("sharedPort", "one job overruns its own port, and a service on the same host loses"),
  "nic-loss": plot("nicLoss", "a host's interface loses packets on a quiet link", "nic-loss"),
  "path-loss": plot("pathLoss", "packets are lost before they reach the rack", "path-loss"),
  "stalled-host": plot("stalledHost", "a host falls silent, then takes a spike above line rate", "stalled-host"),
  "buffer-share": plot("bufferShare", "each queue's share of a buffer whose size is configured"),
  healthy: plot("healthy", "a busy rack with nothing wrong", "none"),
  rebalance: {
    summary: "a placer follows the reports' advice across two racks, and the drops fall",
    load: async () => (await import("./rebalance.ts")).rebalance,
  },
  "mystery-traffic": {
    summary: "a user's ad-hoc web server fills the link between two sites, and `wan` names it",
    load: async () => (await import("./mystery-traffic.ts")).mysteryTraffic,
  },
};

function plot(name: keyof typeof import("./plots.ts").PLOTS, summary: string, cause?: Cause): ScenarioEntry {
  return {
    summary,
    cause,
    load: async () => (await import("./stage.ts")).staged((await import("./plots.ts")).PLOTS[name]),
  };
}
