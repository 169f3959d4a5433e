// What a clock that is set back, or a long outage, does to the switches' counts. The seeded runs seldom come upon it.
import { expect, test } from "vitest";
import { Config } from "../../config/config.ts";
import { planRack } from "../synthetic/plan.ts";
import { switchesSection, virtualSwitches } from "./switches.ts";
import { World } from "./world.ts";

async function startFleet(retention = {}) {
  const plan = planRack({ seed: 1, rack: "r", hosts: 1 });
  const { r } = switchesSection(1, [plan]);
  const config = Config.parse({ retention, switches: { r: { ...r, poll: "10s", refresh: "5s" } } });
  const wireCoordinator = (deps) => ({ ...deps, switchReader: virtualSwitches(1, deps.clock, 0) });
  const world = new World({ seed: 1, config, wireCoordinator });
  const nodes = [world.startCoordinator("one"), world.startHost(plan.hosts[0], plan)];
  const { control } = world.startOperator();
  await world.time.run(5000);
  return {
    run: (forMs) => world.time.run(forMs),
    capture: () => control("capture", { rack: "r", buckets: 20 }),
    freeze: (forMs) => nodes[0].process.freeze(forMs),
    setBack(byUs) {
      for (const { process } of nodes) process.machine.skewUs -= byUs;
    },
    sides: () =>
      world.streams.reports.archive.map(({ data }) => JSON.parse(`${Buffer.from(data)}`).data.ports[0].switchSide),
  };
}

test("a window from before the step is not given the counts of when its time comes round again", async () => {
  const { run, capture, setBack, sides } = await startFleet();
  await Promise.all([capture(), run(2000)]);
  setBack(3600e6);
  await run(15_000);
  expect(sides()).toMatchObject([{ pending: true }, { counts: null, reason: expect.stringMatching(/gone back/) }]);
});

test("a capture just after the step does not put the polls off by as much", async () => {
  const { run, capture, setBack, sides } = await startFleet();
  setBack(30e6);
  for (let times = 0; times < 2; times++) await Promise.all([capture(), run(15_000)]);
  expect(sides().at(-1).counts).toMatchObject({ outDiscards: expect.any(Number) });
});

test("counts that outlast the samples do not replace a whole report with a failed one", async () => {
  const { run, capture, freeze, sides } = await startFleet({ samples: "20s" });
  await Promise.all([capture(), run(2000)]);
  freeze(30_000);
  await run(45_000);
  expect(sides()).toMatchObject([{ pending: true }]);
});
