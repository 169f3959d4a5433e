// What stands in for the racks' switches under the real poller, and the guarantee of their counts.
import { type Clock, sleep } from "../../base/clock.ts";
import type { interfacesReader } from "../../coordinator/snmp/interface.ts";
import { endUs } from "../../events/samples/window.ts";
import type { RackPlan } from "../synthetic/plan.ts";
import { Random } from "../synthetic/random.ts";
import { eventsOf, finalReport, type Observations } from "./observations.ts";

const POLLING_SHARE = 0.15;
const CACHE_MS = 1000;
/** More than any host receives. */
const BYTES_A_MS = 20_000_000;

export function polls(seed: number): boolean {
  return new Random(seed, "polling").chance(POLLING_SHARE);
}

/** Every host has a port on every switch, since it may move. */
export function switchesSection(seed: number, racks: RackPlan[]): Record<string, unknown> {
  const random = new Random(seed, "switches");
  const ports = Object.fromEntries(racks.flatMap(({ hosts }) => hosts.map((host) => [host, `to-${host}`])));
  const settings = (index: number): unknown => ({
    snmp: { address: `tor${index}`, community: { env: "UNUSED" } },
    ports,
    poll: "3s",
    ...(random.chance(0.5) && { refresh: `${CACHE_MS}ms` }),
  });
  return Object.fromEntries(racks.map(({ rack }, index) => [rack, settings(index)]));
}

/** Each port discards a packet every millisecond, so a count tells its true span. A switch may fall silent for a while. */
export function virtualSwitches(seed: number, clock: Clock, faultyMs: number): typeof interfacesReader {
  return ({ address }, columns) => {
    const random = new Random(seed, address.host);
    const [silentFromMs, silentToMs] = [random.between(0, 2 * faultyMs), faultyMs * 1.5];
    return async (wanted) => {
      const nowMs = clock.monotonicMs();
      const isSilent = nowMs >= silentFromMs && nowMs < silentToMs;
      await sleep(clock, isSilent ? 3000 : random.between(1, 200));
      if (isSilent) throw new Error("No answer.");
      const cachedMs = nowMs - (nowMs % CACHE_MS);
      const outBytes = Buffer.alloc(8);
      outBytes.writeBigUInt64BE(BigInt((1 + cachedMs) * BYTES_A_MS));
      const values = { outDiscards: cachedMs, outBytes } as Partial<Record<keyof typeof columns, number | Buffer>>;
      const row = { values, uptimeTicks: Math.floor(nowMs / 10), epoch: "", warning: null };
      return new Map(wanted.map((port) => [port, row]));
    };
  };
}

/** No report promises counts for ever, and none leaves out what was logged. After the faults they cover the window. */
export function* countsFollow(observed: Observations): Generator<string> {
  const closed = new Set(eventsOf(observed, "capture.closed").map(({ captureId }) => captureId));
  const windows = new Map(eventsOf(observed, "capture.scheduled").map(({ captureId, window }) => [captureId, window]));
  const counts = new Map<string, { host: string; port: string | null }[]>();
  for (const event of observed.log.flatMap(({ events }) => events)) {
    if (event.type === "capture.postponed") counts.delete(event.captureId);
    if (event.type !== "capture.counted") continue;
    if (counts.has(event.captureId)) yield `${event.captureId} was counted twice`;
    counts.set(event.captureId, event.ports);
  }
  for (const { captureId } of eventsOf(observed, "capture.requested")) {
    for (const { host, switchSide, reasonCode } of finalReport(observed, captureId)?.event.data.ports ?? []) {
      if (switchSide?.pending && !closed.has(captureId)) yield `${captureId} still promises ${host}'s counts`;
      const logged = counts.get(captureId)?.find((one) => one.host === host);
      if (logged && reasonCode !== "samples-expired" && switchSide?.port !== logged.port)
        yield `${host}'s counts of ${captureId} are in no report`;
    }
  }
  for (const { hosts, captureId = "" } of observed.polls ? observed.afterwards : []) {
    const window = windows.get(captureId);
    for (const host of hosts) {
      const side = finalReport(observed, captureId)?.event.data.ports.find((port) => port.host === host)?.switchSide;
      if (!side?.counts || !window) yield `After the faults, ${captureId} has no counts for ${host}: ${side?.reason}`;
      else {
        const [fromMs, toMs] = [Date.parse(side.counts.from), Date.parse(side.counts.to)];
        const trueMs = side.counts.outDiscards ?? 0;
        const holds = fromMs * 1000 <= window.startUs && endUs(window) <= toMs * 1000;
        if (!holds || trueMs * 1000 < endUs(window) - window.startUs || trueMs > toMs - fromMs)
          yield `${captureId} gives ${trueMs} ms of ${host}'s counts as from ${side.counts.from} to ${side.counts.to}`;
      }
    }
  }
}
