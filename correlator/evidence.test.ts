import { expect, test } from "vitest";
import { Evidence } from "../events/reports/advice.ts";
import { clock, every, host, reportOf, START_US, wave } from "../testing/sets.fixture.ts";
import { evidenceOf } from "./evidence.ts";

const rounds = wave(2000, every(100, 20, 6));
const absent = [{ host: "dead", ports: [], status: "missing", reasonCode: "silent", reason: "No answer." }];
const evidence = (rest) =>
  Evidence.parse(
    evidenceOf(
      reportOf(
        ["a", "b", "c"].map((name) => host(name, { tasks: { train: rounds }, ...rest })),
        { absent },
      ),
    ),
  );

test("loss weighs more than marks, and contention alone nothing", () => {
  const lossy = evidence({ series: { ingressRetransmitBytes: wave(2000, every(100, 27, 1, 6000)) } });
  expect(lossy).toMatchObject({
    startUs: START_US,
    hosts: ["a", "b", "c", "dead"],
    workloads: [{ workload: "train", weight: 1, hostCount: 3, lossyBursts: 60 }],
  });
  expect(evidence({ series: { ingressEcnBytes: rounds } }).workloads[0].weight).toBe(0.5);
  expect(evidence({}).workloads[0].weight).toBe(0);
});

test("a capture that could not have shown contention clears nobody", () => {
  expect(evidence({ clock: clock(null) }).workloads).toEqual([]);
});

test("a noisy neighbour is advised against, with its victim, and an incast is not", () => {
  const weighed = (sets) => evidenceOf(reportOf(sets)).workloads.filter(({ weight }) => weight > 0);
  const lost = { ingressRetransmitBytes: wave(2000, every(200, 27, 1, 6000)) };
  const backup = host("a", { tasks: { backup: wave(2000, every(200, 10, 30)) } });
  expect(weighed([backup, host("b", { tasks: { shop: rounds }, series: lost })])).toMatchObject([
    { workload: "backup", weight: 1, victims: ["shop"] },
  ]);
  const incast = [
    host("b", { tasks: { shop: rounds }, series: { ...lost, flows: wave(2000, every(100, 20, 6, 40)) } }),
  ];
  expect(reportOf(incast).findings).toMatchObject([{ kind: "incast", strength: "confirmed" }]);
  expect(weighed(incast)).toEqual([]);
});
