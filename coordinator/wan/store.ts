// The ledger's two streams and their tables. Only the leader writes to the streams, and never the same thing twice.

import type { Config } from "../../config/config.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { isNewerFormat } from "../../events/versions.ts";
import type { Connection } from "../../transport/connection.ts";
import type { Stored, Stream } from "../../transport/store.ts";
import { openStream } from "../../transport/streams.ts";
import type { Database } from "../read-model/database.ts";
import { project } from "../read-model/projection.ts";
import type { Services } from "../services.ts";
import { batchRows, type Entries, rollupRows, type Skipped } from "./records.ts";
import { findStored } from "./repeats.ts";
import { RECENT, ROLLED, type TableRows, tableProjector } from "./tables.ts";
import { openView, type View } from "./view.ts";

export interface WanStreams {
  records: Stream;
  rollups: Stream;
  linkEvents: Stream;
}

export interface WanStore extends WanStreams {
  /** Reads all that the streams held when it was called. */
  read<T>(work: (view: View) => Promise<T>): Promise<T>;
  findStored(entries: Entries): Promise<Skipped>;
  trouble(): string | null;
  stop(): void;
}

export async function openWanStreams(connection: Connection, { retention, replicas }: Config): Promise<WanStreams> {
  const open = (name: string, subject: string, maxAgeUs?: number): Promise<Stream> =>
    openStream(connection, { name, subject, maxAgeUs, replicas });
  return {
    // The leader trims it, never past what is rolled up.
    records: await open("RACKSCOPE_WAN", SUBJECTS.wanRecords),
    rollups: await open("RACKSCOPE_WAN_ROLLUPS", SUBJECTS.wanRollups, retention.rollups),
    linkEvents: await open("RACKSCOPE_LINKS", SUBJECTS.allLinks, retention.reports),
  };
}

export function openWanStore(
  streams: WanStreams,
  database: Database,
  services: Pick<Services, "clock" | "log">,
  onMalformed: (subject: string, error: unknown) => void,
): WanStore {
  const follow = (
    name: string,
    stream: Stream,
    rowsOf: (data: Uint8Array) => TableRows,
  ): ReturnType<typeof project> => {
    const rowsOrNone = ({ subject, data }: Stored): TableRows => {
      try {
        return rowsOf(data);
      } catch (error) {
        // Skipping it would let the next roll-up erase it.
        if (isNewerFormat(error)) throw error;
        onMalformed(subject, error);
        return {};
      }
    };
    return project(database, stream, tableProjector(name, rowsOrNone), services);
  };
  const recent = follow(RECENT, streams.records, batchRows);
  const rolled = follow(ROLLED, streams.rollups, rollupRows);
  const store: WanStore = {
    ...streams,
    findStored: (entries) => store.read((view) => findStored(view, entries)),
    async read(work) {
      // In this order: whatever was trimmed before the first caught up is in a roll-up that the second then has.
      await recent.caughtUp();
      const { first } = await streams.records.bounds();
      await rolled.caughtUp();
      return database.use(async (connection) => work(await openView(connection, first)));
    },
    trouble: () => recent.trouble() ?? rolled.trouble(),
    stop() {
      recent.stop();
      rolled.stop();
    },
  };
  return store;
}
