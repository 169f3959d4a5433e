import { describe, expect, test } from "vitest";
import { clock, every, host, LINE, reportOf, wave } from "../../testing/sets.fixture.ts";

const N = 2000;
const findings = (sets, settings) => reportOf(sets, { settings }).findings;
const kinds = (sets, settings) => findings(sets, settings).map((finding) => finding.kind);
const hosts = (count, make) => Array.from({ length: count }, (_, i) => host(`h${i + 1}`, make(i)));
const resent = (spans) => ({ ingressRetransmitBytes: wave(N, spans) });
const rounds = wave(N, every(100, 20, 6));
const roundLoss = resent(every(100, 27, 1, 6000));

describe("self-contention", () => {
  test("bursts in step rest on overlap, until marks or loss confirm them", () => {
    const rack = (series) => hosts(4, () => ({ tasks: { train: rounds }, series }));
    const shared = { kind: "self-contention", culprit: "train", hosts: ["h1", "h2", "h3", "h4"] };
    expect(findings(rack())).toMatchObject([
      { ...shared, severity: "warning", strength: "overlap", evidence: { maxPorts: 4, episodes: 20 } },
    ]);
    expect(findings(rack({ ingressEcnBytes: rounds }))).toMatchObject([{ severity: "warning", strength: "confirmed" }]);
    expect(findings(rack(roundLoss))).toMatchObject([{ severity: "critical", evidence: { lossyBursts: 80 } }]);
  });

  test("jobs of one workload count as one, and the message names them", () => {
    const array = hosts(3, (i) => ({ tasks: { [`slurm:${31 + i}`]: rounds } }));
    for (const { tasks } of array) tasks[0].workload = "slurm:ml/train";
    expect(findings(array)).toMatchObject([
      {
        culprit: "slurm:ml/train",
        message: expect.stringMatching(/^slurm:ml\/train \(slurm:31, slurm:32 and slurm:33\) bursts/),
      },
    ]);
  });

  test("the same bursts, staggered, are healthy", () => {
    expect(kinds(hosts(8, (i) => ({ tasks: { train: wave(N, every(100, i * 12, 14)) } })))).toEqual([]);
  });

  test("two hosts are enough only with loss, or a lower threshold", () => {
    const pair = (series) => hosts(2, () => ({ tasks: { train: rounds }, series }));
    expect(kinds(pair())).toEqual([]);
    expect(kinds(pair(roundLoss))).toEqual(["self-contention"]);
    expect(kinds(pair(), { thresholds: { contendingPorts: 2 } })).toEqual(["self-contention"]);
  });

  test("a moment or two together is no habit", () => {
    expect(kinds(hosts(3, () => ({ tasks: { web: wave(N, every(700, 100, 1, 8000, 2), 6000) } })))).toEqual([]);
  });

  test("ports that never pause contend too", () => {
    expect(findings(hosts(4, () => ({ tasks: { copy: wave(N, [], LINE) } })))).toMatchObject([
      { culprit: "copy", evidence: { meanPorts: 4 } },
    ]);
  });

  test("a steady task is not blamed although it receives most of each burst", () => {
    const tasks = { steady: wave(N, [], 12_000), spiky: wave(N, every(100, 20, 6, 6000)) };
    expect(findings(hosts(4, () => ({ tasks })))).toMatchObject([{ culprit: "spiky" }]);
  });

  test("traffic of no task accuses nobody, and loose clocks are owned up to", () => {
    const [finding] = findings(hosts(4, () => ({ ingress: rounds, clock: clock(5000) })));
    expect(finding).toMatchObject({ kind: "unattributed-contention", message: expect.stringContaining("too loose") });
    expect(finding.culprit).toBeUndefined();
  });
});

