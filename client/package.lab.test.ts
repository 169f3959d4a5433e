// The package as users get it, installed outside the checkout.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { PACKAGE_ROOT } from "../base/package.ts";
import { hostFlags } from "../simulations/lab/control-plane.ts";
import { openLab } from "../simulations/lab/lab.ts";
import { buildRack } from "../simulations/lab/rack.ts";
import { until } from "../testing/rack.fixture.ts";

const INSTALL_MS = 300_000;
const folder = mkdtempSync(join(tmpdir(), "rackscope-package-"));
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd })).stdout;
let lab;
let hosts;

beforeAll(() => {
  lab = openLab();
  ({ hosts } = buildRack(lab, { name: "r", hosts: 2 }));
});
afterAll(async () => {
  await lab.close();
  rmSync(folder, { recursive: true });
});

async function install(name, source, ...flags) {
  const project = join(folder, name);
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{"type":"module"}');
  await run(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...flags, source);
  return { project, bin: join(project, "node_modules/.bin/rackscope") };
}

/** `up` and `capture` on one host, with only nats-server taken from the checkout. */
async function capture(bin, host) {
  const env = { PATH: `${process.env.PATH}:${join(PACKAGE_ROOT, ".tools/bin")}` };
  const flags = [
    "--rack",
    "r1",
    "--clock-error",
    "10us",
    "--state-dir",
    join(host.folder, "state"),
    ...hostFlags(host),
  ];
  const up = host.spawn([bin, "up", ...flags], { env });
  await up.printed(/rackscope capture/);
  const report = await until(async () => {
    const taken = JSON.parse(await host.spawn([bin, "capture", "r1", "--buckets", "100", "--json"]).output());
    expect(taken).toMatchObject({ status: "complete", origin: "measured" });
    return taken;
  });
  await host.spawn([bin, "export", report.captureId, "--out", join(host.folder, "r.html")]).output();
  await up.stop();
}

test("the tarball captures with no build, has types, and does all but sample with no addon", {
  timeout: INSTALL_MS,
}, async () => {
  const [{ filename, files }] = JSON.parse(
    await run(PACKAGE_ROOT, "npm", "pack", "--json", "--ignore-scripts", "--pack-destination", folder),
  );
  expect(files.filter(({ path }) => /\.(test|fixture)\.[jt]s$/.test(path))).toEqual([]);
  const { project, bin } = await install("tarball", join(folder, filename), "--ignore-scripts");
  await capture(bin, hosts[0]);

  const installed = join(project, "node_modules/rackscope");
  const addon = join(installed, `prebuilds/linux-${process.arch}/rackscope.node`);
  expect(await run(project, "ldd", addon)).not.toMatch(/lib(bpf|elf|z|stdc\+\+)\b/);

  const program = `import { connect, type Report } from "rackscope";
    const report: Report = await (await connect()).capture({ rack: "r1" });
    // @ts-expect-error: a type that had decayed to any would allow this
    report.contention.nothing;`;
  writeFileSync(join(project, "use.ts"), program);
  const tsc = join(PACKAGE_ROOT, "node_modules/.bin/tsc");
  await run(project, tsc, "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "use.ts");
  await expect(run(project, "node", "-e", 'import("rackscope/dist/events/requests/api.js")')).rejects.toThrow(
    /not defined by "exports"/,
  );

  rmSync(join(installed, "prebuilds"), { recursive: true });
  expect(JSON.parse(await run(project, bin, "demo", "--simulated", "--json")).origin).toBe("simulated");
  const [wrapper, ...args] = [
    ...hosts[0].prefix(),
    bin,
    "agent",
    "--rack",
    "r1",
    "--state-dir",
    project,
    ...hostFlags(hosts[0]),
  ];
  await expect(run(project, wrapper, ...args)).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/The sampler is not built: .*prebuilds.* is missing/),
  });
});

test("an install from a git URL builds itself, and captures", { timeout: INSTALL_MS }, async () => {
  const { bin } = await install("git", `git+file://${PACKAGE_ROOT}`);
  await capture(bin, hosts[1]);
});
