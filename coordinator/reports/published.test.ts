import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { decodeJson } from "../../base/json.ts";
import { AnalysisSettings } from "../../events/reports/correlation.ts";
import { Report, summarise } from "../../events/reports/report.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import { whyNoDetail } from "../../formats/caveats.ts";
import { burstingSet } from "../../testing/sample-set.fixture.ts";
import { inlineAnalyser } from "./analyse.ts";
import { decodeNote, encodeNote } from "./note.ts";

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

test("a report whose samples a rollback cannot read is shown as published, and says why it has no detail", async () => {
  const { summary: published } = await inlineAnalyser.summary({ scope, samples });
  const newer = Buffer.from(samples[0].data);
  newer.writeUInt32LE(99, 4);
  const request = { scope, samples: [{ host: "a", data: newer }, samples[1]], series: false, published };
  const report = decodeJson(Report, await inlineAnalyser.detail(request));
  expect(summarise(report)).toEqual(published);
  expect(whyNoDetail(report)).toMatch(/format 99/);
});

test("a note always fits its header, and a report that was too large is not said to have expired", async () => {
  const { digest } = await inlineAnalyser.summary({ scope, samples });
  const noise = (n) => createHash("sha512").update(String(n)).digest("hex");
  const peers = Array.from({ length: 1024 }, (_, n) => ({
    address: `fd00::${n}`,
    host: noise(n),
    rack: "r",
    site: null,
  }));
  const text = encodeNote({ scope: { ...scope, peers }, samples: [], digest, logSeqs: [1, 2] });
  expect(text.length).toBeLessThan(60_000);
  expect(decodeNote(text).hostsLeftOut).toBe(true);
  expect(whyNoDetail({ samplesExpired: true, tooLarge: true })).toMatch(/too many hosts/);
});
