import fc from "fast-check";
import { expect, test } from "vitest";
import { Advice } from "../events/reports/advice.ts";
import { AnalysisSettings } from "../events/reports/correlation.ts";
import { AdviceState, asOf, foldAdvice } from "./advice.ts";

const HOUR_US = 3_600_000_000;
/** Loss, ECN marks, there but harmless, mostly moved away, and gone. */
const SEEN = { L: [1, 8], e: [0.5, 8], ".": [0, 8], m: [0, 2], _: undefined };

function evidence(hour, letter, revision = 1, workload = "train") {
  const [weight, hostCount] = SEEN[letter] ?? [];
  const workloads = hostCount
    ? [{ workload, weight, hostCount, lossyBursts: letter === "L" ? 10 : 0, victims: weight ? ["shop"] : [] }]
    : [];
  return { captureId: `c${hour}`, revision, rack: "r1", startUs: hour * HOUR_US, hosts: ["a", "b"], workloads };
}

/** The advice after each, with the state stored and read back in between. */
function fold(all, advice = {}) {
  let stored;
  return all.map((one) => {
    const result = foldAdvice(stored && AdviceState.parse(JSON.parse(stored)), one, AnalysisSettings.parse({ advice }));
    stored = JSON.stringify(result.state);
    return Advice.parse(result.advice);
  });
}

const shown = (advices) => advices.map(({ spread }) => (spread.length > 0 ? "A" : "-")).join("");
const hourly = (letters) => [...letters].map((letter, hour) => evidence(hour, letter));

test.each([
  ["it takes several captures", "LLL", "--A"],
  ["contention alone never earns it", "......", "------"],
  ["marks take more captures than loss", "eeee", "---A"],
  ["it does not flap", "LLL.L..L.L", "--AAAAAAAA"],
  ["harmless captures clear it, and it has to be earned again", "LLL...LLL", "--AAA---A"],
  ["harm that is far apart does not add up", "L...L...L", "---------"],
  ["it holds while the workload is away, until it expires", "LLLm_m___L", "--AAAAAA--"],
])("%s", (_, captures, expected) => {
  expect(shown(fold(hourly(captures)))).toBe(expected);
});

test("picked captures count only when they are well apart", () => {
  const minutely = (letters, picked = true) =>
    [...letters].map((letter, minute) => ({
      ...evidence(minute / 60, letter),
      captureId: `m${minute}`,
      startUs: minute * 60e6,
      ...(picked && { picked }),
    }));
  expect(shown(fold(minutely("L".repeat(21))))).toBe(`${"-".repeat(20)}A`);
  expect(shown(fold(minutely("LLL", false)))).toBe("--A");
  expect(shown(fold(minutely("L.L.L..."), { apartUs: 120e6 }))).toBe("----AAAA");
});

test("a capture that was dated in the future does not hold off advice", () => {
  const settings = AnalysisSettings.parse({});
  let state;
  const advices = [evidence(100, "L"), ...hourly("LLL")].map((one) => {
    const result = foldAdvice(asOf(state, one.startUs), one, settings);
    state = result.state;
    return result.advice;
  });
  expect(shown(advices)).toBe("---A");
});

test("it says what to spread, where not to, why and until when", () => {
  expect(fold(hourly("L.LL")).at(-1)).toEqual({
    rack: "r1",
    hosts: ["a", "b"],
    asOf: "1970-01-01T03:00:00.000000Z",
    spread: [
      {
        workload: "train",
        avoidRacks: ["r1"],
        reason: "train congested rack r1 in 3 of 4 recent captures, with 30 lossy bursts, and hurt shop.",
        harm: 0.75,
        since: "1970-01-01T03:00:00.000000Z",
        expiresAt: "1970-01-01T09:00:00.000000Z",
        evidence: { captureIds: ["c0", "c2", "c3"], lossyBursts: 30, victims: ["shop"] },
      },
    ],
  });
});

test("a revision is not another capture: it replaces the evidence, and an older one does not", () => {
  expect(shown(fold([1, 2, 3, 4].map((revision) => evidence(0, "L", revision))))).toBe("----");
  expect(shown(fold([...hourly("LL."), evidence(2, "L", 2)]))).toBe("---A");
  expect(shown(fold([...hourly("LL"), evidence(1, ".", 2), evidence(1, "L", 1), evidence(2, "L")]))).toBe("-----");
});

test("late revisions of the harmful captures do not bring withdrawn advice back", () => {
  const late = [0, 1, 2].map((hour) => evidence(hour, "L", 2));
  expect(shown(fold([...hourly("LLL..."), ...late]))).toBe("--AAA----");
  expect(shown(fold([...hourly("LLL....."), ...late, evidence(8, "L")]))).toBe("--AAA-------");
});

test("advice that is earned again does not count the captures that cleared it", () => {
  expect(fold(hourly("LLL...LLL")).at(-1).spread).toMatchObject([{ harm: 1 }]);
});

test("harm in every capture keeps its advice, although each expires before the next", () => {
  expect(shown(fold([0, 6, 12, 18, 24, 30, 100].map((hour) => evidence(hour, "L"))))).toBe("--AAAA-");
});

test("old captures and the settings count", () => {
  expect(shown(fold([0, 1, 30].map((hour) => evidence(hour, "L"))))).toBe("---");
  expect(shown(fold(hourly("LL."), { captures: 2, clearAfter: 1 }))).toBe("-A-");
});

test("whatever comes, the state stays valid, a repeat changes nothing, and no advice is past its expiry", () => {
  const any = fc.tuple(
    fc.nat(60),
    fc.constantFrom("L", "L", "e", ".", "_"),
    fc.integer({ min: 1, max: 3 }),
    fc.oneof(fc.constant(0), fc.nat(40)),
  );
  const property = fc.property(fc.array(any, { maxLength: 120, size: "max" }), (steps) => {
    const all = steps.map(([hour, letter, revision, job]) => evidence(hour, letter, revision, `job${job}`));
    const advices = fold(all.flatMap((one) => [one, one]));
    expect(advices.filter((_, i) => i % 2 === 1)).toEqual(advices.filter((_, i) => i % 2 === 0));
    expect(advices.flatMap(({ asOf, spread }) => spread.filter(({ expiresAt }) => expiresAt <= asOf))).toEqual([]);
  });
  fc.assert(property, { seed: 4, numRuns: 30 });
});
