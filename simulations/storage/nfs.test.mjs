// Real NFS, a real agent with three capabilities, and a real coordinator. The truth is the files' sizes, and the count
// of the link's queues.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { formatTime } from "../../base/units.ts";
import { startControlPlane } from "../lab/control-plane.ts";
import { openLab } from "../lab/lab.ts";
import { RACKSCOPE, run } from "../lab/system.ts";
import { waitFor } from "../lab/wait.ts";
import { AS_AGENT, openGuest } from "./guest.ts";
import {
  CLIENT,
  EXPORTED,
  LINK_BITS_PER_SECOND,
  mountNfs,
  PORT,
  SERVER,
  serveNfs,
  unmountNfs,
  wireBytes,
} from "./nfs.ts";

const MOUNT = `files:${EXPORTED}`;
const FILE_MB = 8;
const PERIOD_US = 2_000_000;
const PATIENCE_MS = 300_000;
const JOBS = { ada: 4127, bo: 4128, cy: 4129 };
const FLAGS = `--interface ${PORT} --link-speed ${LINK_BITS_PER_SECOND} --clock-error 1ms`;
const WRITE_BACK = (centiseconds) =>
  `sysctl -q vm.dirty_expire_centisecs=${centiseconds} vm.dirty_writeback_centisecs=${centiseconds}`;

/** Each gives the commands that read and write one file. The users' requests differ in size, so that counting them would not do. */
const WAYS = {
  "readahead, and writes flushed at close": {
    read: (file) => `dd if=${file} of=/dev/null bs=16k`,
    write: (file) => `dd if=/dev/zero of=${file} bs=1M count=${FILE_MB}`,
  },
  "direct I/O": {
    read: (file, size) => `dd if=${file} of=/dev/null bs=${size}k iflag=direct`,
    write: (file, size) => `dd if=/dev/zero of=${file} bs=${size}k count=${(FILE_MB * 1024) / size} oflag=direct`,
  },
  "background write-back": {
    before: WRITE_BACK(20),
    read: (file) => `cat ${file}`,
    // It has the file open, and is idle, until the server has all of it.
    write: (file) =>
      `perl -e 'open F, ">${file}"; syswrite F, "x" x 2**20 for 1..${FILE_MB}; select undef, undef, undef, 0.2 until -s "${EXPORTED}/${file}" == ${FILE_MB} * 2**20'`,
  },
};
const [BUFFERED, DIRECT, BACKGROUND] = Object.values(WAYS);

let lab;
let guest;
let loads = 0;

const inJob = (user, command) =>
  `(echo 0 >/sys/fs/cgroup/slurm/job_${JOBS[user]}/cgroup.procs; exec setpriv --reuid=${user} --regid=users --clear-groups ${command}) >/dev/null`;
const untilTraced = () =>
  guest.sh("timeout 600 sh -c 'until bpftool link show | grep -q rpc_task_end; do sleep 0.5; done'");
const programs = async () => Number(await guest.sh("bpftool prog show | grep -c raw_tracepoint || :"));
const untilUnloaded = () => waitFor("the programs to go", async () => (await programs()) === 0, PATIENCE_MS);
const nowUs = async () => Number(await guest.sh("date +%s%6N"));
const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);

/** Makes the files, and gives a script in which ada reads three times what bo does, and bo writes three times what ada does. */
async function prepare(way, folder) {
  const name = `${Date.now()}-${++loads}`;
  await guest.sh(`cd ${EXPORTED}; rm -f *-*; for n in 0 1 2 3; do truncate -s ${FILE_MB}M ${name}-in$n; done
    ${way.before ?? WRITE_BACK(3000)}`);
  const sizes = { ada: 256, bo: 64 };
  const commands = [
    ...["ada", "ada", "ada", "bo"].map((user, n) => inJob(user, way.read(`${name}-in${n}`, sizes[user]))),
    ...["bo", "bo", "bo", "ada"].map((user, n) => inJob(user, way.write(`${name}-out${n}`, sizes[user]))),
    // From the page cache.
    inJob("cy", "cat cached cached cached"),
  ];
  return `cd ${folder}\n${commands.map((one) => `${one} & all="$all $!"`).join("\n")}\nfor each in $all; do wait $each; done`;
}

async function mountAndCache(folder, options) {
  await mountNfs(guest, folder, options);
  await guest.sh(`cat ${folder}/cached >/dev/null`);
}

/** The link's count, and the time, around a script. */
async function measure(script) {
  const [before, fromUs] = [await wireBytes(guest), await nowUs()];
  await guest.sh(script);
  const [after, toUs] = [await wireBytes(guest), await nowUs()];
  return { fromUs, toUs, ingress: after.ingress - before.ingress, egress: after.egress - before.egress };
}

