import { attachCgroup } from "../../bpf/attach.ts";
import { CGROUP_SOCKET_CREATE } from "../../bpf/ledger/ledger.ts";
import { LedgerPrograms } from "../../bpf/ledger/programs.ts";
import type { BpfObject } from "../../bpf/object.ts";
import { openLab } from "../lab/lab.ts";
import { addNamespace } from "../lab/namespace.ts";
import { median, type Row } from "./benchmark.ts";
import {
  FLOW_COUNTS,
  flowsLabel,
  loadYardstick,
  tcpFrame,
  timeDrivenNs,
  timeSocketHookNs,
} from "./kernel/yardstick.ts";

export const title = "The ledger's always-on cost per packet: the tc and the socket program together";

const ROUNDS = 15;
const CREATION_ROUNDS = 5;
const TIME_SOCKETS = `import _socket, timeit
print(min(timeit.repeat(lambda: _socket.socket().close(), number=5000, repeat=5)) / 5000 * 1e9)`;
/** The frames come from the first of these, and go to the second. */
const SOURCES = ["10.1.0.0/16", "fd00:1::/32"];
const DESTINATIONS = ["10.2.0.0/16", "fd00:2::/32"];
const EVERYWHERE = ["0.0.0.0/0", "::/0"].map((prefix) => ({ prefix, matches: true }));

interface Case {
  label: string;
  limit: number;
  crossSite: boolean;
  port: string;
  socket: string;
  flowCounts: number[];
}

/** The drivers vary a frame's source, so only a frame that is received can have many peers. */
const RECEIVED = { port: "ledger_in", socket: "ledger_recv", flowCounts: FLOW_COUNTS };
const SENT = { port: "ledger_out", socket: "ledger_send", flowCounts: [1] };
const CASES: Case[] = [
  { label: "From another site", limit: 3, crossSite: true, ...RECEIVED },
  { label: "To another site", limit: 3, crossSite: true, ...SENT },
  { label: "Within the site", limit: 1, crossSite: false, ...RECEIVED },
];

/** Each above an empty program. */
function measureRound(yardstick: BpfObject, ledger: LedgerPrograms, what: Case, frames: Buffer[]): [number, number] {
  const driven = (program: number): number => timeDrivenNs(yardstick, program, frames);
  const emptyNs = driven(yardstick.program("empty"));
  const clockNs = driven(yardstick.program("clock_only")) - emptyNs;
  const portNs = driven(ledger.object.program(what.port)) - emptyNs;
  const socketNs = timeSocketHookNs(yardstick, ledger.object.program(what.socket), frames);
  const { ports, owners } = ledger.drain();
  if ([ports, owners].some((counts) => counts.length > 0 !== what.crossSite)) {
    throw new Error("The programs took another path");
  }
  return [portNs + socketNs, clockNs];
}

/** What noting a socket's creator adds to socket() and close(), in a cgroup that is the benchmark's own. */
async function creationRow(ledger: LedgerPrograms): Promise<Row> {
  const lab = openLab();
  try {
    const host = addNamespace(lab, "host");
    const timeNs = async (): Promise<number> => Number(await host.spawn(["python3", "-c", TIME_SOCKETS]).output());
    const rounds: [number, number][] = [];
    for (let round = 0; round < CREATION_ROUNDS; round++) {
      const bareNs = await timeNs();
      const detach = attachCgroup(host.cgroupRoot, ledger.object.program("ledger_create"), CGROUP_SOCKET_CREATE);
      rounds.push([bareNs, await timeNs().finally(detach)]);
    }
    const [bareNs, addedNs] = [median(rounds.map(([bare]) => bare)), median(rounds.map(([bare, on]) => on - bare))];
    return {
      what: "Opening and closing a socket",
      measured: `${addedNs.toFixed(0)} ns more than ${bareNs.toFixed(0)} ns`,
    };
  } finally {
    await lab.close();
  }
}

export async function run(): Promise<Row[]> {
  const yardstick = loadYardstick();
  const ledger = new LedgerPrograms(0n);
  try {
    ledger.setRoutes(EVERYWHERE, { headerBytes: 14, mtuBytes: 1500 });
    const clocksNs: number[] = [];
    const rows = CASES.flatMap((what) => {
      ledger.setSites([{ name: what.crossSite ? "remote" : null, prefixes: [...SOURCES, ...DESTINATIONS] }]);
      return ([4, 6] as const).flatMap((version) =>
        what.flowCounts.map((flows): Row => {
          const frames = Array.from({ length: flows }, (_, flow) => tcpFrame(version, flow));
          const rounds = Array.from({ length: ROUNDS }, () => measureRound(yardstick, ledger, what, frames));
          clocksNs.push(...rounds.map(([, clockNs]) => clockNs));
          const ratio = median(rounds.map(([costNs, clockNs]) => costNs / clockNs));
          return {
            what: `${what.label}, IPv${version} TCP, ${flowsLabel(flows)}`,
            measured: `${ratio.toFixed(2)}× (${median(rounds.map(([costNs]) => costNs)).toFixed(0)} ns)`,
            target: `at most ${what.limit}×`,
            met: ratio <= what.limit,
          };
        }),
      );
    });
    return [
      { what: "A program that only reads the clock", measured: `1× (${median(clocksNs).toFixed(0)} ns)` },
      ...rows,
      await creationRow(ledger),
    ];
  } finally {
    ledger.object.close();
    yardstick.close();
  }
}
