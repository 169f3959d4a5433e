// The fleet's sums over reports that no coordinator has, by the same queries, in a database that lasts for one call.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { silentLogger } from "../../base/logger.ts";
import type { FleetSums } from "../../correlator/fleet/summary.ts";
import { openDatabase } from "./database.ts";
import { fleetSums } from "./fleet.ts";
import { type Indexable, recordsOf } from "./report-records.ts";
import type { RecordLists } from "./report-tables.ts";
import { CREATE_REPORT_TABLES, insertReports } from "./reports.ts";
import { type Selection, scopeOf } from "./scope.ts";
import { rowsOn } from "./sql.ts";

const BATCH = 500;

/** Give it each capture once. Only a few are in memory at a time. */
export async function fleetOfReports(
  reports: Iterable<Pick<Indexable, "report" | "digest">>,
  selection: Selection = {},
): Promise<FleetSums> {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-fleet-"));
  const database = await openDatabase(join(folder, "fleet.duckdb"), silentLogger);
  try {
    return await database.use(async (connection) => {
      await connection.run(`CREATE SCHEMA reports; ${CREATE_REPORT_TABLES}`);
      const rows = rowsOn(connection);
      const batch: RecordLists[] = [];
      let seq = 0;
      for (const report of reports) {
        if (batch.push(recordsOf({ ...report, seq: ++seq, loggedUs: 0 })) === BATCH)
          await insertReports(rows, batch.splice(0));
      }
      await insertReports(rows, batch);
      return fleetSums(await scopeOf(rows, selection, 0));
    });
  } finally {
    await database.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
