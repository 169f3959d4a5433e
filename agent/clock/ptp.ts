// The bound that ptp4l gives, asked of it with linuxptp's `pmc`.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram } from "../../base/package.ts";
import type { KernelClocks } from "../../bpf/types.ts";
import type { Tracking } from "./chrony.ts";
import { FREE_RUNNING_PPM, wasZeroed } from "./reading.ts";

/** Anyone may use the first, which linuxptp has from version 4 on. The second needs root. */
const SOCKETS = ["/run/ptp4lro", "/run/ptp4l"];
/** ptp4l answers only in its own domain, which its configuration names. */
const CONFIGS = ["/etc/linuxptp/ptp4l.conf", "/etc/ptp4l.conf"];
const DATA_SETS = [
  "CURRENT_DATA_SET",
  "PARENT_DATA_SET",
  "TIME_PROPERTIES_DATA_SET",
  "TIME_STATUS_NP",
  "PORT_PROPERTIES_NP",
];
const TIMEOUT_MS = 2000;
/** ptp4l hears from its master about once a second, or more often. */
const MAX_AGE_S = 8;
/** What `clockAccuracy` stands for, from 0x20 up. Lower codes are finer still, and higher ones state no bound. */
const ACCURACIES_US = [0.025, 0.1, 0.25, 1, 2.5, 10, 25, 100, 250, 1e3, 2.5e3, 1e4, 2.5e4, 1e5, 2.5e5, 1e6, 1e7];

/** Null where no ptp4l is known to be keeping the system clock. */
export async function askPtp(readClocks: () => KernelClocks, sockets = SOCKETS): Promise<Tracking | null> {
  const [socket, config] = [sockets.find(existsSync), CONFIGS.find(existsSync)];
  const program = socket && findProgram("pmc");
  if (!program) return null;
  // ptp4l answers to this path, and cannot see into a unit's private /tmp.
  const own = join(process.env.STATE_DIRECTORY ?? tmpdir(), `pmc-${randomUUID().slice(0, 8)}`);
  const args = [...(config ? ["-f", config] : []), "-u", "-b", "0", "-s", socket, "-i", own];
  const output = await new Promise<string>((resolve) => {
    const requests = DATA_SETS.map((name) => `GET ${name}`);
    execFile(program, [...args, ...requests], { timeout: TIMEOUT_MS }, (_, stdout) => resolve(stdout));
  });
  await rm(own, { force: true });
  return parsePtp(output, readClocks());
}

export function parsePtp(output: string, clocks: KernelClocks): Tracking | null {
  const field = (name: string): string | undefined => new RegExp(`^\\s+${name}\\s+(\\S+)`, "m").exec(output)?.[1];
  const number = (name: string): number => Number(field(name));
  const [hops, delayNs, parent] = [number("stepsRemoved"), number("meanPathDelay"), field("parentPortIdentity")];
  const follows = /^\s+portState\s+(SLAVE|CLIENT|TIME_RECEIVER|UNCALIBRATED)/m.test(output);
  if (!follows || !parent || !(hops > 0 && delayNs > 0)) return null;

  // With hardware timestamps ptp4l keeps the NIC's clock, on TAI, and phc2sys must carry that to the system's.
  const inNic = field("timestamping") !== "SOFTWARE";
  // timesyncd leaves the same mark as phc2sys, but zeroes the estimated error too.
  if (inNic && !(wasZeroed(clocks) && clocks.estimatedErrorUs > 0)) return null;
  const aheadS = inNic && number("ptpTimescale") ? number("currentUtcOffset") : 0;
  const ageS = Number(clocks.realtimeNs) / 1e9 + aheadS - number("ingress_time") / 1e9;
  // This also catches a phc2sys that has the wrong offset from TAI.
  if (!(ageS > -1 && ageS < MAX_AGE_S)) return null;

  // However the round trip is split, the offset is wrong by no more than the mean delay.
  const hopUs = (Math.abs(number("offsetFromMaster")) + delayNs) / 1000;
  const ownUs = FREE_RUNNING_PPM * Math.abs(ageS) + (inNic ? clocks.maxErrorUs : 0);
  // Only the last hop can be seen from here, so the others are taken to be like it.
  const errorUs = hops * hopUs + (ACCURACIES_US[number("gm.ClockAccuracy") - 0x20] ?? 0) + ownUs;
  if (!Number.isFinite(errorUs)) return null;
  return {
    byPtp: true,
    offsetUs: 0,
    errorUs,
    frequencyPpm: 0,
    driftPpm: FREE_RUNNING_PPM,
    ageS: 0,
    periodS: 1,
    server: { id: `ptp ${parent.replace(/-\d+$/, "")}`, errorUs: hopUs + ownUs },
    serverAddress: null,
  };
}
