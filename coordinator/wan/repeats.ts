// Finds in the tables which entries are stored already.
import type { Claim, Entries, Skipped } from "./records.ts";
import type { View } from "./view.ts";

export async function findStored(view: View, { periods, claims, readings }: Entries): Promise<Skipped> {
  const skipped: Skipped = new Map();
  await skipCovered(view, "coverage", "host", periods, skipped);
  await skipCovered(view, "readings", "link", readings, skipped);
  await skipKnownClaims(view, claims, skipped);
  return skipped;
}

/**
 * A reading is a repeat if it starts in time that its link already has. A period must start where another does, since
 * one with a wrong end may lie over others that hold other bytes. Roll-ups join periods, so there they too go by time.
 */
async function skipCovered<Owner extends "host" | "link">(
  view: View,
  table: "coverage" | "readings",
  owner: Owner,
  entries: (Record<Owner, string> & { startUs: number })[],
  skipped: Skipped,
): Promise<void> {
  if (entries.length === 0) return;
  const starts = entries.map(({ startUs }) => startUs);
  const points = `(FROM ${view.rolled(table)} UNION ALL SELECT * REPLACE (start_us + 1 AS end_us) FROM ${view.recent(table)})`;
  const known = await view.select<{ name: string; atUs: number }>(
    `SELECT name, at_us AS atUs FROM (SELECT unnest($names) AS name, unnest($starts)::BIGINT AS at_us)
     JOIN ${table === "coverage" ? points : view.table(table)} ON ${owner} = name AND start_us <= at_us AND at_us < end_us
     WHERE end_us > ${Math.min(...starts)}`,
    { names: entries.map((entry) => entry[owner]), starts: starts.map(BigInt) },
  );
  const seen = new Set(known.map(({ name, atUs }) => `${atUs} ${name}`));
  for (const entry of entries) {
    const key = `${entry.startUs} ${entry[owner]}`;
    if (seen.has(key)) skipped.set(entry, "duplicate");
    seen.add(key);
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
