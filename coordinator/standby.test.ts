import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../base/clock.ts";
import { encodeJson } from "../base/json.ts";
import { silentLogger } from "../base/logger.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { openConnection } from "../transport/connection.ts";
import { startLocalServer } from "../transport/local-server.ts";
import { openStream } from "../transport/streams.ts";
import { newStats } from "./services.ts";
import { standBy } from "./standby.ts";

test("a standby drops its state when the log is made anew under a leader that never stops answering", async () => {
  const storeDir = mkdtempSync(join(tmpdir(), "rackscope-test-"));
  const server = await startLocalServer({ storeDir });
  const connection = await openConnection({ server: server.url }, "test");
  onTestFinished(async () => {
    await connection.close();
    await server.stop();
    rmSync(storeDir, { recursive: true, force: true });
  });
  const { bus, nats } = connection;
  const log = await openStream(connection, { name: "LOG", subject: SUBJECTS.log });
  const entry = { format: 1, atUs: 1, writer: "a", snapshot: null, events: [{ type: "fleet.resumed" }] };
  await log.append(SUBJECTS.log, encodeJson(entry), {});
  bus.subscribe(SUBJECTS.leader, (ping) => ping.respond(Buffer.from("a")));

  const { streams } = await jetstreamManager(nats);
  const follow = (fromSeq, handle) =>
    log.follow(fromSeq, async (stored) => {
      await handle(stored);
      await streams.delete("LOG");
    });
  const services = { bus, store: { log: { ...log, follow } }, clock: systemClock, random: Math.random };
  const never = () => false;
  await expect(standBy({ ...services, log: silentLogger, stats: newStats() }, never, never)).rejects.toThrow("shorter");
});
