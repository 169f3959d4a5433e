import { expect, test } from "vitest";
import { clockBoundsUs } from "./clock-bounds.ts";
import { clock } from "./sets.fixture.ts";

const following = (utcUs, errorUs) => clock(utcUs, { id: "ntp", errorUs });

test("the whole rack takes the basis whose worst bound is tighter", () => {
  expect(clockBoundsUs([following(7, 21), following(9, 5), clock(null)])).toEqual([7, 9, null]);
  expect(clockBoundsUs([following(7, 21), following(900, 5), clock(null)])).toEqual([21, 5, null]);
});
