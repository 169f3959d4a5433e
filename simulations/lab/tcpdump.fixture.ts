import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parseTimeUs } from "../../base/units.ts";
import { measured, portOf, share, sum } from "./figures.fixture.ts";
import { program } from "./system.ts";
import { waitFor } from "./wait.ts";

/** Records a host's eth0. The shell opens the file, because AppArmor may not let tcpdump. */
export async function startTcpdump(host, direction: "in" | "out" | "inout") {
  const file = join(host.folder, `${direction}-${Date.now()}.pcap`);
  const flags = ["-i", "eth0", "-Q", direction, "-n", "-p", "-s", "128", "-B", "16384", "-Z", "root", "-U", "-w", "-"];
  const tcpdump = host.spawn(["sh", "-c", 'exec "$@" > "$0"', file, program("tcpdump"), ...flags]);
  await tcpdump.printed(/listening on/);
  return {
    file,
    /** Ends the recording, with all that has passed so far, and gives each frame's time, length and IPv4 source. */
    async stop() {
      // tcpdump reads in blocks, so the file is whole only once it holds a frame that came later.
      const nowUs = (Date.now() + 1) * 1000;
      await waitFor("tcpdump to catch up", () => {
        host.run(["bash", "-c", `echo > /dev/udp/${host.port.namespace.address}/9`]);
        host.port.namespace.run(["bash", "-c", `echo > /dev/udp/${host.address}/9`]);
        return readFrames(file).some(({ timeUs }) => timeUs > nowUs);
      });
      await tcpdump.stop("SIGINT");
      if (!/^0 packets dropped by kernel/m.test(tcpdump.stderr())) throw new Error(tcpdump.stderr());
      return readFrames(file);
    },
  };
}

function readFrames(file) {
  const pcap = readFileSync(file);
  const frames = [];
  for (let at = 24; at + 16 <= pcap.length; at += 16 + pcap.readUInt32LE(at + 8)) {
    const timeUs = pcap.readUInt32LE(at) * 1e6 + pcap.readUInt32LE(at + 4);
    frames.push({ timeUs, bytes: pcap.readUInt32LE(at + 12), source: pcap.subarray(at + 42, at + 46).join(".") });
  }
  return frames;
}

/** For each bucket of a report, the frames' bytes in it, with both its edges moved outwards by `marginUs`. */
export function bucketed(frames, report, marginUs) {
  const series = new Array(report.buckets).fill(0);
  const startUs = parseTimeUs(report.start);
  for (const { timeUs, bytes } of frames) {
    const first = Math.floor((timeUs - startUs - marginUs) / report.intervalUs);
    const last = Math.floor((timeUs - startUs + marginUs) / report.intervalUs);
    for (let bucket = Math.max(0, first); bucket <= Math.min(last, report.buckets - 1); bucket++)
      series[bucket] += bytes;
  }
  return series;
}

/** `offsetUs` is how far the host takes its clock to be slow, where it is not. */
export function expectAsTcpdump(report, host, counter, seen, offsetUs = 0) {
  const port = portOf(report, host);
  expect(port.status, port.reason).toBe("sampled");
  const series = port.series[counter];
  const frames = seen.map((frame) => ({ ...frame, timeUs: frame.timeUs + offsetUs }));
  // The two read the clock at different points of the stack, and the grid is only as good as chrony.
  const marginUs = 100 + Math.min(port.clock.errorUs, 300);
  const [least, exact, most] = [-marginUs, 0, marginUs].map((margin) => bucketed(frames, report, margin));
  const busy = [...series.keys()].filter((bucket) => series[bucket] > 0 || exact[bucket] > 0);
  const agreeing = share(busy, (bucket) => series[bucket] >= least[bucket] && series[bucket] <= most[bucket]);
  measured(`${host.name} ${counter} / tcpdump's, and buckets that agree`, `${sum(series) / sum(exact)} ${agreeing}`);
  expect(busy.length).toBeGreaterThan(50);
  // A stall between the two clock readings moves a packet, and so spoils two buckets.
  expect((1 - agreeing) * busy.length).toBeLessThan(4.5 + 0.02 * busy.length);
  expect(Math.abs(sum(series) / sum(exact) - 1)).toBeLessThan(0.01);
}
