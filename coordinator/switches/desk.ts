// The switches' own counts of a capture. The leader polls each switch that has `snmp`, and keeps the readings in memory.
// Once they cover a capture's window, it logs each port's counts. No report waits for that: counts that come after the
// first revision make another.
import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../config/config.ts";
import { switchPortOf } from "../../config/switches.ts";
import { entry } from "../../correlator/arrays.ts";
import { MAX_SWITCH_PORTS, type PortCounts } from "../../events/reports/switch-counts.ts";
import { endUs, type Window } from "../../events/samples/window.ts";
import { type CaptureContext, wantsSwitchCounts } from "../../state-machines/capture.ts";
import { isAhead } from "../../state-machines/episodes.ts";
import type { LogState } from "../../state-machines/log-state.ts";
import { oldestRevisedUs } from "../leader/planner.ts";
import type { Transaction, Writer } from "../log/writer.ts";
import type { Services } from "../services.ts";
import { SwitchPoller } from "./poller.ts";

/** For all the switches' readings together. */
const HISTORY_BYTES = 64_000_000;
/** Beyond what the recorders keep: the longest window, and the slowest refresh. */
const KEEP_US = 900_000_000;
const CHECK_MS = 100;
/** Finding each switch's ports goes through the whole roster, so a large fleet does it less often. */
const HOSTS_WIRED_A_MS = 5;
/** A large fleet's first polls are this far apart, and so stay out of step. */
const STAGGER_US = 10_000;
const MAX_EVENT_BYTES = 400_000;
const UNMATCHED =
  "Its port on the switch is not known. Name it under the switch's `ports` in rackscope.yaml, or run the agent with --rack auto.";
const GONE_BACK = "The coordinator's clock has gone back since the window.";

/** A host's port, and the switch's end of its link. */
type Link = Pick<PortCounts, "host" | "interface" | "port"> & { poller: SwitchPoller };

export class SwitchDesk {
  readonly #services: Services;
  readonly #writer: Pick<Writer, "wake">;
  readonly #state: LogState;
  readonly #pollers = new Map<string, SwitchPoller>();
  /** The log may take hundreds of turns a second, so a capture that was just looked at is passed over. */
  readonly #checked = new Set<string>();
  readonly #watched = new Set<string>();
  readonly #strays = new WeakSet<SwitchPoller>();
  #checkedMs = 0;
  #config: Config | undefined;
  #wiring: { atMs: number; ports: Map<SwitchPoller, Set<string>> } | undefined;

  constructor(services: Services, writer: Pick<Writer, "wake">, state: LogState) {
    this.#services = services;
    this.#writer = writer;
    this.#state = state;
  }

