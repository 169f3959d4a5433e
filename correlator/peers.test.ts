import { describe, expect, test } from "vitest";
import { renderReport } from "../formats/terminal.ts";
import { countingHost, every, host, reportOf, wave } from "../testing/sets.fixture.ts";

const rounds = (bytes) => wave(2000, every(100, 20, 6, bytes));
const losing = (packets, at = 22) => wave(2000, every(100, at, 1, packets));
const receiver = (talks, rest) => countingHost("rx", talks, { addresses: ["10.0.0.1"], ...rest });
const sender = (name, address, sent) =>
  countingHost(
    name,
    Object.entries(sent).map(([task, egress]) => ({ task, address: "10.0.0.1", egress })),
    { addresses: [address] },
  );
const from = (address, bytes = 25_000) => ({ task: "db", address, ingress: rounds(bytes) });
const sendersOf = (sets, scope) => reportOf(sets, scope).bursts[0].senders;

describe("senders", () => {
  test("a burst lists its five largest, largest first", () => {
    const talks = [1, 2, 3, 4, 5, 6].map((n) => from(`10.9.0.${n}`, n * 1000));
    expect(sendersOf([receiver(talks)]).map(({ address, bytes }) => [address, bytes])).toEqual(
      [6, 5, 4, 3, 2].map((n) => [`10.9.0.${n}`, n * 6000]),
    );
  });

  test("an address becomes a host, and a task only where no other can have sent much of the burst", () => {
    const named = (sent) => sendersOf([receiver([from("10.0.0.2")]), sender("tx", "10.0.0.2", sent)])[0];
    expect(named({ shuffle: rounds(24_000), ssh: rounds(1000) })).toMatchObject({
      host: "tx",
      rack: "r1",
      task: "shuffle",
    });
    expect(named({ shuffle: rounds(15_000), backup: rounds(10_000) })).toMatchObject({ host: "tx", task: null });
    expect(named({ unattributed: rounds(25_000) })).toMatchObject({ host: "tx", task: null });
  });

  test("a task that sends more in all is not taken for a burst's sender", () => {
    const [steady, once] = [wave(2000, [], 3000), wave(2000, [[500, 4, 22_000]])];
    const talks = [
      { task: "reduce", address: "10.0.0.2", ingress: once },
      { task: "store", address: "10.0.0.2", ingress: steady },
      { task: "sshd", address: "10.0.0.2", ingress: wave(2000, [], 50) },
    ];
    const report = reportOf([receiver(talks), sender("tx", "10.0.0.2", { backup: steady, shuffle: once })]);
    expect(report.bursts[0].senders).toMatchObject([{ task: "shuffle" }]);
    const peerOf = (name) => report.tasks.find(({ task }) => task === name).peers[0].task;
    expect(["reduce", "store", "sshd"].map(peerOf)).toEqual(["shuffle", "backup", null]);
  });

  test("a burst that waited in a queue is named too, but not one that was sent before the window", () => {
    const ingress = wave(2000, [[0, 4], ...every(100, 150, 6, 25_000, 9)]);
    const talks = [{ task: "db", address: "10.0.0.2", ingress, lost: ingress.map((bytes) => bytes / 5000) }];
    const tx = sender("tx", "10.0.0.2", { shuffle: wave(2000, every(100, 120, 6, 25_000, 9)) });
    const { bursts, findings } = reportOf([
      receiver(talks, { series: { flows: ingress.map((bytes) => bytes / 250) } }),
      tx,
    ]);
    expect(bursts.slice(0, 2).map(({ senders }) => senders[0].task)).toEqual([null, "shuffle"]);
    expect(findings).toMatchObject([{ kind: "incast", senders: [{ task: "shuffle" }] }]);
  });

  test("a host in another rack is named from what its agent announced", () => {
    const peers = [{ address: "10.9.0.1", host: "far", rack: "r9", site: "chi" }];
    expect(sendersOf([receiver([from("10.9.0.1")])], { peers })).toMatchObject([{ ...peers[0], task: null }]);
  });

  test("an address that two hosts have names neither", () => {
    const twins = ["a", "b"].map((name) => sender(name, "172.17.0.2", { job: rounds(25_000) }));
    expect(sendersOf([receiver([from("172.17.0.2")]), ...twins])).toMatchObject([{ host: null, task: null }]);
  });
});

