import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { openConnection } from "./connection.ts";
import { startLocalServer } from "./local-server.ts";
import { ConflictError } from "./store.ts";
import { openStream } from "./streams.ts";

const folder = mkdtempSync(join(tmpdir(), "rackscope-streams-"));
const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });
const text = (stored) => Buffer.from(stored.data).toString();
let server;
let connection;

beforeAll(async () => {
  server = await startLocalServer({ storeDir: join(folder, "first") });
  connection = await openConnection({ server: server.url }, "test");
});

afterAll(async () => {
  await connection.close();
  await server.stop();
  rmSync(folder, { recursive: true });
});

async function open(name) {
  const stream = await openStream(connection, { name, subject: name });
  return { ...stream, add: (data, options = {}) => stream.append(name, Buffer.from(data), options) };
}

async function restart(store) {
  await server.stop();
  server = await startLocalServer({ storeDir: join(folder, store), port: server.port });
}

test("of writers that race to follow one entry, one wins, also on an empty stream", async () => {
  const stream = await open("race");
  for (const afterSeq of [0, 1]) {
    const results = await Promise.allSettled(["a", "b", "c"].map((data) => stream.add(data, { afterSeq })));
    expect(results.filter(({ reason }) => reason instanceof ConflictError)).toHaveLength(2);
    expect(await stream.bounds()).toEqual({ first: 1, last: afterSeq + 1 });
  }
});

test("a repeated id is stored once, and trimming keeps the sequence", async () => {
  const stream = await open("trim");
  expect([await stream.add("a", { id: "x" }), await stream.add("a", { id: "x" })]).toEqual([1, 1]);
  await stream.add("b", { note: "beside" });
  await stream.trim(1);
  expect(text(await stream.get(1))).toBe("a");
  await stream.trim(2);
  expect(await stream.get(1)).toBeNull();
  expect(await stream.get(2)).toMatchObject({ note: "beside" });
  await stream.trim(3);
  expect(await stream.bounds()).toEqual({ first: 3, last: 2 });
  expect(await stream.add("c", { afterSeq: 2 })).toBe(3);
});

test("a follower gets each message once and in order through a restart", async () => {
  const stream = await open("follow");
  const seen = [];
  await stream.add("a");
  const unfollow = stream.follow(1, (stored) => void seen.push(text(stored)));
  await until(() => expect(seen).toEqual(["a"]));
  await restart("first");
  await until(() => stream.add("b", { id: "b" }));
  await until(() => expect(seen).toEqual(["a", "b"]));
  unfollow();
});

test("a follower goes on when its consumer dies with the server that the client was on", async () => {
  const stream = await open("orphan");
  const seen = [];
  await stream.add("a");
  const unfollow = stream.follow(1, (stored) => void seen.push(text(stored)));
  await until(() => expect(seen).toEqual(["a"]));
  // What the library sees in a cluster: a disconnection, which ends its watch on heartbeats, and no consumer.
  connection.nats.protocol.dispatchStatus({ type: "disconnect", server: server.url });
  const { consumers } = await jetstreamManager(connection.nats);
  for await (const { name } of consumers.list("orphan")) await consumers.delete("orphan", name);
  await stream.add("b");
  await until(() => expect(seen).toEqual(["a", "b"]));
  unfollow();
});

test("a stream that is only ever appended to comes back after the server loses its store", async () => {
  const stream = await open("lost");
  await stream.add("a");
  await restart("second");
  expect(await until(() => stream.add("b", { id: "b" }))).toBe(1);
});

test("a stream whose subjects overlapped at the first try, as when two coordinators start together, is made", async () => {
  // NATS loses that race once in hundreds of starts. Here another stream holds the subject for just one request.
  const { streams } = await jetstreamManager(connection.nats);
  await streams.add({ name: "rival", subjects: ["overlap"] });
  const request = connection.nats.request.bind(connection.nats);
  const answers = [];
  const spy = vi.spyOn(connection.nats, "request").mockImplementation(async (subject, ...rest) => {
    const answer = await request(subject, ...rest);
    if (subject.endsWith("CREATE.overlap") && answers.push(answer.string()) === 1) await streams.delete("rival");
    return answer;
  });
  const stream = await open("overlap").finally(() => spy.mockRestore());
  expect(answers[0]).toContain("subjects overlap");
  expect(await stream.add("a")).toBe(1);
});
