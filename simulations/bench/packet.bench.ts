import type { BpfObject } from "../../bpf/object.ts";
import { SamplerPrograms } from "../../bpf/sampler/programs.ts";
import { median, type Row } from "./benchmark.ts";
import {
  FLOW_COUNTS,
  flowsLabel,
  loadYardstick,
  openWindow,
  tcpFrame,
  timeDrivenNs,
  timeSocketHookNs,
} from "./kernel/yardstick.ts";

export const title = "The kernel programs' cost per packet";

const ROUNDS = 15;
const LINKS = [{ name: "lo", ifindex: 1, headerBytes: 14, mtuBytes: 1500 }];

/** Each above an empty program. */
type CostsNs = Record<"clock" | "port" | "portWithSites" | "socket", number>;

function measureRound(yardstick: BpfObject, sampler: SamplerPrograms, frames: Buffer[]): CostsNs {
  const driven = (subject: number): number => timeDrivenNs(yardstick, subject, frames);
  const armed = (sites: boolean): number => {
    sampler.prepare(openWindow(sites), LINKS, 0n);
    return driven(sampler.port.ingress);
  };
  const empty = driven(yardstick.program("empty"));
  const clock = driven(yardstick.program("clock_only")) - empty;
  const port = armed(false) - empty;
  const portWithSites = armed(true) - empty;
  const socket = timeSocketHookNs(yardstick, sampler.socket.ingress, frames);

  const { ports, owners } = sampler.read(LINKS, 2000);
  const counted = ports[0]?.ingressCrossSiteBytes.some(Boolean) && owners?.length === 1;
  if (!counted || ports[0]?.ingressRetransmitBytes.some(Boolean)) throw new Error("The programs took another path");
  return { clock, port, portWithSites, socket };
}

function rowsOf(label: string, rounds: CostsNs[]): Row[] {
  const row = (what: string, limit: number, costNs: (round: CostsNs) => number): Row => {
    const ratio = median(rounds.map((round) => costNs(round) / round.clock));
    const measured = `${ratio.toFixed(2)}× (${median(rounds.map(costNs)).toFixed(0)} ns)`;
    return { what: `${label}: ${what}`, measured, target: `at most ${limit}×`, met: ratio <= limit };
  };
  return [
    row("tc program", 2, (round) => round.port),
    row("tc program, with sites", 2, (round) => round.portWithSites),
    row("with sites and attribution", 4, (round) => round.portWithSites + round.socket),
  ];
}

export function run(): Row[] {
  const yardstick = loadYardstick();
  const sampler = new SamplerPrograms({ ports: 1, buckets: 2000, attributes: true });
  try {
    const clocksNs: number[] = [];
    const rows = ([4, 6] as const).flatMap((version) =>
      FLOW_COUNTS.flatMap((flows) => {
        const frames = Array.from({ length: flows }, (_, flow) => tcpFrame(version, flow));
        const rounds = Array.from({ length: ROUNDS }, () => measureRound(yardstick, sampler, frames));
        clocksNs.push(...rounds.map((round) => round.clock));
        return rowsOf(`IPv${version} TCP, ${flowsLabel(flows)}`, rounds);
      }),
    );
    return [
      { what: "A program that only reads the clock", measured: `1× (${median(clocksNs).toFixed(0)} ns)` },
      ...rows,
    ];
  } finally {
    sampler.object.close();
    yardstick.close();
  }
}
