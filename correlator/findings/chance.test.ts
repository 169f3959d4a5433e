import { expect, test } from "vitest";
import { atLeastTogether, drawTail, poissonTail } from "./chance.ts";

test("three coins give 7, 4 and 1 eighths", () => {
  expect(atLeastTogether([0.5, 0.5, 0.5])).toEqual([1, 7 / 8, 4 / 8, 1 / 8]);
});

test("the Poisson tail is bounded from above, and closely", () => {
  const exact = 1 - Math.exp(-1) * (1 + 1 + 1 / 2 + 1 / 6);
  expect(poissonTail(4, 1)).toBeGreaterThanOrEqual(exact);
  expect(poissonTail(4, 1)).toBeLessThan(exact * 1.02);
  expect([poissonTail(3, 0), poissonTail(2, 5)]).toEqual([0, 1]);
});

test("Fisher's lady tells 3 of 4 cups by chance 17 times in 70, and all 4 once", () => {
  expect(drawTail(3, 4, 4, 8)).toBeCloseTo(17 / 70, 12);
  expect(drawTail(4, 4, 4, 8)).toBeCloseTo(1 / 70, 12);
});
