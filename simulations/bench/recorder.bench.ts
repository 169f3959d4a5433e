import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { openLab } from "../lab/lab.ts";
import { addLink } from "../lab/link.ts";
import { addNamespace } from "../lab/namespace.ts";
import type { Host, Rack } from "../lab/rack.ts";
import { nodeProgram } from "../lab/system.ts";
import { systemdService } from "../lab/tasks.ts";
import { startWorkload } from "../lab/traffic.ts";
import { kernelMemoryRows, onOneHost, usageRows } from "./agent-usage.ts";
import { median, type Row } from "./benchmark.ts";
import { costRows } from "./kernel/cost.ts";
import type { LoadRound } from "./kernel/loader.ts";
import { FLOW_COUNTS, flowsLabel } from "./kernel/yardstick.ts";

export const title = "The recorder: its cost for each packet, to the applications, and to the host";

const TASKS = 4;
const PEERS = 100;
const FLOWS = 2000;

function packetRows(): Promise<Row[]> {
  return costRows(
    FLOW_COUNTS.flatMap((flows) => {
      const load = { version: 4, flows, window: true } as const;
      return [
        { ...load, what: `A packet in a window, ${flowsLabel(flows)}` },
        { ...load, what: `A packet in a recording, ${flowsLabel(flows)}`, recording: true, limit: flows > 1 ? 3 : 2.5 },
      ];
    }),
  );
}

async function loadRows(): Promise<Row[]> {
  const lab = openLab();
  try {
    const [host, peer] = [addNamespace(lab, "host"), addNamespace(lab, "peer")];
    addLink(
      { namespace: host, name: "eth0", addresses: ["10.3.0.1/24"] },
      { namespace: peer, name: "eth0", addresses: ["10.3.0.2/24"] },
    );
    // Offload packets of the usual size, as on a real NIC.
    for (const end of [host, peer]) end.ip("link set eth0 gso_max_size 65536");
    const loader = nodeProgram("bench/kernel/loader");
    await peer.spawn([...loader, "serve"]).printed(/listening/);
    const output = await host.spawn([...loader, "10.3.0.2", host.cgroupRoot]).output();
    const rounds = output
      .trim()
      .split("\n")
      .map((line): LoadRound => JSON.parse(line));
    const row = (what: string, load: LoadRound["load"], rate: (perMs: number) => string): Row => {
      const own = rounds.filter((round) => round.load === load);
      const ratio = median(own.map(({ bare, recorded }) => recorded / bare));
      const measured = `${ratio.toFixed(3)}× its ${rate(median(own.map(({ bare }) => bare)))}`;
      return { what, measured, target: "at least 0.97×", met: ratio >= 0.97 };
    };
    return [
      row("Bulk TCP while recording", "bulk", (perMs) => `${((perMs * 8) / 1e6).toFixed(1)} Gbit/s`),
      row("Requests and answers while recording", "requests", (perMs) => `${Math.round(perMs)},000 a second`),
    ];
  } finally {
    await lab.close();
  }
}

/** About half of the link, in every millisecond. */
async function keepBusy({ hosts, remote, linkBitsPerSecond }: Rack): Promise<void> {
  const sources = Array.from({ length: PEERS }, (_, at) => remote.address.replace(/\d+$/, `${at + 10}`));
  remote.ip(...sources.map((address) => `address add ${address}/24 dev eth0`));
  const pattern = { flows: FLOWS / TASKS, bytes: linkBitsPerSecond / 8 / 2 / 10 / TASKS, everyMs: 100, sources };
  await Promise.all(
    Array.from({ length: TASKS }, (_, at) =>
      startWorkload({
        task: systemdService(`busy-${at}`),
        hosts,
        from: remote,
        ...pattern,
        offsetMs: (at * 100) / TASKS,
      }),
    ),
  );
}

function tapeRow(label: string, { folder, name }: Host): Row {
  const tape = join(folder, "agent", name, "recorder/tape");
  const newest = readdirSync(tape).sort().slice(-10);
  const bytes = newest.reduce((sum, file) => sum + statSync(join(tape, file)).blocks * 512, 0);
  const ms = newest.reduce((sum, file) => sum + Number(file.split(".")[1]), 0);
  return { what: `${label}: an hour on disk`, measured: `${((bytes / ms) * 3.6).toFixed(0)} MB` };
}

export async function run(): Promise<Row[]> {
  const agentRows = await onOneHost({ recorder: { racks: "*" } }, async ({ rack, host, pid }) => {
    const idle = [...(await usageRows("Idle", host, pid, { megabytes: 120, percent: 0.5 })), tapeRow("Idle", host)];
    await keepBusy(rack);
    const busy = [...(await usageRows("Busy", host, pid, { megabytes: 120, percent: 2 })), tapeRow("Busy", host)];
    return [...idle, ...busy, ...kernelMemoryRows(pid, 16)];
  });
  return [...(await packetRows()), ...(await loadRows()), ...agentRows];
}
