// Runs in a lab namespace, and floods a UDP socket through a veth pair: bare, sampled, and under tcpdump.
// The kernel makes and delivers each packet within one system call, so that call's time is all the CPU that it took.
import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { attachAll, attachCgroup, attachPort, CGROUP_INGRESS } from "../../../bpf/attach.ts";
import { openSampler } from "../../../bpf/index.ts";
import { requireLink } from "../../../bpf/links.ts";
import type { Sampler } from "../../../bpf/types.ts";
import { program } from "../../lab/system.ts";
import { waitFor } from "../../lab/wait.ts";
import {
  FAR_SITE,
  FLOOD_PORT,
  FLOW_COUNTS,
  loadYardstick,
  openWindow,
  setDrive,
  timeRunsNs,
  udpFrame,
} from "./yardstick.ts";

/** Nanoseconds a packet. */
export interface FloodRound {
  flows: number;
  bare: number;
  /** With programs that do nothing on the same two hooks. */
  hooks: number;
  /** With the tc program alone, as on a host without cgroup v2. */
  portOnly: number;
  sampled: number;
  tcpdump: number;
}

const ROUNDS = 15;
/** A batch must fit between two of the scheduler's ticks, or even the best one holds other work. */
const BATCH_PACKETS = 200;
const BATCHES = 100;
const PACKETS = BATCHES * BATCH_PACKETS;
const DRAIN_MS = 20;

const yardstick = loadYardstick();
const [cgroupRoot = ""] = process.argv.slice(2);
const portSampler = openSampler({ interfaces: ["sink"], cgroupRoot: null });
const fullSampler = openSampler({ interfaces: ["sink"], cgroupRoot });
for (const sampler of [portSampler, fullSampler]) sampler.setSites([FAR_SITE]);
const socket = createSocket("udp4").bind(FLOOD_PORT);
await once(socket, "listening");
const frame = udpFrame();
const flood = (): number => timeRunsNs(yardstick.program("flood"), frame, BATCH_PACKETS, BATCHES);

function floodHooked(): number {
  const empty = yardstick.program("empty");
  const detach = attachAll([
    () => attachPort(requireLink("sink"), { ingress: empty, egress: empty }),
    () => attachCgroup(cgroupRoot, yardstick.program("socket_empty"), CGROUP_INGRESS),
  ]);
  const ns = flood();
  detach();
  return ns;
}

function floodSampled(sampler: Sampler): number {
  sampler.keepLedger(sampler === fullSampler);
  sampler.arm(openWindow());
  const ns = flood();
  const { ports, exchanges } = sampler.collect();
  sampler.keepLedger(false);
  const owned = exchanges.flatMap((exchange) =>
    exchange.owner ? exchange.ingress.filter((_, at) => at % 2 === 1) : [],
  );
  const counted = [Array.from(ports[0]?.series.ingressBytes ?? []), ...(sampler === fullSampler ? [owned] : [])];
  const totals = counted.map((series) => series.reduce((a, b) => a + b, 0));
  if (totals.some((bytes) => bytes !== PACKETS * frame.length)) throw new Error(`The sampler counted ${totals} bytes`);
  return ns;
}

async function floodUnderTcpdump(): Promise<number> {
  // The buffer holds the whole flood, so that tcpdump drops nothing however late it runs.
  const tcpdump = spawn(program("tcpdump"), ["-i", "sink", "-s", "100", "-B", "32768", "-w", "/dev/null"]);
  let said = "";
  tcpdump.stderr.on("data", (text) => {
    said += text;
  });
  await waitFor("tcpdump to listen", () => said.includes("listening on"));
  const cpuNs = (): number => Number(readFileSync(`/proc/${tcpdump.pid}/schedstat`, "utf8").split(" ")[0]);
  const beforeNs = cpuNs();
  const ns = flood();
  await delay(DRAIN_MS);
  const ownNs = (cpuNs() - beforeNs) / PACKETS;
  tcpdump.kill();
  await once(tcpdump, "close");
  if (!/^0 packets dropped by kernel/m.test(said)) throw new Error(`tcpdump fell behind: ${said}`);
  return ns + ownNs;
}

for (const flows of FLOW_COUNTS) {
  setDrive(yardstick, flows, { floodIfindex: requireLink("source").ifindex });
  for (let round = 0; round < ROUNDS; round++) {
    const times = {
      bare: flood(),
      hooks: floodHooked(),
      portOnly: floodSampled(portSampler),
      sampled: floodSampled(fullSampler),
      tcpdump: await floodUnderTcpdump(),
    };
    console.log(JSON.stringify({ flows, ...times } satisfies FloodRound));
  }
}
socket.close();
