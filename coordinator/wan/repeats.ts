// Finds in the tables which entries are stored already.
import { bytesOf } from "../../events/wan/period.ts";
import type { Claim, Entries, Period, Skipped } from "./records.ts";
import type { View } from "./view.ts";

export async function findStored(view: View, { periods, claims, readings }: Entries): Promise<Skipped> {
  const skipped: Skipped = new Map();
  await skipKnownPeriods(view, periods, skipped);
  const read = await covered(view, view.table("readings"), "link", readings);
  skipSeen(readings, read, ({ link, startUs }) => `${startUs} ${link}`, skipped);
  await skipKnownClaims(view, claims, skipped);
  return skipped;
}

/**
 * A period is a repeat of one with the same start and bytes: after a wrong clock, two may lie over each other and hold
 * other bytes. Roll-ups join periods, so there only the time can tell.
 */
async function skipKnownPeriods(view: View, periods: Period[], skipped: Skipped): Promise<void> {
  if (periods.length === 0) return;
  const rolled = await covered(view, view.rolled("coverage"), "host", periods);
  for (const period of periods) {
    if (!period.recounted && rolled.has(`${period.startUs} ${period.host}`)) skipped.set(period, "duplicate");
  }
  const starts = periods.map(({ startUs }) => startUs);
  const asked = (table: "coverage" | "usage"): string => `(FROM ${view.recent(table)}
    SEMI JOIN (SELECT unnest($hosts) AS host, unnest($starts)::BIGINT AS start_us) USING (host, start_us)
    WHERE start_us >= ${Math.min(...starts)})`;
  const known = await view.select<{ host: string; startUs: number; bytes: number }>(
    `SELECT host, start_us AS startUs, coalesce(sum(bytes), 0) AS bytes
     FROM ${asked("coverage")} LEFT JOIN ${asked("usage")} USING (seq, host, start_us, end_us)
     GROUP BY seq, host, start_us, end_us`,
    { hosts: periods.map(({ host }) => host), starts: starts.map(BigInt) },
  );
  const seen = new Set(known.map(({ host, startUs, bytes }) => `${startUs} ${bytes} ${host}`));
  skipSeen(periods, seen, (period) => `${period.startUs} ${bytesOf(period)} ${period.host}`, skipped);
}

/** The start and owner of each entry that starts in time which its owner already has among `rows`. */
async function covered<Owner extends "host" | "link">(
  view: View,
  rows: string,
  owner: Owner,
  entries: (Record<Owner, string> & { startUs: number })[],
): Promise<Set<string>> {
  if (entries.length === 0) return new Set();
  const starts = entries.map(({ startUs }) => startUs);
  const known = await view.select<{ name: string; atUs: number }>(
    `SELECT name, at_us AS atUs FROM (SELECT unnest($names) AS name, unnest($starts)::BIGINT AS at_us)
     JOIN ${rows} ON ${owner} = name AND start_us <= at_us AND at_us < end_us
     WHERE end_us > ${Math.min(...starts)}`,
    { names: entries.map((entry) => entry[owner]), starts: starts.map(BigInt) },
  );
  return new Set(known.map(({ name, atUs }) => `${atUs} ${name}`));
}

function skipSeen<T extends object>(
  entries: T[],
  seen: Set<string>,
  keyOf: (entry: T) => string,
  skipped: Skipped,
): void {
  for (const entry of entries) {
    if (seen.has(keyOf(entry))) skipped.set(entry, "duplicate");
    seen.add(keyOf(entry));
  }
}

/** Roll-ups keep no ids, so a record that is no newer than its service's rolled-up ones may be one of them. */
async function skipKnownClaims(view: View, claims: Claim[], skipped: Skipped): Promise<void> {
  if (claims.length === 0) return;
  const known = await view.select<{ id: string }>(
    `SELECT id FROM ${view.table("claim_ids")} WHERE id IN (SELECT unnest($ids))`,
    { ids: claims.map(({ id }) => id) },
  );
  const rolled = await view.select<Pick<Claim, "host" | "service" | "endUs">>(
    `SELECT host, service, max(end_us) AS endUs FROM ${view.rolled("claims")}
     WHERE end_us >= ${Math.min(...claims.map(({ endUs }) => endUs))} GROUP BY ALL`,
  );
  const seen = new Set(known.map(({ id }) => id));
  for (const claim of claims) {
    const horizon = rolled.find(({ host, service }) => host === claim.host && service === claim.service);
    if (seen.has(claim.id)) skipped.set(claim, "duplicate");
    else if (horizon && claim.endUs <= horizon.endUs) skipped.set(claim, "too-old");
    seen.add(claim.id);
  }
}
