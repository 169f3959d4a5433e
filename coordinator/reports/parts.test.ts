import { expect, test } from "vitest";
import { AnalysisSettings } from "../../events/reports/correlation.ts";
import { PARTS } from "../../events/reports/picture.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import { partOf } from "../../formats/picture.ts";
import { synthesiseRack } from "../../simulations/synthetic/host.ts";
import { planRack } from "../../simulations/synthetic/plan.ts";
import { withPods } from "../../simulations/synthetic/pods.ts";
import { busyRdmaPort } from "../../testing/rdma.fixture.ts";
import { countingHost, START_US, wave } from "../../testing/sets.fixture.ts";
import { inlineAnalyser } from "./analyse.ts";

const window = { startUs: START_US, intervalUs: 1000, buckets: 2000 };
const scope = { captureId: "c1", revision: 1, rack: "r1", window, absent: [], settings: AnalysisSettings.parse({}) };

async function reported(samples) {
  const { summary: published } = await inlineAnalyser.summary({ scope, samples });
  const detail = async (part, from = samples) =>
    JSON.parse(
      Buffer.from(await inlineAnalyser.detail({ scope, samples: from, published, series: true, part })).toString(),
    );
  return { whole: await detail(), part: (part, host, from) => detail({ captureId: "c1", part, host }, from) };
}

const encoded = (sets, format) => sets.map((set) => ({ host: set.host, data: encodeSampleSet(set, format) }));
const names = ({ tasks, byBucket }) => byBucket.map((place) => tasks[place]);

test.each([1, 2])("each part, made the short way from format %i, is what the whole report gives", async (format) => {
  const plan = planRack({ seed: 1, rack: "r1", hosts: 5, cause: "noisy-neighbour" });
  const samples = encoded(
    synthesiseRack(plan, "c1", window).map((set) => ({ ...withPods(set, 10), rdma: [busyRdmaPort()] })),
    format,
  );
  const { whole, part } = await reported([...samples, { host: "damaged", data: samples[0].data.slice(0, 99) }]);
  const { host } = whole.bursts[0];
  expect(partOf(whole, { part: "picture" }).rdmaRows?.[4].levels[700]).toBe(format === 1 ? undefined : 160);
  for (const name of ["picture", "series", "bursts", "revision"]) {
    expect(PARTS[name].parse(await part(name, host)), name).toEqual(partOf(whole, { part: name, host }));
  }
  const expected = partOf(whole, { part: "receivers" }).filter((one) => one.host !== "damaged");
  expect((await part("receivers")).map(names)).toEqual(expected.map(names));
});

test("a burst's sender is named by its task, from the sender's own samples", async () => {
  const bytes = wave(2000, [[20, 6]]);
  const sets = [
    countingHost("to", [{ task: "reader", address: "10.0.0.2", ingress: bytes }], { addresses: ["10.0.0.1"] }),
    countingHost("from", [{ task: "writer", address: "10.0.0.1", egress: bytes }], { addresses: ["10.0.0.2"] }),
  ];
  const { part } = await reported(encoded(sets));
  expect(await part("bursts", "to")).toMatchObject([{ senders: [{ host: "from", task: "writer" }] }]);
});

test("where a sample set can no longer be read, the picture says so", async () => {
  const samples = encoded([countingHost("a", [{ task: "t", address: "10.0.0.2", ingress: wave(2000, [[20, 6]]) }])]);
  const { part } = await reported(samples);
  const { report, rows } = await part("picture", undefined, [{ host: "a", data: samples[0].data.slice(0, 99) }]);
  expect([report.unreadable, rows[0].levels]).toEqual([expect.stringContaining("truncated"), []]);
});
