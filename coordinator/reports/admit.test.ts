import { deflateRawSync, inflateRawSync } from "node:zlib";
import { expect, test } from "vitest";
import { decodeJson, encodeJson } from "../../base/json.ts";
import { analysisSettings } from "../../config/analysis.ts";
import { Config } from "../../config/config.ts";
import { Evidence } from "../../events/reports/advice.ts";
import { ReportDigest } from "../../events/reports/fleet.ts";
import { ReportSummary } from "../../events/reports/report.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import { seal } from "../../events/samples/envelope.ts";
import { FORMAT_2 } from "../../events/samples/format-2.ts";
import { HEAVY_GRID, heavySet } from "../../simulations/synthetic/heavy.ts";
import { synthesiseHost } from "../../simulations/synthetic/host.ts";
import { planRack } from "../../simulations/synthetic/plan.ts";
import { NotQuickError, QUICK_BYTES } from "./admit.ts";
import { inlineAnalyser } from "./analyse.ts";
import { workerAnalyser } from "./worker-analyser.ts";

const plan = planRack({ seed: 1, rack: "r", hosts: ["a", "b"] });
const settings = analysisSettings(Config.parse({}), []);
const head = { captureId: "c", rack: "r", startUs: 1e15 };

/** Host `a` is ordinary, and `b` delivers `data`. */
function revision(grid, data) {
  const window = { ...grid, startUs: head.startUs };
  const ordinary = encodeSampleSet(synthesiseHost(plan, "a", "c", window));
  const samples = [{ host: "a", data: ordinary }, ...(data ? [{ host: "b", data }] : [])];
  return { scope: { captureId: "c", revision: 1, rack: "r", window, absent: [], settings }, samples };
}

test("a set that would take gigabytes costs its own host alone, and a large report holds up no small one", async () => {
  const analyser = workerAnalyser();
  const order = [];
  const ask = (name, asked) => analyser.summary(asked).then(({ summary }) => order.push(name) && summary);
  const heavy = (...size) => revision(HEAVY_GRID, encodeSampleSet(heavySet({ ...head, host: "b" }, ...size)));
  const [refused, large] = await Promise.all([
    ask("refused", heavy()),
    ask("large", heavy(4, 25)),
    expect(ask("hasty", { ...heavy(4, 25), quickBytes: QUICK_BYTES })).rejects.toThrow(NotQuickError),
    ask("small", { ...revision({ intervalUs: 1000, buckets: 10 }), quickBytes: QUICK_BYTES }),
  ]).finally(analyser.close);
  expect(refused.ports).toMatchObject([{ status: "sampled" }, { host: "b", reasonCode: "too-heavy" }]);
  expect(large.status).toBe("complete");
  expect(order.indexOf("small")).toBeLessThan(order.indexOf("large"));
});

function* numbersIn(value, path = []) {
  if (typeof value === "number") yield path;
  else if (value && typeof value === "object") {
    const entries = Object.entries(value).slice(0, Array.isArray(value) ? 1 : undefined);
    for (const [key, inner] of entries) yield* numbersIn(inner, [...path, key]);
  }
}

test("no figure in one host's set, however absurd, spoils its rack's report", async () => {
  const grid = { intervalUs: 1000, buckets: 200 };
  const set = synthesiseHost(plan, "b", "c", { ...grid, startUs: head.startUs });
  set.ports[0].nic = { dropped: 1, missed: 1, crcErrors: 1 };
  set.clock = { ...set.clock, offsetUs: 1, server: { id: "s", errorUs: 1 } };
  const { head: packed, arrays } = FORMAT_2.write(set);
  const text = inflateRawSync(packed).toString();
  const paths = [...numbersIn(JSON.parse(text))];
  expect(paths.map(String)).toEqual(expect.arrayContaining(["tasks,0,egressBytes", "ports,0,linkBitsPerSecond"]));
  for (const path of paths) {
    for (const value of [1.7e308, -1.7e308, Number.MAX_SAFE_INTEGER, 5e-324, 0.5]) {
      const wild = JSON.parse(text);
      path.slice(0, -1).reduce((inner, key) => inner[key], wild)[path.at(-1)] = value;
      const data = seal(2, deflateRawSync(encodeJson(wild)), arrays);
      const { summary, evidence, digest } = await inlineAnalyser.summary(revision(grid, data));
      const stored = () =>
        [
          [ReportSummary, summary],
          [Evidence, evidence],
          [ReportDigest, digest],
        ].map(([schema, part]) => decodeJson(schema, encodeJson(part)));
      expect(stored, `${path} = ${value}`).not.toThrow();
      const statuses = summary.ports.map(({ status }) => status);
      expect(statuses, `${path} = ${value}`).toEqual([
        "sampled",
        Math.abs(value) > 1e308 ? "missing" : expect.any(String),
      ]);
    }
  }
});
