// The built commands and the documented consumer, each with a consumer's credentials, on a real server.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { PACKAGE_ROOT } from "../base/package.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { until } from "../testing/rack.fixture.ts";
import { startSecuredFleet } from "../testing/secured.fixture.ts";
import { adviceEvent, HOUR_US, pod } from "./events.fixture.ts";

const EXAMPLE = join(PACKAGE_ROOT, "examples/consume-reports.mjs");
const [TRAIN, JOB] = ["k8s:ml/train", "slurm:ada/train"];
const ALIKE = [10, 10, 10];

let fleet;
let core;
let coordinator;
const published = [];

beforeAll(async () => {
  fleet = await startSecuredFleet();
  coordinator = await fleet.startCoordinator();
  core = await fleet.open("coordinator", "test");
});
afterAll(() => fleet?.stop());

async function publish(rack, harms, options) {
  const id = `c${published.length}:1`;
  published.push(id);
  await core.nats.request(SUBJECTS.reports(rack), adviceEvent(rack, harms, { id, ...options }), { timeout: 30_000 });
}

test("advice prints a capped hostlist, and nothing without fresh advice", async () => {
  const creds = await fleet.creds("consumer", "slurm");
  const advice = (...flags) => fleet.start(creds, "advice", "--workload", JOB, "--format", "slurm", ...flags).ended;
  expect(await advice()).toMatchObject({ status: 0, stdout: "" });
  await publish("a", { [JOB]: 0.5 });
  await publish("b", { [JOB]: 1 }, { atUs: Date.now() * 1000 - 2 * HOUR_US });
  await publish("c", { [JOB]: 1 }, { atUs: Date.now() * 1000 - 7 * HOUR_US });
  await publish("d");
  const [capped, wide, recent, table] = await Promise.all([
    advice(),
    advice("--max-share", "100%"),
    advice("--max-age", "1h"),
    fleet.start(await fleet.creds("reader", "ada"), "advice", "--json").ended,
  ]);
  expect(capped).toMatchObject({ stdout: "bn[01-04]\n", stderr: expect.stringContaining("Left out 4 nodes") });
  expect(wide.stdout).toBe("an[01-04],bn[01-04]\n");
  expect(recent.stdout).toBe("an[01-04]\n");
  expect(table.rows().map(({ workload, rack }) => `${workload} ${rack}`)).toEqual([`${JOB} b`, `${JOB} a`]);
});

test("the documented consumer resumes after kill -9, and misses no report", async () => {
  expect(readFileSync(join(PACKAGE_ROOT, "docs/scheduler.md"), "utf8")).toContain(readFileSync(EXAMPLE, "utf8"));
  const env = {
    NATS_URL: `localhost:${fleet.server.port}`,
    NATS_CREDS: await fleet.creds("consumer", "own"),
    NATS_CA: fleet.files.ca,
  };
  const start = () => {
    const child = spawn(process.execPath, [EXAMPLE, "own"], { env, stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void child.kill("SIGKILL"));
    let text = "";
    child.stdout.on("data", (chunk) => {
      text += chunk;
    });
    return { child, ids: () => text.match(/^c\d+:1/gm) ?? [] };
  };
  await publish("d");
  const first = start();
  await until(async () => {
    const info = await core.nats.request("$JS.API.CONSUMER.INFO.RACKSCOPE_REPORTS.own");
    expect(info.json().ack_floor.stream_seq).toBe(published.length);
    expect(new Set(first.ids())).toEqual(new Set(published));
  });
  first.child.kill("SIGKILL");
  await once(first.child, "close");
  const seen = published.length;
  for (let count = 0; count < 30; count++) await publish("d");
  const second = start();
  await publish("d");
  await until(() => expect(new Set(second.ids())).toEqual(new Set(published.slice(seen))));
});

test("the extender follows reports, is whole after a restart, and scores alike while NATS is away", async () => {
  const creds = await fleet.creds("consumer", "kube");
  const start = async () => {
    const running = fleet.start(creds, "extender", "--listen", "127.0.0.1:0");
    const url = await until(() => /"url":"(.*?)"/.exec(running.output.stderr)[1]);
    const body = JSON.stringify({ Pod: pod("train-0"), NodeNames: ["an01", "bn01", "cn01"] });
    const scores = async () =>
      (await (await fetch(`${url}/prioritize`, { method: "POST", body })).json()).map(({ Score }) => Score);
    const health = async () => (await fetch(`${url}/healthz`)).json();
    return { ...running, health, reaches: (expected) => until(async () => expect(await scores()).toEqual(expected)) };
  };
  await publish("a", { [TRAIN]: 1 });
  const first = await start();
  await first.reaches([0, 10, 10]);
  await publish("b", { [TRAIN]: 0.5 });
  await core.nats.request(SUBJECTS.reports("junk"), "{", { timeout: 30_000 });
  await publish("c", { [TRAIN]: 0.8 });
  await first.reaches([0, 5, 2]);

  await Promise.all([first.stop("SIGKILL"), coordinator.stop()]);
  await publish("c");
  const second = await start();
  await second.reaches([0, 5, 10]);

  await fleet.server.stop();
  await second.reaches(ALIKE);
  expect(await second.health()).toMatchObject({ following: false });
  expect((await second.stop()).status).toBe(0);
  const third = await start();
  await third.reaches(ALIKE);
  await fleet.restartServer();
  await third.reaches([0, 5, 10]);

  await fleet.server.stop();
  await third.reaches(ALIKE);
  await fleet.restartServer();
  await until(() => core.flush());
  await publish("a");
  await third.reaches([10, 5, 10]);
});
