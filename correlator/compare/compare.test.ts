import { describe, expect, test } from "vitest";
import { summarise } from "../../events/reports/report.ts";
import { comparisonSheet } from "../../formats/comparison.ts";
import { pictureOf } from "../../formats/picture.ts";
import { Random } from "../../simulations/synthetic/random.ts";
import { countingHost, every, host, reportOf, wave } from "../../testing/sets.fixture.ts";
import { changeOf } from "./change.ts";
import { compare } from "./compare.ts";
import { tallyCapture } from "./slices.ts";
import { Tally } from "./tally.ts";

const N = 2000;

/** `rounds` bursts, of which the first `lossy` each lose `lost` packets. */
function receiver(name, { rounds = 20, lossy = rounds, lost = 50, buckets = 4, task = "job", ...rest } = {}) {
  const period = Math.floor(N / rounds);
  const ingress = wave(N, every(period, 5, buckets, 25_000, rounds));
  return countingHost(
    name,
    [{ task, address: "10.0.0.1", ingress, lost: wave(N, every(period, 6, 1, lost, lossy)) }],
    rest,
  );
}
const pair = (a, b) => compare(...[a, b].map((report) => tallyCapture(pictureOf(report))));
const captures = (a, b) => pair(reportOf(a), reportOf(b));
const dead = { host: "h1", ports: [], status: "missing", reasonCode: "no-answer", reason: "It did not answer." };

describe("two captures", () => {
  test("go by packets lost, though a larger share of the bursts is lossy after", () => {
    const result = captures(
      [receiver("h1", { rounds: 50, lost: 40 })],
      [receiver("h1", { rounds: 10, lost: 1, buckets: 20 })],
    );
    expect(result).toMatchObject({
      verdict: "better",
      headline: "B is better: B lost 5 packets a second, and A lost 1,000 packets a second.",
      a: { seconds: 2, lostPacketsPerSecond: 1000, lostPacketsPerGigabyte: 400_000, burstsPerSecond: 25 },
      workloads: [{ workload: "job", a: { lostPacketsPerSecond: 1000 }, b: { lostPacketsPerSecond: 5 } }],
    });
    expect(captures([receiver("h1", { lost: 0 })], [receiver("h1")]).verdict).toBe("worse");
  });

  test("are no different where steady loss differs by a little", () => {
    expect(captures([receiver("h1")], [receiver("h1", { lost: 45 })])).toMatchObject({
      verdict: "same",
      contention: "same",
    });
  });

  test("cannot tell from one lossy burst, however much it lost", () => {
    const { verdict, headline } = captures([receiver("h1", { lossy: 1, lost: 5000 })], [receiver("h1", { lost: 0 })]);
    expect(verdict).toBe("unclear");
    expect(headline).toMatch(/^Too little to tell: .*rule out chance/);
  });

  test("count loss outside bursts", () => {
    const steady = (lost) => [
      countingHost("h1", [
        { task: "web", address: "10.0.0.1", ingress: wave(N, [], 2000), lost: wave(N, every(50, 3, 1, lost)) },
      ]),
    ];
    expect(captures(steady(2), steady(0)).verdict).toBe("better");
  });

  test("do not call it better where the lossy host's agent has died", () => {
    const quiet = receiver("h2", { lost: 0 });
    const result = pair(reportOf([receiver("h1"), quiet]), reportOf([quiet], { absent: [dead] }));
    expect(result).toMatchObject({ verdict: "unclear", contention: "unclear" });
    expect(result.headline).toBe("Too little to tell: h1 lost packets in A, and could not be watched in B.");
  });

  test("say first that a host was not sampled, where it had lost nothing, and are not green", () => {
    const sets = (lost) => [receiver("h2", { lost }), receiver("h3", { lost })];
    const result = pair(reportOf([receiver("h1", { lost: 0 }), ...sets(50)]), reportOf(sets(0), { absent: [dead] }));
    expect(comparisonSheet(result)).toMatchObject({
      tone: "warning",
      headline: expect.stringMatching(/^B is better on the hosts that were sampled: B was not seen to lose/),
    });
  });

  test("do call it better where the job has left a host that is still watched, and say so", () => {
    const idle = host("h1", { ingress: wave(N), port: { sawTcp: false } });
    const web = receiver("h2", { lost: 0, task: "web" });
    const { verdict, headline, caveats } = captures([receiver("h1"), web], [{ ...idle, conversations: [] }, web]);
    expect(verdict).toBe("better");
    expect(headline).toContain("B carried 50% of A's traffic.");
    expect(caveats).toContain("job lost packets in A, and had no traffic in B.");
  });

  test("do not take less traffic for a cure", () => {
    const { verdict, headline } = captures([receiver("h1", { rounds: 40 })], [receiver("h1", { rounds: 10 })]);
    expect(verdict).toBe("unclear");
    expect(headline).toContain("traffic changed as much");
  });

  test("say which of them did not count loss, or has lost its samples", () => {
    const old = host("h1", { tasks: { job: wave(N, every(100, 5, 4)) } });
    expect(captures([receiver("h1")], [old])).toMatchObject({
      headline: "Too little to tell: B did not count lost packets.",
      b: { lostPacketsPerSecond: null },
    });
    const expired = { ...summarise(reportOf([receiver("h1")])), bursts: [], samplesExpired: true };
    expect(pair(expired, reportOf([receiver("h1", { lost: 0 })])).headline).toContain("its samples are gone");
  });

  test("call a lower bound one", () => {
    const { headline } = captures([receiver("h1", { exact: false })], [receiver("h1", { lost: 0, exact: false })]);
    expect(headline).toContain("B was not seen to lose packets, and A lost at least 500");
  });
});