/** `bytesOf` gives a user's bytes in one direction, or with no user everybody's and the kernel's. */
function expectShares(what, wire, bytesOf) {
  for (const [way, large, small] of [
    ["ingress", "ada", "bo"],
    ["egress", "bo", "ada"],
  ]) {
    const [three, one, cached, all] = [large, small, "cy", undefined].map((user) => bytesOf(way, user) / wire[way]);
    const figures = [three, one, three + one, all].map((share) => `${(100 * share).toFixed(2)}%`);
    console.log(`${what}, ${way}: ${large}, ${small}, both and all have ${figures.join(", ")} of ${wire[way]} bytes`);
    expect.soft(Math.abs(three - 0.75)).toBeLessThan(0.05);
    expect.soft(Math.abs(one - 0.25)).toBeLessThan(0.05);
    expect.soft(Math.abs(three + one - 1)).toBeLessThan(0.01);
    expect.soft(Math.abs(all - 1)).toBeLessThan(0.01);
    expect.soft(cached).toBe(0);
  }
}

function expectReport(what, wire, { tasks, ports }) {
  expect(ports[0].reason ?? null).toBeNull();
  expectShares(what, wire, (way, user) =>
    sum(tasks.filter(({ task }) => !user || task === `slurm:${JOBS[user]}`).map((task) => task[`${way}Bytes`])),
  );
  expect(tasks.find(({ task }) => task === "slurm:4127")).toMatchObject({ user: "ada", mounts: [MOUNT] });
}

beforeAll(async () => {
  lab = openLab();
  guest = await openGuest(lab);
  await serveNfs(guest);
  const users = Object.entries(JOBS).map(
    ([user, job]) => `id ${user} || useradd -N ${user}; mkdir -p /sys/fs/cgroup/slurm/job_${job}`,
  );
  await guest.sh(
    `${users.join("\n")}\ntruncate -s ${FILE_MB}M ${EXPORTED}/cached; modprobe sch_ingress; modprobe cls_bpf`,
  );
});
afterAll(() => lab?.close());

describe("an agent", () => {
  let plane;
  let agent;

  beforeAll(async () => {
    const config = { sites: { here: CLIENT, there: SERVER }, ledger: { period: `${PERIOD_US}us` }, recorder: "on" };
    plane = await startControlPlane(lab, { config });
    guest.join(plane);
    agent = guest.sh(`rm -rf /tmp/agent; echo $$ >/run/agent.pid
      exec nice -n -15 ${AS_AGENT} rackscope agent --rack r1 ${FLAGS} --no-history --state-dir /tmp/agent --server ${plane.innerUrl} 2>${guest.folder}/agent.log`);
    const isCounting = async () => (await plane.client.wan("usage", {}).catch(() => undefined))?.reportingHosts > 0;
    await Promise.race([agent, waitFor("the guest's first period", isCounting, 2 * PATIENCE_MS)]);
  });
  afterAll(async () => {
    await guest.sh("kill $(cat /run/agent.pid)");
    await agent;
    await unmountNfs(guest);
  });

  /** Waits for the whole time to be reported. */
  function usage(sinceUs, untilUs) {
    const query = { sinceUs, untilUs: untilUs + PERIOD_US, by: ["user", "program", "task", "mount"] };
    const look = async () => {
      const answer = await plane.client.wan("usage", query).catch(() => undefined);
      return Date.parse(answer?.completeUntil) * 1000 > untilUs && answer;
    };
    return waitFor("the guest's periods", look, PATIENCE_MS);
  }

  async function mountAndSettle(folder, options) {
    await mountAndCache(folder, options);
    await untilTraced();
    await usage(await nowUs(), await nowUs());
  }

  async function expectLedger(what, wire) {
    const { rows } = await usage(wire.fromUs, wire.toUs);
    expectShares(`wan, ${what}`, wire, (way, user) => {
      const own = rows.filter(
        (row) => !user || (row.user === user && row.task === `slurm:${JOBS[user]}` && row.mount === MOUNT),
      );
      return sum(own.filter(({ toSite }) => (toSite === "here") === (way === "ingress")).map(({ bytes }) => bytes));
    });
    return rows;
  }

  test("loads nothing for NFS until some is mounted", async () => {
    expect(await programs()).toBe(0);
    await mountAndSettle("/mnt/4", "vers=4.2");
    expect(await programs()).toBe(4);
  });

  test.each(Object.entries(WAYS))("shares the wire 3 to 1: %s", async (what, way) => {
    const wire = await measure(await prepare(way, "/mnt/4"));
    const rows = await expectLedger(what, wire);
    const window = { startUs: wire.fromUs, intervalUs: 10_000, buckets: Math.ceil((wire.toUs - wire.fromUs) / 10_000) };
    const { captureId } = await plane.client.capture({ rack: "r1", ...window });
    // The guest may miss the first report's deadline.
    const answered = async () => {
      const report = await plane.client.report(captureId);
      return report.ports[0].status !== "missing" && report;
    };
    expectReport(`looking back, ${what}`, wire, await waitFor("the guest's samples", answered));
    if (way !== BACKGROUND) return;
    expect(rows[0].program).toMatch(/^(cat|perl)$/);
    expect(rows.find(({ user, toSite }) => user === "bo" && toSite === "there").program).toBe("perl");
    const range = ["--since", formatTime(wire.fromUs), "--until", formatTime(wire.toUs)];
    console.log(run([...RACKSCOPE, "wan", "--by", "user,program,task,mount", ...range, "--server", plane.url]));
  });

  test("unloads its programs when the last mount goes, and follows NFS 3 too", async () => {
    await unmountNfs(guest);
    await untilUnloaded();
    await mountAndSettle("/mnt/3", "vers=3");
    await expectLedger("NFS 3", await measure(await prepare(BUFFERED, "/mnt/3")));
  });

  test("names the user of pages that were dirtied before it traced", async () => {
    const pid = "$(cat /run/agent.pid)";
    await unmountNfs(guest);
    await untilUnloaded();
    await guest.sh(`kill -STOP ${pid}; ${WRITE_BACK(30_000)}; rm -f /tmp/dirty`);
    await mountNfs(guest, "/mnt/4", "vers=4.2");
    const write = `open F, ">/mnt/4/early-out"; syswrite F, "x" x 2**22; mkdir "/tmp/dirty"; sleep 1 while -e "/tmp/dirty"`;
    const writer = guest.sh(inJob("ada", `perl -e '${write}'`));
    await guest.sh(`until [ -e /tmp/dirty ]; do sleep 0.1; done; kill -CONT ${pid}`);
    await untilTraced();
    const wire = await measure("sync; rmdir /tmp/dirty");
    await writer;
    const { rows } = await usage(wire.fromUs, wire.toUs);
    expect(rows[0]).toMatchObject({ user: "ada", program: "kernel", task: "kernel:nfs", mount: MOUNT });
    expect(rows[0].bytes / wire.egress).toBeGreaterThan(0.99);
  });
});