describe("noisy-neighbour", () => {
  const culprit = (rest = {}) => host("big", { tasks: { backup: wave(N, every(200, 10, 30)) }, ...rest });
  const victim = (lostAt) =>
    host("small", { tasks: { shop: wave(N, every(100, 20, 2)) }, series: resent(every(200, lostAt, 1, 3000)) });

  test("the victim loses packets only when the culprit bursts", () => {
    expect(findings([culprit(), victim(23)])).toMatchObject([
      {
        kind: "noisy-neighbour",
        culprit: "backup",
        victim: "shop",
        hosts: ["big", "small"],
        evidence: { harmedShare: 1, harmedShareAlone: 0 },
      },
    ]);
  });

  test("the bursts that repair that loss do not count in the culprit's favour", () => {
    const shop = wave(N, [...every(100, 20, 2), ...every(200, 43, 1)]);
    const repairing = host("small", {
      tasks: { shop },
      series: resent([...every(200, 23, 1, 3000), ...every(200, 43, 1, 3000)]),
    });
    expect(findings([culprit(), repairing])).toMatchObject([{ victim: "shop", evidence: { harmedShareAlone: 0 } }]);
  });

  test("ECN marks show harm too, as a warning", () => {
    const series = { ingressEcnBytes: wave(N, every(200, 20, 2)) };
    expect(findings([culprit(), host("small", { tasks: { shop: wave(N, every(100, 20, 2)) }, series })])).toMatchObject(
      [{ kind: "noisy-neighbour", victim: "shop", severity: "warning", evidence: { lossyBursts: 0 } }],
    );
  });

  test("a neighbour that is no heavier is not blamed", () => {
    expect(kinds([culprit({ tasks: { backup: wave(N, every(200, 20, 2)) } }), victim(23)])).toEqual([]);
  });

  test("loss at other times, or across switches, is not the neighbour's", () => {
    expect(kinds([culprit(), victim(123)])).toEqual([]);
    expect(kinds([culprit({ port: { switch: "other" } }), victim(23)])).toEqual([]);
  });

  test("a victim that never bursts is not taken for a bad path", () => {
    const trickle = host("small", { tasks: { shop: wave(N, [], 3000) }, series: resent(every(200, 35, 1, 3000)) });
    expect(findings([culprit(), trickle])).toMatchObject([
      { kind: "noisy-neighbour", culprit: "backup", victim: "shop" },
    ]);
    expect(kinds([trickle])).toEqual(["path-loss"]);
  });

  test("one whose bursts lose packets only beside others' is not blamed for its own port's queue", () => {
    const shop = wave(N, every(100, 20, 6));
    const tasks = { shop, web: shop.map((bytes) => (bytes ? 0 : 5000)) };
    const shared = host("small", { tasks, series: resent(every(200, 27, 1, 6000)) });
    const culprits = (others) => findings([shared, ...others]).map((finding) => finding.culprit);
    expect(culprits([])).toEqual(["shop"]);
    expect(culprits(hosts(1, () => ({ ingress: wave(N, every(200, 20, 6)) })))).toEqual([]);
    expect(culprits(hosts(3, () => ({ ingress: shop })))).not.toContain("shop");
  });

  test("a victim on the culprit's own port shows by its rate", () => {
    const shared = () => ({
      tasks: { train: rounds, web: rounds.map((bytes) => (bytes ? 0 : 5000)) },
      series: roundLoss,
    });
    expect(findings(hosts(1, shared))).toMatchObject([{ kind: "noisy-neighbour", culprit: "train", victim: "web" }]);
    expect(findings(hosts(4, shared))).toMatchObject([{ kind: "self-contention", culprit: "train", victim: "web" }]);
  });
});

describe("incast", () => {
  const receiver = (flows, series) => [host("a", { tasks: { query: rounds }, series: { flows, ...series } })];
  const fanIn = wave(N, every(100, 20, 6, 38), 2);

  test("many flows at once, with loss, give their count", () => {
    expect(findings(receiver(fanIn, roundLoss))).toMatchObject([
      { kind: "incast", culprit: "query", evidence: { flows: 40 } },
    ]);
  });

  test("marks alone confirm one, and a full sketch is a lower bound", () => {
    expect(findings(receiver(wave(N, every(100, 20, 6, 710)), { ingressEcnBytes: rounds }))).toMatchObject([
      { severity: "warning", message: expect.stringContaining("over 710 flows"), evidence: { flowsSaturated: true } },
    ]);
  });

  test("retransmits that wait for a timeout are not taken for a bad path", () => {
    const late = resent([...every(100, 27, 1, 6000), ...every(100, 60, 1, 6000), ...every(100, 80, 1, 3000)]);
    expect(kinds(receiver(fanIn, late))).toEqual(["incast"]);
  });

  test("flows that do no harm, or are always there, are not one", () => {
    expect(kinds(receiver(fanIn))).toEqual([]);
    expect(kinds(receiver(wave(N, [], 40), roundLoss))).toEqual([]);
  });
});

describe("loss at low utilisation", () => {
  const quiet = (nic, count = 50) => [
    host("a", { ingress: wave(N, [], 5000), series: resent(every(37, 0, 1, 1514, count)), port: { nic } }),
  ];
  const counters = { dropped: 0, missed: 0, crcErrors: 0 };

  test("is the NIC's where its counters agree, and the path's otherwise", () => {
    expect(findings(quiet({ ...counters, crcErrors: 48 }))).toMatchObject([
      { kind: "nic-loss", hosts: ["a"], evidence: { utilisation: 0.2, crcErrors: 48 } },
    ]);
    expect(findings(quiet({ ...counters, dropped: 2 }))).toMatchObject([
      { kind: "path-loss", evidence: { nicChecked: true } },
    ]);
    expect(findings(quiet(null))).toMatchObject([{ kind: "path-loss", evidence: { nicChecked: false } }]);
  });

  test("the path's must reach the threshold's share of the bytes", () => {
    // 50 frames in 10 MB are 0.76%.
    expect(kinds(quiet(counters), { thresholds: { quietLossShare: 0.007 } })).toEqual(["path-loss"]);
    expect(kinds(quiet(counters), { thresholds: { quietLossShare: 0.008 } })).toEqual([]);
  });

  test("a few retransmits are TCP's own", () => {
    expect(kinds(quiet(counters, 4))).toEqual([]);
  });
});

