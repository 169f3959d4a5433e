// Real soft-RoCE traffic, against the device's own counters and the interface's.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startControlPlane } from "../lab/control-plane.ts";
import { openLab } from "../lab/lab.ts";
import { waitFor } from "../lab/wait.ts";
import { AS_AGENT, openGuest } from "./guest.ts";

const JOB = "/sys/fs/cgroup/system.slice/slurmstepd.scope/job_77/step_0/user/task_0";
const PEER = "/sys/fs/cgroup/system.slice/peer.service";
const AGENT = "/sys/fs/cgroup/system.slice/rdma-agent.service";
const HOST = "--interface roce0 --link-speed 1G --clock-error 1ms";
const DEVICE = "/sys/class/infiniband/rxe0/ports/1/hw_counters";
const COUNTS = `sleep 0.2; cat ${DEVICE}/rcvd_pkts ${DEVICE}/sent_pkts /sys/class/net/roce0/statistics/rx_bytes`;
const SECONDS = 15;

const lab = openLab();
let guest;
const numbers = async (script) => (await guest.sh(script)).split("\n").map(Number);
const within = (cgroup) => `mkdir -p ${cgroup}; echo $$ >${cgroup}/cgroup.procs`;
const killAll = () => guest.sh(`for each in ${JOB} ${PEER} ${AGENT}; do echo 1 >$each/cgroup.kill || true; done`);
/** For what ends only by being killed. A failure shows in whatever waits for its effect. */
const background = (script) => void guest.sh(script).catch(() => {});
const pingPong = (device, rounds) => `ibv_rc_pingpong --ib-dev ${device} --gid-idx 1 --events --iters ${rounds}`;

beforeAll(async () => {
  guest = await openGuest(lab);
  // Both ends are this machine's, so each must accept packets from an address of its own.
  await guest.sh(`modprobe -a rdma_rxe ib_uverbs veth
    sysctl -qw net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0 net.ipv4.conf.all.accept_local=1
    ip link add roce0 type veth peer name roce1
    for n in 0 1; do
      echo 1 >/proc/sys/net/ipv6/conf/roce$n/disable_ipv6
      ip address add 10.77.0.$((n + 1))/24 dev roce$n
      ip link set roce$n up
      rdma link add rxe$n type rxe netdev roce$n
    done`);
});
afterAll(async () => {
  await guest?.sh("rdma link delete rxe0; rdma link delete rxe1; ip link delete roce0");
  await lab.close();
});

/** The job holds a queue pair on rxe0. The result is the script of its peer on rxe1, which starts the traffic. */
async function startJob(rounds) {
  onTestFinished(killAll);
  background(`${within(JOB)}; setpriv --reuid=1000 --regid=1000 --clear-groups ${pingPong("rxe0", rounds)}`);
  await guest.sh("until ss -ltnH sport 18515 | grep -q .; do sleep 0.5; done");
  return `${within(PEER)}; ${pingPong("rxe1", rounds)} 127.0.0.1 >/dev/null`;
}

test("a window's packets and the recorder's equal the device's, and the job is the candidate", async () => {
  const peer = await startJob(400);
  const plane = await startControlPlane(lab, { config: { recorder: "on" } });
  guest.join(plane);
  const log = `${guest.folder}/${lab.name}.log`;
  const flags = `--rack r1 --server ${plane.innerUrl} --state-dir /tmp/${lab.name} --no-history`;
  background(`${within(AGENT)}; ${AS_AGENT} rackscope agent ${HOST} ${flags} 2>${log}`);
  await guest.sh(`until grep -qs "the recorder is running" ${log}; do sleep 1; done`);

  // The first window loads programs, which under emulation makes it late.
  const trial = () => plane.capture("r1", { intervalUs: 500, buckets: 100 });
  await waitFor("a window to be on time", async () => (await trial()).status === "complete", 300_000);

  const [now, ...before] = await numbers(`date +%s; ${COUNTS}`);
  const start = now + 6;
  const capture = (intervalUs) =>
    plane.client.capture({ rack: "r1", startUs: start * 1e6, intervalUs, buckets: (SECONDS * 1e6) / intervalUs });
  // The recorder cannot answer at this interval, so a window is armed.
  const [sampled, after] = await Promise.all([
    capture(7500),
    numbers(`until [ $(date +%s) -gt ${start} ]; do sleep 0.3; done; ${peer}; ${COUNTS}`),
  ]);
  const [received, sent, wireBytes] = after.map((count, at) => count - before[at]);
  expect(received).toBeGreaterThan(1600);

  for (const { ports, rdma } of [sampled, await capture(10_000)]) {
    expect(ports[0].reason).toBeUndefined();
    const [port, other] = ["rxe0/1", "rxe1/1"].map((name) => rdma.find(({ device }) => device === name));
    const { ingressPackets, egressPackets } = port.counters;
    console.log({ received, sent, ingressPackets, egressPackets, wireBytes, hooked: ports[0].totals.ingressBytes });
    expect([ingressPackets, egressPackets]).toMatchObject([received, sent].map((total) => ({ total })));
    expect(port).toMatchObject({ activity: "busy", candidates: [{ task: "slurm:77", queuePairs: 1 }] });
    // The hook saw it too, and it is counted there alone.
    expect(port).toMatchObject({ overlap: "all", interfaces: ["roce0"], extraIngressBytes: 0 });
    expect(ports[0].totals.ingressBytes / wireBytes).toBeCloseTo(1, 2);
    expect(other).toMatchObject({ activity: "busy", overlap: "none" });
    expect(other.candidates.map(({ task }) => task)).not.toContain("slurm:77");
  }
});

test("doctor calls the device busy", async () => {
  background(await startJob(1e9));
  const output =
    await guest.sh(`n=$(cat ${DEVICE}/rcvd_pkts); until [ $(cat ${DEVICE}/rcvd_pkts) -gt $n ]; do sleep 0.2; done
    ${AS_AGENT} rackscope doctor ${HOST} --json`);
  const checks = output.split("\n").map((line) => JSON.parse(line));
  const { status, message } = checks.find(({ check }) => check === "rdma");
  console.log(message);
  expect(message).toMatch(/^rxe0\/1 is busy: [\d,]+ packets in, .*seen by the hook on roce0/);
  expect(status).toBe("ok");
});
