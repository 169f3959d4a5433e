// What rackscope.yaml may hold. file.ts reads the text, and this schema turns what people type into checked values, with
// fields.ts for durations, sizes and patterns. live.ts reads the file again when it changes, and keeps the last good one.
import { Cron } from "croner";
import { z } from "zod";
import { messageOf, UsageError } from "../base/errors.ts";
import { field } from "../base/field.ts";
import { expandHostlist } from "../base/hostlist.ts";
import { LIMITS } from "../base/limits.ts";
import { parseRackSample, SweepPlan } from "../events/requests/sweep.ts";
import { checkGrid } from "../events/samples/window.ts";
import { analysisSections } from "./analysis.ts";
import { bytes, count, durationUs, listOf, name, named, rackPatterns, section, text } from "./fields.ts";
import { IncidentsConfig } from "./incidents.ts";
import { NameRules } from "./names.ts";
import { RecorderChoice } from "./recorder.ts";
import { checkLinkEnds, Links, ledgerPeriod, Sites } from "./wan.ts";

export const MAX_COMPLAINTS = 10;
const SECOND_US = 1_000_000;
const DAY_US = 86_400 * SECOND_US;

const hostlists = listOf(text, LIMITS.hostsPerRack);

/** Counted as they are expanded, since a few lines can stand for more names than memory holds. */
const Racks = named(section({ hosts: hostlists.default([]) })).transform((typed, context) => {
  const racks = new Map<string, { hosts: string[] }>();
  let total = 0;
  for (const [rack, lists] of typed) {
    try {
      const hosts = hostsOf(lists.hosts);
      racks.set(rack, { hosts });
      total += hosts.length;
      if (total <= LIMITS.hostsPerFleet) continue;
      throw new UsageError(
        `With this rack the fleet has over ${LIMITS.hostsPerFleet} hosts.`,
        "Split it into cells, each with its own coordinator.",
      );
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      context.addIssue({ code: "custom", message: `${error.message} ${error.remedy}`, path: [rack, "hosts"] });
      if (total > LIMITS.hostsPerFleet || context.issues.length >= MAX_COMPLAINTS) break;
    }
  }
  return racks;
});

function hostsOf(lists: string[]): string[] {
  const hosts = new Set<string>();
  for (const list of lists) {
    for (const host of expandHostlist(list)) {
      if (host.length > LIMITS.nameLength)
        throw new UsageError("A host's name is too long.", "Give at most 253 characters.");
      hosts.add(host.normalize());
    }
    if (hosts.size > LIMITS.hostsPerRack)
      throw new UsageError(`A rack has at most ${LIMITS.hostsPerRack} hosts.`, "Split it.");
  }
  return [...hosts];
}

const atLeast = (minUs: number, what: string): z.ZodType<number, unknown> =>
  durationUs.refine((us) => us >= minUs, `Give at least ${what}.`);

const Schedule = section({
  name,
  every: atLeast(SECOND_US, "1s").optional(),
  cron: text.optional(),
  timezone: text.default("UTC"),
  racks: rackPatterns.optional(),
  sample: field(parseRackSample).optional(),
  interval: durationUs.optional(),
  buckets: count.optional(),
  jitter: durationUs.refine((us) => us <= DAY_US, "Give at most 1d.").optional(),
  concurrency: count.refine((n) => n >= 1 && n <= LIMITS.sweepConcurrency, "Give 1 to 1000.").optional(),
}).transform(({ name, every, cron, timezone, racks, sample, interval, buckets, jitter, concurrency }, context) => {
  const complain = (message: string, ...path: string[]): never => {
    context.addIssue({ code: "custom", message, path });
    return z.NEVER;
  };
  if ((every === undefined) === (cron === undefined)) return complain('A sweep needs either "every" or "cron".');
  try {
    new Intl.DateTimeFormat("en", { timeZone: timezone });
  } catch {
    return complain(`"${timezone}" is not a time zone. Give one such as UTC or America/Chicago.`, "timezone");
  }
  try {
    if (cron !== undefined && !new Cron(cron, { timezone }).nextRun()) throw new Error("it never comes round");
  } catch (error) {
    return complain(
      `"${cron}" is not a schedule (${messageOf(error)}). Give five fields, such as "0 * * * *".`,
      "cron",
    );
  }
  try {
    const grid = checkGrid({ intervalUs: interval, buckets });
    const plan = SweepPlan.parse({ name, racks, sample, grid, jitterUs: jitter, concurrency });
    return { name, everyUs: every, cron, timezone, plan };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return complain(`${error.message} ${error.remedy}`, error.message.includes("interval") ? "interval" : "buckets");
  }
});
export type Schedule = z.infer<typeof Schedule>;

const Retention = section({
  events: atLeast(SECOND_US, "1s").default(7 * DAY_US),
  samples: atLeast(SECOND_US, "1s").default(7 * DAY_US),
  reports: atLeast(SECOND_US, "1s").default(30 * DAY_US),
  /** How long periods keep their full detail, beside their roll-ups. */
  ledger: atLeast(SECOND_US, "1s").default(2 * 3600 * SECOND_US),
  rollups: atLeast(SECOND_US, "1s").default(30 * DAY_US),
  samplesSize: bytes.refine((size) => size >= 10 * LIMITS.messageBytes, "Give at least 10MB.").optional(),
}).refine(
  ({ ledger, rollups }) => rollups >= ledger + 3600 * SECOND_US,
  'Keep "rollups" at least 1h longer than "ledger".',
);

/** rackscope.yaml. Durations are in microseconds. */
export const Config = section({
  racks: Racks.default(new Map()),
  sweeps: listOf(Schedule, 100)
    .refine((all) => new Set(all.map((one) => one.name)).size === all.length, "Two sweeps have one name. Rename one.")
    .default([]),
  ...analysisSections,
  names: NameRules.optional(),
  sites: Sites.default([]),
  ledger: section({ period: ledgerPeriod.default(10 * SECOND_US), racks: rackPatterns.default(["*"]) }).prefault({}),
  /** Off unless it is given, so that an upgrade attaches nothing new. */
  recorder: RecorderChoice.optional(),
  incidents: IncidentsConfig.prefault({}),
  links: Links.default(new Map()),
  retention: Retention.prefault({}),
  replicas: count.refine((n) => n >= 1 && n <= 5, "Give 1 to 5.").optional(),
}).transform((config, context) => {
  checkLinkEnds(config, context);
  return config;
});
export type Config = z.infer<typeof Config>;
