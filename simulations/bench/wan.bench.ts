// Queries over a simulated day of 1,000 hosts, in the state that the default retention leaves it in: two hours of
// 10 s periods, and roll-ups of all but the last five minutes. The rows are made in SQL, since a day cannot be waited for.

import { randomInt } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemClock } from "../../base/clock.ts";
import { silentLogger } from "../../base/logger.ts";
import { Config } from "../../config/config.ts";
import { openDatabase } from "../../coordinator/read-model/database.ts";
import { openWanStore, openWanStreams } from "../../coordinator/wan/store.ts";
import { RECENT, ROLLED, tableProjector } from "../../coordinator/wan/tables.ts";
import { answerUsage } from "../../coordinator/wan/usage.ts";
import { openView } from "../../coordinator/wan/view.ts";
import { WanWriter } from "../../coordinator/wan/writer.ts";
import { Direction, type LedgerPeriod, ROLLUP_US } from "../../events/wan/period.ts";
import { WanQuery } from "../../events/wan/usage.ts";
import { openConnection } from "../../transport/connection.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { median, type Row } from "./benchmark.ts";

const HOSTS = 1000;
/** Each sends and receives in every period, so a period has ten rows with the two unattributed ones. */
const OWNERS_PER_HOST = 4;
/** The first owner on these is a service, which logs transfers for 20 users. */
const SERVICE_HOSTS = 10;
const DAY_US = 86_400_000_000;
const NOW_US = 20_000 * DAY_US;
const RUNS = 5;

const config = Config.parse({
  sites: { chicago: "10.1.0.0/16", "new-york": "10.2.0.0/16" },
  links: { wan: { from: "chicago", to: "new-york", snmp: { address: "router", interface: "1", user: "u" } } },
});

const QUERIES: [string, Partial<WanQuery>][] = [
  ["by user and program", {}],
  ["by user, program, task and host", { by: ["user", "program", "task", "host"] }],
  ["by host and peer", { by: ["host", "peer"] }],
  ["reconciled with a link", { link: "wan" }],
  ["the same, with the page's series", { link: "wan", series: "user" }],
];

export const title = "Ledger queries over a simulated day of 1,000 hosts";

function fill(schema: string, fromUs: number, toUs: number, stepUs: number): string {
  const times = `range(${fromUs}, ${toUs}, ${stepUs}) AS times(t)`;
  const head = `t // ${stepUs}, t, t + ${stepUs}`;
  const host = "printf('compute-%04d.example.net', h)";
  const [site, remote] = ["if(h % 2 = 0, 'chicago', 'new-york')", "if(h % 2 = 0, 'new-york', 'chicago')"];
  const owned = (name: string): string => `if(o = ${OWNERS_PER_HOST}, 'unattributed', ${name})`;
  const job = `'slurm:' || (100000 + hash(h // 8, o, t // 3600000000) % 900000)`;
  const task = `if(h < ${SERVICE_HOSTS} AND o = 0, 'systemd:mirror.service', ${job})`;
  const perTime = HOSTS * (OWNERS_PER_HOST + 1) * 2;
  return `
    ${tableProjector(schema, () => ({})).createTables}
    INSERT INTO ${schema}.batches SELECT t // ${stepUs}, t + ${stepUs}, t + ${stepUs} FROM ${times};
    INSERT INTO ${schema}.coverage SELECT ${head}, ${host}, ${site} FROM ${times}, range(${HOSTS}) AS hosts(h) ORDER BY t;
    INSERT INTO ${schema}.usage
      SELECT ${head}, ${host}, ${site}, ${remote}, n % 2 = 0, ${owned("'user' || hash(h // 8, o) % 200")},
        ${owned("'python3 job' || hash(h // 8, o) % 50 || '.py'")}, ${owned(task)}, hash(n) % 100000000, 1000,
        ${owned("printf('10.2.%d.%d', hash(h, o) % 4, hash(h, o) % 250)")}, NULL
      FROM (SELECT n, ${fromUs} + n // ${perTime} * ${stepUs} AS t, n % ${perTime} // ${perTime / HOSTS} AS h,
              n % ${perTime / HOSTS} // 2 AS o FROM range(${((toUs - fromUs) / stepUs) * perTime}) AS rows(n));
    INSERT INTO ${schema}.claims
      SELECT ${head}, ${host}, 'systemd:mirror.service', ${remote}, true, 'user' || u, 'slurm:' || u, 1000000
      FROM ${times}, range(${SERVICE_HOSTS}) AS hosts(h), range(20) AS users(u);
    INSERT INTO ${schema}.readings
      SELECT t // ${stepUs}, t, t + 10000000, 'wan', 1e11, 1e11, 1e11 FROM range(${fromUs}, ${toUs}, 10000000) AS times(t);`;
}

