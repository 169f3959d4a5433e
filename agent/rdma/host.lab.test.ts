import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { openLab } from "../../simulations/lab/lab.ts";
import { addLink } from "../../simulations/lab/link.ts";
import { addNamespace } from "../../simulations/lab/namespace.ts";

/** A lab process has mounts of its own. */
const WITH_TREE = 'mkdir -p "$0/net"; mount --bind /sys/class/net "$0/net"; mount --rbind "$0" /sys/class; exec "$@"';
/** A reading is dated by its middle. */
const SLACK_US = 5000;

const lab = openLab();
afterAll(() => lab.close());
const [host, peer] = [addNamespace(lab, "host"), addNamespace(lab, "peer")];
addLink({ namespace: host, name: "eth0" }, { namespace: peer, name: "eth0" });

test("a window, the recorder and its files each hold what made counters grew by, at its time", async () => {
  const fixture = [
    process.execPath,
    join(import.meta.dirname, "host-process.fixture.mjs"),
    host.cgroupRoot,
    host.folder,
  ];
  const output = await host.spawn(["sh", "-ec", WITH_TREE, join(host.folder, "class"), ...fixture]).output();
  const { fromUs, toUs, ports } = JSON.parse(output);
  const counters = { ingressBytes: { total: 2 ** 33, whole: true }, markedPackets: { total: 12, whole: true } };
  const port = { device: "mlx5_0/1", activity: "busy", interfaces: ["eth0"], extraIngressBytes: 2 ** 33, counters };
  expect(ports).toMatchObject([port, port, port]);
  for (const { edgesUs, values } of ports.map((one) => one.counters.ingressBytes.series)) {
    const at = values.indexOf(2 ** 33);
    expect(edgesUs[at]).toBeLessThan(toUs + SLACK_US);
    expect(edgesUs[at + 1]).toBeGreaterThan(fromUs - SLACK_US);
  }
});

test("a driver's counters, where pause frames are, are read by name", async () => {
  const script = `
    const { driverCounterNames, driverCounters } = await import(process.argv[1]);
    const names = driverCounterNames("eth0");
    const peerIndex = Number(driverCounters("eth0", names.length)[names.indexOf("peer_ifindex")]);
    console.log(JSON.stringify([peerIndex, driverCounters("eth0", names.length - 1), driverCounterNames("gone0")]));`;
  const module = join(import.meta.dirname, "../../dist/bpf/rdma.js");
  const output = await host.spawn([process.execPath, "--input-type=module", "-e", script, module]).output();
  expect(JSON.parse(output)).toEqual([Number.parseInt(peer.run(["ip", "link", "show", "eth0"]), 10), null, []]);
});
