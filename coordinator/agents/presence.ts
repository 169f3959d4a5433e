import type { Clock } from "../../base/clock.ts";
import { LIMITS } from "../../base/limits.ts";
import { formatTime } from "../../base/units.ts";
import type { Hello } from "../../events/agent/messages.ts";
import type { HostRow } from "../../events/requests/api.ts";
import { AddressBook } from "./addresses.ts";

const MISSED_HEARTBEATS = 3;

interface Heard {
  atMs: number;
  atUs: number;
  instance: string;
  formerInstance: string | null;
  conflictAtMs: number | null;
  stopped: boolean;
  version: string;
  sampleFormat: number;
  recording: boolean;
  clock: Hello["clock"];
}

/** Larger fleets beat more slowly, so that a coordinator hears at most a few thousand hosts a second. */
export function heartbeatMs(hosts: number): number {
  return hosts <= 5000 ? 5000 : hosts <= 20_000 ? 20_000 : 60_000;
}

/** Who has been heard from lately. Heartbeats are too many to log, so each coordinator listens for itself. */
export class Presence {
  readonly addresses = new AddressBook();
  readonly #heard = new Map<string, Heard>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** True where this hello first shows that two agents claim the name. */
  hello({ host, instance, version, sampleFormat, recording = false, clock, addresses }: Hello): boolean {
    const before = this.#heard.get(host);
    if (!before && this.#heard.size >= LIMITS.hostsPerFleet) return false;
    if (addresses) this.addresses.announce(host, addresses, this.#clock.nowUs());
    const atMs = this.#clock.monotonicMs();
    const wasInConflict = this.status(host) === "conflict";
    // A restart changes the instance once. Only a second agent brings an earlier one back.
    const returned = before?.formerInstance === instance;
    this.#heard.set(host, {
      atMs,
      atUs: this.#clock.nowUs(),
      instance,
      formerInstance: before?.instance === instance ? before.formerInstance : (before?.instance ?? null),
      conflictAtMs: returned ? atMs : (before?.conflictAtMs ?? null),
      stopped: false,
      version,
      sampleFormat,
      recording,
      clock,
    });
    return returned && !wasInConflict;
  }

  goodbye(host: string, instance: string): void {
    const heard = this.#heard.get(host);
    if (heard?.instance === instance) Object.assign(heard, { stopped: true, conflictAtMs: null });
    else if (heard?.formerInstance === instance) heard.conflictAtMs = null;
  }

  forget(host: string): void {
    this.#heard.delete(host);
    this.addresses.announce(host, [], this.#clock.nowUs());
  }

  status(host: string): Exclude<HostRow["status"], "no-agent"> {
    const heard = this.#heard.get(host);
    const recentMs = this.#clock.monotonicMs() - MISSED_HEARTBEATS * heartbeatMs(this.#heard.size);
    if (heard?.stopped) return "stopped";
    if (!heard || heard.atMs < recentMs) return "silent";
    return heard.conflictAtMs !== null && heard.conflictAtMs >= recentMs ? "conflict" : "alive";
  }

  /** Of two agents that claim a name, the younger has it: the other may be no more than a late hello from before a restart. */
  isOusted({ host, instance }: Hello): boolean {
    // An instance's id begins with the time of its start.
    return this.status(host) === "conflict" && (this.#heard.get(host)?.formerInstance ?? "") > instance;
  }

  /** As of its last hello. A host that has fallen silent may yet come back with its recording. */
  isRecording(host: string): boolean {
    return this.#heard.get(host)?.recording ?? false;
  }

  describe(host: string): Pick<HostRow, "alive" | "status" | "lastSeen" | "version" | "sampleFormat" | "clock"> {
    const heard = this.#heard.get(host);
    const status = this.status(host);
    return {
      alive: status === "alive" || status === "conflict",
      status,
      lastSeen: heard ? formatTime(heard.atUs) : null,
      version: heard?.version ?? null,
      sampleFormat: heard?.sampleFormat,
      clock: heard?.clock ?? null,
    };
  }
}
