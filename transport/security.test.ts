import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { findProgram } from "../base/package.ts";
import { shipped, startSecuredFleet } from "../testing/secured.fixture.ts";
import { initAuthority, issueCredentials } from "./access/authority.ts";
import { openConnection } from "./connection.ts";
import { startLocalServer } from "./local-server.ts";
import { inlineCredentials, readCredentials } from "./security.ts";

let fleet;
let creds;
let other;

beforeAll(async () => {
  fleet = await startSecuredFleet();
  creds = await fleet.creds("reader", "page");
  const dir = join(fleet.folder, "other");
  other = await initAuthority(dir, ["localhost"]);
  other.creds = (await issueCredentials(dir, "reader", ["page"]).next()).value;
});
afterAll(() => fleet?.stop());

const outcome = (options) =>
  openConnection({ server: fleet.url, ...options }, "test").then(
    (connection) => connection.close().then(() => "connected"),
    (error) => error.code,
  );

function file(name, text) {
  writeFileSync(join(fleet.folder, name), text);
  return join(fleet.folder, name);
}

test("a credentials file is all that a client needs, however it was carried", async () => {
  const text = readFileSync(creds, "utf8");
  expect(await outcome({ creds })).toBe("connected");
  expect(await outcome({ creds, server: `localhost:${fleet.server.port}` })).toBe("connected");
  expect(await outcome({ creds: inlineCredentials(text) })).toBe("connected");
  expect(await outcome({ creds: file("dos.creds", `\ufeff${text.replaceAll("\n", " \r\n")}`) })).toBe("connected");
});

test("each way of being turned away has its own error", async () => {
  const tlsCa = fleet.files.ca;
  expect(await outcome({})).toBe("untrusted-certificate");
  expect(await outcome({ creds: other.creds })).toBe("untrusted-certificate");
  expect(await outcome({ tlsCa })).toBe("credentials-refused");
  expect(await outcome({ tlsCa, creds: other.creds })).toBe("credentials-refused");
  expect(await outcome({ creds: tlsCa })).toBe("bad-credentials");
  expect(await outcome({ creds: join(fleet.folder, "absent") })).toBe("bad-credentials");
  expect(await outcome({ creds: "inline:AAAA" })).toBe("bad-credentials");
  expect(await outcome({ tlsCa: fleet.files.key })).toBe("bad-certificate");
  expect(await outcome({ tlsCert: other.cert, tlsKey: fleet.files.key })).toBe("bad-certificate");
  expect(await outcome({ tlsCert: other.cert })).toBe("usage");
  expect(await outcome({ server: "http://localhost" })).toBe("usage");
});

test("an error never shows a secret", async () => {
  const text = readFileSync(creds, "utf8");
  await expect(openConnection({ server: fleet.url, creds: text }, "")).rejects.toThrow(
    /^--creds takes a file's path, not its text.$/,
  );
  const server = fleet.url.replace("//", "//ada:sesame@");
  await expect(openConnection({ server }, "")).rejects.toThrow(/^(?!.*sesame)/);
});

test("a server that is dialled by address must be certified for that address", async () => {
  const args = ["--tls", "--tlscert", other.cert, "--tlskey", other.key];
  const server = await startLocalServer({ args });
  onTestFinished(() => server.stop());
  expect(await outcome({ server: `localhost:${server.port}`, tlsCa: other.ca })).toBe("connected");
  expect(await outcome({ server: server.url, tlsCa: other.ca })).toBe("untrusted-certificate");
});

test("tls:// and credentials with a certificate never fall back on plain text", async () => {
  const server = await startLocalServer({ args: ["--user", "ada", "--pass", "a@b"] });
  onTestFinished(() => server.stop());
  expect(await outcome({ server: server.url.replace("//", "//ada:a%40b@") })).toBe("connected");
  expect(await outcome({ server: server.url.replace("nats:", "tls:") })).toBe("no-tls");
  expect(await outcome({ server: server.url, creds })).toBe("no-tls");
});

test("a server may ask for a client certificate as well", async () => {
  const edit = (config) => config.replace(/# ca_file: .*/, `ca_file: "${other.ca}"`).replace("# verify", "verify");
  const strict = await startSecuredFleet({ edit });
  onTestFinished(() => strict.stop());
  const options = { server: strict.url, creds: await strict.creds("reader", "page") };
  expect(await outcome({ ...options, tlsCert: other.cert, tlsKey: other.key })).toBe("connected");
  await expect(openConnection(options, "")).rejects.toMatchObject({ remedy: expect.stringContaining("--tls-cert") });
});

test("`credentials` issues a hostlist, keeps a name's key, and revokes all or nothing", async () => {
  const run = (...words) => fleet.start("", "credentials", ...words, "--dir", fleet.dir, "--json").ended;
  const rows = (await run("issue", "agent", "gpu[08-10]", "../up")).rows();
  expect(rows.map(({ name }) => name)).toEqual(["gpu08", "gpu09", "gpu10", "../up"]);
  for (const { name, file } of rows) {
    expect(join(file, "..")).toBe(join(fleet.dir, "agent"));
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(await outcome({ creds: file, inboxHost: name })).toBe("connected");
  }
  const { seed } = readCredentials(rows[0].file);
  expect(await run("revoke", "agent", "gpu[08,99]")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("gpu99"),
  });
  expect(readCredentials(await fleet.creds("agent", "gpu08")).seed).toBe(seed);
  expect((await run("issue", "consumer", "a.b")).status).toBe(2);
});

test("nats-server takes the shipped cluster configuration", () => {
  const config = file("cluster.conf", shipped("nats-cluster.conf", fleet.folder));
  expect(() => execFileSync(findProgram("nats-server"), ["-t", "--config", config], { stdio: "pipe" })).not.toThrow();
});
