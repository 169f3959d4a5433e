// A workload's record in the reports, joined with what the link ledger counted for its tasks.
import type { z } from "zod";
import { RackscopeError, UsageError } from "../base/errors.ts";
import { counted } from "../base/wording.ts";
import { entry } from "../correlator/arrays.ts";
import {
  WORKLOAD_LIMITS,
  type WorkloadRecord,
  type WorkloadReport,
  WorkloadRequest,
} from "../events/reports/workload.ts";
import { MAX_WAN_ROWS, type WanUsage } from "../events/wan/usage.ts";
import type { Client } from "./client.ts";

export type WorkloadOptions = Omit<z.input<typeof WorkloadRequest>, "name">;

const DEFAULT_RANGE_US = 24 * 3600 * 1_000_000;

/** Over the day before `untilUs` or now, unless `sinceUs` is given. */
export async function describeWorkload(
  client: Client,
  name: string,
  options: WorkloadOptions = {},
): Promise<WorkloadReport> {
  const { data, error } = WorkloadRequest.safeParse({ ...options, name: name.trim() });
  if (!data) {
    const remedy = `Give a task's or a workload's name, and a limit of 1 to ${WORKLOAD_LIMITS.captures}.`;
    throw new UsageError(`${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}.`, remedy);
  }
  const endUs = data.untilUs ?? Date.now() * 1000;
  const { sinceUs = Math.max(0, endUs - DEFAULT_RANGE_US), untilUs } = data;
  if (sinceUs >= endUs) throw new UsageError("The range does not end after it starts.", "Put the earlier time first.");
  const record = await client.reports("workload", { ...data, sinceUs });
  const names = [record.name, ...record.tasks];
  try {
    const task = names.length > 1 ? `${sharedStart(names)}*` : record.name;
    const usage = await client.wan("usage", { by: ["task"], task, sinceUs, untilUs, limit: MAX_WAN_ROWS });
    return { ...record, ...sitesOf(record, usage) };
  } catch (error) {
    if (!(error instanceof RackscopeError)) throw error;
    return { ...record, sites: null, sitesNote: error.message };
  }
}

function sharedStart([first = "", ...rest]: string[]): string {
  const letters = [...first];
  while (!rest.every((name) => name.startsWith(letters.join("")))) letters.pop();
  return letters.join("");
}

function sitesOf({ name, tasks }: WorkloadRecord, usage: WanUsage): Pick<WorkloadReport, "sites" | "sitesNote"> {
  if (usage.reportingHosts === 0) return { sites: null, sitesNote: "No host kept the link ledger in this time." };
  const names = new Set([name, ...tasks]);
  const pairs = new Map<string, NonNullable<WorkloadReport["sites"]>[number]>();
  for (const { task = "", measuredAt: site, fromSite, toSite, bytes } of usage.rows) {
    if (!names.has(task)) continue;
    const otherSite = site === fromSite ? toSite : fromSite;
    const pair = entry(pairs, JSON.stringify([site, otherSite]), () => ({
      site,
      otherSite,
      sentBytes: 0,
      receivedBytes: 0,
    }));
    pair[site === fromSite ? "sentBytes" : "receivedBytes"] += bytes;
  }
  const notes = [
    tasks.length > 0 &&
      `The ledger knows tasks, so this covers the ${counted(tasks.length, "task")} that captures saw.`,
    usage.hostsWithGaps > 0 && `${counted(usage.hostsWithGaps, "host")} did not report all the time.`,
    usage.racksWithoutLedger.length > 0 && `The ledger is off in ${counted(usage.racksWithoutLedger.length, "rack")}.`,
    usage.truncated && "The smallest transfers are left out.",
  ];
  return {
    sites: [...pairs.values()].sort((a, b) => b.sentBytes + b.receivedBytes - a.sentBytes - a.receivedBytes),
    sitesNote: notes.filter(Boolean).join(" ") || null,
  };
}
