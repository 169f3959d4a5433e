import { expect, test } from "vitest";
import { captureEpisode, noEpisodes } from "./episodes.ts";

const NOW_US = 1.8e15;
const MINUTE_US = 60e6;

function captured(minutes) {
  const episodes = noEpisodes();
  for (const minute of minutes) captureEpisode(episodes, "r", NOW_US + minute * MINUTE_US, NOW_US + minute * MINUTE_US);
  const { signsUs, forgottenUs } = episodes.racks.get("r");
  const minuteOf = (us) => (us - NOW_US) / MINUTE_US;
  return { kept: signsUs.map(minuteOf), forgotten: forgottenUs && minuteOf(forgottenUs) };
}

const hundred = (first, step) => Array.from({ length: 100 }, (_, index) => first + index * step);

test("a rack with many captures keeps its newest through one by a clock that is behind", () => {
  const { kept } = captured([...hundred(-990, 10), -65]);
  expect(kept.slice(-8)).toEqual([-65, -60, -50, -40, -30, -20, -10, 0]);
});

test("captures by a clock that was ahead leave room for the later ones", () => {
  const { kept, forgotten } = captured([...hundred(10_000, 1), ...hundred(1, 1)]);
  expect(kept).toEqual(expect.arrayContaining(hundred(1, 1).slice(-32)));
  expect(forgotten).toBe(68);
});
