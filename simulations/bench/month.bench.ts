import { statSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { RackscopeError } from "../../base/errors.ts";
import { Config } from "../../config/config.ts";
import { openConnection } from "../../transport/connection.ts";
import { openStore } from "../../transport/streams.ts";
import { waitFor } from "../lab/wait.ts";
import { median, type Row } from "./benchmark.ts";
import { makeTemplates, rackName, startHosts } from "./fleet/hosts.ts";
import { copyToMonth, HOUR_US, HOURS, publishLastHours, RACKS, WHOLE_HOURS } from "./fleet/month.ts";
import { cpuSeconds, peakMemoryBytes, type Rig, withRig } from "./fleet/rig.ts";
import { SPARE_RACK, timeCapture } from "./fleet/sweep.ts";

export const title = "A month of simulated reports and summaries: 1,000 racks of 92 hosts, hourly, for 30 days";

const PATIENCE_MS = 1_800_000;
const RUNS = 5;

const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`;
const memory = (what: string, bytes: number): Row => ({
  what,
  measured: `${(bytes / 1e6).toFixed(0)} MB`,
  target: "under 1 GB",
  met: bytes < 1e9,
});

export function run(): Promise<Row[]> {
  return withRig(async (rig) => {
    const endUs = Date.now() * 1000;
    await publishLastHours((await openStore(rig.client.connection, Config.parse({}))).reports, endUs);
    const rebuild = await timeRebuild(rig, endUs);
    await copyToMonth(rig.stateDir);
    return [...(await timeQueries(rig, endUs - HOURS * HOUR_US)), ...rebuild];
  });
}

async function timeRebuild({ client, server, startCoordinator }: Rig, endUs: number): Promise<Row[]> {
  const connection = await openConnection({ server: server.url }, "virtual hosts");
  const hosts = startHosts(connection.bus, [SPARE_RACK], makeTemplates(1));
  const startMs = performance.now();
  const coordinator = startCoordinator();
  const rebuiltMs = (): number | undefined => coordinator.loggedAtMs("the read model is rebuilt");
  const lastHour = { sinceUs: endUs - HOUR_US };
  const notYet = (error: unknown): void => {
    if (!(error instanceof RackscopeError && error.code === "rebuilding")) throw error;
  };
  try {
    await waitFor("every host to join", hosts.allWelcomed, PATIENCE_MS);
    const lastHourMs = waitFor(
      "the last hour",
      () => client.reports("fleet", lastHour).then(() => performance.now(), notYet),
      PATIENCE_MS,
    );
    const [during, after]: [number[], number[]] = [[], []];
    while (!rebuiltMs()) during.push((await timeCapture(client)).reportMs);
    const cpuMs = cpuSeconds(coordinator.child.pid) * 1000;
    while (after.length < RUNS) after.push((await timeCapture(client)).reportMs);
    const count = RACKS * WHOLE_HOURS;
    return [
      {
        what: `Rebuilding from ${count} whole events`,
        measured: `${seconds((rebuiltMs() ?? 0) - startMs)}, with ${(cpuMs / count).toFixed(1)} ms of CPU for each`,
      },
      {
        what: "From its start until the last hour can be queried",
        measured: seconds(Number(await lastHourMs) - startMs),
      },
      {
        what: "A capture's end to its report, during it",
        measured: `median ${seconds(median(during))} of ${during.length}, against ${seconds(median(after))} after it`,
        target: "under 1 s",
        met: median(during) < 1000,
      },
      memory("Coordinator's peak memory, rebuilding", peakMemoryBytes(coordinator.child.pid)),
    ];
  } finally {
    hosts.stop();
    await Promise.all([connection.close(), coordinator.kill()]);
  }
}

async function timeQueries({ client, stateDir, startCoordinator }: Rig, sinceUs: number): Promise<Row[]> {
  const { child, loggedAtMs } = startCoordinator();
  await waitFor("the coordinator", () => loggedAtMs("ready"), PATIENCE_MS);
  const rack = rackName(500);
  const fleet = async (filter: object): Promise<number> =>
    (await client.reports("fleet", { sinceUs, untilUs: sinceUs + HOURS * HOUR_US, ...filter }, PATIENCE_MS)).captures;
  const captures = async (filter: object): Promise<number> => (await client.captures({ sinceUs, ...filter })).length;
  const workload = (await client.reports("fleet", { racks: [rack] }, PATIENCE_MS)).workloads[0]?.workload;
  const queries: [what: string, ask: () => Promise<number>, expected?: number][] = [
    ["`fleet`, 30 days", () => fleet({}), RACKS * HOURS],
    ["`fleet`, 30 days of one rack", () => fleet({ racks: [rack] }), HOURS],
    ["`captures`, 30 days", () => captures({}), 1000],
    ["`captures`, 30 days of one rack", () => captures({ rack }), HOURS],
    ["`fleet`, 30 days of half the racks", () => fleet({ racks: ["rack-0[0-4]*"] })],
    ["`fleet`, 30 days of one workload", () => fleet({ workload })],
    ["`captures`, 30 days of one workload", () => captures({ workload })],
  ];
  const rows: Row[] = [];
  for (const [what, ask, expected] of queries) {
    const cpuBefore = cpuSeconds(child.pid);
    const timesMs: number[] = [];
    let found = 0;
    while (timesMs.length < RUNS) {
      const askedMs = performance.now();
      found = await ask();
      timesMs.push(performance.now() - askedMs);
    }
    if (found !== (expected ?? found)) throw new Error(`${what} found ${found} captures, not ${expected}.`);
    const cpuMs = ((cpuSeconds(child.pid) - cpuBefore) * 1000) / RUNS;
    rows.push({
      what,
      measured: `${seconds(median(timesMs))}, ${seconds(cpuMs)} of CPU, ${found} captures`,
      ...(expected && { target: "under 1 s", met: median(timesMs) < 1000 }),
    });
  }
  const { size } = statSync(join(stateDir, "read-model.duckdb"));
  return [
    ...rows,
    memory("Coordinator's peak memory, answering", peakMemoryBytes(child.pid)),
    { what: "The read model's file", measured: `${(size / 1e6).toFixed(0)} MB (load ${loadavg()[0]?.toFixed(1)})` },
  ];
}
