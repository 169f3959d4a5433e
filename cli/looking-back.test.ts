import { afterAll, beforeAll, expect, test } from "vitest";
import { encodeJson } from "../base/json.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { startRig, until } from "../testing/rack.fixture.ts";

let rig;
let host;

beforeAll(async () => {
  rig = await startRig("recorder: { racks: taped }");
  [host] = await Promise.all([rig.addHost("a", "taped"), rig.addHost("b", "plain")]);
});
afterAll(() => rig.stop());

test("a rack that records is captured in the past, from the command line and the API", async () => {
  const [report] = (await rig.run("capture", "taped", "--at", "10 min ago", "--json")).rows();
  expect(report).toMatchObject({ status: "complete", cause: { kind: "request", past: true } });
  expect(Math.round((Date.now() - Date.parse(report.start)) / 600_000)).toBe(1);

  const response = await fetch(`${await rig.httpUrl()}/api/v1/captures`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ rack: "taped", startUs: Date.parse(report.start) * 1000 + 999 }),
  });
  expect((await rig.client.waitForReport((await response.json()).captureId)).start).toBe(report.start);
});

test("a trigger is confirmed, counted and reported with its cause", async () => {
  const atUs = (Date.now() - 60_000) * 1000;
  const trigger = { type: "trigger", host: "a", rack: "taped", triggerId: "t1", kind: "loss", atUs, lostPackets: 12 };
  const causes = [];
  rig.client.subscribeReports(({ data }) => causes.push(data.cause));
  await until(() => {
    rig.bus.publish(SUBJECTS.fromAgent("a"), encodeJson(trigger));
    expect(host.commands).toContainEqual({ type: "confirm-trigger", triggerId: "t1" });
    expect(causes).toMatchObject([{ kind: "trigger", trigger: "loss", host: "a" }]);
  });
  expect((await rig.client.state("status", {})).triggers).toMatchObject({ captured: 1, waiting: 0 });
});

test.each([
  [{ rack: "plain" }, /"plain" does not record/, /`recorder` in rackscope.yaml/],
  [{ intervalUs: 100 }, /no buckets of 100 µs/, /whole number of milliseconds/],
  [{ startUs: 1e15 }, /the recorder keeps 1 h/, /a later time/],
])("looking back with %j says what is wrong and what to do", async (change, message, remedy) => {
  await expect(
    rig.client.capture({ rack: "taped", startUs: (Date.now() - 30_000) * 1000, ...change }),
  ).rejects.toMatchObject({
    message: expect.stringMatching(message),
    remedy: expect.stringMatching(remedy),
  });
});
