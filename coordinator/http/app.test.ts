import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { startRig, until } from "../../cli/rack.fixture.ts";

let rig;
beforeAll(async () => {
  rig = await startRig();
  await rig.addHost("a", "r1");
});
afterAll(() => rig.stop());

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
  return { status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(text) : text };
}

test("a capture is requested and followed, and every answer fits the OpenAPI document", async () => {
  const { paths } = (await ask("/api/v1/openapi.json")).body;
  const checked = async (template, path = template, body = undefined) => {
    const answer = await ask(`/api/v1${path}`, { body });
    const { schema } = paths[template][body ? "post" : "get"].responses[answer.status].content["application/json"];
    z.fromJSONSchema(schema).parse(answer.body);
    return answer;
  };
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

test.each([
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

test("health fails while NATS is away", async () => {
  expect(await ask("/healthz")).toMatchObject({ status: 200, body: "ok\n" });
  await rig.server.stop();
  await until(async () =>
    expect(await ask("/healthz")).toMatchObject({ status: 503, body: "not connected to NATS\n" }),
  );
});