/** Through a real NATS server, from the first period's arrival until all can be queried. */
async function intake(folder: string): Promise<Row> {
  const server = await startLocalServer({ storeDir: join(folder, "nats") });
  const connection = await openConnection({ server: server.url }, "benchmark");
  const database = await openDatabase(join(folder, "intake.duckdb"), silentLogger);
  const store = openWanStore(
    await openWanStreams(connection, config),
    database,
    { clock: systemClock, log: silentLogger },
    () => {},
  );
  try {
    const writer = new WanWriter({ ...store, clock: systemClock, log: silentLogger });
    const timesMs: number[] = [];
    for (let startUs = NOW_US; timesMs.length < RUNS; startUs += config.ledger.period) {
      const periods = Array.from({ length: HOSTS }, (_, host) => simulatedPeriod(host, startUs));
      const startMs = performance.now();
      await Promise.all(periods.map((period) => writer.record({ periods: [period] })));
      await store.read(async () => {});
      timesMs.push(performance.now() - startMs);
    }
    return { what: "Storing one 10 s period of every host", measured: `${Math.round(median(timesMs))} ms` };
  } finally {
    store.stop();
    await Promise.all([database.close(), connection.close()]);
    await server.stop();
  }
}

function simulatedPeriod(host: number, startUs: number): LedgerPeriod {
  const rows = Direction.options.flatMap((direction) =>
    Array.from({ length: OWNERS_PER_HOST }, (_, owner) => {
      const names = { user: `user${owner}`, program: `python3 job${owner}.py`, task: `slurm:${host}${owner}` };
      return { ...names, remoteSite: "new-york", direction, bytes: randomInt(1e8) };
    }),
  );
  const span = { startUs, endUs: startUs + config.ledger.period };
  return { version: 1, host: `compute-${host}`, rack: "r", site: "chicago", ...span, rows, ports: [], candidates: [] };
}

export async function run(): Promise<Row[]> {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-bench-"));
  const database = await openDatabase(join(folder, "read-model.duckdb"), silentLogger);
  try {
    await database.use((connection) =>
      connection.run(`CREATE SCHEMA ${ROLLED}; CREATE SCHEMA ${RECENT};
        ${fill(ROLLED, NOW_US - DAY_US, NOW_US - ROLLUP_US, ROLLUP_US)}
        ${fill(RECENT, NOW_US - config.retention.ledger, NOW_US, config.ledger.period)} CHECKPOINT`),
    );
    const context = { config, nowUs: NOW_US, expected: new Set<string>(), pollError: () => null };
    const rows: Row[] = [];
    for (const [what, asked] of QUERIES) {
      const query = WanQuery.parse({ ...asked, sinceUs: NOW_US - DAY_US });
      const timesMs: number[] = [];
      while (timesMs.length < RUNS) {
        const startMs = performance.now();
        const usage = await database.use(async (connection) =>
          answerUsage(await openView(connection, 0), query, context),
        );
        timesMs.push(performance.now() - startMs);
        if (usage.reportingHosts < HOSTS / 2 || usage.rows.length === 0) throw new Error("the answer is empty");
      }
      const ms = Math.round(median(timesMs));
      rows.push({ what: `A day, ${what}`, measured: `${ms} ms`, target: "1 s", met: ms <= 1000 });
    }
    return [...rows, await intake(folder)];
  } finally {
    await database.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
