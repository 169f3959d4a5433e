import assert from "node:assert/strict";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { waitFor } from "../../simulations/lab/wait.ts";
import { count, ethernet, inject, ipv4, tcp } from "./frames.fixture.ts";
import { type Cases, PEER } from "./rig.fixture.ts";

export const FRAME = ethernet(ipv4(6, tcp(0, 100)));

export const addTap = (rig, name: string) => rig.host.ip(`tuntap add ${name} mode tap vnet_hdr`, `link set ${name} up`);
const links = (rig, name: string, cgroup = rig.cgroup) => Number(rig.host.sh(`traffic attached ${name} ${cgroup}`));
const filters = (rig, name: string) =>
  rig.host.sh(`tc filter show dev ${name} ingress; tc filter show dev ${name} egress`).match(/handle 0x7273/g)
    ?.length ?? 0;
/** The programs on a device and on a cgroup. A folder that is no cgroup has none. */
export const attached = (rig, name: string, cgroup = rig.cgroup) => links(rig, name, cgroup) + filters(rig, name);

export const safetyCases: Cases = {
  async "is attached only from arming to collecting"(rig) {
    const options = { interfaces: ["eth0"], cgroupRoot: rig.cgroup };
    await rig.sampler.call("open", options);
    assert.equal(attached(rig, "eth0"), 0);
    await rig.sampler.sample(options, () => assert.equal(attached(rig, "eth0"), 4));
    assert.equal(attached(rig, "eth0"), 0);
  },

  async "holds no more after a window, a cancelled one and a refused one than before"(rig) {
    const options = { interfaces: ["eth0"], cgroupRoot: rig.cgroup };
    const refused = { interfaces: ["eth0"], cgroupRoot: "/proc" };
    for (const each of [options, refused]) await rig.sampler.call("open", each);
    const before = await rig.sampler.call("held");
    await rig.sampler.sample(options, () => {});
    await rig.sampler.call("disarm", await rig.sampler.arm(options));
    await assert.rejects(rig.sampler.arm(refused));
    assert.deepEqual(await rig.sampler.call("held"), before);
  },

  async "runs before another tool's program, which keeps working"(rig) {
    addTap(rig, "tap1");
    rig.host.sh("tc qdisc add dev tap1 root tbf rate 1gbit burst 100k limit 100k");
    await rig.sampler.call("attachOtherTool", "tap1", (await rig.sampler.call("probe")).hook);
    assert.equal((await count(rig, [FRAME, FRAME], { device: "tap1" })).bytes, 2 * FRAME.length);
    inject(rig, [FRAME], "tap1");
    assert.equal(await rig.sampler.call("otherToolPackets"), 3);
    assert.match(rig.host.sh("tc qdisc show dev tap1"), /qdisc tbf/);
  },

  async "shares a port with a second sampler, and leaves nothing running after kill -9"(rig) {
    const { hook } = await rig.sampler.call("probe");
    const doomed = rig.startSampler();
    await doomed.arm({ cgroupRoot: rig.cgroup });
    await rig.sampler.sample({ interfaces: ["tun0", "eth0"] }, () => assert.equal(attached(rig, "eth0"), 6));
    assert.equal(attached(rig, "eth0"), 4);

    await doomed.kill();
    await waitFor("the links to go", () => links(rig, "eth0") === 0);
    assert.equal(filters(rig, "eth0"), hook === "tcx" ? 0 : 2);
    rig.host.sh(`traffic tcp ${PEER.v4} ${PEER.port} 1000 1000`);
    await rig.sampler.call("open", { interfaces: ["tap0", "eth0"], cgroupRoot: null });
    assert.equal(attached(rig, "eth0"), 0);
  },

  async "samples a window beside a recording, and a killed recording leaves nothing"(rig) {
    addTap(rig, "tap3");
    const options = { interfaces: ["tap3"], cgroupRoot: null };
    const recorder = rig.startSampler();
    const key = await recorder.call("open", options);
    const readings = [];
    const drainUntil = (what, done) =>
      waitFor(what, async () => readings.push(...(await recorder.call("drainRecording", key))) > 0 && done());
    const recordedBytes = () => sum(readings.map(({ ingress }) => sum(ingress)));
    assert.equal(await recorder.call("record", key), true);
    await drainUntil("the recording to begin", () => readings.some(({ buckets }) => buckets > 0));
    // The second set of programs is loaded first, since under emulation that can outlast the ring.
    await recorder.sample(options, () => {});
    await drainUntil("the recording to go on", () => true);
    const { ports } = await recorder.sample(options, () => inject(rig, [FRAME, FRAME], "tap3"));
    assert.equal(sum(ports[0].ingressBytes), 2 * FRAME.length);
    inject(rig, [FRAME], "tap3");
    await drainUntil("the frames", () => recordedBytes() >= 3 * FRAME.length);
    assert.equal(recordedBytes(), 3 * FRAME.length);
    await recorder.kill();
    await waitFor("its programs to go", () => attached(rig, "tap3") === 0);
  },

  async "keeps ports apart, reports one that vanishes, and finds it again"(rig) {
    addTap(rig, "tap2");
    const options = { interfaces: ["tap2", "tap0"] };
    const summary = ({ ports }) => ports.map((port) => [port.vanished, sum(port.ingressBytes) / FRAME.length]);
    const lost = await rig.sampler.sample(options, () => {
      rig.host.ip("link del tap2");
      inject(rig, [FRAME]);
    });
    assert.deepEqual(summary(lost), [
      [true, 0],
      [false, 1],
    ]);
    await assert.rejects(rig.sampler.arm(options), { code: "no-interface", message: /tap2/ });
    addTap(rig, "tap2");
    const found = await rig.sampler.sample(options, () => inject(rig, [FRAME, FRAME], "tap2"));
    assert.deepEqual(summary(found), [
      [false, 2],
      [false, 0],
    ]);
  },

  async "refuses a wrong interface or cgroup, and leaves nothing attached"(rig) {
    for (const interfaces of [["nope0"], ["eth0:1"], ["a".repeat(40)], [], ["eth0", "eth0"]]) {
      await assert.rejects(rig.sampler.arm({ interfaces }), { code: "no-interface" });
    }
    await assert.rejects(rig.sampler.arm({ cgroupRoot: "/proc" }), { code: "attach-failed", remedy: /cgroup v2/ });
    assert.equal(attached(rig, "eth0"), 0);
  },

  async "names the capabilities that it lacks"(rig) {
    const powerless = rig.startSampler(["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"]);
    await assert.rejects(powerless.arm({}), { code: "no-privileges", message: /lacks CAP_BPF\.$/ });
    await powerless.kill();
  },
};
