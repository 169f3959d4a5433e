import { describe, expect, test } from "vitest";
import { decodeJson, encodeJson } from "../../base/json.ts";
import { ReportEvent } from "../../events/reports/report-event.ts";
import { readSampleHead } from "../../events/samples/codec.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { CHECKERS, check } from "./checkers.ts";
import { simulatedDemo } from "./demo.ts";
import { FAULTS } from "./faults.ts";
import { eventsOf } from "./observations.ts";
import { records, simulate } from "./simulate.ts";
import { polls } from "./switches.ts";
import * as triggerCheckers from "./trigger-checkers.ts";

/** `npm run simulate` tries more. */
const SEEDS = 60;
/** A planted defect is looked for in this many. */
const PLANTED_SEEDS = 200;

test(`every checker holds for ${SEEDS} seeds`, { timeout: 600_000 }, async () => {
  const breaches = [];
  const faults = new Set();
  const events = new Set();
  let laterRevisions = 0;
  let repeatedReports = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const run = await simulate(seed);
    const { log, reports } = run.observed;
    breaches.push(...check(run.observed).map(({ checker, message }) => `seed ${seed}: ${checker}: ${message}`));
    for (const fault of run.faults) faults.add(fault);
    for (const { type } of log.flatMap((entry) => entry.events)) events.add(type);
    laterRevisions += eventsOf(run.observed, "capture.published").filter(({ revision }) => revision > 1).length;
    repeatedReports += reports.length - new Set(reports.map(({ event }) => event.id)).size;
    // Virtual time never yields to the event loop, which the test runner needs.
    await new Promise(setImmediate);
  }
  expect(breaches, "Trace one with: npm run simulate -- --seed N").toEqual([]);
  // The runs must reach the hard cases, or the checkers hold for nothing.
  expect([...faults].sort()).toEqual(Object.keys(FAULTS).sort());
  for (const type of ["postponed", "abandoned", "refused", "deadline", "counted", "closed"]) {
    expect(events).toContain(`capture.${type}`);
  }
  for (const type of ["log.snapshotted", "sweep.cancelled", "host.forgotten", "trigger.raised", "trigger.passed"])
    expect(events).toContain(type);
  expect(laterRevisions).toBeGreaterThan(10);
  expect(repeatedReports).toBeGreaterThan(10);
});

test("a seed always gives the same run, and another seed another", async () => {
  const run = await simulate(7);
  expect(await simulate(7)).toEqual(run);
  expect((await simulate(8)).observed.log).not.toEqual(run.observed.log);
});

test("a host that changes racks after a window is not asked for the far end of its own capture", async () => {
  const { observed } = await simulate(10696);
  const racks = eventsOf(observed, "host.joined").flatMap(({ host, rack }) => (host === "r1-h01" ? rack : []));
  expect(racks, "The seed must still move this host").toContain("Row.B");
  expect(check(observed)).toEqual([]);
});

const appending = (name, change) => ({
  wireCoordinator: (given) => {
    const stream = given.store[name];
    const append = (subject, data, options) => change(stream.append, subject, data, options, given);
    return { ...given, store: { ...given.store, [name]: { ...stream, append } } };
  },
});

/** `confirmationOf` gives what the agent hears in answer to what it publishes, if anything. */
const confirmingItself = (confirmationOf) => ({
  wireAgent: (given) => {
    const publish = (subject, data) => {
      given.bus.publish(subject, data);
      const confirm = confirmationOf(subject, data);
      if (confirm) given.clock.after(1, () => obey({ subject, data: encodeJson(confirm), respond() {} }));
    };
    let obey = (_message) => {};
    const subscribe = (subject, handle) => {
      obey = handle;
      return given.bus.subscribe(subject, handle);
    };
    return { ...given, bus: { ...given.bus, publish, subscribe } };
  },
});

const scoping = (change) => ({
  wireCoordinator: (given) => {
    const summary = (revision) => given.analyser.summary({ ...revision, scope: change(revision.scope) });
    return { ...given, analyser: { ...given.analyser, summary } };
  },
});

