import { describe, expect, test } from "vitest";
import { AnalysisSettings } from "../../events/reports/correlation.ts";
import { summarise } from "../../events/reports/report.ts";
import { renderReport } from "../../formats/terminal.ts";
import { countingHost, every, host, reportOf, START_US, wave } from "../../testing/sets.fixture.ts";
import { correlate } from "../correlate.ts";

const N = 2000;
const BUFFER = { switches: [{ switch: null, alpha: 1, bufferBytes: 400_000 }] };

/** In each round `buckets` × 25 KB arrive, and `lost` packets do not. */
function receiver(name, { buckets = 8, lost = 100, flows = 40, rounds = 10, senders = 1, resent = 0, ...rest } = {}) {
  const during = (value) => wave(N, every(200, 20, buckets, value, rounds));
  const once = (value) => wave(N, every(200, 20 + buckets - 1, 1, value, rounds));
  const talks = Array.from({ length: senders }, (_, i) => ({
    task: "job",
    address: `10.0.0.${i + 1}`,
    ingress: during(25_000 / senders),
    lost: once(i === 0 ? lost : 0),
  }));
  return countingHost(name, talks, { series: { flows: during(flows), ingressRetransmitBytes: once(resent) }, ...rest });
}
const job = (count, traits) => Array.from({ length: count }, (_, i) => receiver(`h${i + 1}`, traits));
const worst = (sets, settings) => reportOf(sets, { settings }).findings[0];

describe("an incast", () => {
  test("needs the queue that its loss and the margin would have taken, or senders who fit", () => {
    // 200 KB arrive and 151 KB are lost. A fifth more is 422 KB, for a queue of 200 KB, and 5% of the excess may stay.
    const { kind, remedy } = worst([receiver("h1", { senders: 20 })], BUFFER);
    expect(kind).toBe("incast");
    expect(remedy).toMatchObject({
      estimate: true,
      moreQueueBytes: 211_000,
      senders: { share: 0.5, atOnce: 10, of: 20 },
    });
    expect(remedy.hosts).toBeUndefined();
    expect(remedy.message).toBe(
      "Either asking at most 10 of the 20 senders at a time, or 211 KB more queue for the port of h1, would have been enough.",
    );
  });

  test("gives a share where the senders cannot be counted, and says what it took the queue for", () => {
    const { remedy } = worst([receiver("h1")]);
    expect(remedy.senders).toEqual({ share: 0.41, atOnce: null, of: null });
    expect(remedy.message).toContain("at most 41% of the senders");
    expect(remedy.assumptions.join(" ")).toMatch(/20% larger.*1,000 packets.*Configure the switch's buffer/);
  });

  test("does not take repairs for room in the queue", () => {
    // The second has 150 KB more arrive, which is what it lost.
    const [later, inTime] = [{}, { buckets: 14, resent: 100_000 }].map((one) => worst([receiver("h1", one)]).remedy);
    expect(inTime.moreQueueBytes / later.moreQueueBytes).toBeCloseTo(1, 1);
  });

  test("is not sized by one odd burst", () => {
    const odd = receiver("h1");
    odd.ports[0].series.lostPackets[27] += 40;
    expect(worst([odd]).remedy.moreQueueBytes / worst([receiver("h1")]).remedy.moreQueueBytes).toBeLessThan(1.03);
  });
});

describe("a collocated job", () => {
  test("moves hosts until each queue's share holds a burst", () => {
    // 50 KB arrive and 15 KB are lost, so 78 KB must fit: 400 KB gives each of 4 ports 80 KB, and each of 5 only 67 KB.
    const { kind, remedy } = worst(job(8, { buckets: 2, lost: 10 }), BUFFER);
    expect(kind).toBe("self-contention");
    expect(remedy.hosts).toEqual({ move: 4, of: 8 });
    expect(remedy.message).toMatch(/^Either moving 4 of job's 8 hosts .* for each of the 8 ports/);
    expect(remedy.assumptions.at(-1)).toMatch(/^No other switch gets more than 4 of them/);
  });

  test("is not told to move where one host alone would overflow", () => {
    const { remedy } = worst(job(4, { buckets: 3, lost: 100 }), BUFFER);
    expect(remedy.hosts).toBeUndefined();
    expect(remedy.message).toMatch(/^\d+ KB more queue/);
  });
});

describe("there is no estimate", () => {
  const longFlows = { buckets: 5, lost: 20, flows: 2 };
  const oldSet = (name) =>
    host(name, {
      tasks: { job: wave(N, every(200, 20, 4)) },
      series: { flows: wave(N, every(200, 20, 4, 40)), ingressRetransmitBytes: wave(N, every(200, 23, 1, 20_000)) },
    });

  test.each([
    ["for two overflows, on however many ports", job(8, { rounds: 2 })],
    ["for a few packets", job(4, { buckets: 2, lost: 1, rounds: 4 })],
    ["where nothing was lost", job(4, { lost: 0 })],
    ["where loss is known only by holes in the sequence", job(4, { exact: false })],
    ["where it is known only by retransmits", ["h1", "h2", "h3"].map(oldSet)],
    ["for long flows into a queue of unknown size", job(4, longFlows)],
    ["for a transfer that would fill any queue", job(4, { ...longFlows, buckets: 100 }), BUFFER],
    ["where the configured queue had room", job(4), { switches: [{ switch: null, alpha: 1, bufferBytes: 16e6 }] }],
  ])("%s", (_, sets, settings) => {
    const finding = worst(sets, settings);
    expect(finding.kind).toBe("self-contention");
    expect(finding).not.toHaveProperty("remedy");
  });

  test("but long flows get one once the buffer is configured", () => {
    expect(worst(job(4, longFlows), BUFFER).remedy.hosts).toEqual({ move: 3, of: 4 });
  });

  test("in a revision that was logged before there were any, so its hash stands", () => {
    const sets = [receiver("h1")];
    const window = { startUs: START_US, intervalUs: 1000, buckets: N };
    const scope = {
      captureId: "c1",
      revision: 1,
      rack: "r1",
      window,
      absent: [],
      settings: AnalysisSettings.parse({}),
    };
    const now = summarise(reportOf(sets));
    expect(now.findings[0].remedy).toBeDefined();
    const without = JSON.stringify(now, (key, value) => (key === "remedy" ? undefined : value));
    expect(JSON.stringify(summarise(correlate(scope, sets)))).toBe(without);
  });
});

test("the terminal calls it an estimate, and says what it assumes", () => {
  const text = renderReport(reportOf([receiver("h1")]), { columns: 160, colour: false });
  expect(text).toMatch(/Next: .*\n {4}Estimate: Either asking .*\n {4}It assumes: Later bursts/);
});
