// Tells the kernel's programs which taps there are and who holds them, for as long as those programs are attached.
import { messageOf } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { listTaps } from "../../bpf/index.ts";
import type { Sampler, TapDevice } from "../../bpf/types.ts";
import { findTapHolders, type Held } from "./tap-holders.ts";

const LOOK_EVERY_MS = 1000;
const LOOK_AT_LEAST_EVERY_MS = 60_000;
/** A large host is looked at less often, so that the looks and the searches take at most these shares of the time. */
const LOOK_SHARE = 0.002;
const SEARCH_SHARE = 0.02;
/** A tap may yet be handed on, so its holder is searched for again, ever more rarely. */
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 300_000;

interface Known {
  device: TapDevice;
  held: Held | undefined;
  retryMs: number;
  dueMs: number;
}

export class Guests {
  private readonly kernel: Sampler;
  private readonly cgroupRoot: string;
  private readonly log: Logger;
  /** By ifindex. A tap is here only after a search, or a guest would at first be charged to whoever opened its tap. */
  private known = new Map<number, Known>();
  private search: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;
  private warned = "";
  private closed = false;

  constructor(kernel: Sampler, cgroupRoot: string, log: Logger) {
    this.kernel = kernel;
    this.cgroupRoot = cgroupRoot;
    this.log = log;
  }

  /** Those that the guests have sent from. What comes out of a VPN's tap is from other hosts. */
  addresses(): string[] {
    return this.kernel.taps().flatMap((tap) => (this.known.get(tap.ifindex)?.held?.isMachine ? tap.addresses : []));
  }

  /**
   * Drops at once what is no longer true, and resolves when the new taps' holders have been searched for. It then repeats
   * itself until nothing is attached. It never rejects.
   */
  async refresh(): Promise<void> {
    const startMs = performance.now();
    let restMs = LOOK_EVERY_MS;
    try {
      const due = this.look();
      const lookedMs = performance.now();
      if (due.length > 0) {
        this.search ??= this.learn(due).finally(() => {
          this.search = undefined;
        });
        await this.search;
      }
      restMs = Math.max(restMs, (lookedMs - startMs) / LOOK_SHARE, (performance.now() - lookedMs) / SEARCH_SHARE);
    } catch (error) {
      this.warn({ error: messageOf(error) });
    }
    clearTimeout(this.timer);
    const again = (): void => void (!this.closed && this.kernel.isAttached() && this.refresh());
    this.timer = setTimeout(again, Math.min(restMs, LOOK_AT_LEAST_EVERY_MS)).unref();
  }

  close(): void {
    this.closed = true;
  }

  /** Gives the taps that are due for a search. */
  private look(): TapDevice[] {
    const devices = listTaps();
    const present = new Set(devices.map(({ ifindex }) => ifindex));
    this.known = new Map(
      [...this.known].filter(([ifindex, { held }]) => present.has(ifindex) && held?.stands() !== false),
    );
    this.publish();
    return devices.filter(({ ifindex }) => (this.known.get(ifindex)?.dueMs ?? 0) <= performance.now());
  }

  private async learn(devices: TapDevice[]): Promise<void> {
    const found = await findTapHolders(devices, this.cgroupRoot);
    for (const device of devices) {
      const last = this.known.get(device.ifindex);
      const retryMs = last ? Math.min(4 * last.retryMs, LAST_RETRY_MS) : FIRST_RETRY_MS;
      const held = found.get(device.ifindex) ?? last?.held;
      this.known.set(device.ifindex, { device, held, retryMs, dueMs: performance.now() + retryMs });
    }
    this.publish();
  }

  private publish(): void {
    if (this.closed) return;
    this.kernel.setTaps(
      [...this.known.values()].map(({ device, held }) => ({ ...device, holder: held?.holder ?? null })),
    );
    const refusal = this.kernel.taps().find((tap) => tap.refusal)?.refusal;
    if (refusal) this.warn({ reason: refusal.message, remedy: refusal.remedy });
  }

  /** Once, however long the trouble lasts. */
  private warn(fields: Record<string, string>): void {
    if (JSON.stringify(fields) !== this.warned) this.log.warn(fields, "a virtual machine's traffic is unattributed");
    this.warned = JSON.stringify(fields);
  }
}
