// Public packet captures, with tshark's reading of each as the truth.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { sum } from "../../simulations/lab/figures.fixture.ts";
import { count } from "./frames.fixture.ts";
import type { Rig } from "./rig.fixture.ts";

const FOLDER = join(PACKAGE_ROOT, "../shared/data/pcaps");
const FIELDS =
  `frame.len frame.protocols ip.src ip.dst ipv6.src ipv6.dst tcp.srcport tcp.dstport udp.srcport udp.dstport
  ip.frag_offset ipv6.fraghdr.offset ip.dsfield.ecn ipv6.tclass.ecn tcp.len tcp.analysis.retransmission
  tcp.analysis.out_of_order`.split(/\s+/);

export const captureNames = existsSync(FOLDER) ? readdirSync(FOLDER) : [];

/** The frames, as base64, each padded to its length on the wire. */
function readFrames(path: string): string[] {
  const file = execFileSync("editcap", ["-F", "pcap", path, "-"]);
  const frames = [];
  for (let at = 24; at < file.length; at += 16 + file.readUInt32LE(at + 8)) {
    const kept = file.subarray(at + 16, at + 16 + file.readUInt32LE(at + 8));
    frames.push(Buffer.concat([kept], file.readUInt32LE(at + 12)).toString("base64"));
  }
  return frames;
}

function flowOf(packet) {
  if (Number(packet["ip.frag_offset"]) || Number(packet["ipv6.fraghdr.offset"])) return [];
  const layers = packet["frame.protocols"].replace(/(:icmp(v6)?):.*/, "$1").split(":");
  const at = layers.findLastIndex((layer) => layer === "ip" || layer === "ipv6");
  if (at < 0) return [];
  const transport = layers.slice(at + 1).find((layer) => !layer.startsWith("ipv6.") && layer !== "ah");
  const ends = ["src", "dst"].map((end) => `${packet[`${layers[at]}.${end}`]} ${packet[`${transport}.${end}port`]}`);
  return [`${transport} ${ends.sort()}`];
}

export function readCapture(name: string) {
  const path = join(FOLDER, name);
  const options = [
    "-n",
    "-o",
    "ip.defragment:FALSE",
    "-o",
    "ipv6.defragment:FALSE",
    "-T",
    "fields",
    "-E",
    "occurrence=l",
  ];
  const text = execFileSync("tshark", ["-r", path, ...options, ...FIELDS.flatMap((field) => ["-e", field])], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe"],
  });
  const packets = text
    .split("\n")
    .filter(Boolean)
    .map((line) => Object.fromEntries(line.split("\t").map((value, n) => [FIELDS[n], value])));
  const bytesWhere = (holds) => sum(packets.filter(holds).map((packet) => Number(packet["frame.len"])));
  return {
    name,
    frames: readFrames(path),
    device: packets[0]["frame.protocols"].startsWith("eth") ? "tap0" : "tun0",
    flows: new Set(packets.flatMap(flowOf)).size,
    truth: {
      bytes: bytesWhere(() => true),
      congested: bytesWhere((packet) => packet["ip.dsfield.ecn"] === "3" || packet["ipv6.tclass.ecn"] === "3"),
      retransmitted: bytesWhere(
        (packet) =>
          packet["tcp.len"] > 0 && (packet["tcp.analysis.retransmission"] || packet["tcp.analysis.out_of_order"]),
      ),
    },
  };
}

export async function replay(rig: Rig, capture: ReturnType<typeof readCapture>) {
  const frames = capture.frames.map((frame) => Buffer.from(frame, "base64"));
  const { bytes, congested, retransmitted, flows } = await count(rig, frames, { device: capture.device });
  assert.deepEqual({ bytes, congested, retransmitted }, capture.truth);
  // Two flows can share a bit of the sketch.
  assert.ok(flows <= capture.flows && flows >= 0.85 * capture.flows, `${flows} bits for ${capture.flows} flows`);
}
