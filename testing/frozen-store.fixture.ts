import { jetstreamManager } from "@nats-io/jetstream";
import { expect } from "vitest";
import { readConfig } from "../config/file.ts";
import { openWanStreams } from "../coordinator/wan/store.ts";
import { openStore } from "../transport/streams.ts";

/** Puts each message of a frozen store, one JSON line each, back at its own sequence. */
export async function restore(connection, lines) {
  const config = readConfig(undefined);
  const store = await openStore(connection, config);
  const { log, snapshots, samples, reports } = store;
  const { records, rollups } = await openWanStreams(connection, config);
  const streams = {
    LOG: log,
    SNAPSHOTS: snapshots,
    SAMPLES: samples,
    REPORTS: reports,
    WAN: records,
    WAN_ROLLUPS: rollups,
  };
  const manager = await jetstreamManager(connection.nats);
  for (const line of lines.toString().trim().split("\n")) {
    const { stream: name, seq, subject, note, data } = JSON.parse(line);
    const stream = streams[name.replace("RACKSCOPE_", "")];
    const { last } = await stream.bounds();
    for (let gone = last + 1; gone < seq; gone++) await stream.append(subject, new Uint8Array(), {});
    if (last + 1 < seq) await manager.streams.purge(name);
    expect(await stream.append(subject, Buffer.from(data, "base64"), { note })).toBe(seq);
  }
  return { store, records };
}
