import { expect, test } from "vitest";
import { findDuplicates } from "./duplicates.ts";

const MSS = 1448;
/** Sequence numbers wrap after the twelfth segment. */
const BASE = 2 ** 32 - 12 * MSS;

/** Packets arrive as `[first segment, segments]`, and leave a sign where they are not the one due. */
function duplicatesAmong(...packets) {
  let highest = 0;
  const signs = packets.flatMap(([segment, segments = 1]) => {
    const sign = { flow: 1, sequence: (BASE + segment * MSS) >>> 0, ahead: (segment - highest) * MSS };
    highest = Math.max(highest, segment + segments);
    return sign.ahead === 0 ? [] : { ...sign, payloadBytes: segments * MSS, segments };
  });
  return findDuplicates(signs).reduce((sum, found) => sum + found.packets, 0);
}

test("a packet is a duplicate only where all of its data had arrived", () => {
  expect(duplicatesAmong([0, 10], [14], [10, 4])).toBe(0);
  expect(duplicatesAmong([0, 10], [14], [11], [11], [10, 4])).toBe(2);
  expect(duplicatesAmong([0, 10], [9])).toBe(1);
  expect(duplicatesAmong([0, 10], [7, 5])).toBe(3);
});
