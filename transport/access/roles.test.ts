import { randomBytes } from "node:crypto";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { headers } from "@nats-io/transport-node";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { encodeJson } from "../../base/json.ts";
import { Client } from "../../client/client.ts";
import { encodeSampleSet } from "../../events/samples/codec.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { until } from "../../testing/rack.fixture.ts";
import { burstingSet, CLOCK, PORT } from "../../testing/sample-set.fixture.ts";
import { startSecuredFleet } from "../../testing/secured.fixture.ts";
import { call, serve } from "../rpc.ts";

const HOST = "Nœud.节点-1";
const NAMES = { agent: HOST, operator: "ops", reader: "page", consumer: "mine", service: "mirror" };
const EDGE = Object.keys(NAMES);
const REPORTS = "RACKSCOPE_REPORTS";

let fleet;
let core;
const as = {};

beforeAll(async () => {
  fleet = await startSecuredFleet();
  await fleet.startCoordinator();
  core = await fleet.open("coordinator", "test");
  for (const role of EDGE) as[role] = await fleet.open(role, NAMES[role]);
});
afterAll(() => fleet?.stop());

/** What the server itself refuses: it does so before it answers the ping that follows. */
async function refusals(role, act) {
  const { nats } = await fleet.open(role, NAMES[role]);
  const refused = new Set();
  const watching = (async () => {
    for await (const { error } of nats.status()) if (error?.subject) refused.add(error.subject);
  })();
  act(nats);
  await nats.flush();
  await new Promise(setImmediate);
  await nats.close();
  await watching;
  return refused;
}

const MAY_PUBLISH = {
  [SUBJECTS.fromAgent(HOST)]: ["agent"],
  [SUBJECTS.samples(HOST)]: ["agent"],
  [SUBJECTS.ledger(HOST)]: ["agent"],
  [SUBJECTS.fromAgent("other")]: [],
  [SUBJECTS.samples("other")]: [],
  [SUBJECTS.ledger("other")]: [],
  [SUBJECTS.toAgent(HOST)]: [],
  [SUBJECTS.toAgent("other")]: [],
  [SUBJECTS.agentApi("other")]: ["operator", "reader"],
  [SUBJECTS.control]: ["operator"],
  [SUBJECTS.stateQuery]: ["operator", "reader"],
  [SUBJECTS.reportQuery]: ["operator", "reader"],
  [SUBJECTS.wanQuery]: ["operator", "reader"],
  [SUBJECTS.telemetry]: ["service"],
  [SUBJECTS.reports("r1")]: [],
  [SUBJECTS.links("l1")]: [],
  [SUBJECTS.log]: [],
  [SUBJECTS.snapshots]: [],
  [SUBJECTS.leader]: [],
  "rackscope.consumers.mine": ["consumer"],
  "rackscope.consumers.theirs": [],
  "_INBOX.consumer.mine.x": [],
  [`$JS.API.STREAM.MSG.GET.${REPORTS}`]: ["operator", "reader", "consumer"],
  [`$JS.API.CONSUMER.MSG.NEXT.${REPORTS}.mine`]: ["consumer"],
  [`$JS.API.CONSUMER.MSG.NEXT.${REPORTS}.theirs`]: [],
  [`$JS.ACK.${REPORTS}.theirs.1.1.1.1.0`]: [],
  [`$JS.ACK._.hash.${REPORTS}.mine.1.1.1.1.0`]: ["consumer"],
  [`$JS.ACK._.hash.${REPORTS}.theirs.1.1.1.1.0`]: [],
  [`$JS.ACK.${REPORTS}.theirs.${REPORTS}.mine.1.1.0`]: [],
  [`$JS.API.CONSUMER.DURABLE.CREATE.${REPORTS}.mine`]: [],
  [`$JS.API.CONSUMER.CREATE.${REPORTS}.mine`]: [],
  [`$JS.API.CONSUMER.DELETE.${REPORTS}.theirs`]: [],
  [`$JS.API.STREAM.PURGE.${REPORTS}`]: [],
  "$JS.API.STREAM.MSG.GET.RACKSCOPE_SAMPLES": [],
};