describe("with no agent", () => {
  beforeAll(() => mountAndCache("/mnt/4", "vers=4.2"));
  afterAll(() => unmountNfs(guest));

  const doctor = async (prefix) => {
    const lines = await guest.sh(`${prefix} ${AS_AGENT} rackscope doctor --as-me ${FLAGS} --json`);
    return lines
      .split("\n")
      .map((line) => JSON.parse(line))
      .find(({ check }) => check === "nfs");
  };

  test("a window shares the wire, and leaves nothing attached", async () => {
    const script = await prepare(DIRECT, "/mnt/4");
    const sampled = guest.sh(`nice -n -15 ${AS_AGENT} rackscope sample ${FLAGS} --interval 10ms --buckets 4000 --json`);
    await Promise.race([sampled, untilTraced()]);
    // The tracer is attached up to a second before the window starts.
    await guest.sh("sleep 2");
    const wire = await measure(script);
    expectReport("a window", wire, JSON.parse(await sampled));
    expect(await programs()).toBe(0);
  });

  test("doctor says that NFS is traced", async () => {
    expect(await doctor("")).toMatchObject({ status: "ok", message: expect.stringContaining("on 1 mount") });
  });

  test("where the kernel cannot be traced, doctor samples, and says why", async () => {
    const hidden = `unshare -m sh -c 'mount -t tmpfs tmpfs /sys/kernel/btf; exec "$@"' -`;
    expect(await doctor(hidden)).toMatchObject({
      status: "warn",
      message: expect.stringMatching(/stays with kernel:nfs.* has no \/sys\/kernel\/btf\/vmlinux/),
    });
  });

  test("a kernel without the tracepoints says which it lacks", async () => {
    await unmountNfs(guest);
    const tracer = new URL("../../dist/bpf/nfs/tracer.js", import.meta.url);
    const attach = `import("${tracer}").then(({ NfsTracer }) => new NfsTracer().attach()).catch((error) => console.log(error.message))`;
    const said = await guest.sh(`modprobe -r nfsv3 nfsv4 nfs; ${AS_AGENT} ${process.execPath} -e '${attach}'`);
    expect(said).toMatch(/has no tracepoint nfs_initiate_read/);
  });
});
