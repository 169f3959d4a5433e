// What agents and services send the leader.
import { createHash } from "node:crypto";
import type { Cancel } from "../../base/clock.ts";
import { RackscopeError } from "../../base/errors.ts";
import { decodeJson } from "../../base/json.ts";
import { checkSite } from "../../config/wan.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { LEDGER_LIMITS, type LedgerPeriod, MAX_AHEAD_US, ROLLUP_US, readPeriod } from "../../events/wan/period.ts";
import { siteFinder } from "../../events/wan/sites.ts";
import { checkTelemetrySize, Telemetry, type TelemetryReceipt } from "../../events/wan/telemetry.ts";
import { servePlainly } from "../../transport/rpc.ts";
import { tell } from "../leader/agents.ts";
import { malformed, requestFault, type Services } from "../services.ts";
import type { Claim, Period } from "./records.ts";
import type { WanWriter } from "./writer.ts";

export type WanServices = Pick<Services, "bus" | "clock" | "config" | "log" | "stats">;

/** The host whose agent announced an address. */
export type HostOf = (address: string) => string | undefined;

/** An agent cuts its periods at least every five minutes. */
const MAX_PERIOD_US = 3_600_000_000;
/** The peers of a period whose hosts are stored with it. */
const MAX_NAMED_PEERS = 256;

export function takePeriods(services: WanServices, writer: WanWriter, hostOf: HostOf): Cancel {
  return services.bus.subscribe(SUBJECTS.allLedgers, ({ subject, data }) => {
    let period: LedgerPeriod;
    try {
      if (data.length > LEDGER_LIMITS.periodBytes) throw new Error("The period is over 512 KiB");
      period = readPeriod(data);
      // Permissions tie an agent to its subject, so the subject is what proves the name.
      if (subject !== SUBJECTS.ledger(period.host)) throw new Error("The period names another host");
      // Unconfirmed, so the host shows as overdue and keeps its periods.
      if (period.endUs > services.clock.nowUs() + MAX_AHEAD_US) throw new Error("The period ends in the future");
      if (period.endUs - period.startUs > MAX_PERIOD_US) throw new Error("The period is over an hour long");
    } catch (error) {
      return malformed(services, subject, error);
    }
    writer.record({ periods: [withPeerHosts(period, hostOf, services.clock.nowUs())] }).then(
      () => tell(services, period.host, { type: "confirm-period", startUs: period.startUs }),
      // The agent sends it again.
      () => {},
    );
  });
}

/** A container's address soon passes to another, so peers are named on arrival, and not at all in a late period. */
function withPeerHosts(period: LedgerPeriod, hostOf: HostOf, nowUs: number): Period {
  if (nowUs - period.endUs > ROLLUP_US) return period;
  const peerHosts = new Map<string, string>();
  for (const { peer } of period.rows.toSorted((a, b) => b.bytes - a.bytes)) {
    const host = peer && peerHosts.size < MAX_NAMED_PEERS && hostOf(peer);
    if (host) peerHosts.set(peer, host);
  }
  return peerHosts.size > 0 ? { ...period, peerHosts: Object.fromEntries(peerHosts) } : period;
}

export function takeTelemetry(services: WanServices, writer: WanWriter): Cancel {
  async function take(data: Uint8Array): Promise<TelemetryReceipt> {
    checkTelemetrySize(data);
    const { host, service, records } = decodeJson(Telemetry, data);
    const { sites } = services.config();
    const siteOf = siteFinder(sites);
    const claims = records.flatMap(
      ({ id, user, task = null, direction, peer, bytes, start, end, ...rest }): Claim[] => {
        if (end > services.clock.nowUs() + MAX_AHEAD_US) {
          throw new RackscopeError("malformed", `The record "${id}" ends in the future.`, "Check the service's clock.");
        }
        const remoteSite = peer ? siteOf(peer) : checkSite(sites, rest.remoteSite ?? "");
        if (remoteSite === undefined) return [];
        const span = { startUs: start, endUs: Math.max(end, start + 1) };
        const egress = direction === "sent";
        const key = createHash("sha256")
          .update(JSON.stringify([host, service, id]))
          .digest("base64")
          .slice(0, 22);
        return [{ id: key, host, service, remoteSite, egress, user, task, bytes, ...span }];
      },
    );
    const skipped = await writer.record({ claims });
    const accepted = claims.filter((claim) => !skipped.has(claim)).length;
    const duplicates = claims.filter((claim) => skipped.get(claim) === "duplicate").length;
    return { accepted, duplicates, ignored: records.length - accepted - duplicates };
  }

  return servePlainly(services.bus, SUBJECTS.telemetry, take, (error) =>
    requestFault(services, SUBJECTS.telemetry, error),
  );
}
