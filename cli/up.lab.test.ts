import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openLab } from "../simulations/lab/lab.ts";
import { addLink } from "../simulations/lab/link.ts";
import { addNamespace } from "../simulations/lab/namespace.ts";
import { RACKSCOPE } from "../simulations/lab/system.ts";
import { waitFor } from "../simulations/lab/wait.ts";

let lab;
let first;
let second;

beforeAll(() => {
  lab = openLab();
  [first, second] = ["first", "second"].map((name) => addNamespace(lab, name));
  addLink(
    { namespace: first, name: "eth0", addresses: ["10.9.0.1/24"] },
    { namespace: second, name: "eth0", addresses: ["10.9.0.2/24"] },
  );
});
afterAll(() => lab?.close());

const stateOf = (host) => join(host.folder, "state");
const flagsOf = (host) => [
  ...["--host", host.name, "--interface", "eth0", "--cgroup-root", host.cgroupRoot],
  ...["--link-speed", "1G", "--clock-error", "50us", "--state-dir", stateOf(host)],
];
const up = (...flags) => first.spawn([...RACKSCOPE, "up", ...flagsOf(first), ...flags], { cgroup: "up" });
const runningInUp = () => readFileSync(join(first.cgroupRoot, "up/cgroup.procs"), "utf8").trim();

/** Runs printed lines through a shell, as their reader would. */
const typed = (host, lines) =>
  host.spawn(["sh", "-c", lines.replace(/(^|\s)rackscope /g, `$1exec ${RACKSCOPE.join(" ")} `)]);
const lineOf = (running, pattern) =>
  running
    .stdout()
    .split("\n")
    .find((line) => pattern.test(line));

test("up captures on loopback with the command it prints, and Ctrl-C leaves nothing running", async () => {
  const running = up();
  await running.printed(/rackscope capture /);
  const report = JSON.parse(await typed(first, `${lineOf(running, /rackscope capture/)} --buckets 50 --json`).output());
  expect(report).toMatchObject({ rack: "local", status: "complete", ports: [{ host: "first", status: "sampled" }] });
  expect(first.run(["ss", "-Hltn", "sport", "4222"])).toMatch(/^\S+\s+\d+\s+\d+\s+127\.0\.0\.1:4222\s+\S+\s*$/);
  const page = /page at (\S+)\. /.exec(running.stdout())[1];
  const status = `fetch("${page}/healthz").then(({ status }) => console.log(status))`;
  expect(await first.spawn([process.execPath, "-e", status]).output()).toBe("200\n");

  const twin = up("--server", "nats://127.0.0.1:4333");
  expect(await twin.exited).toBe(1);
  expect(twin.stderr()).toMatch(/Another `rackscope up`/);

  // To the whole process group, as a terminal sends it.
  process.kill(-running.child.pid, "SIGINT");
  expect(await running.exited).toBe(0);
  expect(running.stderr()).not.toMatch(/"level":"error"|lost NATS/);
  expect(runningInUp()).toBe("");

  const again = up("--server", "localhost:4333");
  await again.printed(/rackscope capture /);
  const shown = await typed(first, `${lineOf(again, /export/)}\nrackscope show ${report.captureId} --json`).output();
  expect(JSON.parse(shown)).toEqual(report);
  await again.stop("SIGKILL");
  await waitFor("nats-server to end with it", () => runningInUp() === "");
});

test("up explains what it cannot do, and leaves nothing running", async () => {
  const elsewhere = up("--server", "nats://10.9.0.2:4222");
  expect(await elsewhere.exited).toBe(2);
  expect(elsewhere.stderr()).toMatch(/names another/);
  const blind = up("--interface", "eth9");
  expect(await blind.exited).not.toBe(0);
  expect(blind.stderr()).toMatch(/rackscope: .*eth9/);
  expect(runningInUp()).toBe("");
  expect(existsSync(join(stateOf(first), "up.pid"))).toBe(false);
});

test("up --listen lets another host join with the printed command, until that is revoked", async () => {
  const running = up("--listen", "0.0.0.0", "--rack", "rack 7");
  await running.printed(/rackscope capture /);
  const invitation = lineOf(running, /rackscope agent /);
  expect(invitation).toContain("tls://10.9.0.1:4222");
  const agent = typed(
    second,
    `export ${invitation.replace(" rackscope ", "\nrackscope ")} ${flagsOf(second).join(" ")}`,
  );
  await agent.printed(/joined the coordinator/);

  const local = (line) => typed(first, `${lineOf(running, /export/)}\n${line}`).output();
  const report = JSON.parse(await local(`${lineOf(running, /rackscope capture/)} --buckets 50 --json`));
  expect(report.status).toBe("complete");
  expect(report.ports.map(({ host }) => host)).toEqual(["first", "second"]);
  await local("rackscope history second --json");

  const access = join(stateOf(first), "access");
  expect(statSync(access).mode & 0o077).toBe(0);
  const stranger = typed(second, `rackscope hosts --server 10.9.0.1 --tls-ca ${access}/server/ca.pem`);
  expect(await stranger.exited).toBe(1);
  expect(stranger.stderr()).toMatch(/needs valid credentials/);

  await typed(first, `rackscope credentials revoke agent '*' --dir ${access}`).output();
  await agent.printed(/credentials-refused/);
  expect(await local("rackscope captures --json")).toContain(report.captureId);
  await running.stop();
  expect(await running.exited).toBe(0);
});