const MAY_SUBSCRIBE = {
  [SUBJECTS.toAgent(HOST)]: ["agent"],
  [SUBJECTS.agentApi(HOST)]: ["agent"],
  [SUBJECTS.toAgent("other")]: [],
  [SUBJECTS.allReports]: ["operator", "reader"],
  [SUBJECTS.allLinks]: ["operator", "reader"],
  [SUBJECTS.allIncidents]: ["operator", "reader"],
  [SUBJECTS.allSamples]: [],
  [SUBJECTS.control]: [],
  "_INBOX.reader.page.x": ["reader"],
  "_INBOX.reader.another.x": [],
  "_INBOX.>": [],
  "_R_.>": [],
  ">": [],
};

test.each(EDGE)("%s may use its own subjects and no others", async (role) => {
  const denied = (table) => new Set(Object.keys(table).filter((subject) => !table[subject].includes(role)));
  const published = await refusals(role, (nats) => Object.keys(MAY_PUBLISH).map((subject) => nats.publish(subject)));
  expect(published).toEqual(denied(MAY_PUBLISH));
  const subscribe = (nats) => Object.keys(MAY_SUBSCRIBE).map((subject) => nats.subscribe(subject, { callback() {} }));
  expect(await refusals(role, subscribe)).toEqual(denied(MAY_SUBSCRIBE));
});

test("an operator captures, an agent delivers, and a reader and a consumer see the report", async () => {
  const { bus } = as.agent;
  const say = (message) => bus.publish(SUBJECTS.fromAgent(HOST), encodeJson({ host: HOST, ...message }));
  bus.subscribe(SUBJECTS.toAgent(HOST), ({ data }) => {
    const { type, captureId, rack, window } = JSON.parse(Buffer.from(data).toString());
    if (type !== "arm") return;
    say({ type: "armed", captureId });
    bus.publish(SUBJECTS.samples(HOST), encodeSampleSet(burstingSet({ captureId, host: HOST, rack, window })));
  });
  const [operator, reader] = [new Client(as.operator), new Client(as.reader)];
  const watched = [];
  reader.subscribeReports(({ id }) => watched.push(id));
  await until(async () => {
    say({ type: "hello", rack: "r1", instance: "one", version: "0", ports: [PORT], clock: CLOCK, settingsId: null });
    expect(await reader.hosts()).toMatchObject([{ host: HOST, alive: true }]);
  });

  const report = await operator.capture({ rack: "r1", buckets: 50 });
  expect(report).toMatchObject({ status: "complete", ports: [{ host: HOST }] });
  expect(await reader.report(report.captureId)).toEqual(report);
  await until(() => expect(watched).toEqual([`${report.captureId}:1`]));
  await expect(reader.requestCapture({ rack: "r1" })).rejects.toMatchObject({ code: "not-permitted" });

  expect((await as.consumer.nats.request("rackscope.consumers.mine", "", { timeout: 30_000 })).json()).toEqual({});
  const consumer = await jetstream(as.consumer.nats).consumers.get(REPORTS, "mine");
  const message = await consumer.next();
  expect(message.json().id).toBe(watched[0]);
  expect(await message.ackAck()).toBe(true);
});

test("an agent's answer of several messages reaches a reader and a coordinator", async () => {
  const operations = { read: { request: z.object({}), answer: z.string() } };
  const text = randomBytes(1_200_000).toString("base64");
  serve(as.agent.bus, SUBJECTS.agentApi(HOST), operations, { read: () => text }, () => {});
  await as.agent.flush();
  for (const { bus } of [as.reader, core]) {
    expect((await call(bus, SUBJECTS.agentApi(HOST), operations, "read", {}, 20_000)) === text).toBe(true);
  }
});

