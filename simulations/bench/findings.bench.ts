// The findings against the known causes of synthetic racks, on seeds that the tests do not use.
import { CAUSES } from "../synthetic/plan.ts";
import { scoreCause } from "../synthetic/score.ts";
import type { Row } from "./benchmark.ts";

const FIRST_SEED = 100_000;

export const title = "Findings on synthetic racks of 8 to 92 hosts";

export function run(): Row[] {
  return CAUSES.map((cause) => {
    const { racks, namedFirst, rightKind, wronglyAccused } = scoreCause(
      cause,
      FIRST_SEED,
      cause === "none" ? 500 : 100,
    );
    return cause === "none"
      ? {
          what: `${racks} healthy racks`,
          measured: `${wronglyAccused} accused`,
          target: "at most 2%",
          met: wronglyAccused <= racks * 0.02,
        }
      : {
          what: `${racks} racks with ${cause}`,
          measured: `${namedFirst} named first, ${rightKind} with that kind, ${wronglyAccused} with a wrong finding`,
          target: "95% named first",
          met: namedFirst >= racks * 0.95,
        };
  });
}
