// A real nats-server on the shipped configuration, with the built coordinator.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../base/package.ts";
import { Client } from "../client/client.ts";
import { initAuthority, issueCredentials } from "../transport/access/authority.ts";
import { openConnection } from "../transport/connection.ts";
import { startLocalServer } from "../transport/local-server.ts";
import { launch, until } from "./rack.fixture.ts";

/** deploy/NAME, with the system's folders moved into `folder`. */
export function shipped(name, folder) {
  const text = readFileSync(join(PACKAGE_ROOT, "deploy", name), "utf8");
  return text.replaceAll("/etc/nats", folder).replaceAll("/var/lib/nats", join(folder, "store"));
}

export async function startSecuredFleet({ edit = (config) => config } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-test-"));
  const dir = join(folder, "keys");
  const files = await initAuthority(dir, ["127.0.0.1", "localhost"]);
  const install = () => cpSync(files.folder, join(folder, "rackscope"), { recursive: true });
  install();
  writeFileSync(join(folder, "nats.conf"), edit(shipped("nats.conf", folder), files));
  const args = ["--config", join(folder, "nats.conf")];
  const [children, connections] = [[], []];
  const fleet = {
    folder,
    dir,
    files,
    server: await startLocalServer({ args }),
    url: "",
    creds: async (role, name) => (await issueCredentials(dir, role, [name]).next()).value,
    async open(role, name, options = {}, log = undefined) {
      const creds = await fleet.creds(role, name);
      const inboxHost = role === "agent" ? name : undefined;
      connections.push(await openConnection({ server: fleet.url, creds, inboxHost, ...options }, name, log));
      return connections.at(-1);
    },
    start(creds, ...words) {
      children.push(
        launch(words, { RACKSCOPE_SERVER: fleet.url, RACKSCOPE_CREDS: creds, RACKSCOPE_LISTEN: "127.0.0.1:0" }),
      );
      return children.at(-1);
    },
    async startCoordinator() {
      const creds = await fleet.creds("coordinator", "one");
      const running = fleet.start(creds, "coordinator", "--state-dir", join(folder, "state"));
      const client = new Client(await fleet.open("coordinator", "test"));
      await until(() => client.state("status", {}));
      return running;
    },
    reload() {
      install();
      fleet.server.process.kill("SIGHUP");
    },
    async restartServer() {
      fleet.server = await startLocalServer({ args, port: fleet.server.port });
    },
    async stop() {
      await Promise.all([...children.map((one) => one.stop("SIGKILL")), ...connections.map((one) => one.close())]);
      await fleet.server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  fleet.url = `tls://127.0.0.1:${fleet.server.port}`;
  return fleet;
}
