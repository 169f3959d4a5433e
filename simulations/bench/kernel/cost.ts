// Times the programs on made packets, as multiples of a program that only reads the clock. Nothing is attached.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { FlowPrograms } from "../../../bpf/flows/programs.ts";
import type { BpfObject } from "../../../bpf/object.ts";
import type { RecordedReading } from "../../../bpf/types.ts";
import { block } from "../../lab/wait.ts";
import { median, type Row } from "../benchmark.ts";
import {
  FAR_SITE,
  loadYardstick,
  openWindow,
  reversed,
  runOnce,
  tcpFrame,
  timeDrivenNs,
  timeSocketHookNs,
} from "./yardstick.ts";

const ROUNDS = 15;
const RECORDING_LEAD_MS = 25;
const LINKS = [{ name: "lo", ifindex: 1, headerBytes: 14, mtuBytes: 1500 }];
/** More than a round has packets. */
const ENDLESS_FLOWS = 1_000_000;

/** The ledger is always on. */
export interface Load {
  what: string;
  version: 4 | 6;
  flows: number;
  window: boolean;
  /** The window is a recording. */
  recording?: boolean;
  /** The peers are not in another site. */
  ownSite?: boolean;
  outbound?: boolean;
  /** Another CPU works on the same flows. */
  shared?: boolean;
  allNew?: boolean;
  limit?: number;
}

export async function costRows(loads: Load[]): Promise<Row[]> {
  const yardstick = loadYardstick();
  const programs = new FlowPrograms({ ports: 1, rootCgroupId: 0n });
  programs.setLinks(LINKS);
  programs.keepLedger(true);
  const clocksNs: number[] = [];
  const rows: Row[] = [];
  try {
    for (const load of loads) {
      const workerData = { program: programs.port.egress, flows: load.flows };
      const rival = load.shared ? new Worker(new URL("rival.js", import.meta.url), { workerData }) : undefined;
      if (rival) await once(rival, "message");
      const rounds = Array.from({ length: ROUNDS }, () => measureRound(yardstick, programs, load));
      await rival?.terminate();
      clocksNs.push(...rounds.map(({ clockNs }) => clockNs));
      const ratio = median(rounds.map(({ costNs, clockNs }) => costNs / clockNs));
      const measured = `${ratio.toFixed(2)}× (${median(rounds.map(({ costNs }) => costNs)).toFixed(0)} ns)`;
      const { what, limit } = load;
      rows.push({ what, measured, ...(limit && { target: `at most ${limit}×`, met: ratio <= limit }) });
    }
  } finally {
    programs.object.close();
    yardstick.close();
  }
  return [{ what: "A program that only reads the clock", measured: `1× (${median(clocksNs).toFixed(0)} ns)` }, ...rows];
}

/** Each above an empty program. */
function measureRound(yardstick: BpfObject, programs: FlowPrograms, load: Load): { costNs: number; clockNs: number } {
  const { object } = programs;
  const inbound = Array.from({ length: load.flows }, (_, flow) => tcpFrame(load.version, flow));
  const frames = load.outbound ? inbound.map(reversed) : inbound;
  const flows = load.allNew ? ENDLESS_FLOWS : load.flows;
  const driven = (program: number): number =>
    timeDrivenNs(yardstick, program, frames[0] as Buffer, flows, load.outbound);
  const emptyNs = driven(yardstick.program("empty"));
  const clockNs = driven(yardstick.program("clock_only")) - emptyNs;

  programs.setSites([{ ...FAR_SITE, name: load.ownSite ? null : FAR_SITE.name }]);
  if (load.recording) startRecording(programs);
  else if (load.window) programs.arm(openWindow(), LINKS);
  // Each flow's first packet finds it an owner.
  for (const frame of inbound)
    for (const name of ["rackscope_in", "rackscope_recv"]) runOnce(object.program(name), frame);
  programs.drain();
  const portNs = driven(programs.port[load.outbound ? "egress" : "ingress"]) - emptyNs;
  const socketNs = timeSocketHookNs(
    yardstick,
    object.program(load.outbound ? "rackscope_send" : "rackscope_recv"),
    frames,
  );

  const readings = load.recording ? stopRecording(programs) : load.window ? [programs.collect()] : [];
  const signs = readings.flatMap((reading) => reading.signs).length;
  const charged = programs.drain().owners.length > 0;
  if (!load.allNew && (charged === Boolean(load.ownSite) || signs > 0))
    throw new Error(`${load.what} took another path`);
  return { costNs: portNs + socketNs, clockNs };
}

/** It starts a little ahead, and packets before that would take a shorter path. */
function startRecording(programs: FlowPrograms): void {
  programs.record(process.hrtime.bigint(), LINKS);
  block(RECORDING_LEAD_MS);
}

function stopRecording(programs: FlowPrograms): RecordedReading[] {
  const readings = [0, 1].flatMap(() => programs.drainRecording(0n, LINKS));
  programs.disarm();
  if (!readings.some(({ ports }) => ports[0]?.series.ingressBytes?.some(Boolean)))
    throw new Error("Nothing was recorded");
  return readings;
}
