// What an agent answers itself, on SUBJECTS.agentApi.
import { z } from "zod";
import { Id, TimeUs } from "../../base/names.ts";
import { Grid } from "../samples/window.ts";

/** A window that a host sampled by itself. */
export const HistoryRun = Grid.extend({
  captureId: Id,
  /** RFC 3339 UTC, to the microsecond. */
  start: z.string(),
  /** The fullest ingress bucket of any port, as a percentage of line rate. */
  peakIngressPercent: z.int().nonnegative(),
  /** The size of its sample set. */
  bytes: z.int().nonnegative(),
});
export type HistoryRun = z.infer<typeof HistoryRun>;

export const HistoryState = z.enum(["recording", "off", "no-room"]);
export type HistoryState = z.infer<typeof HistoryState>;

export const AGENT_API = {
  /** Newest first. */
  history: {
    request: z.object({ sinceUs: TimeUs.default(0) }),
    answer: z.object({ state: HistoryState, runs: z.array(HistoryRun) }),
  },
  historyRun: {
    /** `sampleFormat` is the newest that the asker reads. */
    request: z.object({ captureId: Id, sampleFormat: z.int().positive().default(1) }),
    answer: z.object({ sampleSet: z.base64() }),
  },
};
