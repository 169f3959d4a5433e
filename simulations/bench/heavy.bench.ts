import { startAgent } from "../../agent/agent.ts";
import { openSpool } from "../../agent/delivery/spool.ts";
import { sleep, systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import type { Client } from "../../client/client.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import { lengthUs } from "../../events/samples/window.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { callJson } from "../../transport/rpc.ts";
import { VirtualDisk } from "../fleet/disk.ts";
import { syntheticSampler } from "../fleet/virtual-host.ts";
import { waitFor } from "../lab/wait.ts";
import { HEAVY_GRID, heavySet } from "../synthetic/heavy.ts";
import { planRack } from "../synthetic/plan.ts";
import { median, type Row } from "./benchmark.ts";
import { peakMemoryBytes, withRig } from "./fleet/rig.ts";

export const title =
  "Simulated sample sets of 16 ports × 10,000 buckets, with a burst in every other, beside an ordinary rack";

const CASES = [
  { what: "One host with 200 tasks", racks: 1, hosts: 1, tasks: 200 },
  { what: "One host with 21 tasks, the most that is correlated", racks: 1, hosts: 1, tasks: 21 },
  { what: "Eight hosts with 200 tasks", racks: 1, hosts: 8, tasks: 200 },
  { what: "Four racks, each of one host with 21 tasks", racks: 4, hosts: 1, tasks: 21 },
];
const ORDINARY = { rack: "ordinary", intervalUs: 1000, buckets: 100 };
const ON_TIME_MS = 1000;
const PATIENCE_MS = 120_000;

export async function run(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const one of CASES) rows.push(...(await measure(one)));
  return rows;
}

function measure({ what, racks, hosts, tasks }: (typeof CASES)[number]): Promise<Row[]> {
  return withRig(async ({ client, startCoordinator }) => {
    const { child } = startCoordinator();
    const heavyRacks = Array.from({ length: racks }, (_, n) => `heavy${n}`);
    const hostsOf = (rack: string): string[] => Array.from({ length: hosts }, (_, n) => `${rack}-${n}`);
    const stops = [
      join(client, ORDINARY.rack, "plain"),
      ...heavyRacks.flatMap((rack) => hostsOf(rack).map((host) => join(client, rack, host))),
    ];
    try {
      await waitFor("the hosts", async () => (await client.hosts().catch(() => [])).length === stops.length);
      const alone: number[] = [];
      while (alone.length < 5) alone.push(await ordinaryMs(client));

      // Packed beforehand, so that this process is idle while it measures.
      const startUs = (Date.now() + 3000 + 1000 * racks * hosts) * 1000;
      const captures = await Promise.all(
        heavyRacks.map((rack) => client.requestCapture({ rack, ...HEAVY_GRID, startUs })),
      );
      const sets = captures.flatMap(({ captureId, rack }) =>
        hostsOf(rack).map((host) => ({
          host,
          data: encodeSampleSet(heavySet({ captureId, host, rack, startUs }, 16, tasks)),
        })),
      );
      await sleep(systemClock, (startUs + lengthUs(HEAVY_GRID)) / 1000 - Date.now() - 600);
      let [tookMs, shown] = [0, false];
      const reported = sleep(systemClock, 450).then(async () => {
        const sentMs = performance.now();
        for (const { host, data } of sets) client.connection.bus.publish(SUBJECTS.samples(host), data);
        const areReported = async (): Promise<boolean> =>
          (await client.state("pending", {})).every(({ rack }) => rack === ORDINARY.rack);
        await waitFor("the heavy reports", areReported, PATIENCE_MS);
        tookMs = performance.now() - sentMs;
        // Whoever asked for it then wants its bursts. They are left as JSON, which would take this process seconds to read.
        const asked = { captureId: captures[0]?.captureId };
        await callJson(client.connection.bus, SUBJECTS.reportQuery, "report", asked, PATIENCE_MS);
        shown = true;
      });
      const beside: number[] = [];
      await Promise.all([
        reported,
        (async () => {
          while (!shown) beside.push(await ordinaryMs(client));
        })(),
      ]);
      const [row] = await client.reports("captures", { rack: heavyRacks[0] });
      const [peakMb, worstMs] = [peakMemoryBytes(child.pid) / 1e6, Math.max(...beside)];
      return [
        { what, measured: `${row?.status} in ${(tookMs / 1000).toFixed(1)} s` },
        {
          what: "Coordinator's peak memory",
          measured: `${peakMb.toFixed(0)} MB`,
          target: "under 1 GB",
          met: peakMb < 1000,
        },
        {
          what: "The other rack, end to report, worst",
          measured: `${worstMs} ms (${median(alone)} ms alone)`,
          target: "under 1 s",
          met: worstMs < ON_TIME_MS,
        },
      ];
    } finally {
      for (const stop of stops) stop();
    }
  });
}

/** A real agent. A heavy host's only arms, and the benchmark delivers for it. */
function join({ connection: { bus } }: Client, rack: string, host: string): () => void {
  const synthetic = syntheticSampler(planRack({ seed: 1, rack, hosts: [host] }), host, systemClock);
  const sampler = rack === ORDINARY.rack ? synthetic : { ...synthetic, sample: () => new Promise<never>(() => {}) };
  const spool = openSpool("spool", silentLogger, undefined, undefined, new VirtualDisk());
  const surroundings = { bus, clock: systemClock, random: Math.random, log: silentLogger };
  return startAgent({ host, rack, dutyCycle: 1, sampler, spool, ...surroundings }).stop;
}

async function ordinaryMs(client: Client): Promise<number> {
  const { start } = await client.capture(ORDINARY);
  return Math.round(Date.now() - Date.parse(start) - lengthUs(ORDINARY) / 1000);
}
