// A real agent under a real memory limit, on a disk that fills.
import { mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { programsBytes } from "../bpf/memory.ts";
import { hostFlags, startControlPlane } from "../simulations/lab/control-plane.ts";
import { openLab } from "../simulations/lab/lab.ts";
import { forwardPort } from "../simulations/lab/port-forward.ts";
import { buildRack } from "../simulations/lab/rack.ts";
import { RACKSCOPE } from "../simulations/lab/system.ts";
import { waitFor } from "../simulations/lab/wait.ts";
import { neededBytes } from "./memory.ts";

const V1 = /^\d+:memory:(.*)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1];
const LIMIT_FILE = V1 ? "memory.limit_in_bytes" : "memory.max";
let lab, plane, host, cgroup, agent, stateDir;

/** In the limited cgroup, with a small disk of its own. */
function limited(...args) {
  const enter =
    'echo $$ >"$0/cgroup.procs" && mkdir -p "$1" && mount -t tmpfs -o size=1m tmpfs "$1" && shift && exec "$@"';
  return host.spawn([
    "sh",
    "-c",
    enter,
    cgroup,
    stateDir,
    ...RACKSCOPE,
    ...args,
    ...hostFlags(host),
    "--clock-error",
    "50us",
  ]);
}

beforeAll(async () => {
  lab = openLab();
  plane = await startControlPlane(lab);
  [host] = buildRack(lab, { name: "r", hosts: 1 }).hosts;
  plane.attach(host);
  stateDir = join(host.folder, "state");
  cgroup = join("/sys/fs/cgroup", V1 ? `memory${V1}` : "", `${lab.name}-memory`);
  mkdirSync(cgroup);
  writeFileSync(join(cgroup, LIMIT_FILE), `${neededBytes({ ports: 1, buckets: 2500 })}`);
  const flags = ["--rack", "r", "--server", plane.innerUrl, "--state-dir", stateDir, "--listen", "127.0.0.1:9472"];
  agent = limited("agent", ...flags, "--no-history");
  await agent.printed(/joined the coordinator/);
});
beforeEach(() => onTestFailed(() => console.log(agent.stderr(), agent.child.signalCode)));
afterAll(async () => {
  await agent?.stop();
  lab?.close();
  if (cgroup) rmdirSync(cgroup);
});

test("the estimate for the programs is what the kernel charges, and at most a tenth more", () => {
  const folder = `/proc/${agent.child.pid}/fdinfo`;
  const charged = readdirSync(folder)
    .map((fd) => Number(/^memlock:\s*(\d+)/m.exec(readFileSync(join(folder, fd), "utf8"))?.[1] ?? 0))
    .reduce((sum, bytes) => sum + bytes);
  expect(programsBytes(1) / charged).toSatisfy((ratio) => ratio >= 1 && ratio < 1.1);
});

test("a window that the limit cannot hold is refused, with the need, and a smaller one is sampled", async () => {
  const { ports } = await plane.client.capture({ rack: "r", intervalUs: 100, buckets: 10_000 });
  expect(ports).toMatchObject([{ reasonCode: "memory-limit", reason: expect.stringMatching(/may need \d+ MB/) }]);
  expect((await plane.client.capture({ rack: "r", intervalUs: 100, buckets: 2000 })).status).toBe("complete");
});

test("health names a full disk, for as long as it is full", async () => {
  const port = await forwardPort(host, "127.0.0.1", 9472);
  const get = async (path) => (await fetch(`http://127.0.0.1:${port}${path}`)).text();
  const filler = `/proc/${agent.child.pid}/root${stateDir}/filler`;
  expect(() => writeFileSync(filler, Buffer.alloc(2e6))).toThrow("ENOSPC");
  expect(await get("/healthz")).toMatch(/^the state folder cannot be written: ENOSPC/);
  expect(await get("/metrics")).toMatch(/part_ok\{part="disk"\} 0/);
  rmSync(filler);
  await waitFor("health", async () => (await get("/healthz")) === "ok\n");
});

test("under a limit that not even its programs fit, doctor prints the need and the reason", async () => {
  await agent.stop();
  writeFileSync(join(cgroup, LIMIT_FILE), `${neededBytes({ ports: 1, buckets: 0 }) - 1e6}`);
  const doctor = limited("doctor", "--server", plane.innerUrl);
  expect(await doctor.exited).toBe(1);
  expect(doctor.stdout()).toMatch(/needs up to \d+ MB at rest[\s\S]*The agent may need \d+ MB/);
});
