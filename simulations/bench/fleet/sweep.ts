import { loadavg } from "node:os";
import type { Client } from "../../../client/client.ts";
import { openConnection } from "../../../transport/connection.ts";
import { waitFor } from "../../lab/wait.ts";
import { rackName, startHosts, type Template } from "./hosts.ts";
import { cpuSeconds, peakMemoryBytes, type Rig, withRig } from "./rig.ts";

/** One more rack, outside the sweep, for on-demand captures. */
export const SPARE_RACK = "spare";
const PATIENCE_MS = 1_800_000;

export interface Latency {
  /** From the request to the window's start. */
  startMs: number;
  /** From the window's end to the report event. */
  reportMs: number;
}

export interface SweepFigures {
  wallSeconds: number;
  coordinatorSeconds: number;
  natsSeconds: number;
  peakBytes: number;
  sampleBytes: number;
  complete: number;
  load: number;
  /** One on-demand capture for each 100 racks of the sweep. */
  duringSweep: Latency[];
}

export function withFleet<T>(
  racks: number,
  templates: Template[][],
  use: (rig: Rig, coordinatorPid: number | undefined, sentBytes: () => number) => Promise<T>,
): Promise<T> {
  return withRig(async (rig) => {
    const coordinator = rig.startCoordinator();
    await waitFor("the coordinator", () => coordinator.loggedAtMs("ready"));
    const connection = await openConnection({ server: rig.server.url }, "virtual hosts");
    const names = [SPARE_RACK, ...Array.from({ length: racks }, (_, index) => rackName(index))];
    const hosts = startHosts(connection.bus, names, templates);
    try {
      await waitFor("every host to join", hosts.allWelcomed, PATIENCE_MS);
      return await use(rig, coordinator.child.pid, hosts.sentBytes);
    } finally {
      hosts.stop();
      await connection.close();
    }
  });
}

export async function timeCapture(client: Client): Promise<Latency> {
  const askedAtMs = Date.now();
  const { captureId } = await client.requestCapture({ rack: SPARE_RACK });
  return new Promise((resolve, reject) => {
    const unsubscribe = client.subscribeReports(({ data }) => {
      if (data.captureId !== captureId) return;
      unsubscribe();
      const startMs = Date.parse(data.start);
      const reportMs = Date.now() - startMs - (data.intervalUs * data.buckets) / 1000;
      if (data.status === "complete") resolve({ startMs: startMs - askedAtMs, reportMs });
      else reject(new Error(`An on-demand capture was ${data.status}.`));
    }, SPARE_RACK);
  });
}

export function timeSweep(racks: number, templates: Template[][]): Promise<SweepFigures> {
  return withFleet(racks, templates, async ({ client, server }, pid, sentBytes) => {
    const [coordinatorBefore, natsBefore] = [cpuSeconds(pid), cpuSeconds(server.process.pid)];
    const startMs = performance.now();
    await client.control("startSweep", { plan: { racks: ["rack-*"] } });
    const duringSweep: Latency[] = [];
    const { complete } = await waitFor(
      "the sweep to end",
      async () => {
        const [sweep] = await client.state("sweeps", {});
        const due = sweep && racks - sweep.waiting > 30 + 100 * duringSweep.length;
        if (due) duringSweep.push(await timeCapture(client));
        return sweep?.status === "done" && sweep;
      },
      PATIENCE_MS,
    );
    return {
      wallSeconds: (performance.now() - startMs) / 1000,
      coordinatorSeconds: cpuSeconds(pid) - coordinatorBefore,
      natsSeconds: cpuSeconds(server.process.pid) - natsBefore,
      peakBytes: peakMemoryBytes(pid),
      sampleBytes: sentBytes(),
      complete,
      load: loadavg()[0] ?? 0,
      duringSweep,
    };
  });
}
