// What can be asked of the reports' tables.
import type { z } from "zod";
import { RackscopeError } from "../../base/errors.ts";
import { formatTime } from "../../base/units.ts";
import { percent } from "../../base/wording.ts";
import type { FleetSums } from "../../correlator/fleet/summary.ts";
import type { CaptureFilter, CaptureRow } from "../../events/requests/api.ts";
import type { Database } from "./database.ts";
import { fleetSums } from "./fleet.ts";
import type { Projection } from "./projection.ts";
import { type Scope, type Selection, scopeOf } from "./scope.ts";
import { inSnapshot, type Rows } from "./sql.ts";

/** Reports are published in about the order in which they were logged, and never this far out of it. */
const DISORDER = 100;
const REBUILD_PATIENCE_MS = 4000;

export interface ReportIndex {
  /** Reads all that the stream held when it was called. During a rebuild it refuses a range that is not yet whole. */
  read<T>(selection: Selection, work: (scope: Scope) => Promise<T>): Promise<T>;
  /** Newest first. */
  captures(filter: z.infer<typeof CaptureFilter>): Promise<CaptureRow[]>;
  fleet(selection: Selection): Promise<FleetSums>;
  /** Where the capture's newest revision is in the report stream. */
  find(captureId: string): Promise<number | undefined>;
  /** How many captures a newer release has reported. */
  countNewer(): Promise<number>;
}

export function reportIndex(database: Database, projection: Projection): ReportIndex {
  let lastFleet = Promise.resolve();

  /** `work` is told from when on the captures are all there, and calls `refuse` if that is not enough. */
  async function readSoFar<T>(
    selection: Selection,
    work: (scope: Scope, wholeFromUs: number, refuse: () => never) => Promise<T>,
  ): Promise<T> {
    const firstSeq = await projection.caughtUp();
    const backlog = await projection.backlog(REBUILD_PATIENCE_MS);
    return database.use((connection) =>
      inSnapshot(connection, async (rows) => {
        const wholeFromUs = backlog ? await wholeFrom(rows, backlog.seq) : 0;
        const refuse = (): never => {
          throw rebuilding(backlog?.done ?? 0, wholeFromUs);
        };
        return work(await scopeOf(rows, selection, firstSeq), wholeFromUs, refuse);
      }),
    );
  }

  const read: ReportIndex["read"] = (selection, work) =>
    readSoFar(selection, (scope, wholeFromUs, refuse) =>
      Math.max(0, scope.sinceUs) < wholeFromUs ? refuse() : work(scope),
    );

  return {
    read,
    fleet(selection) {
      // One at a time, or a few open pages would take all of DuckDB's memory and of Node's threads.
      const sums = lastFleet.then(() => read(selection, fleetSums));
      lastFleet = sums.then(
        () => {},
        () => {},
      );
      return sums;
    },
    captures: (filter) =>
      readSoFar(filter, async (scope, wholeFromUs, refuse) => {
        const found = await listCaptures(scope, filter);
        const reachesUs = found[filter.limit - 1]?.startUs ?? scope.sinceUs;
        if (reachesUs < wholeFromUs) refuse();
        return found.map(({ startUs, ...row }) => ({ ...row, start: formatTime(startUs) }));
      }),
    find: (captureId) =>
      readSoFar({}, async ({ rows }, wholeFromUs, refuse) => {
        const own = (table: string): string =>
          `SELECT seq, revision FROM reports.${table} WHERE captureId = $captureId`;
        const sql = `${own("captures")} UNION ALL ${own("newer")} ORDER BY revision DESC, seq DESC LIMIT 1`;
        const [found] = await rows<{ seq: number }>(sql, { captureId });
        return found || wholeFromUs === 0 ? found?.seq : refuse();
      }),
    countNewer: () =>
      readSoFar({}, async ({ rows, firstSeq }) => {
        const sql = `SELECT count(DISTINCT captureId) AS count FROM reports.newer WHERE seq >= ${firstSeq}`;
        return (await rows<{ count: number }>(sql))[0]?.count ?? 0;
      }),
  };
}

/** A capture is reported after it starts. So none that started after the oldest indexed report can be missing. */
async function wholeFrom(rows: Rows, backlogSeq: number): Promise<number> {
  const sql = `SELECT max(loggedUs) AS atUs FROM reports.captures WHERE seq BETWEEN ${backlogSeq} AND ${backlogSeq + DISORDER}`;
  return (await rows<{ atUs: number | null }>(sql))[0]?.atUs ?? Number.POSITIVE_INFINITY;
}

function rebuilding(done: number, wholeFromUs: number): RackscopeError {
  const remedy = Number.isFinite(wholeFromUs)
    ? `Ask for the captures since ${formatTime(wholeFromUs + 1e6).slice(0, 19)}Z, or try again later.`
    : "Try again shortly.";
  return new RackscopeError(
    "rebuilding",
    `The read model is being rebuilt, newest first: ${percent(done)} is done.`,
    remedy,
  );
}

type Listed = Omit<CaptureRow, "start"> & { startUs: number };

async function listCaptures(
  { rows, where }: Scope,
  { lossy, after, limit }: z.infer<typeof CaptureFilter>,
): Promise<Listed[]> {
  const conditions = [where];
  if (lossy) conditions.push("(lossyBursts > 0 OR lostPackets > 0)");
  if (after !== undefined) {
    const [last] = await rows<Listed>("SELECT startUs FROM reports.captures WHERE captureId = $after", { after });
    if (!last) {
      throw new RackscopeError("unknown-capture", `There is no capture ${after}.`, "Start again from the first page.");
    }
    conditions.push(`startUs <= ${last.startUs} AND (startUs < ${last.startUs} OR captureId > $after)`);
  }
  return rows<Listed>(
    `SELECT captureId, rack, status, revision, startUs, intervalUs, buckets, hosts, sampledHosts, bursts, lossyBursts,
       lostPackets, lossExact, maxContention, topTask, culprit, linksDown, cause
     FROM reports.captures WHERE ${conditions.join(" AND ")} ORDER BY startUs DESC, captureId LIMIT ${limit}`,
    { after },
  );
}
