// A rack that plays one set-up after another, and counts what its switch drops in each.
import type { Client } from "../../../client/client.ts";
import type { Report } from "../../../events/reports/report.ts";
import { onGrid } from "../../../events/samples/window.ts";
import { LEAD_MS, startControlPlane } from "../control-plane.ts";
import type { Lab } from "../lab.ts";
import { buildRack } from "../rack.ts";
import { pace } from "../scenarios/stage.ts";
import { DEFAULT_BUFFER, shareBuffer, totalDrops } from "../shared-buffer.ts";
import { slurmJob } from "../tasks.ts";
import { startWorker } from "../traffic.ts";
import { waitFor } from "../wait.ts";
import type { Case, Setup } from "./cases.ts";

/** A queue takes 32 ms to drain at this speed, so a sender that is a few milliseconds late changes little. */
const { linkBitsPerSecond, intervalUs } = pace(4);
/** Long enough for a timeout to repair one round before the next. */
const ROUND_MS = 400;
/** Between the groups of a round: one has arrived before the next is asked. */
const GROUP_MS = 70;
const FIRST_ROUND_MS = 20;
/** It takes more rounds to show that two captures are alike than for the switch to count its drops. */
const ROUNDS = { captured: 20, counted: 10 };

export interface Played {
  /** By the switch's own counter, for each round's worth that was sent: a stalled sender skips a round. */
  dropsPerRound: number;
}

export interface Rig {
  client: Client;
  /** For the senders' flows from now on. */
  useCongestionControl(name: "reno" | "bbr"): void;
  play(setup: Setup): Promise<Played>;
  /** The same, for exactly one window. */
  capture(setup: Setup): Promise<Played & { report: Report }>;
}

export async function startRig(lab: Lab, { configured, setup }: Case, { captured, counted } = ROUNDS): Promise<Rig> {
  const rack = buildRack(lab, { name: "trial", hosts: setup(1).hosts, linkBitsPerSecond });
  const switches = { default: { alpha: DEFAULT_BUFFER.alpha, buffer: `${DEFAULT_BUFFER.bufferBytes}B` } };
  const plane = await startControlPlane(lab, { config: configured ? { switches } : {} });
  const receivers = rack.hosts.map(async (host) => ({
    address: host.address,
    port: await startWorker(host, slurmJob(4127, "train")).receive(),
  }));
  const [endpoints] = await Promise.all([Promise.all(receivers), plane.startAgents(rack.hosts)]);

  async function play<T>(
    setup: Setup,
    watch: (fromMs: number) => Promise<T>,
    rounds: number,
    leadMs: number,
  ): Promise<[Played, T]> {
    const { hosts, flows, flowBytes, atOnce = flows, bufferBytes } = setup;
    const sender = startWorker(rack.remote);
    const [buffer] = await Promise.all([shareBuffer(rack, { bufferBytes }), sender.totals()]);
    const fromMs = onGrid(Date.now() + leadMs, ROUND_MS);
    // A late round is as good as a prompt one, so long as it does not run into the next.
    const maxLatenessMs = (atOnce < flows ? GROUP_MS : ROUND_MS) / 2;
    const timing = { everyMs: ROUND_MS, fromMs, untilMs: fromMs + rounds * ROUND_MS, maxLatenessMs };
    const groups = Array.from({ length: Math.ceil(flows / atOnce) }, (_, group) => {
      const own = Math.min(atOnce, flows - group * atOnce);
      const offsetMs = FIRST_ROUND_MS + group * GROUP_MS;
      return sender.send({ ...timing, to: endpoints.slice(0, hosts), flows: own, bytes: own * flowBytes, offsetMs });
    });
    const [seen] = await Promise.all([watch(fromMs), ...groups]);
    await waitFor("the last round", () => Date.now() > timing.untilMs);
    const drops = totalDrops(await buffer.counters());
    const { sentBytes } = await sender.totals();
    await Promise.all([sender.process.stop("SIGKILL"), buffer.remove()]);
    return [{ dropsPerRound: (drops * hosts * flows * flowBytes) / sentBytes }, seen];
  }

  const capture = (fromMs: number): Promise<Report> =>
    plane.client.capture({
      rack: rack.name,
      startUs: fromMs * 1000,
      intervalUs,
      buckets: (captured * ROUND_MS * 1000) / intervalUs,
    });
  return {
    client: plane.client,
    useCongestionControl: (name) => rack.remote.sysctl({ "ipv4/tcp_congestion_control": name }),
    play: async (setup) => (await play(setup, async () => {}, counted, 0))[0],
    async capture(setup) {
      const [played, report] = await play(setup, capture, captured, LEAD_MS);
      return { ...played, report };
    },
  };
}
