// The two validations of Ghabashneh et al. (IMC 2022), on a rack in which two clocks are wrong.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane } from "./control-plane.ts";
import { expectComplete, measured, portOf, share, sum } from "./figures.fixture.ts";
import { openLab } from "./lab.ts";
import { buildRack } from "./rack.ts";
import { slurmJob } from "./tasks.ts";
import { bucketed, expectAsTcpdump, startTcpdump } from "./tcpdump.fixture.ts";
import { startWorker, startWorkload } from "./traffic.ts";

const CLOCK_AHEAD_US = [0, 0, 0, -5000, 20_000, 0, 0, 0];
const ROUND_MS = 100;

let lab;
let rack;
let plane;

beforeAll(async () => {
  lab = openLab();
  // Slow enough that one CPU keeps five links full, frame by frame and under tcpdump.
  rack = buildRack(lab, { name: "r1", hosts: 8, linkBitsPerSecond: 100e6 });
  plane = await startControlPlane(lab);
  await plane.startAgents(rack.hosts, (_host, index) => ({ clockAheadUs: CLOCK_AHEAD_US[index] }));
});
afterAll(() => lab?.close());

const capture = () => plane.capture(rack.name);
const startsOn = (report, host) => report.bursts.filter((b) => b.host === host.name).map((b) => b.startBucket);

/** For each of one host's bursts, how far from it the nearest burst of each host starts. */
function lags(report, hosts) {
  const inside = startsOn(report, rack.hosts[0]).filter((start) => start > 30 && start < report.buckets - 30);
  return inside.map((start) =>
    hosts.map(
      (host) =>
        startsOn(report, host)
          .map((other) => other - start)
          .sort((a, b) => Math.abs(a) - Math.abs(b))[0],
    ),
  );
}

describe("a multicast burst", () => {
  let report;
  beforeAll(async () => {
    rack.switch.ip("route add 239.0.0.0/8 dev br0");
    const sender = startWorker(rack.switch);
    await sender.send({
      to: [{ address: "239.1.1.1", port: 5000 }],
      protocol: "udp",
      bytes: 50_000,
      everyMs: ROUND_MS,
    });
    report = await capture();
    await sender.process.stop();
  });

  test("starts within one bucket on 8 hosts", () => {
    expectComplete(report);
    const spreads = lags(report, rack.hosts).map((round) => Math.max(...round) - Math.min(...round));
    measured("spread of each multicast burst's start, in buckets", spreads.join(" "));
    expect(spreads.length).toBeGreaterThanOrEqual(10);
    // A stall of the machine really does split a round.
    expect(share(spreads, (spread) => spread <= 1)).toBeGreaterThanOrEqual(0.75);
  });

  // Uncorrected, these would lag by 5 and 20 buckets; corrected with the wrong sign, by 10 and 40.
  test.each([3, 4])("lines up on host %i, whose clock is wrong, by chrony's offset", (index) => {
    const host = rack.hosts[index];
    const { clock } = portOf(report, host);
    measured(`chrony's offset for a clock ${CLOCK_AHEAD_US[index]} us ahead`, clock.offsetUs);
    expect(clock).toMatchObject({ source: "chrony", status: "synchronised" });
    expect(Math.abs(clock.offsetUs + CLOCK_AHEAD_US[index])).toBeLessThan(500);
    expect(share(lags(report, [host]).flat(), (lag) => Math.abs(lag) <= 1)).toBeGreaterThanOrEqual(0.75);
  });
});

describe("5 of 8 hosts bursting together", () => {
  let report;
  let recorded;
  beforeAll(async () => {
    // tcpdump shows an offload packet with one set of headers, so here every packet is one frame.
    rack.remote.ip("link set eth0 gso_max_segs 1");
    const hosts = rack.hosts.slice(0, 5);
    const job = await startWorkload({
      task: slurmJob(1, "five"),
      hosts,
      from: rack.remote,
      bytes: 168_000,
      flows: 20,
      everyMs: ROUND_MS,
    });
    const tcpdumps = await Promise.all(
      rack.hosts.flatMap((host) => [startTcpdump(host, "in"), startTcpdump(host, "out")]),
    );
    report = await capture();
    await job.stop();
    const frames = await Promise.all(tcpdumps.map((tcpdump) => tcpdump.stop()));
    recorded = rack.hosts.map((_, index) => ({ ingressBytes: frames[2 * index], egressBytes: frames[2 * index + 1] }));
  });

  test("give contention 5", () => {
    expect(report.contention.max).toBe(5);
    expect(report.contention.certain.max).toBe(5);
    expect(new Set(report.bursts.map(({ host }) => host))).toEqual(
      new Set(rack.hosts.slice(0, 5).map(({ name }) => name)),
    );
    measured("buckets at contention 5", report.contention.series.filter((ports) => ports === 5).length);
    const bytesAtFive = sum(report.bursts.filter((burst) => burst.maxContention === 5).map(({ bytes }) => bytes));
    expect(bytesAtFive / sum(report.bursts.map(({ bytes }) => bytes))).toBeGreaterThan(0.7);
  });

  test.each(["ingressBytes", "egressBytes"])("have %s that agree with tcpdump on each host", (counter) => {
    for (const [index, host] of rack.hosts.entries()) {
      const frames = recorded[index][counter];
      if (index < 5) expectAsTcpdump(report, host, counter, frames);
      else expect(Math.abs(portOf(report, host).totals[counter] - sum(bucketed(frames, report, 0)))).toBeLessThan(500);
    }
  });
});
