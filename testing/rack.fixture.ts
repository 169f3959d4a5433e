// A real nats-server and the built coordinator, with hosts whose every message the test decides.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { vi } from "vitest";
import { encodeJson } from "../base/json.ts";
import { PACKAGE_ROOT } from "../base/package.ts";
import { connect } from "../client/client.ts";
import { encodeSampleSet } from "../events/samples/codec.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { startLocalServer } from "../transport/local-server.ts";
import { burstingSet, CLOCK, PORT } from "./sample-set.fixture.ts";

export const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });

/** `root` is the checkout whose build runs. */
export function launch(args, env = {}, root = PACKAGE_ROOT) {
  const child = spawn(process.execPath, [join(root, "dist/cli/main.js"), ...args], {
    env: { ...process.env, ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const rows = () =>
    output.stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  const ended = once(child, "close").then(([status]) => ({ status, ...output, rows }));
  const stop = (signal = "SIGTERM") => child.kill(signal) && ended;
  return { output, rows, ended, stop };
}

/** `prepare` runs on the empty server, before the coordinator starts. Commands come from the build in `rig.root`. */
export async function startRig(config = "", prepare = async (_client) => {}, root = PACKAGE_ROOT) {
  const folder = mkdtempSync(join(tmpdir(), "rackscope-test-"));
  const server = await startLocalServer({ storeDir: join(folder, "nats") });
  const client = await connect({ server: server.url });
  const { bus } = client.connection;
  const configPath = join(folder, "rackscope.yaml");
  const stateDir = join(folder, "state");
  const children = [];
  const start = (...args) => {
    children.push(launch(args, { NATS_URL: server.url }, rig.root));
    return children.at(-1);
  };

  const rig = {
    root,
    client,
    bus,
    server,
    folder,
    stateDir,
    start,
    coordinator: undefined,
    run: (...args) => start(...args).ended,
    configure: (text) => writeFileSync(configPath, text),
    async startCoordinator(...flags) {
      rig.coordinator = start(
        "coordinator",
        "--listen",
        "127.0.0.1:0",
        "--config",
        configPath,
        "--state-dir",
        stateDir,
        ...flags,
      );
      await until(() => {
        if (!rig.coordinator.output.stderr.includes('"ready"')) throw new Error(rig.coordinator.output.stderr);
      });
    },
    httpUrl: () => until(() => /"url":"(http[^"]+)"/.exec(rig.coordinator.output.stderr)[1]),
    /**
     * It arms and delivers by itself, unless `holding` is set: then sets wait in `held`. With a `refusal` it answers
     * that, and `sample` makes its set from the usual one.
     */
    async addHost(host, rack, traits = {}) {
      const say = (message) => bus.publish(SUBJECTS.fromAgent(host), encodeJson({ host, ...message }));
      const peer = {
        holding: false,
        lossy: false,
        sample: (set) => set,
        held: [],
        commands: [],
        ...traits,
        hello: (changes = {}) =>
          say({
            type: "hello",
            rack,
            instance: "one",
            version: "0",
            ports: [PORT],
            clock: CLOCK,
            settingsId: null,
            ...changes,
          }),
        deliver: (bytes) => bus.publish(SUBJECTS.samples(host), bytes),
      };
      const seen = new Set();
      bus.subscribe(SUBJECTS.toAgent(host), ({ data }) => {
        const command = JSON.parse(Buffer.from(data).toString());
        const { type, captureId, window } = command;
        peer.commands.push(command);
        if (type !== "arm" || seen.has(captureId)) return;
        seen.add(captureId);
        if (peer.refusal) return say({ type: "refused", captureId, ...peer.refusal });
        say({ type: "armed", captureId });
        const bytes = encodeSampleSet(
          peer.sample(burstingSet({ captureId, host, rack: command.rack, window, lossy: peer.lossy, task: peer.task })),
          command.sampleFormat ?? 1,
        );
        const endMs = (window.startUs + window.intervalUs * window.buckets) / 1000;
        setTimeout(() => (peer.holding ? peer.held.push(bytes) : peer.deliver(bytes)), endMs - Date.now());
      });
      await until(() => {
        peer.hello();
        if (!peer.commands.some(({ type }) => type === "welcome")) throw new Error(`${host} is not welcomed`);
      });
      return peer;
    },
    async stop() {
      await Promise.all(children.map((child) => child.stop("SIGKILL")));
      await client.close();
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  rig.configure(config);
  await prepare(client);
  await rig.startCoordinator().catch(async (error) => {
    await rig.stop();
    throw error;
  });
  return rig;
}
