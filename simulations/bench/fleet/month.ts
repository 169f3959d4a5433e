// A month of hourly sweeps. As whole events it would be 50 GB, so only its last hours are, and the rest of it is copies of
// their rows in the read model, moved to other hours and racks.
import { join } from "node:path";
import { silentLogger } from "../../../base/logger.ts";
import { formatTime } from "../../../base/units.ts";
import { openDatabase } from "../../../coordinator/read-model/database.ts";
import { TABLES } from "../../../coordinator/read-model/report-tables.ts";
import { rowsOn } from "../../../coordinator/read-model/sql.ts";
import { addUpStretches } from "../../../coordinator/read-model/stretches.ts";
import { digestReport } from "../../../correlator/fleet/digest.ts";
import { summarise } from "../../../events/reports/report.ts";
import type { Stream } from "../../../transport/store.ts";
import { planRack } from "../../synthetic/plan.ts";
import { publishReport } from "../../synthetic/publish.ts";
import { simulateReport } from "../../synthetic/score.ts";
import { HOSTS_PER_RACK, rackName } from "./hosts.ts";
import { SPARE_RACK } from "./sweep.ts";

export const RACKS = 1000;
export const HOURS = 720;
export const WHOLE_HOURS = 6;
export const HOUR_US = 3_600_000_000;
/** The racks of a group share their workloads, and no two groups do. */
const GROUPS = 100;
const DIFFERENT_REPORTS = 12;
/** Beyond any that the stream will reach. */
const COPIED_SEQS = 1_000_000;

export async function publishLastHours(reports: Stream, endUs: number): Promise<void> {
  const templates = Array.from({ length: DIFFERENT_REPORTS }, (_, seed) => {
    const report = simulateReport(planRack({ seed, rack: "template", hosts: HOSTS_PER_RACK }));
    return JSON.stringify([summarise(report), digestReport(report)]);
  });
  const count = RACKS * WHOLE_HOURS;
  for (let index = 0; index < count; index++) {
    const template = templates[(index + Math.floor(index / GROUPS)) % templates.length] ?? "";
    const [report, digest] = JSON.parse(template.replace(/"(k8s|slurm):/g, `"$1:${index % GROUPS}-`));
    const start = formatTime(endUs - ((count - index) * HOUR_US) / RACKS);
    await publishReport(reports, { ...report, captureId: `c${index}`, rack: rackName(index % RACKS), start }, digest);
  }
}

export async function copyToMonth(stateDir: string): Promise<void> {
  const database = await openDatabase(join(stateDir, "read-model.duckdb"), silentLogger);
  await database.use(async (connection) => {
    const rows = rowsOn(connection);
    for (let copy = HOURS / WHOLE_HOURS - 1; copy > 0; copy--) {
      const moved = `seq + ${COPIED_SEQS * (HOURS - copy)} AS seq, startUs - ${copy * WHOLE_HOURS * HOUR_US} AS startUs,
        format('rack-{:04d}', (rack[6:]::INT + ${copy * GROUPS}) % ${RACKS}) AS rack`;
      for (const table of TABLES) {
        const id = table === "tallies" ? "" : `, '${copy}-' || captureId AS captureId`;
        await rows(`INSERT INTO reports.${table} SELECT * REPLACE (${moved}${id}) FROM reports.${table}
          WHERE seq < ${COPIED_SEQS} AND rack <> '${SPARE_RACK}'`);
      }
    }
    // Each capture's tallies stand in for its rack's summaries of that hour.
    const hour = `seq, '' AS subject, startUs - startUs % ${HOUR_US} AS startUs, rack, count AS bursts, lossy AS lossyBursts, lossy AS lostPackets`;
    await rows(`INSERT INTO hours.workloads SELECT ${hour}, workload FROM reports.tallies WHERE workload <> ''`);
    await rows(`INSERT INTO hours.racks SELECT ${hour}, ${HOSTS_PER_RACK}, ${HOSTS_PER_RACK * HOUR_US}, startUs, startUs + ${HOUR_US}, true
      FROM reports.tallies WHERE workload = ''`);
    await addUpStretches(rows, Date.now() * 1000, () => true);
  });
  await database.close();
}
