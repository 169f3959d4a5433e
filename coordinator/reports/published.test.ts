import { expect, test } from "vitest";
import { decodeJson } from "../../base/json.ts";
import { AnalysisSettings } from "../../events/reports/correlation.ts";
import { Report, summarise, whyNoDetail } from "../../events/reports/report.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import { burstingSet } from "../../testing/sample-set.fixture.ts";
import { inlineAnalyser } from "./analyse.ts";

const window = { startUs: 1e15, intervalUs: 1000, buckets: 20 };
const scope = { captureId: "c", revision: 1, rack: "r", window, absent: [], settings: AnalysisSettings.parse({}) };
const samples = ["a", "b"].map((host) => ({ host, data: encodeSampleSet(burstingSet({ ...scope, host })) }));
const show = async (published) =>
  decodeJson(Report, await inlineAnalyser.detail({ scope, samples, series: true, published }));

test("a report stays as it was published, whatever today's rules make of its samples", async () => {
  const { summary } = await inlineAnalyser.summary({ scope, samples });
  const finding = { kind: "old", severity: "info", strength: "overlap", message: "m", nextStep: "n" };
  const published = {
    ...summary,
    burstCounts: { all: 7, contended: 7, lossy: 7 },
    ports: summary.ports.map((port) => ({ ...port, burstCount: 99 })),
    findings: [{ ...finding, hosts: [], evidence: {} }],
  };
  const report = await show(published);
  expect(summarise(report)).toEqual(published);
  expect([report.bursts.length, report.ports[1].series.ingressBytes.length]).toEqual([2, 20]);
});

test("lists that were cut to fit the event are whole again", async () => {
  const { summary } = await inlineAnalyser.summary({ scope, samples });
  const cut = { ...summary, ports: summary.ports.slice(0, 1), findings: [], shortened: ["ports", "findings"] };
  expect(summarise(await show(cut))).toEqual(summary);
});

test("a report that was too large is not said to have expired", () => {
  expect(whyNoDetail({ tooLarge: true })).toMatch(/too many hosts/);
});
