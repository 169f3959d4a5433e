import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { Client } from "../../client/client.ts";
import { startRig, until } from "../../testing/rack.fixture.ts";
import { startSnmpd } from "../../testing/snmpd.fixture.ts";
import { at, deliver, period, SITES } from "../../testing/wan.fixture.ts";

let rig;
let snmpd;
beforeAll(async () => {
  snmpd = await startSnmpd(() => ["rocommunity secret 127.0.0.1"]);
  const snmp = JSON.stringify({ address: snmpd.address, interface: "lo", community: snmpd.secret("secret") });
  rig = await startRig(`${SITES}links: { x: { from: nyc, to: chi, speed: 1G, poll: 1s, snmp: ${snmp} } }`);
  await rig.addHost("a", "r1");
});
afterAll(() => Promise.all([rig.stop(), snmpd.remove()]));

/** node:http, because fetch will not send a Host or a Sec-Fetch-Site of the caller's choosing. */
async function ask(path, { headers = {}, body = undefined } = {}) {
  const url = await rig.httpUrl();
  const options = {
    method: body ? "POST" : "GET",
    headers: { ...(body && { "content-type": "application/json" }), ...headers },
  };
  const response = await new Promise((resolve, reject) =>
    request(url + path, options, resolve)
      .on("error", reject)
      .end(body),
  );
  const text = Buffer.concat(await response.toArray()).toString();
  const isJson = response.headers["content-type"].includes("json");
  return { status: response.statusCode, headers: response.headers, text, body: isJson ? JSON.parse(text) : text };
}

/** Asks, and holds the answer to the OpenAPI document's schema for its status. */
async function checked(template, path = template, body = undefined) {
  const { paths } = (await ask("/api/v1/openapi.json")).body;
  const answer = await ask(`/api/v1${path}`, { body });
  const { responses, requestBody, parameters } = paths[template][body ? "post" : "get"];
  const schemaOf = ({ content }) => z.fromJSONSchema(content["application/json"].schema);
  expect(Object.keys(responses), JSON.stringify(answer.body)).toContain(String(answer.status));
  schemaOf(responses[answer.status]).parse(answer.body);
  if (body) schemaOf(requestBody).parse(JSON.parse(body));
  for (const name of new URLSearchParams(path.split("?")[1]).keys())
    expect(parameters.map((parameter) => parameter.name)).toContain(name);
  return answer;
}

test("a capture is requested and followed, and every answer fits the OpenAPI document", async () => {
  const { captureId } = (await checked("/captures", "/captures", '{"rack":"r1","buckets":1000}')).body;
  const follow = () => checked("/captures/{captureId}", `/captures/${captureId}?series=true`);
  await until(async () => expect((await follow()).status).toBe(200));
  expect((await follow()).body).toEqual(await rig.client.report(captureId, { series: true }));
  expect((await checked("/captures", "/captures?rack=r1&since=1h&limit=5")).body).toMatchObject([{ captureId }]);
  expect((await checked("/fleet", "/fleet?racks=r*")).body.racks).toMatchObject([{ rack: "r1" }]);
  expect((await checked("/hosts")).body).toMatchObject([{ host: "a" }]);
  expect((await checked("/status")).body.racks).toEqual([{ rack: "r1", hosts: 1 }]);
  expect((await checked("/sweeps")).body).toEqual([]);
});

test("links, usage and telemetry fit the OpenAPI document", async () => {
  await deliver(rig.bus, [period("nyc1", 0, [["daemon", "mirror", "systemd:mirror.service", "egress", 5000]])]);
  const record = { id: "1", user: "ada", direction: "sent", peer: "10.1.0.9", bytes: 3000, start: at(1), end: at(9) };
  const telemetry = JSON.stringify({ host: "nyc1", service: "mirror", records: [record] });
  const send = async () => (await checked("/telemetry", "/telemetry", telemetry)).body;
  expect([await send(), await send()]).toMatchObject([{ accepted: 1 }, { accepted: 0, duplicates: 1 }]);
  await until(async () =>
    expect((await checked("/links")).body).toMatchObject([{ name: "x", lastReading: expect.any(String) }]),
  );
  const { body } = await checked("/wan", `/wan?link=x&by=user&series=user&limit=5&since=${at(0)}&until=${at(10)}`);
  expect(body.rows).toMatchObject([
    { user: "ada", bytes: 3000 },
    { user: "daemon", bytes: 2000 },
  ]);
  expect(body.series.directions[0].stacks.map(({ name }) => name)).toEqual(["ada", "daemon"]);
});

test.each([
  ["/api/v1/wan?link=y", {}, 404, "unknown-link"],
  ["/api/v1/wan?by=usr", {}, 400, "usage"],
  ["/api/v1/wan?site=lon", {}, 400, "usage"],
  ["/api/v1/telemetry", { body: '{"host":"nyc1"}' }, 400, "usage"],
  ["/api/v1/captures/none", {}, 404, "unknown-capture"],
  ["/api/v1/nothing", {}, 404, "unknown-route"],
  ["/api/v1/captures?since=then", {}, 400, "usage"],
  ["/api/v1/captures?rakc=r1", {}, 400, "usage"],
  ["/api/v1/captures", { body: '{"rack":"r2"}' }, 404, "unknown-rack"],
  ["/api/v1/captures", { body: '{"rack":"r1","intervalUs":1}' }, 400, "usage"],
  ["/api/v1/captures", { body: "{" }, 400, "usage"],
  ["/api/v1/captures", { body: `"${"x".repeat(70_000)}"` }, 413, "too-large"],
  ["/api/v1/captures", { body: '{"rack":"r1"}', headers: { "content-type": "text/plain" } }, 415, "not-json"],
  ["/api/v1/captures", { body: '{"rack":"r1"}', headers: { origin: "http://other.example" } }, 403, "cross-site"],
  ["/api/v1/hosts", { headers: { "sec-fetch-site": "same-site" } }, 403, "cross-site"],
  ["/api/v1/hosts", { headers: { host: "other.example" } }, 403, "cross-site"],
  ["/metrics", { headers: { host: "127.0.0.1.other.example" } }, 403, "cross-site"],
])("refusal %#: %s", async (path, options, status, code) => {
  expect(await ask(path, options)).toMatchObject({ status, body: { code, remedy: expect.any(String) } });
});

