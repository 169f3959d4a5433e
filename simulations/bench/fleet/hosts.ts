// Up to 100,000 virtual hosts on one connection. They speak the agent's protocol but do none of its work, which a real
// fleet spreads over its own processors: their sample sets are made once, and sent again under new names.
import { crc32, deflateRawSync, inflateRawSync } from "node:zlib";
import { decodeJson, encodeJson } from "../../../base/json.ts";
import { AgentCommand, type AgentMessage } from "../../../events/agent/messages.ts";
import { READ_AFTER_US } from "../../../events/agent/recorder.ts";
import { encodeSampleSet, SAMPLE_FORMAT } from "../../../events/samples/codec.ts";
import type { ClockReading, Port, SampleSet } from "../../../events/samples/sample-set.ts";
import { DEFAULT_GRID, endUs, type Window } from "../../../events/samples/window.ts";
import { SUBJECTS } from "../../../events/subjects.ts";
import type { Bus } from "../../../transport/bus.ts";
import { synthesiseRack } from "../../synthetic/host.ts";
import { planRack } from "../../synthetic/plan.ts";

export const HOSTS_PER_RACK = 92;
const HEAD_FROM = 20;
const TICK_MS = 50;
const JOINS_PER_TICK = 250;
const CLOCK: ClockReading = { source: "stated", status: "synchronised", offsetUs: 0, errorUs: 100, server: null };

/** An encoded sample set, taken apart. */
export interface Template {
  frame: Uint8Array;
  head: { ports: Port[] };
  body: Uint8Array;
}

interface VirtualHost {
  host: string;
  address: string;
  rack: string;
  template: Template;
  settingsId: string | null;
  armed: string | null;
}

export const rackName = (index: number): string => `rack-${String(index).padStart(4, "0")}`;
export const hostName = (rack: string, index: number): string => `${rack}-h${index}`;
export const addressOf = (rack: number, host: number): string => `10.${rack >> 8}.${rack & 255}.${host + 1}`;
export const portsOf = (rack: string): Port[] => [{ interface: "eth0", switch: rack, linkBitsPerSecond: 12.5e9 }];

/** The sample sets of this many different simulated racks. */
export function makeTemplates(racks: number): Template[][] {
  return Array.from({ length: racks }, (_, seed) => {
    const plan = planRack({ seed, rack: "template", hosts: HOSTS_PER_RACK });
    return synthesiseRack(plan, "template", { ...DEFAULT_GRID, startUs: 0 }).map(templateOf);
  });
}

export function templateOf(set: SampleSet): Template {
  const bytes = Buffer.from(encodeSampleSet(set));
  const bodyFrom = HEAD_FROM + bytes.readUInt32LE(HEAD_FROM - 4);
  const head = JSON.parse(inflateRawSync(bytes.subarray(HEAD_FROM, bodyFrom)).toString());
  return { frame: bytes.subarray(0, HEAD_FROM), head, body: bytes.subarray(bodyFrom) };
}

export function stamp(template: Template, host: string, rack: string, captureId: string, window: Window): Uint8Array {
  const ports = template.head.ports.map((port) => ({ ...port, switch: rack }));
  const head = deflateRawSync(encodeJson({ ...template.head, ...window, host, rack, captureId, ports }));
  const bytes = Buffer.concat([template.frame, head, template.body]);
  bytes.writeUInt32LE(bytes.length, 8);
  bytes.writeUInt32LE(head.length, 16);
  bytes.writeUInt32LE(crc32(bytes.subarray(16)), 12);
  return bytes;
}

export interface VirtualHosts {
  allWelcomed(): boolean;
  sentBytes(): number;
  stop(): void;
}

/** Hosts that are `recording` answer past windows too. A sender's side is then as large as any sample set. */
export function startHosts(bus: Bus, racks: string[], templates: Template[][], recording = false): VirtualHosts {
  const hosts = racks.flatMap((rack, rackIndex) =>
    (templates[rackIndex % templates.length] ?? []).map(
      (template, index): VirtualHost => ({
        host: hostName(rack, index),
        address: addressOf(rackIndex, index),
        rack,
        template,
        settingsId: null,
        armed: null,
      }),
    ),
  );
  const bySubject = new Map(hosts.map((host) => [SUBJECTS.toAgent(host.host), host]));
  const say = (message: AgentMessage): void => bus.publish(SUBJECTS.fromAgent(message.host), encodeJson(message));
  let welcomed = 0;
  let heartbeatMs = 0;
  let sentBytes = 0;
  let next = 0;

  function arm(state: VirtualHost, captureId: string, window: Window): void {
    const { host, rack, template } = state;
    if (state.armed !== captureId) {
      const { startUs } = window;
      if (!recording && startUs <= Date.now() * 1000) {
        say({ type: "refused", host, captureId, startUs, reasonCode: "late", reason: "The start had passed." });
        return;
      }
      state.armed = captureId;
      const deliver = (): void => {
        const bytes = stamp(template, host, rack, captureId, window);
        sentBytes += bytes.length;
        bus.publish(SUBJECTS.samples(host), bytes);
      };
      setTimeout(deliver, (endUs(window) + (recording ? READ_AFTER_US : 0)) / 1000 - Date.now());
    }
    say({ type: "armed", host, captureId });
  }

  const unsubscribe = bus.subscribe("rackscope.host.*.command", ({ subject, data }) => {
    const host = bySubject.get(subject);
    const command = decodeJson(AgentCommand, data);
    if (host && command.type === "arm") arm(host, command.captureId, command.window);
    if (host && command.type === "welcome") {
      if (host.settingsId === null) welcomed++;
      host.settingsId = command.settingsId;
      heartbeatMs = command.settings.heartbeatMs;
    }
  });
  const heartbeats = setInterval(() => {
    const due = welcomed < hosts.length ? JOINS_PER_TICK : (hosts.length * TICK_MS) / heartbeatMs;
    for (let sent = 0; sent < due; sent++) {
      const { host, rack, address, settingsId } = hosts[next++ % hosts.length] as VirtualHost;
      say({
        type: "hello",
        host,
        rack,
        instance: "1",
        version: "0",
        sampleFormat: SAMPLE_FORMAT,
        ports: portsOf(rack),
        clock: CLOCK,
        settingsId,
        ...(recording && { recording, addresses: [address] }),
      });
    }
  }, TICK_MS);

  return {
    allWelcomed: () => welcomed === hosts.length,
    sentBytes: () => sentBytes,
    stop() {
      clearInterval(heartbeats);
      unsubscribe();
    },
  };
}
