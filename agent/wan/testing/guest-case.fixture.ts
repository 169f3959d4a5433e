// The ledger on the guest's older kernel, with three capabilities, and on the root cgroup as it is by default.
// It is one case, as a ledger is slow to start under emulation.
import assert from "node:assert/strict";
import { type Cases, PEER } from "../../../bpf/testing/rig.fixture.ts";
import { cgroupMount } from "../../../simulations/lab/cgroup.ts";
import {
  ALICE,
  as,
  assertBoth,
  attachedCount,
  BOB,
  bytesOf,
  exchange,
  ON,
  onWire,
  runOnHost,
  udp,
  withLedger,
} from "./harness.fixture.ts";

/** Nothing there speaks NFS, so the mount fails. */
const MOUNT = `busybox timeout 5 busybox mount -i -t nfs4 -o vers=4.1,addr=${PEER.v4},soft,retrans=0,timeo=5 ${PEER.v4}:/ /mnt`;

export const ledgerCases = (user: string[]): Cases => ({
  "the ledger names owners and NFS, degrades for an old socket, and leaves no filter after kill -9": (rig) =>
    withLedger(rig, { user, cgroupRoot: cgroupMount() }, async (ledger) => {
      const attached = () => attachedCount(rig, cgroupMount());
      const old = await rig.host.start(rig.inCgroup("old-server", as(BOB, "traffic serve 6001")));
      assert.equal(await ledger.configure(ON), "the ledger is counting");
      assert.equal(attached(), 4);

      const commands = [exchange(), exchange(PEER.v6), udp(8000, 20)];
      const script = commands.map((command) => rig.inCgroup("copy", as(ALICE, command))).join("\n");
      const copied = await onWire(rig, () => runOnHost(rig, script));
      const served = await onWire(rig, () => rig.peer.sh("traffic tcp 10.9.0.1 6001 500000 500000"));
      const mounted = rig.host.sh(`busybox modprobe nfsv4; ${rig.inCgroup("mount", MOUNT)} 2>&1 || :`);
      await ledger.settle();
      old.stdin.end();

      const rows = ledger.all("rows");
      const of = (uid, program, task) =>
        rows.filter((row) => row.user === `${uid}` && row.program === program && row.task.endsWith(task));
      assertBoth(of(ALICE, "traffic", "/copy"), copied, 0.01);
      assertBoth(of(BOB, "unknown", "/old-server"), served, 0.01);
      assert.ok(
        of("kernel", "kernel", "kernel:nfs").length > 0,
        JSON.stringify({ mounted, ports: bytesOf(ledger.all("ports")), rows: bytesOf(rows) }),
      );
      assert.ok(ledger.all("candidates").some(({ task }) => task.endsWith("/old-server")));
      const both = { ingress: copied.ingress + served.ingress, egress: copied.egress + served.egress };
      assertBoth(ledger.all("ports"), both, 0.01);

      await ledger.kill();
      await ledger.until("the filters to be removed", () => attached() === 0);
    }),
});
