// Real ptp4l at both ends of a veth pair. Both run free, and without the right to set the clock.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readClocks } from "../../bpf/index.ts";
import { openLab } from "../../simulations/lab/lab.ts";
import { addLink } from "../../simulations/lab/link.ts";
import { addNamespace } from "../../simulations/lab/namespace.ts";
import { program } from "../../simulations/lab/system.ts";
import { waitFor } from "../../simulations/lab/wait.ts";
import { askPtp, parsePtp } from "./ptp.ts";
import { readingOf } from "./reading.ts";

const QUICK =
  "--free_running 1 --logAnnounceInterval -2 --logSyncInterval -4 --logMinDelayReqInterval -4 --freq_est_interval 0";

test("a host that follows a PTP master has ptp4l's bound, for as long as it hears that master", async () => {
  const lab = openLab();
  onTestFinished(() => lab.close());
  const [master, follower] = ["master", "follower"].map((name) => addNamespace(lab, name));
  addLink({ namespace: master, name: "eth0" }, { namespace: follower, name: "eth0" });
  const socketOf = ({ folder }) => join(folder, "ptp4l");
  const start = (host, role) =>
    host.spawn([
      ...["setpriv", "--bounding-set", "-sys_time", program("ptp4l"), "-i", "eth0", "-2", "-S", "-q"],
      ...[...QUICK.split(" "), "--uds_address", socketOf(host), ...role],
    ]);
  const grandmaster = start(master, ["--priority1", "1", "--clockAccuracy", "0x27"]);
  start(follower, ["-s"]);
  const ask = (host) => askPtp(readClocks, [socketOf(host)]);

  // Both ends read one clock, so the true error is 0.
  const tracking = await waitFor("a bound under 500 µs", async () => {
    const answer = await ask(follower);
    return answer?.server.errorUs < 500 && answer;
  });
  expect(tracking.errorUs - tracking.server.errorUs, "the master's own accuracy").toBeCloseTo(100);
  const at = readClocks();
  expect(readingOf({ status: "tracking", last: { tracking, at } }, at)).toMatchObject({
    source: "kernel",
    status: "synchronised",
    server: { id: expect.stringMatching(/^ptp \w{6}\.fffe\.\w{6}$/) },
  });
  expect(await ask(master)).toBeNull();

  // No NIC here stamps in hardware, so that answer is the real one with its words changed.
  const sets = "CURRENT_DATA_SET PARENT_DATA_SET TIME_PROPERTIES_DATA_SET TIME_STATUS_NP PORT_PROPERTIES_NP".split(" ");
  const args = ["-u", "-b", "0", "-s", socketOf(follower), "-i", join(lab.folder, "pmc")];
  const hardware = execFileSync(program("pmc"), [...args, ...sets.map((name) => `GET ${name}`)], { encoding: "utf8" })
    .replace("SOFTWARE", "HARDWARE")
    .replace(/(ptpTimescale\s+)0/, "$11");
  const now = readClocks();
  const byPhc2sys = { synchronised: true, maxErrorUs: 500, estimatedErrorUs: 16e6 };
  const onUtc = { ...now, ...byPhc2sys, realtimeNs: now.realtimeNs - 37_000_000_000n };
  expect(parsePtp(hardware, onUtc).server.errorUs).toBeGreaterThan(500);
  expect(parsePtp(hardware, { ...onUtc, synchronised: false }), "no phc2sys").toBeNull();
  expect(parsePtp(hardware, { ...onUtc, estimatedErrorUs: 0 }), "timesyncd").toBeNull();
  expect(parsePtp(hardware, { ...now, ...byPhc2sys }), "a system clock on TAI").toBeNull();

  await grandmaster.stop();
  await waitFor("the bound to go", async () => (await ask(follower)) === null);
});