/** For each checker, a defect that breaks its guarantee. */
const PLANTS = {
  requestsEnd: [
    "a report is taken as published when its append timed out",
    appending("reports", (append, subject, data, options) => append(subject, data, options).catch(() => 1)),
  ],
  keysHold: ["the leader forgets request keys", { corrupt: (state) => state.keys.clear() }],
  windowsApart: [
    "the leader loses sight of which rack a window holds",
    {
      corrupt(state) {
        for (const { value, context } of state.active.values()) if (value === "sampling") context.rack = "elsewhere";
      },
    },
  ],
  samplesKept: [
    "a sample set is confirmed as soon as it is sent",
    confirmingItself(
      (subject, data) =>
        subject.startsWith(SUBJECTS.samples("")) && {
          type: "confirm",
          captureId: readSampleHead(data).captureId,
          inReport: true,
        },
    ),
  ],
  ledgerCountsOnce: [
    "a new leader takes every period for new",
    { wireLedger: (given) => ({ ...given, findStored: async () => new Map() }) },
  ],
  ledgerRecovers: [
    "a look-up in the read model never ends",
    { wireLedger: (given) => ({ ...given, findStored: () => new Promise(() => {}) }) },
  ],
  revisionsFixed: [
    "a report carries the time of its publishing",
    appending("reports", (append, subject, data, options, { clock }) => {
      const time = new Date(clock.nowUs() / 1000).toISOString();
      return append(subject, encodeJson({ ...decodeJson(ReportEvent, data), time }), options);
    }),
  ],
  replayMatches: ["the leader changes its state with no event", { corrupt: (state) => state.advice.clear() }],
  oneWriter: [
    "the log takes appends with no fence",
    appending("log", (append, subject, data) => append(subject, data, {})),
  ],
  triggersKept: [
    "a trigger is confirmed as soon as it is sent",
    confirmingItself((subject, data) => {
      const { type, triggerId } = subject.startsWith(SUBJECTS.fromAgent("")) ? JSON.parse(`${Buffer.from(data)}`) : {};
      return type === "trigger" && { type: "confirm-trigger", triggerId };
    }),
  ],
  capturedOnce: ["the leader forgets what it has captured", { corrupt: (state) => state.episodes.racks.clear() }],
  budgetHeld: ["the leader forgets what it has spent", { corrupt: (state) => state.episodes.spentAtUs.splice(0) }],
  troubleIsCaught: [
    "a cooldown lasts a day",
    {
      wireCoordinator(given) {
        const { recorder } = given.config();
        const config = { ...given.config(), recorder: recorder && { ...recorder, cooldown: 86_400e6 } };
        return { ...given, config: () => config };
      },
    },
  ],
  pastStays: [
    "a host that does not hold the time is said to have refused",
    scoping((scope) => ({ ...scope, absent: scope.absent.map((host) => ({ ...host, status: "refused" })) })),
  ],
  farEndsJoin: ["a far end is taken for a host of the rack", scoping((scope) => ({ ...scope, farEnds: undefined }))],
  countsFollow: ["a revision leaves out the counts", scoping((scope) => ({ ...scope, switchCounts: undefined }))],
  fleetRecovers: [
    "an agent stays ahead for ever after a clock step",
    {
      wireAgent: (given) => {
        let aheadUs = Number.NEGATIVE_INFINITY;
        const nowUs = () => {
          const baseUs = Math.round(given.clock.monotonicMs() * 1000);
          aheadUs = Math.max(aheadUs, given.clock.nowUs() - baseUs);
          return baseUs + aheadUs;
        };
        return { ...given, clock: { ...given.clock, nowUs } };
      },
    },
  ],
};

describe("planted faults", () => {
  const plantedSeeds = Array.from({ length: PLANTED_SEEDS }, (_, index) => index + 1);

  async function firstBreach(checker, plant, seeds) {
    for (const seed of seeds) {
      const [breach] = CHECKERS[checker]((await simulate(seed, plant)).observed);
      if (!breach) continue;
      // The first test shows that the first seeds pass with nothing planted.
      if (seed > SEEDS) expect(check((await simulate(seed)).observed)).toEqual([]);
      return breach;
    }
  }

  test.each(Object.keys(CHECKERS))("%s catches its own", async (checker) => {
    const [defect, plant] = PLANTS[checker];
    const suits = checker in triggerCheckers ? records : checker === "countsFollow" ? polls : () => true;
    const seeds = plantedSeeds.filter(suits);
    expect(await firstBreach(checker, plant, seeds), defect).toBeDefined();
  });

  test("ledgerCountsOnce also catches bytes that are confirmed and lost", async () => {
    // Time that is rolled up then makes repeats of what a clock that was set back has counted.
    const byStart = (given) => (entries) =>
      given.findStored({
        ...entries,
        periods: entries.periods.map((period) => Object.assign(period, { recounted: false })),
      });
    const plant = { wireLedger: (given) => ({ ...given, findStored: byStart(given) }) };
    expect(await firstBreach("ledgerCountsOnce", plant, plantedSeeds)).toContain("stored 0 times");
  });
});

test("the simulated demo is labelled, has series, and finds its planted cause", async () => {
  const report = await simulatedDemo();
  expect(report).toMatchObject({ origin: "simulated", status: "complete", buckets: 2000 });
  expect(report.ports.map((port) => port.series.ingressBytes.length)).toEqual(Array(16).fill(2000));
  expect(report.findings).toContainEqual(expect.objectContaining({ victim: "k8s:shop/checkout" }));
});