test("answers and the log hold nothing that a terminal would act on, and still give the name exactly", async () => {
  const name = "b\x9b2J\u202e";
  await rig.addHost(name, name);
  await rig.client.capture({ rack: name, buckets: 50 });
  const [hosts, refusal] = [
    await ask(`/api/v1/hosts?rack=${encodeURI(name)}`),
    await ask(`/api/v1/wan?link=${encodeURI(name)}`),
  ];
  expect(hosts.body).toMatchObject([{ host: name }]);
  for (const { text } of [hosts, refusal]) expect(text).toMatch(/^[ -~]*u009b2J[ -~]*$/);
  await until(() => expect(rig.coordinator.output.stderr).toContain("b\\u009b2J\\u202e"));
});

test("the connection that carried too large a body serves the next request", async () => {
  const body = `"${"x".repeat(1_000_000)}"`;
  expect(await ask("/api/v1/telemetry", { body })).toMatchObject({ status: 413, body: { code: "too-large" } });
  expect((await ask("/api/v1/status")).status).toBe(200);
});

test("beyond loopback it will not start without a token, and then asks for it", async () => {
  const refused = await rig.run("coordinator", "--listen", "0.0.0.0:0", "--state-dir", join(rig.folder, "unused"));
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("--token-file") });

  const token = "a-token-of-some-length";
  writeFileSync(join(rig.folder, "token"), `\ufeff${token}\r\n`);
  await rig.coordinator.stop();
  await rig.startCoordinator("--token-file", join(rig.folder, "token"));
  const statusWith = async (path, given) => (await ask(path, { headers: { authorization: `Bearer ${given}` } })).status;
  for (const path of ["/api/v1/hosts", "/metrics"]) {
    expect([(await ask(path)).status, await statusWith(path, "wrong"), await statusWith(path, token)]).toEqual([
      401, 401, 200,
    ]);
  }
  expect(rig.coordinator.output.stderr).not.toContain(token);
});

test("a reader only reads, a sign-in proxy's groups decide, and the log says who asked", async () => {
  const [readToken, proxyToken] = ["a-token-that-only-reads", "a-token-for-the-proxy"];
  writeFileSync(join(rig.folder, "read-token"), readToken);
  writeFileSync(join(rig.folder, "proxy-token"), proxyToken);
  const files = ["token", "read-token", "proxy-token"].flatMap((name) => [`--${name}-file`, join(rig.folder, name)]);
  await rig.coordinator.stop();
  await rig.startCoordinator(...files, "--operator-groups", "net, sre", "--reader-groups", "staff");
  const signedIn = (groups, proof = proxyToken) => ({
    "x-rackscope-proxy": proof,
    "x-forwarded-user": "ada",
    "x-forwarded-groups": groups,
  });
  const body = '{"rack":"r1","buckets":50}';
  const statuses = async (headers) => [
    (await ask("/api/v1/hosts", { headers })).status,
    (await ask("/api/v1/captures", { headers, body })).status,
  ];
  expect(await statuses({ authorization: `Bearer ${readToken}` })).toEqual([200, 403]);
  expect(await statuses(signedIn("staff"))).toEqual([200, 403]);
  expect(await statuses(signedIn("guests,sre-interns"))).toEqual([403, 403]);
  expect(await statuses(signedIn("sre", readToken))).toEqual([401, 401]);

  const { captureId } = (await ask("/api/v1/captures", { headers: signedIn("staff,sre"), body })).body;
  expect((await rig.client.waitForReport(captureId)).cause).toEqual({ kind: "request", by: "user ada" });
  const [first] = await rig.client.reports("history", { captureId });
  expect(first.event).toMatchObject({ type: "capture.requested", by: "user ada" });

  await new Client(rig.client.connection, undefined, "operator bo").control("pause", { reason: "cabling" });
  await expect(rig.client.requestCapture({ rack: "r1" })).rejects.toThrow("by operator bo: cabling");
  await rig.client.control("resume", {});
});

test("a question about sites, where none is configured, is not the server's failure", async () => {
  rig.configure("");
  const headers = { authorization: "Bearer a-token-of-some-length" };
  await until(async () =>
    expect(await ask("/api/v1/wan", { headers })).toMatchObject({ status: 409, body: { code: "no-sites" } }),
  );
});

test("health fails while NATS is away", async () => {
  expect(await ask("/healthz")).toMatchObject({ status: 200, body: "ok\n" });
  await rig.server.stop();
  await until(async () =>
    expect(await ask("/healthz")).toMatchObject({ status: 503, body: "not connected to NATS\n" }),
  );
});
