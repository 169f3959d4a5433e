import { expect, test } from "vitest";
import { newSettings } from "../events/reports/correlation.ts";
import { analysisSettings } from "./analysis.ts";
import { parseConfig } from "./file.ts";

const settings = (text, switches) => analysisSettings(parseConfig(text, "rackscope.yaml"), switches);

test("an empty file gives the defaults", () => {
  expect(settings("")).toEqual(newSettings());
});

test("the sections are read as people type them", () => {
  const text = `
thresholds: { repair-window: 20 ms, lossy_share: 5%, stall: 2ms }
switches:
  default: { alpha: 1, buffer: 3.6 MB }
  tor-7: { alpha: 1/8, buffer: 400KB }
advice: { captures: 2, expires: 1h }`;
  expect(settings(text)).toMatchObject({
    repairWindowUs: 20_000,
    thresholds: { lossyShare: 0.05, stallUs: 2000, incastFlows: 30 },
    switches: [
      { switch: null, alpha: 1, bufferBytes: 3_600_000 },
      { switch: "tor-7", alpha: 0.125, bufferBytes: 400_000 },
    ],
    advice: { captures: 2, expiresUs: 3_600_000_000, clearAfter: 3 },
  });
  expect(settings(text, ["tor-1"]).switches.map((one) => one.switch)).toEqual([null]);
});

test.each([
  ["switches: { a: { alpha: 1/0, buffer: 1MB } }", /alpha: "1\/0" is not an alpha/],
  ["switches: { a: { alpha: 1, buffer: 3.6 } }", /buffer: Give a size with its unit/],
  ["advice: { captures: 1 }", /captures: Give 2 to 8/],
  ["thresholds: { incastFlow: 9 }", /Did you mean "incastFlows"/],
])("%s is refused", (text, complaint) => {
  expect(() => settings(text)).toThrow(complaint);
});
