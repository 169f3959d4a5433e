// The leader's part in the traffic between sites. Agents' periods, services' telemetry and routers' readings all go through
// one writer into a stream, and are confirmed once they are stored. The read model indexes that stream, older records are
// summed into roll-ups, and queries reconcile the hosts' sums with the routers'.
import { type Cancel, every } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { dueUs } from "../../correlator/wan/coverage.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { WAN_QUERIES, type WanQuery, type WanUsage } from "../../events/wan/usage.ts";
import { serve } from "../../transport/rpc.ts";
import { keepsLedger } from "../agents/settings.ts";
import type { Term } from "../leader/lead.ts";
import { requestFault } from "../services.ts";
import { takePeriods, takeTelemetry, type WanServices } from "./intake.ts";
import { watchLinks } from "./links.ts";
import { rollUp, trimRolledUp } from "./rollup.ts";
import { Saturation } from "./saturation.ts";
import type { WanStore } from "./store.ts";
import { answerUsage } from "./usage.ts";
import { WanWriter } from "./writer.ts";

const TICK_MS = 1000;
const ROLLUP_EVERY_MS = 30_000;

export function leadWan(services: WanServices, store: WanStore, term: Term): Cancel {
  const { bus, clock, config, log } = services;
  const writer = new WanWriter({ ...store, clock, log });
  const saturation = new Saturation(store.linkEvents, usage, () => dueUs(clock.nowUs(), config().ledger.period));
  const links = watchLinks(services, store, writer, saturation);
  let stopped = false;
  let rollingUp = false;
  let rolledUpAtMs = clock.monotonicMs();

  async function usage(query: WanQuery): Promise<WanUsage> {
    const isOn = keepsLedger(config());
    const hosts = await term.read(({ racks }) => [...racks].flatMap(([rack, names]) => (isOn(rack) ? [...names] : [])));
    const racksWithoutLedger = await term.read(({ racks }) => [...racks.keys()].filter((rack) => !isOn(rack)).sort());
    const context = { config: config(), nowUs: clock.nowUs(), expected: new Set(hosts), pollError: links.pollError };
    const answer = await store.read((view) => answerUsage(view, query, context));
    if (config().sites.length > 0 || answer.reportingHosts > 0) return { ...answer, racksWithoutLedger };
    const remedy = "List each site's prefixes under \"sites\" in the coordinator's rackscope.yaml.";
    throw new RackscopeError("no-sites", "No sites are configured, so no host keeps a ledger.", remedy);
  }

  async function rollUpWhenDue(): Promise<void> {
    const keepUs = config().retention.ledger;
    if (rollingUp || clock.monotonicMs() - rolledUpAtMs < Math.min(ROLLUP_EVERY_MS, keepUs / 1000)) return;
    rollingUp = true;
    try {
      while (!stopped && (await rollUp(store, config(), clock.nowUs())));
      await trimRolledUp(store, clock.nowUs(), keepUs);
    } catch (error) {
      if (!stopped) log.warn({ error: messageOf(error) }, "cannot roll up the ledger; retrying");
    }
    [rollingUp, rolledUpAtMs] = [false, clock.monotonicMs()];
  }

  const { wanQuery } = SUBJECTS;
  const stops = [
    takePeriods(services, writer, (address) => term.addresses.hostOf(address)),
    takeTelemetry(services, writer),
    serve(bus, wanQuery, WAN_QUERIES, { usage, links: links.statuses }, (error) =>
      requestFault(services, wanQuery, error),
    ),
    every(clock, TICK_MS, links.followConfig),
    every(clock, TICK_MS, () => void rollUpWhenDue()),
  ];
  links.followConfig();
  return () => {
    stopped = true;
    writer.stop();
    for (const stop of stops) stop();
    links.stop();
  };
}
