// Expiry, rotation and enrolment, on a real server.
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { silentLogger } from "../../base/logger.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { launch, until } from "../../testing/rack.fixture.ts";
import { startSecuredFleet } from "../../testing/secured.fixture.ts";
import { openConnection } from "../connection.ts";
import { readCredentials } from "../security.ts";
import { issueCredentials, revokeCredentials, signingKeyOf } from "./authority.ts";
import { keepEnrolled, serveEnrolment } from "./enrolment.ts";
import { boundNode } from "./kubernetes.ts";

let fleet;
let core;
beforeAll(async () => {
  fleet = await startSecuredFleet();
  core = await fleet.open("coordinator", "test");
});
afterAll(() => fleet?.stop());

const issue = async (name, options) => (await issueCredentials(fleet.dir, "agent", [name], options).next()).value;
const connect = (creds) => openConnection({ server: fleet.url, creds }, "test");
const untilRefused = (creds) =>
  until(() => expect(connect(creds).then((one) => one.close())).rejects.toMatchObject({ code: "credentials-refused" }));

function copyOf(creds, name) {
  copyFileSync(creds, join(fleet.folder, name));
  return join(fleet.folder, name);
}

async function untilHeard(connection, host) {
  let heard = false;
  core.bus.subscribe(SUBJECTS.fromAgent(host), () => {
    heard = true;
  });
  await until(() => {
    connection.bus.publish(SUBJECTS.fromAgent(host), new Uint8Array(1));
    expect(heard).toBe(true);
  });
}

test("both keys work after a rotation, and a connection outlives the old one's revocation", async () => {
  const issued = await issue("a");
  const [old, installed] = [copyOf(issued, "old"), copyOf(issued, "installed")];
  const running = await connect(installed);
  const credentials = (...words) => launch(["credentials", "--dir", fleet.dir, ...words]).ended;
  expect((await credentials("rotate", "agent", "a", "--expires", "90 days")).status).toBe(0);
  const { iat, exp } = readCredentials(issued).claims;
  expect(Math.round((exp - iat) / 86_400)).toBe(90);
  for (const creds of [old, issued]) await (await connect(creds)).close();

  copyOf(issued, "installed");
  expect((await credentials("revoke", "--old", "agent", "a")).status).toBe(0);
  fleet.reload();
  await untilRefused(old);
  await untilHeard(running, "a");
  expect(existsSync(issued)).toBe(true);
  await expect(revokeCredentials(fleet.dir, "agent", ["a"], true)).rejects.toThrow("has no old key");
  await running.close();
});

test("revoking a name covers the keys that it had before, and a renewal keeps its lifetime", async () => {
  const old = copyOf(await issue("b", { lifetimeS: 3600 }), "old-b");
  const newer = copyOf(await issue("b", { rotate: true }), "new-b");
  expect(readCredentials(newer).claims.exp).toBeCloseTo(Date.now() / 1000 + 3600, -2);
  await revokeCredentials(fleet.dir, "agent", ["b"]);
  fleet.reload();
  await Promise.all([old, newer].map(untilRefused));
});

test("an enrolled agent speaks for its own node alone, and goes on after its first credentials expire", async () => {
  const nodeOf = async (token) => ({ host: `node-of-${token}`, rack: "r1" });
  const enroller = await fleet.open("enroller", "k");
  serveEnrolment(enroller.bus, { signingKey: signingKeyOf(fleet.dir, "agent"), lifetimeS: 4, nodeOf }, silentLogger);
  await enroller.flush();
  const [tokenFile, path] = [join(fleet.folder, "token"), join(fleet.folder, "enrolled")];
  writeFileSync(tokenFile, "t1\n");
  const joining = { server: fleet.url, creds: await fleet.creds("joiner", "k"), tokenFile, path };
  expect(await keepEnrolled(joining, silentLogger)).toEqual({ host: "node-of-t1", rack: "r1" });
  const first = copyOf(path, "first");
  const running = await until(() => connect(path));
  await expect(
    running.bus.request(SUBJECTS.fromAgent("other"), new Uint8Array(), 30_000, () => true),
  ).rejects.toMatchObject({ code: "not-permitted" });
  await untilRefused(first);
  await untilHeard(running, "node-of-t1");
  await running.close();
});

test("only a token of the agents' account, for rackscope and bound to a node, names one", () => {
  const user = {
    username: "system:serviceaccount:ns:agent",
    extra: { "authentication.kubernetes.io/node-name": ["n1"] },
  };
  const nodeOf = (change) =>
    boundNode({ status: { authenticated: true, audiences: ["rackscope"], user, ...change } }, "ns:agent");
  expect(nodeOf({})).toBe("n1");
  for (const change of [
    { authenticated: false },
    { audiences: ["https://kubernetes.default.svc"] },
    { user: { ...user, username: "system:serviceaccount:ns:default" } },
    { user: { username: user.username } },
  ]) {
    expect(() => nodeOf(change)).toThrow(/token/);
  }
});