describe("stalled-host", () => {
  const stalled = wave(N, [[540, 1, 40 * 8000]], 8000).fill(0, 500, 540);

  test("silence, then a spike above line rate", () => {
    expect(findings([host("a", { ingress: stalled })])).toMatchObject([
      { kind: "stalled-host", hosts: ["a"], evidence: { startBucket: 500, silenceUs: 40_000 } },
    ]);
  });

  test("the silence must reach the threshold", () => {
    const after = (stallUs) => kinds([host("a", { ingress: stalled })], { thresholds: { stallUs } });
    expect([after(40_000), after(40_001)]).toEqual([["stalled-host"], []]);
  });

  test("retransmits or missed packets confirm it", () => {
    const strength = (rest) => findings([host("a", { ingress: stalled, ...rest })])[0].strength;
    expect(strength({})).toBe("overlap");
    expect(strength({ series: resent([[541, 1, 3000]]) })).toBe("confirmed");
    expect(strength({ port: { nic: { dropped: 0, missed: 9, crcErrors: 0 } } })).toBe("confirmed");
  });

  test("its false bursts accuse no workload", () => {
    expect(new Set(kinds(hosts(5, () => ({ tasks: { web: stalled } }))))).toEqual(new Set(["stalled-host"]));
  });

  test("an idle port's spikes, and offload's, are not stalls", () => {
    expect(kinds([host("a", { ingress: wave(N, every(100, 90, 1, 300_000)) })])).toEqual([]);
    expect(kinds([host("a", { ingress: wave(N, [[510, 1, 64_000]], 8000).fill(0, 500, 510) })])).toEqual([]);
  });
});

test("a queue's share is αB / (1 + αS), from the switch's own entry or else the default", () => {
  const rack = hosts(5, () => ({ tasks: { train: rounds } }));
  const fallback = { switch: null, alpha: 1, bufferBytes: 3_600_000 };
  const share = (switches) => findings(rack, { switches }).find(({ kind }) => kind === "buffer-share")?.evidence;
  expect(share([])).toBeUndefined();
  expect(share([fallback])).toMatchObject({ queues: 5, queueBytes: 600_000, aloneBytes: 1_800_000 });
  expect(share([fallback, { switch: "r1", alpha: 2, bufferBytes: 1_100_000 }])).toMatchObject({ queueBytes: 200_000 });
});

describe("a fault is not laid on the buffer", () => {
  const nic = (counters) => ({ nic: { dropped: 0, missed: 0, crcErrors: 0, ...counters } });
  const switches = [{ switch: null, alpha: 1, bufferBytes: 3_600_000 }];

  test("a NIC that accounts for the loss in bursts clears their workload", () => {
    // Each port resends 80 frames.
    const rack = (counters) => hosts(4, () => ({ tasks: { train: rounds }, series: roundLoss, port: nic(counters) }));
    const blame = (counters) => findings(rack(counters)).map(({ kind, strength }) => `${kind} ${strength}`);
    const cleared = [...Array(4).fill("nic-loss confirmed"), "self-contention overlap"];
    expect(blame({ crcErrors: 80 })).toEqual(cleared);
    expect(blame({ missed: 80 })).toEqual(cleared);
    expect(blame({ crcErrors: 10, dropped: 500 })).toEqual(["self-contention confirmed"]);
  });

  test("a bad cable shows on a port that is never quiet", () => {
    const busy = { ingress: wave(N, [], 20_000), series: resent(every(10, 0, 1, 1514)), port: nic({ crcErrors: 200 }) };
    expect(findings([host("a", busy)])).toMatchObject([
      { kind: "nic-loss", message: expect.not.stringContaining("outside"), evidence: { utilisation: 0.8 } },
    ]);
  });

  test("counters that could not be read do not clear the NIC", () => {
    const port = nic({ dropped: null, missed: null, crcErrors: null });
    const quiet = host("a", { ingress: wave(N, [], 5000), series: resent(every(37, 0, 1, 1514)), port });
    expect(findings([quiet])).toMatchObject([{ kind: "path-loss", evidence: { nicChecked: false } }]);
  });

  test("a bad path's loss confirms nothing about the buffer", () => {
    const train = wave(N, every(100, 20, 6, 20_000), 2000);
    const rack = hosts(4, () => ({ tasks: { train }, series: resent(every(5, 0, 1, 1514)) }));
    expect(findings(rack, { switches })).toMatchObject([
      { kind: "path-loss" },
      { kind: "self-contention", strength: "overlap", message: expect.stringContaining("hides any loss") },
      { kind: "buffer-share", strength: "overlap", evidence: { lossyBursts: null } },
    ]);
  });

  test("neither false bursts nor a stray retransmit shrink a queue's share", () => {
    const stalled = wave(N, [[540, 1, 40 * 8000]], 8000).fill(0, 500, 540);
    const stalls = hosts(5, () => ({ ingress: stalled }));
    expect(kinds(stalls, { switches })).not.toContain("buffer-share");
    const pair = (bytes) => hosts(2, () => ({ ingress: wave(N, [[20, 6]]), series: resent([[27, 1, bytes]]) }));
    expect(kinds(pair(100), { switches })).not.toContain("buffer-share");
    expect(kinds(pair(6000), { switches })).toContain("buffer-share");
  });
});
