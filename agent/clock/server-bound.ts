import type { KernelClocks } from "../../bpf/types.ts";
import { type Server, serverId, type Tracking } from "./chrony.ts";
import { type Exchange, NTP_PORT } from "./server-probe.ts";

/** As often as chronyd asks by default, so that a server's load at most doubles. */
const PERIOD_S = 64;
/** A process's first exchange is slowed by the compiler, so a second soon follows it. */
const SECOND_AFTER_S = 2;
/** Servers limit their clients' rates, and a far or silent one is of no use here. */
const REST_S = 1024;
const USELESS_US = 5000;
const MISSES_BEFORE_REST = 3;

/** The bound against chrony's server, from this agent's own occasional exchanges with it. */
export class ServerBound {
  private address: string | null = null;
  private best: (Server & { leastUs: number; atS: number }) | null = null;
  private dueS = 0;
  private asked = 0;
  private misses = 0;
  private readonly probe: (address: string) => Promise<Exchange | null>;

  constructor(probe: (address: string) => Promise<Exchange | null>) {
    this.probe = probe;
  }

  /** `tracking` must be fresh: the bound is on the clock as corrected by its offset. */
  async of(tracking: Tracking, at: KernelClocks): Promise<Server | null> {
    const { serverAddress: address, driftPpm } = tracking;
    if (address === null) return null;
    const nowS = Number(at.monotonicNs) / 1e9;
    if (address !== this.address) [this.address, this.best, this.dueS, this.misses] = [address, null, 0, 0];
    const aged = (): Server | null => {
      if (!this.best) return null;
      const { id, errorUs, leastUs, atS } = this.best;
      // chrony's bound to UTC includes the path to its server, so it caps this one unless the exchange disproved it.
      const capUs = leastUs > tracking.errorUs ? Number.POSITIVE_INFINITY : tracking.errorUs;
      return { id, errorUs: Math.min(errorUs + driftPpm * (nowS - atS), capUs) };
    };
    if (nowS < this.dueS) return aged();
    this.dueS = nowS + (this.asked++ === 0 ? SECOND_AFTER_S : PERIOD_S);
    const exchange = await this.probe(address);
    if (address !== this.address) return null;
    this.misses = exchange && exchange.errorUs < USELESS_US ? 0 : this.misses + 1;
    if (this.misses >= MISSES_BEFORE_REST) this.dueS = nowS + REST_S;
    const id = exchange && serverId(address, NTP_PORT, exchange.stratum, exchange.reference);
    if (!exchange || !id) return aged();
    const apartUs = Math.abs(exchange.offsetUs - tracking.offsetUs);
    const [leastUs, errorUs] = [apartUs - exchange.errorUs, apartUs + exchange.errorUs];
    // A slow exchange says little, so a better one stands for as long as the new one does not contradict it.
    const earlierUs = this.best?.id === id ? this.best.errorUs + driftPpm * (nowS - this.best.atS) : errorUs;
    if (errorUs <= earlierUs || leastUs > earlierUs) this.best = { id, errorUs, leastUs, atS: nowS };
    return aged();
  }
}