  stop(): void {
    for (const poller of this.#pollers.values()) poller.stop();
  }

  /** Logs the counts that are ready. */
  plan(transaction: Transaction): void {
    this.#followConfig();
    const nowMs = this.#services.clock.monotonicMs();
    if (nowMs - this.#checkedMs >= CHECK_MS) {
      this.#checked.clear();
      this.#watched.clear();
      this.#checkedMs = nowMs;
    }
    for (const [context, window] of this.#waiting()) {
      const { captureId, revision } = context;
      if (transaction.full) return;
      const oldestUs = oldestRevisedUs(this.#services.config(), transaction.nowUs);
      if (window.startUs <= oldestUs && this.#state.awaitingLate.has(captureId)) {
        transaction.emit({ type: "capture.closed", captureId });
        continue;
      }
      // When its time came round again, the switch would speak of other traffic.
      const isLost = revision !== null && isAhead(window.startUs, transaction.nowUs);
      if ((transaction.nowUs < endUs(window) && !isLost) || this.#checked.has(captureId)) continue;
      this.#checked.add(captureId);
      const ports = countsOf(this.#linksOf(context), (poller, port) =>
        isLost ? { reason: GONE_BACK } : poller.countsOf(port, window),
      );
      // A report that promised counts is revised even where the switch is no longer polled.
      if (ports && (ports.length > 0 || revision)) transaction.emit({ type: "capture.counted", captureId, ports });
    }
  }

  /** Has the switches polled just before each window, and just after. */
  act(): void {
    if (this.#pollers.size === 0) return;
    for (const [context, window] of this.#waiting()) {
      if (this.#watched.has(context.captureId)) continue;
      this.#watched.add(context.captureId);
      for (const poller of new Set(this.#linksOf(context).map((link) => link.poller))) poller.watch(window);
    }
  }

  #waiting(): [CaptureContext, Window][] {
    const { active, awaitingLate } = this.#state;
    const waiting: [CaptureContext, Window][] = [];
    for (const captures of [active, awaitingLate]) {
      for (const { context } of captures.values()) {
        const isPolled = this.#pollers.size > 0 || context.revision !== null;
        if (isPolled && context.window && wantsSwitchCounts(context)) waiting.push([context, context.window]);
      }
    }
    return waiting;
  }

  #linksOf({ samples, outstanding }: CaptureContext): Link[] {
    return [...samples, ...outstanding].flatMap(({ host }) => this.#linksOfHost(host));
  }

  #linksOfHost(host: string): Link[] {
    const ports = this.#state.hosts.get(host)?.ports ?? [];
    return ports.flatMap((own) => {
      const poller = this.#pollers.get(own.switch);
      if (!poller) return [];
      return { host, interface: own.interface, port: switchPortOf(poller.settings, host, own, ports) ?? null, poller };
    });
  }

  #portsOf(name: string, poller: SwitchPoller): string[] {
    const { hosts } = this.#state;
    const atMs = this.#services.clock.monotonicMs();
    if (!this.#wiring || atMs - this.#wiring.atMs > hosts.size / HOSTS_WIRED_A_MS) {
      const ports = new Map<SwitchPoller, Set<string>>();
      for (const host of hosts.keys()) {
        for (const link of this.#linksOfHost(host)) {
          const own = entry(ports, link.poller, () => new Set());
          if (link.port) own.add(link.port);
        }
      }
      this.#wiring = { atMs, ports };
    }
    if (hosts.size > 0 && !this.#wiring.ports.has(poller) && !this.#strays.has(poller)) {
      this.#strays.add(poller);
      this.#services.log.warn({ switch: name }, "no host is on this switch yet; it must have the agents' name for it");
    }
    // Those that are configured are read before their hosts have joined.
    const all = new Set([...(this.#wiring.ports.get(poller) ?? []), ...poller.settings.ports.values()]);
    return [...all].slice(0, MAX_SWITCH_PORTS);
  }

  #followConfig(): void {
    const { config, clock } = this.#services;
    if (this.#config === config()) return;
    [this.#config, this.#wiring] = [config(), undefined];
    const { switches } = this.#config;
    for (const [name, poller] of this.#pollers) {
      if (isDeepStrictEqual(switches.get(name)?.polling?.device, poller.settings.device)) continue;
      poller.stop();
      this.#pollers.delete(name);
    }
    let turn = 0;
    for (const [name, { polling }] of switches) {
      if (!polling) continue;
      const poller: SwitchPoller =
        this.#pollers.get(name) ??
        new SwitchPoller(this.#services, name, polling, {
          ports: () => this.#portsOf(name, poller),
          polled: (history) => {
            history.trim(clock.nowUs() - KEEP_US - (config().recorder?.keep ?? 0), HISTORY_BYTES / this.#pollers.size);
            // The next turn comes when the poll's captures may be looked at again.
            clock.after(CHECK_MS, () => this.#writer.wake());
          },
        });
      poller.settings = polling;
      poller.pollBy(clock.nowUs() + STAGGER_US * turn++);
      this.#pollers.set(name, poller);
    }
  }
}

/** Undefined while any port's counts may still come. */
function countsOf(
  links: Link[],
  read: (poller: SwitchPoller, port: string) => ReturnType<SwitchPoller["countsOf"]>,
): PortCounts[] | undefined {
  const all: PortCounts[] = [];
  let bytes = 0;
  for (const { poller, ...link } of links.slice(0, MAX_SWITCH_PORTS)) {
    const sharers = links.filter((other) => other.poller === poller && other.port === link.port);
    const found =
      link.port === null
        ? { reason: UNMATCHED }
        : sharers.length > 1
          ? { reason: "Several hosts are matched to one port of the switch, so its counts are no one host's." }
          : read(poller, link.port);
    if (!found) return undefined;
    bytes += Buffer.byteLength(JSON.stringify([link, found]));
    if (bytes <= MAX_EVENT_BYTES) all.push({ ...link, ...found });
  }
  return all;
}
