import type { Scenario } from "./scenario.ts";

export interface ScenarioEntry {
  summary: string;
  /** Only the chosen scenario is loaded. */
  load(): Promise<Scenario>;
}

export const DEFAULT_SCENARIO = "collocated";

/** What `rackscope demo --scenario` offers. */
export const SCENARIOS: Record<string, ScenarioEntry> = {
  collocated: {
    summary: "one job bursts on most of a rack at once, beside a steady service that moves more",
    load: async () => (await import("./collocated.ts")).collocated,
  },
};
