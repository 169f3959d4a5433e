// Expiry, rotation and enrolment, on a real server.
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { silentLogger } from "../../base/logger.ts";
import { SUBJECTS } from "../../events/subjects.ts";
import { launch, until } from "../../testing/rack.fixture.ts";
import { startSecuredFleet } from "../../testing/secured.fixture.ts";
import { openConnection } from "../connection.ts";
import { readCredentials } from "../security.ts";
import { issueCredentials, revokeCredentials, signingKeyOf } from "./authority.ts";
import { keepEnrolled, serveEnrolment } from "./enrolment.ts";
import { boundNode } from "./kubernetes.ts";
import { kubernetesSecrets } from "./kubernetes-secrets.ts";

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

/** Gives what enrols an agent with a token, into TOKEN.creds. */
async function startEnroller(nodeOf, lifetimeS) {
  const [enroller, creds] = [await fleet.open("enroller", "k"), await fleet.creds("joiner", "k")];
  const signingKey = signingKeyOf(fleet.dir, "agent");
  onTestFinished(serveEnrolment(enroller.bus, { signingKey, lifetimeS, nodeOf }, silentLogger));
  await enroller.flush();
  return (token) => {
    const tokenFile = join(fleet.folder, token);
    writeFileSync(tokenFile, `${token}\n`);
    return keepEnrolled({ server: fleet.url, creds, tokenFile, path: `${tokenFile}.creds` }, silentLogger);
  };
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
  const enrol = await startEnroller(nodeOf, 4);
  expect(await enrol("t1")).toEqual({ host: "node-of-t1", rack: "r1" });
  const path = join(fleet.folder, "t1.creds");
  const first = copyOf(path, "first");
  const running = await until(() => connect(path));
  await expect(
    running.bus.request(SUBJECTS.fromAgent("other"), new Uint8Array(), 30_000, () => true),
  ).rejects.toMatchObject({ code: "not-permitted" });
  await untilRefused(first);
  await untilHeard(running, "node-of-t1");
  await running.close();
});

test("an agent whose credentials last for months does not ask again at once", async () => {
  const asked = [];
  const nodeOf = async (host) => {
    asked.push(host);
    return { host, rack: null };
  };
  const enrol = await startEnroller(nodeOf, 90 * 86_400);
  for (const host of ["m1", "m2", "m3"]) await enrol(host);
  expect(asked.filter((host) => host.startsWith("m"))).toEqual(["m1", "m2", "m3"]);
});

test("the chart's tokens stay the same until its coordinator's key is rotated", async () => {
  const tokens = async () => {
    const { stringData } = (await kubernetesSecrets(fleet.dir, "east")).items.find((one) => one.stringData.token);
    return [stringData.token, stringData["read-token"]];
  };
  const first = await tokens();
  expect(await tokens()).toEqual(first);
  await issueCredentials(fleet.dir, "coordinator", ["east"], { rotate: true }).next();
  expect(new Set([...first, ...(await tokens())]).size).toBe(4);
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
