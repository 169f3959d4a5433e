// Polls the hosts' ports on one switch, all the time, since a window may be asked for after it is over.
import type { Cancel } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { SwitchPolling } from "../../config/switches.ts";
import { MAX_REFRESH_US } from "../../correlator/wan/counters.ts";
import { COUNT_NAMES, type PortCounts } from "../../events/reports/switch-counts.ts";
import { endUs, type Window } from "../../events/samples/window.ts";
import type { Services } from "../services.ts";
import { IF_TABLE, IF_X_TABLE, interfacesReader } from "../snmp/interface.ts";
import { countOf } from "../snmp/session.ts";
import { type PortSample, SwitchHistory } from "./history.ts";

const COLUMNS = {
  inDiscards: `${IF_TABLE}.13`,
  inErrors: `${IF_TABLE}.14`,
  outDiscards: `${IF_TABLE}.19`,
  outErrors: `${IF_TABLE}.20`,
  outBytes: `${IF_X_TABLE}.10`,
};
/** The window is on the hosts' clocks, and a poll on the coordinator's. */
const CLOCK_MARGIN_US = 100_000;
/** However many captures ask, a switch gets this much rest between polls. */
const REST_US = 200_000;
const PROBE_US = 1_000_000;
/** How long a switch may fail to answer, once its reading is due. */
const PATIENCE_US = 15_000_000;
/** Looking for a port walks whole tables, so one that was not found is looked for only this often. */
const LOOK_AGAIN_US = 300_000_000;
const MAX_REASON = 400;

export interface Owner {
  /** The switch's names for the ports to read. */
  ports(): string[];
  /** After each poll, whether or not it was answered. */
  polled(history: SwitchHistory): void;
}

export class SwitchPoller {
  /** Anything but the device may be changed while it runs. */
  settings: SwitchPolling;
  readonly #services: Pick<Services, "clock" | "log">;
  readonly #name: string;
  readonly #owner: Owner;
  readonly #history = new SwitchHistory();
  readonly #read: ReturnType<typeof interfacesReader<keyof typeof COLUMNS>>;
  /** Why the last poll failed, as a whole or for a port. */
  #error: string | undefined;
  #portErrors = new Map<string, string>();
  #last = { askedUs: 0, answeredUs: 0 };
  #lookedUs = 0;
  /** Of the next poll. There is no timer while one is under way. */
  #dueUs = Number.POSITIVE_INFINITY;
  #cancel: Cancel | undefined;
  #stopped = false;

  constructor(
    services: Pick<Services, "clock" | "log" | "switchReader">,
    name: string,
    settings: SwitchPolling,
    owner: Owner,
  ) {
    this.#services = services;
    this.#name = name;
    this.settings = settings;
    this.#owner = owner;
    this.#read = (services.switchReader ?? interfacesReader)(settings.device, COLUMNS);
    this.#cancel = () => {};
  }

  stop(): void {
    this.#stopped = true;
    this.#cancel?.();
  }

  /** Brings the next poll forward to this time. */
  pollBy(atUs: number): void {
    if (!this.#cancel || this.#stopped) return;
    const { clock } = this.#services;
    const [nowUs, { answeredUs }] = [clock.nowUs(), this.#last];
    // A clock that was set back would put the poll off by as much.
    const dueUs = nowUs < answeredUs ? nowUs : Math.max(atUs, answeredUs + REST_US);
    if (dueUs >= this.#dueUs) return;
    this.#cancel();
    this.#dueUs = dueUs;
    this.#cancel = clock.after((dueUs - nowUs) / 1000 + 1, () => void this.#poll());
  }

  /** Asks for the next reading that would keep this window's span short. */
  watch(window: Window): void {
    const nowUs = this.#services.clock.nowUs();
    const { askedUs, answeredUs } = this.#last;
    const leadUs = 2 * (answeredUs - askedUs) + REST_US;
    const beforeUs = window.startUs - CLOCK_MARGIN_US - leadUs;
    const afterUs = this.#afterUs(window);
    if (askedUs < beforeUs - REST_US && nowUs < window.startUs - CLOCK_MARGIN_US) this.pollBy(beforeUs);
    else this.pollBy(askedUs < afterUs ? afterUs : askedUs + Math.max(PROBE_US, (askedUs - afterUs) / 5));
  }

  /** A port's counts around a window that is over, or why there are none. Undefined while they may still come. */
  countsOf(port: string, window: Window): Pick<PortCounts, "counts" | "reason"> | undefined {
    const outcome = this.#history.around(port, window.startUs - CLOCK_MARGIN_US, endUs(window) + CLOCK_MARGIN_US);
    if (typeof outcome === "object") return { counts: outcome };
    if (outcome === "reset")
      return { reason: "The switch restarted, or its counters were cleared, around the window." };
    const error = (this.#error ?? this.#portErrors.get(port))?.slice(0, MAX_REASON);
    if (outcome === "not-before") {
      return { reason: error ?? "The leading coordinator has no reading of the switch from before the window." };
    }
    const lateUs = this.#services.clock.nowUs() - this.#afterUs(window);
    if (lateUs < PATIENCE_US + (error ? 0 : MAX_REFRESH_US + this.settings.pollUs)) return undefined;
    return { reason: error ?? "The switch gave no reading from after the window." };
  }

  /** No earlier poll can tell of the whole window. */
  #afterUs(window: Window): number {
    return endUs(window) + CLOCK_MARGIN_US + (this.settings.refreshUs ?? 0);
  }

  async #poll(): Promise<void> {
    const { clock, log } = this.#services;
    [this.#cancel, this.#dueUs] = [undefined, Number.POSITIVE_INFINITY];
    const askedUs = clock.nowUs();
    const wanted = this.#owner.ports();
    const error = wanted.length === 0 ? undefined : await this.#take(wanted, askedUs).then(() => undefined, messageOf);
    if (this.#stopped) return;
    if (error && error !== this.#error) log.warn({ switch: this.#name, error }, "no reading of a switch");
    if (!error && this.#error) log.info({ switch: this.#name }, "reading a switch again");
    [this.#error, this.#last, this.#cancel] = [error, { askedUs, answeredUs: clock.nowUs() }, () => {}];
    this.pollBy(Math.min(askedUs, clock.nowUs()) + this.settings.pollUs);
    this.#owner.polled(this.#history);
  }

  async #take(wanted: string[], askedUs: number): Promise<void> {
    const { clock, log } = this.#services;
    const lookAgain = Math.abs(askedUs - this.#lookedUs) > LOOK_AGAIN_US;
    const rows = await this.#read(wanted, lookAgain);
    if (lookAgain) this.#lookedUs = askedUs;
    const ports = new Map<string, PortSample>();
    const errors = new Map<string, string>();
    for (const [port, row] of rows) {
      if (row instanceof Error) errors.set(port, row.message);
      else if (row.values.outDiscards === undefined && row.values.inErrors === undefined) {
        errors.set(port, `${this.#name} shows no discard or error counters for ${port}. Check its SNMP view.`);
      } else {
        const values: PortSample["values"] = {};
        for (const name of COUNT_NAMES) {
          const count = countOf(row.values[name]);
          if (count !== undefined) values[name] = BigInt(count);
        }
        ports.set(port, { epoch: row.epoch, uptimeTicks: row.uptimeTicks, values });
      }
    }
    for (const [port, error] of errors) {
      if (!this.#portErrors.has(port)) log.warn({ switch: this.#name, port, error }, "no reading of a switch's port");
    }
    this.#portErrors = errors;
    this.#history.add({ askedUs, answeredUs: clock.nowUs(), ports }, this.settings.refreshUs);
  }
}
