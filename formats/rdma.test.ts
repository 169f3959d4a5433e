// From made readings to what a report says of them.
import { expect, test } from "vitest";
import { summarise, withoutSeries } from "../events/reports/report.ts";
import { fitSummary } from "../events/reports/report-event.ts";
import { busyRdmaPort, RDMA_LINE, rdmaPort, steps } from "../testing/rdma.fixture.ts";
import { every, host, reportOf, wave } from "../testing/sets.fixture.ts";
import { renderReport } from "./terminal.ts";
import { widthOf } from "./text.ts";
import { verdictOf } from "./verdict.ts";

const hostWith = (rdma, rest = {}, name = "h1") => host(name, { ingress: wave(2000), rdma, ...rest });
const reportWith = (port, rest) => reportOf([hostWith([port], rest)]);
const render = (report, columns = 120) => renderReport(report, { columns, colour: false });
const whole = (amount) => steps(2e6, [amount]);
const QUIET = { ingressBytes: whole(0), egressBytes: whole(0) };

test("a port that RDMA fills is not idle: in the verdict, on the heatmap and in the totals", () => {
  const report = reportWith(busyRdmaPort());
  expect(verdictOf(report)).toMatchObject({
    tone: "warning",
    headline:
      "RDMA was busy on 1 port, at up to 80% of line rate, and the figures on bursts and loss leave it out. RDMA ports counted 120 congestion marks. No bursts in what was seen.",
  });
  const text = render(report);
  expect(text).toContain(
    `h1/mlx5_0/1 │${" ".repeat(20)}${"▓".repeat(20)}${" ".repeat(20)}${"?".repeat(20)}│ RDMA, every 100 ms`,
  );
  expect(text).toMatch(/Traffic .*5 GB more in by RDMA/);
  expect(text).toMatch(/h1 mlx5_0\/1 +≥ 5 GB +0 B +80% +100 ms +slurm:7\n +120 congestion marks\nCandidates held/);
  expect(report.tasks.map(({ task }) => task)).not.toContain("slurm:7");
  expect(withoutSeries(report).rdma[0].counters.ingressBytes).toEqual({
    total: 5e9,
    measuredUs: 1.5e6,
    whole: false,
    stepUs: 1e5,
  });
});

test.each([
  ["nothing", QUIET, "quiet"],
  [
    "one millisecond at line rate",
    { ...QUIET, ingressBytes: { edgesUs: [0, 1000, 2e6], values: [RDMA_LINE, 0] } },
    "busy",
  ],
  ["only sending", { ...QUIET, egressBytes: whole(RDMA_LINE * 1000) }, "busy"],
  ["packets and no bytes", { ingressPackets: whole(9000), egressPackets: whole(0) }, "busy"],
  ["marks and no bytes", { markedPackets: whole(1) }, "busy"],
  ["no counter", {}, "unknown"],
  [
    "a step of 20 s, whose bytes would fill 5% of the window",
    { ...QUIET, ingressBytes: { edgesUs: [-9e6, 11e6], values: [RDMA_LINE * 100] } },
    "unknown",
  ],
  ["a step of 20 s with nothing in it", { ...QUIET, ingressBytes: { edgesUs: [-9e6, 11e6], values: [0] } }, "quiet"],
  ["half of the window read", { ...QUIET, ingressBytes: steps(1e6, [0]) }, "unknown"],
])("with %s, a port is what it is, and only a quiet one allows an all-clear", (_, counters, activity) => {
  const report = reportWith(rdmaPort(counters));
  expect([report.rdma[0].activity, verdictOf(report).tone]).toEqual([
    activity,
    activity === "quiet" ? "ok" : "warning",
  ]);
});

test.each([
  ["none", 5e6],
  ["some", 3e6],
  ["all", 0],
])("where %s of its traffic passes the hook too, it is counted once", (overlap, extraIngressBytes) => {
  const port = rdmaPort({ ...QUIET, ingressBytes: whole(5e6) }, { overlap, linkBitsPerSecond: 1e8 });
  const report = reportWith(port, { ingress: wave(2000, [], 1000) });
  expect(report.rdma).toMatchObject([{ activity: "busy", extraIngressBytes }]);
  expect(render(report).includes("h1/mlx5_0/1 │")).toBe(overlap !== "all");
});

test.each([
  ["RDMA's", 0, "busy"],
  ["the interface's own", RDMA_LINE, "quiet"],
])("beside light IP over InfiniBand, a burst that is %s is told apart", (_, hookedBurst, activity) => {
  const light = RDMA_LINE / 100;
  const withBurst = (bytes) => Array.from({ length: 2000 }, (_, ms) => light + (ms >= 700 && ms < 708 ? bytes : 0));
  const port = rdmaPort({ ...QUIET, ingressBytes: steps(1000, withBurst(RDMA_LINE)) }, { overlap: "some" });
  expect(reportWith(port, { ingress: Uint32Array.from(withBurst(hookedBurst)) }).rdma).toMatchObject([{ activity }]);
});

test("soft-RoCE on an interface that is not sampled has a row, with no made-up rate", () => {
  const port = rdmaPort(
    { ingressPackets: whole(9000) },
    { overlap: "all", interfaces: ["eth9"], linkBitsPerSecond: null },
  );
  expect(render(reportWith(port))).toMatch(/│~{80}│.*9,000 packets/s);
});

test("TCP's loss on a link that RDMA fills is not blamed on the path", () => {
  const lossy = {
    ingress: wave(2000, [], 5000),
    series: { ingressRetransmitBytes: wave(2000, every(37, 0, 1, 1514)) },
  };
  const messageWith = (port) => reportWith(port, lossy).findings.map(({ message }) => message);
  expect(messageWith(busyRdmaPort())).toEqual([expect.stringContaining("leaves out RDMA on the same link")]);
  for (const port of [rdmaPort(QUIET), busyRdmaPort({ interfaces: [] })])
    expect(messageWith(port)).toEqual([expect.stringContaining("the path or the NIC")]);
});

test("a rack of 92 with 16 ports each fits a screen and an event, and keeps its busy port", () => {
  const ports = (count, make) => Array.from({ length: count }, (_, i) => make({ device: `mlx5_${i}/1` }));
  const many = Object.fromEntries(["ingressPackets", "egressPackets", "markedPackets"].map((name) => [name, whole(0)]));
  const quiet = Array.from({ length: 91 }, (_, i) =>
    hostWith(
      ports(16, (head) => rdmaPort({ ...QUIET, ...many }, head)),
      {},
      `h${i}`,
    ),
  );
  const report = reportOf([...quiet, hostWith(ports(30, busyRdmaPort), {}, "z\x1b[31m")]);
  const lines = render(report, 80).split("\n");
  expect(Math.max(...lines.map(widthOf))).toBeLessThanOrEqual(80);
  expect(lines.join("\n")).toMatch(/15 more RDMA +│ +▓.*And 18 more/s);
  expect(lines.join("")).not.toContain("\x1b");
  const event = fitSummary(summarise(report));
  expect(event.shortened).toEqual(["rdma"]);
  expect(verdictOf(event).headline).toMatch(/^RDMA was busy on 30 ports/);
});