test("a coordinator's answer of several messages reaches a reader", async () => {
  const operations = { read: { request: z.object({}), answer: z.string() } };
  const text = randomBytes(1_200_000).toString("base64");
  serve(core.bus, "rackscope.query.test", operations, { read: () => text }, () => {});
  await core.flush();
  expect((await call(as.reader.bus, "rackscope.query.test", operations, "read", {}, 20_000)) === text).toBe(true);
});

test("a reply subject does not lead to the coordinator's subjects or streams", async () => {
  const heard = [];
  core.bus.subscribe("private.*", ({ subject }) => heard.push(subject));
  await core.flush();
  const { streams } = await jetstreamManager(core.nats);
  const stateOf = async (name) => (await streams.info(name)).state;
  const before = await stateOf(REPORTS);
  expect(before.messages).toBeGreaterThan(0);

  // JetStream acknowledges each of these, to the reply subject.
  for (const reply of ["private.agent", SUBJECTS.reports("r1"), `$JS.API.STREAM.PURGE.${REPORTS}`]) {
    as.agent.nats.publish(SUBJECTS.samples(HOST), "x", { reply });
  }
  as.consumer.nats.publish(`$JS.API.STREAM.INFO.${REPORTS}`, "", { reply: "private.consumer" });
  await as.agent.nats.request(SUBJECTS.samples(HOST), "x", { timeout: 20_000 });
  await as.consumer.nats.request(`$JS.API.STREAM.INFO.${REPORTS}`, "", { timeout: 20_000 });
  // The same from within the account does arrive, so the test would have seen them.
  core.nats.publish(SUBJECTS.samples(HOST), "x", { reply: "private.control" });
  await until(() => expect(heard).toEqual(["private.control"]));
  expect(await stateOf(REPORTS)).toMatchObject({ messages: before.messages, last_seq: before.last_seq });
});

test("an agent's headers cannot remove other hosts' samples", async () => {
  const { streams } = await jetstreamManager(core.nats);
  const before = (await streams.info("RACKSCOPE_SAMPLES")).state;
  const rollup = headers();
  rollup.set("Nats-Rollup", "all");
  const answer = await as.agent.nats.request(SUBJECTS.samples(HOST), "x", { headers: rollup, timeout: 20_000 });
  expect(answer.json().error.description).toMatch(/rollup not permitted/);
  expect((await streams.info("RACKSCOPE_SAMPLES")).state.messages).toBe(before.messages);
});

test("a command that its role may not run says so, and fails", async () => {
  const reader = await fleet.start(await fleet.creds("reader", "page"), "pause").ended;
  expect(reader.status).toBe(1);
  expect(reader.stderr).toMatch(/does not let the credentials "reader page" publish to rackscope.control/);
  const service = await fleet.start(await fleet.creds("service", "mirror"), "watch").ended;
  expect(service.status).toBe(1);
  expect(service.stderr).toMatch(/subscribe to rackscope.reports/);
  await expect(fleet.open("agent", "one", { inboxHost: "two" })).rejects.toThrow(/named two cannot use .*"agent one"/);
});

test("a revoked host is cut off at a reload, and the others go on", async () => {
  const errors = [];
  const log = { info() {}, warn() {}, error: ({ code }) => errors.push(code) };
  const lost = await fleet.open("agent", "stolen", {}, log);
  const revoked = await fleet.start("", "credentials", "revoke", "agent", "stolen", "--dir", fleet.dir).ended;
  expect(revoked.status).toBe(0);
  fleet.reload();
  await until(() => expect(errors).toContain("credentials-refused"));
  expect(lost.connected()).toBe(false);
  expect((await fleet.open("agent", "stolen")).connected()).toBe(true);
  expect((await new Client(as.operator).capture({ rack: "r1", buckets: 50 })).status).toBe("complete");
  expect(
    (await as.consumer.nats.request(`$JS.API.STREAM.INFO.${REPORTS}`, "", { timeout: 20_000 })).json().state.messages,
  ).toBe(2);
});