describe("two time ranges", () => {
  const summaries = new Map([0, 50].map((lost) => [lost, summarise(reportOf([receiver("h1", { lost })]))]));
  const range = (...losses) => {
    const tally = new Tally("r1");
    for (const lost of losses) tally.add(summaries.get(lost));
    return tally;
  };

  test("take each capture as one piece of evidence", () => {
    expect(compare(range(50, 50, 50, 50, 50), range(0, 0, 0, 0, 0, 0, 0, 0, 0, 0))).toMatchObject({
      verdict: "better",
      a: { captures: 5, seconds: 10, lostPacketsPerSecond: 500 },
    });
    expect(compare(range(50, 50), range(0, 0, 0, 0, 0)).headline).toContain(
      "A has 2 captures that counted loss, and it takes 5",
    );
    expect(compare(range(50, 0, 0, 50, 0), range(0, 0, 0, 0, 0)).verdict).toBe("unclear");
    expect(compare(range(0, 0, 0, 0, 0), range()).headline).toBe("Too little to tell: B has no capture to compare.");
  });
});

describe("the test of a change", () => {
  /** Loss comes in spells of very unequal size. */
  const verdicts = (spellsInA, spellsInB, [countA, countB]) => {
    const random = new Random(spellsInA, spellsInB, countA, countB);
    const stretch = (spells) => {
      let amount = 0;
      for (let at = random.exponential(1); at < spells; at += random.exponential(1)) amount += random.logNormal(50, 1);
      return { amount, seconds: 1 };
    };
    const side = (spells, length) => Array.from({ length }, () => stretch(spells));
    const changes = Array.from({ length: 600 }, () => changeOf(side(spellsInA, countA), side(spellsInB, countB)));
    return (...some) => changes.filter((change) => some.includes(change)).length / changes.length;
  };
  const SIZES = [
    [5, 5],
    [10, 10],
    [5, 100],
    [100, 100],
  ];

  test.each([0.1, 1, 5])("raises under 2 false alarms in 100, with %d spells a stretch", (spells) => {
    for (const sizes of SIZES) expect(verdicts(spells, spells, sizes)("lower", "higher")).toBeLessThan(0.02);
  });

  test("seldom calls a threefold change no different, and finds it given enough", () => {
    for (const sizes of SIZES) expect(verdicts(3, 1, sizes)("same")).toBeLessThan(0.02);
    expect(verdicts(3, 1, [100, 100])("lower")).toBeGreaterThan(0.95);
  });
});
