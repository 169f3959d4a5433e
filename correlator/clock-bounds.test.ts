import { expect, test } from "vitest";
import { clock } from "../testing/sets.fixture.ts";
import { clockBoundsUs } from "./clock-bounds.ts";

const following = (utcUs, errorUs) => clock(utcUs, { id: "ntp", errorUs });

test("the whole rack takes the basis whose worst bound is tighter", () => {
  expect(clockBoundsUs([following(7, 21), following(9, 5), clock(null)])).toEqual([7, 9, null]);
  expect(clockBoundsUs([following(7, 21), following(900, 5), clock(null)])).toEqual([21, 5, null]);
});
