// The ledger. The kernel counts cross-site bytes by owner, counting.ts reads that four times a second and names the owners,
// and each period goes to the outbox, which sends it until the leader has stored it. This file keeps all that in step with
// the coordinator's settings, and with the host's own addresses and ports.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { every } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { KernelError } from "../../bpf/types.ts";
import { AgentSettings } from "../../events/agent/messages.ts";
import { siteFinder } from "../../events/wan/sites.ts";
import { loadSettings, saveSettings } from "../host/kept-settings.ts";
import { Counting, type CountingDeps } from "./counting.ts";
import { Outbox, type OutboxDeps } from "./outbox.ts";
import { siteAddress } from "./own-site.ts";

const REVIEW_EVERY_MS = 5000;
/** A host with many thousands of devices is reviewed less often, to stay within this share of a core. */
const REVIEW_SHARE = 0.005;
const REVIEW_AT_LEAST_EVERY_MS = 60_000;

const LedgerSettings = AgentSettings.pick({ sites: true, ledger: true });
type LedgerSettings = Pick<AgentSettings, "sites" | "ledger">;

export interface LedgerDeps extends CountingDeps, OutboxDeps {
  /** For the spool and the settings. */
  folder: string;
  /** Has the kernel follow the ports as they are now, and gives their names. */
  refreshPorts(): string[];
}

export interface Ledger {
  configure(settings: LedgerSettings): void;
  confirm(startUs: number): void;
  /** Why it cannot count, or null. */
  trouble(): string | null;
  /** Detaches, and spools and sends what the open period has so far. */
  stop(): Promise<void>;
}

/** Attaches nothing while the ledger is off. It never throws: what fails is logged, and tried again. */
export function openLedger(deps: LedgerDeps): Ledger {
  const { clock, log, folder } = deps;
  const settingsPath = join(folder, "settings.json");
  const outbox = new Outbox(deps, join(folder, "spool"));
  let settings = loadSettings(LedgerSettings, settingsPath, log);
  let siteOf = siteFinder(settings.sites);
  let address: string | undefined;
  let site: string | undefined;
  let counting: Counting | undefined;
  let trouble: string | null = null;
  let said = "the ledger is off";
  /** A start waits for the last stop, so that periods never overlap. */
  let work: Promise<void> = Promise.resolve();

  /** Each state is logged once, however long it lasts. */
  function say(level: "info" | "warn", fields: Record<string, unknown>, message: string): void {
    const state = Object.keys(fields).length > 0 ? JSON.stringify([fields, message]) : message;
    if (state !== said) log[level](fields, message);
    said = state;
    trouble = fields.error ? `${message}: ${fields.error}` : null;
  }

  async function stopCounting(): Promise<void> {
    const stopping = counting;
    counting = undefined;
    await stopping?.stop();
  }

  async function review(): Promise<void> {
    const interfaces = settings.sites.length > 0 ? deps.refreshPorts() : undefined;
    address = interfaces && siteAddress(interfaces, siteOf, address);
    site = address === undefined ? undefined : siteOf(address);
    const sites = settings.sites.map(({ name, prefixes }) => ({ name: name === site ? null : name, prefixes }));
    if (site !== undefined) counting?.moveTo(site);
    // Windows count cross-site bytes too, with or without a ledger.
    deps.kernel.setSites(site === undefined ? [] : sites);
    if (!interfaces || !settings.ledger) {
      await stopCounting();
      return say("info", {}, "the ledger is off");
    }
    if (site === undefined) {
      await stopCounting();
      const remedy = "Add a prefix that holds one of its addresses to `sites` in the coordinator's configuration.";
      return say("warn", { remedy }, "this host is in no site, so it keeps no ledger");
    }
    const plan = { ...settings.ledger, site };
    if (counting) counting.setPeriod(plan.periodUs);
    else counting = new Counting(deps, plan, outbox.lastEndUs, (period) => outbox.add(period));
    say("info", { site, periodUs: plan.periodUs, sites: sites.length }, "the ledger is counting");
  }

  function enqueue(step: () => Promise<void>): void {
    work = work.then(step).catch(async (error) => {
      const remedy = error instanceof KernelError ? error.remedy : undefined;
      say("warn", { error: messageOf(error), remedy }, "cannot keep the ledger");
      // A gap is better than periods that leave out a port.
      await stopCounting().catch(() => {});
    });
  }

  enqueue(review);
  let restUntilMs = 0;
  const cancel = every(clock, REVIEW_EVERY_MS, () => {
    if (clock.monotonicMs() < restUntilMs) return;
    enqueue(async () => {
      const startMs = clock.monotonicMs();
      await review();
      restUntilMs = startMs + Math.min((clock.monotonicMs() - startMs) / REVIEW_SHARE, REVIEW_AT_LEAST_EVERY_MS);
    });
  });

  return {
    configure({ sites, ledger }) {
      outbox.flush();
      const given = { sites, ledger };
      if (isDeepStrictEqual(given, settings)) return;
      settings = given;
      siteOf = siteFinder(sites);
      enqueue(review);
      enqueue(() => saveSettings(settingsPath, given, log));
    },
    confirm: (startUs) => outbox.confirm(startUs),
    trouble: () => trouble,
    async stop() {
      cancel();
      enqueue(stopCounting);
      await work;
      outbox.stop();
    },
  };
}
