import { execFile } from "node:child_process";
import { readlinkSync } from "node:fs";
import { findProgram } from "../../base/package.ts";
import { localAddresses } from "../host/addresses.ts";
import { readText } from "../host/files.ts";

export interface Server {
  id: string;
  errorUs: number;
}

export interface Tracking {
  /** ptp4l said so, not chrony. */
  byPtp?: true;
  /** Positive where the clock is slow. */
  offsetUs: number;
  /** Against UTC, once the offset is corrected for. */
  errorUs: number;
  /** How fast the uncorrected oscillator runs. */
  frequencyPpm: number;
  /** How fast the bounds grow. */
  driftPpm: number;
  /** Since chrony last heard from its source. */
  ageS: number;
  /** How often it should hear. */
  periodS: number;
  /** Null also where chronyd withheld its last exchange. */
  server: Server | null;
  /** The NTP server that it follows, unless other hosts cannot be following the same one. */
  serverAddress: string | null;
}

export type ChronyAnswer =
  { status: "absent" | "hung" | "unsynchronised" } | { status: "tracking"; tracking: Tracking };

/** chronyc itself would wait 7 s for a hung daemon. */
const TIMEOUT_MS = 2000;
/** With `local`, chronyd calls itself synchronised while it follows nothing. */
const LOCAL_REFERENCE = "7F7F0101";
/** chrony's own allowance for an oscillator's wander (maxclockerror). */
const WANDER_PPM = 1;
/** Link-local addresses, and those of a cloud's time service, lead each host to its own hypervisor. */
const PER_HOST_ADDRESS = /^(169\.254\.|fe[89ab].:|fd00:ec2:)/i;

export function askChrony(address: string | undefined): Promise<ChronyAnswer> {
  const program = findProgram("chronyc");
  if (!program) return Promise.resolve({ status: "absent" });
  const args = [...(address ? ["-h", address] : []), "-n", "-c", "-m", "tracking", "sources", "ntpdata"];
  return new Promise((resolve) => {
    // The exit status says little: it is 1 also where only `ntpdata`, which needs chronyd's socket, was denied.
    execFile(program, args, { timeout: TIMEOUT_MS }, (error, stdout) => {
      const answer = parseChrony(stdout, Date.now() / 1000);
      resolve(error?.killed && answer.status === "absent" ? { status: "hung" } : answer);
    });
  });
}

export function parseChrony(output: string, nowS: number): ChronyAnswer {
  const rows = output.split("\n").map((line) => line.trim().split(","));
  const row = rows.find((fields) => fields.length >= 14 && /^[0-9A-F]{8}$/.test(fields[0] ?? ""));
  if (!row) return { status: "absent" };
  const [, , , referenceS = 0, offsetS = 0, , , frequencyPpm = 0, residualPpm = 0, skewPpm = 0] = row.map(Number);
  const [delayS = 0, dispersionS = 0, intervalS = 0] = row.slice(10).map(Number);
  const unreadable = !row.slice(2, 13).map(Number).every(Number.isFinite);
  if (unreadable || row[13] === "Not synchronised" || row[0] === LOCAL_REFERENCE) return { status: "unsynchronised" };
  const source = rows.find((fields) => fields[1] === "*");
  const exchange = rows.find((fields) => fields.length > 20 && fields[0] === source?.[2]);
  const ageS = Math.max(0, nowS + offsetS - referenceS);
  const driftPpm = Math.abs(residualPpm) + skewPpm + WANDER_PPM;
  const tracking = {
    offsetUs: offsetS * 1e6,
    errorUs: (dispersionS + Math.abs(delayS) / 2) * 1e6,
    frequencyPpm,
    driftPpm,
    ageS,
    // Just after start-up, the last interval is that of the opening burst.
    periodS: Math.max(intervalS, source ? 2 ** Number(source[4]) : 0),
    server: source && exchange ? followedServer(source, exchange, driftPpm) : null,
    serverAddress: source?.[0] === "^" && source[2] && !PER_HOST_ADDRESS.test(source[2]) ? source[2] : null,
  };
  return { status: "tracking", tracking };
}

/** The last exchange bounds this clock against the server's: half the round trip, and how far apart they were. */
function followedServer(source: string[], exchange: string[], driftPpm: number): Server | null {
  const [address = "", , port] = exchange;
  const id = serverId(address, Number(port), Number(exchange[8]), exchange[15] ?? "");
  const apartS = Math.abs(Number(source[7])) + Math.abs(Number(exchange[19])) / 2 + Number(exchange[20]);
  const errorUs = apartS * 1e6 + driftPpm * (Number(source[6]) + 1);
  return id && Number.isFinite(errorUs) ? { id, errorUs } : null;
}

/** The same on every host that follows this server. Its stratum and source tell most anycast servers apart. */
export function serverId(address: string, port: number, stratum: number, reference: string): string | null {
  const scope = /^(127\.|::1$)/.test(address) || localAddresses().includes(address) ? networkIdentity() : "";
  if (scope === null || PER_HOST_ADDRESS.test(address)) return null;
  return `${address} port ${port} stratum ${stratum} ref ${reference}${scope}`;
}

/** An address of this host is the same server only in the same network namespace of the same kernel. */
function networkIdentity(): string | null {
  const boot = readText("/proc/sys/kernel/random/boot_id");
  try {
    return boot && ` on ${boot} ${readlinkSync("/proc/self/ns/net")}`;
  } catch {
    return null;
  }
}
