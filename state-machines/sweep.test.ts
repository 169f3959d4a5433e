import { expect, test } from "vitest";
import { walk } from "./coverage.fixture.ts";
import { newSweep, sweepMachine } from "./sweep.ts";

test("every transition is taken, leads where it should, and loses no rack", () => {
  const turns = ["a", "b", "c"].map((rack) => ({ rack, notBeforeUs: 0 }));
  const input = newSweep({ sweepId: "s", name: "n", grid: {}, concurrency: 2, turns }, 0);
  const { steps, untaken } = walk(sweepMachine, input, ({ context: { waiting, running, ended } }) => {
    expect(Object.values(ended).reduce((sum, count) => sum + count, waiting.length + running)).toBe(3);
    return [
      ...waiting.flatMap(({ rack }) => ["rack.started", "rack.skipped"].map((type) => ({ type, rack }))),
      ...(running > 0 ? ["complete", "partial", "failed"].map((status) => ({ type: "rack.reported", status })) : []),
      { type: "sweep.cancelled" },
    ];
  });
  expect(untaken).toEqual([]);
  expect(steps).toEqual([
    "cancelling --rack.reported--> cancelled",
    "cancelling --rack.reported--> cancelling",
    "running --rack.reported--> done",
    "running --rack.reported--> running",
    "running --rack.skipped--> done",
    "running --rack.skipped--> running",
    "running --rack.started--> running",
    "running --sweep.cancelled--> cancelled",
    "running --sweep.cancelled--> cancelling",
  ]);
});
