// A stream of summaries as two tables. A message replaces the rows of the one before it on its subject.
import { gunzipSync } from "node:zlib";
import type { Tally } from "../../events/agent/recorder.ts";
import { type RackSlot, readSlotMessage } from "../../events/reports/recorded.ts";
import { isNewerFormat } from "../../events/versions.ts";
import type { Stored } from "../../transport/store.ts";
import type { Projector } from "../read-model/projection.ts";
import { type Columns, createTable, insertRows, oneOf, type Rows, rowsOn } from "../read-model/sql.ts";

const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
/** So that a rebuild never holds up the leader for long. */
const MESSAGES_AT_ONCE = 20;

interface Origin {
  seq: number;
  subject: string;
}
type Common = Origin & Tally & { startUs: number; rack: string };

const COMMON: Columns<Common> = {
  seq: "BIGINT",
  subject: "TEXT",
  startUs: "BIGINT",
  rack: "TEXT",
  bursts: "DOUBLE",
  lossyBursts: "DOUBLE",
  lostPackets: "DOUBLE",
};
const RACKS: Columns<Common & Omit<RackSlot, "workloads">> = {
  ...COMMON,
  hosts: "INT",
  coveredUs: "DOUBLE",
  fromUs: "BIGINT",
  toUs: "BIGINT",
  lossExact: "BOOLEAN",
};
const WORKLOADS: Columns<Common & { workload: string }> = { ...COMMON, workload: "TEXT" };

export function summaryProjector(
  name: string,
  onMalformed: (subject: string, error: unknown) => void,
): Projector<Stored> {
  const tables = [`${name}.racks`, `${name}.workloads`] as const;

  function racksOf({ seq, subject, data }: Stored): (Origin & RackSlot & { startUs: number })[] {
    try {
      const { startUs, racks } = readSlotMessage(gunzipSync(data, { maxOutputLength: MAX_MESSAGE_BYTES }));
      return racks.map((rack) => ({ seq, subject, startUs, ...rack }));
    } catch (error) {
      if (isNewerFormat(error)) throw error;
      onMalformed(subject, error);
      return [];
    }
  }

  async function replace(rows: Rows, messages: Stored[]): Promise<void> {
    const racks = messages.flatMap(racksOf);
    if (racks.length === 0) return;
    const replaced = `startUs >= ${Math.min(...racks.map(({ startUs }) => startUs))} AND ${oneOf("subject", "subjects")}`;
    const subjects = messages.map(({ subject }) => subject);
    for (const table of tables) await rows(`DELETE FROM ${table} WHERE ${replaced}`, { subjects });
    const workloads = racks.flatMap(({ seq, subject, startUs, rack, workloads }) =>
      workloads.map((workload) => ({ seq, subject, startUs, rack, ...workload })),
    );
    await insertRows(
      rows,
      tables[0],
      RACKS,
      racks.map(({ workloads: _, ...rack }) => rack),
    );
    await insertRows(rows, tables[1], WORKLOADS, workloads);
  }

  return {
    name,
    version: 1,
    createTables: createTable(tables[0], RACKS) + createTable(tables[1], WORKLOADS),
    read: (stored) => stored,
    async insert(connection, all) {
      const newest = [...new Map(all.map((message) => [message.subject, message])).values()];
      while (newest.length > 0) await replace(rowsOn(connection), newest.splice(0, MESSAGES_AT_ONCE));
    },
    async maintain(connection, firstSeq) {
      await connection.run(tables.map((table) => `DELETE FROM ${table} WHERE seq < ${firstSeq};`).join(""));
    },
  };
}