describe("loss", () => {
  const steady = { task: "web", address: "10.9.0.2", ingress: wave(2000, [], 1000) };

  test("belongs to the task that lost the packets, not to the one that burst", () => {
    const report = reportOf([receiver([from("10.9.0.1"), { ...steady, lost: losing(4) }])]);
    expect(Object.fromEntries(report.tasks.map(({ task, lostPackets }) => [task, lostPackets]))).toEqual({
      db: 0,
      web: 80,
    });
    expect(report.tasks[1].peers).toMatchObject([{ address: "10.9.0.2", lostPackets: 80 }]);
    expect(report.findings).toMatchObject([{ kind: "noisy-neighbour", culprit: "db", victim: "web" }]);
  });

  test("counts outside bursts too, where it makes no burst lossy", () => {
    const report = reportOf([receiver([from("10.9.0.1"), { ...steady, lost: losing(1, 70) }])]);
    expect([report.ports[0].loss.packets, report.burstCounts.lossy]).toEqual([20, 0]);
  });

  test("a retransmit is no loss, but in a sample set that has nothing better", () => {
    const series = { ingressRetransmitBytes: losing(6000) };
    const now = reportOf([receiver([from("10.9.0.1")], { series })]);
    const old = reportOf([host("rx", { tasks: { db: rounds(25_000) }, series })]);
    expect([now.burstCounts.lossy, old.burstCounts.lossy]).toEqual([0, 20]);
    expect(old.ports[0]).toMatchObject({ loss: null, lossRule: "retransmits" });
    expect(renderReport(old, { columns: 200, colour: false })).toContain("lossy where a retransmit arrived");
  });

  test("a lower bound says that it is one", () => {
    const report = reportOf([receiver([{ ...from("2001:db8::1"), lost: losing(3) }], { exact: false })]);
    expect(report.ports[0].loss).toMatchObject({ packets: 60, exact: false });
    expect(renderReport(report, { columns: 200, colour: false })).toMatch(/at least 60.*\ndb +≥60 /s);
    expect(report.tasks).toMatchObject([{ lostPackets: 60, lossExact: false }]);
  });

  test("a path's victim is whoever lost packets outside the bursts", () => {
    const batch = {
      task: "batch",
      address: "10.9.0.1",
      ingress: wave(2000, [[520, 4]]),
      lost: wave(2000, [[520, 4, 20]]),
    };
    const { findings } = reportOf([receiver([batch, { ...steady, lost: wave(2000, every(50, 5, 1, 1)) }])]);
    expect(findings).toMatchObject([
      { kind: "path-loss", victim: "web", victims: [{ workload: "web", lostPackets: 40 }] },
    ]);
  });

  test("a few lost acknowledgements accuse no path", () => {
    const lost = wave(2000, every(200, 5, 1, 1));
    const kinds = (series) => reportOf([receiver([{ ...steady, lost }], { series })]).findings.map(({ kind }) => kind);
    expect([kinds({}), kinds({ lostAcknowledgements: lost })]).toEqual([["path-loss"], []]);
  });

  test("a single incast names its senders, and its receiver as the victim", () => {
    const once = (value) => wave(2000, [[500, 4, value]]);
    const talks = [{ task: "db", address: "10.0.0.2", ingress: once(25_000), lost: once(10) }];
    const sets = [
      receiver(talks, { series: { flows: once(100) } }),
      sender("tx", "10.0.0.2", { shuffle: once(25_000) }),
    ];
    expect(reportOf(sets).findings).toMatchObject([
      { kind: "incast", victim: "db", senders: [{ host: "tx", task: "shuffle" }], evidence: { lostPackets: 40 } },
    ]);
  });
});
