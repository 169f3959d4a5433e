import { z } from "zod";
import { LIMITS } from "../../base/limits.ts";
import { Id, Name } from "../../base/names.ts";
import { Port, Reason } from "../samples/sample-set.ts";
import { Window } from "../samples/window.ts";
import { AdviceSettings, SwitchBuffer, Thresholds } from "./analysis-settings.ts";
import { Cause } from "./cause.ts";
import { PortCounts } from "./switch-counts.ts";

/** All that a report depends on besides its samples. It is logged with each revision, so a revision never changes. */
export const AnalysisSettings = z.object({
  repairWindowUs: z.int().nonnegative().default(10_000),
  thresholds: Thresholds.prefault({}),
  switches: z.array(SwitchBuffer).default([]),
  advice: AdviceSettings.prefault({}),
  /** A remedy allows for bursts this much larger. A revision that was logged without it has none, and keeps its hash. */
  remedyMargin: z.number().nonnegative().optional(),
});
export type AnalysisSettings = z.infer<typeof AnalysisSettings>;

/** The settings of a report that is made now, and not made again from the log. */
export function newSettings(given: z.input<typeof AnalysisSettings> = {}): AnalysisSettings {
  return AnalysisSettings.parse({ remedyMargin: 0.2, ...given });
}

/** A host that should have been sampled and was not. `ports` is empty where it has never had an agent. */
export const AbsentHost = Reason.extend({
  host: Name,
  ports: z.array(Port).max(LIMITS.portsPerHost),
  status: z.enum(["refused", "missing"]),
});
export type AbsentHost = z.infer<typeof AbsentHost>;

export const MAX_PLACES = 1024;

/** Where an address was when a revision was made. `shared` says that several hosts had it. */
export const Place = z.object({
  address: z.string().max(64),
  host: Name.nullable(),
  rack: Name.nullable(),
  site: Name.nullable(),
  shared: z.boolean().optional(),
});
export type Place = z.infer<typeof Place>;

/** What the correlator is told beside the sample sets. */
export const ReportScope = z.object({
  captureId: Id,
  revision: z.int().positive(),
  rack: Name,
  window: Window,
  cause: Cause.optional(),
  absent: z.array(AbsentHost),
  settings: AnalysisSettings,
  peers: z.array(Place).max(MAX_PLACES).optional(),
  /** The hosts whose sample sets give only a sender's side, and are no part of the rack. */
  farEnds: z.array(Name).optional(),
  switchCounts: z.array(PortCounts).optional(),
  /** The switches whose counts are still to come. */
  switchesDue: z.array(Name).optional(),
});
export type ReportScope = z.infer<typeof ReportScope>;
