// chronyd tells only root and its own user how far it is from its server, so any other agent asks that server itself.
import { randomBytes } from "node:crypto";
import { createSocket } from "node:dgram";
import { isIPv6 } from "node:net";
import type { KernelClocks } from "../../bpf/types.ts";

export const NTP_PORT = 123;

const TIMEOUT_MS = 500;
const PACKET_BYTES = 48;
/** Version 4, client mode. */
const REQUEST_HEAD = 0x23;
const SERVER_MODE = 4;
const UNSYNCHRONISED_LEAP = 3;
const SECONDS_1900_TO_1970 = 2_208_988_800n;

export interface Exchange {
  stratum: number;
  /** The server's own source, in hex. */
  reference: string;
  /** Positive where this host's clock is slow. */
  offsetUs: number;
  /** Half the round trip, this process's own delays included. */
  errorUs: number;
  at: KernelClocks;
}

/** One NTP exchange. Null where the server is silent, unsynchronised, or asks to be left alone. */
export function probeServer(address: string, readClocks: () => KernelClocks): Promise<Exchange | null> {
  const request = Buffer.alloc(PACKET_BYTES);
  request[0] = REQUEST_HEAD;
  // The server echoes the transmit time, so a random one ties the answer to this request.
  const nonce = randomBytes(8);
  nonce.copy(request, 40);
  const socket = createSocket(isIPv6(address) ? "udp6" : "udp4");
  let timer: NodeJS.Timeout;
  let sent = readClocks();
  return new Promise<Exchange | null>((resolve) => {
    timer = setTimeout(resolve, TIMEOUT_MS, null);
    socket.on("error", () => resolve(null));
    socket.on("message", (answer) => {
      const received = readClocks();
      if (answer.length >= PACKET_BYTES && answer.subarray(24, 32).equals(nonce)) {
        resolve(exchangeOf(answer, sent, received));
      }
    });
    socket.once("connect", () => {
      sent = readClocks();
      socket.send(request);
    });
    socket.connect(NTP_PORT, address);
  }).finally(() => {
    clearTimeout(timer);
    socket.close();
  });
}

function exchangeOf(answer: Buffer, sent: KernelClocks, at: KernelClocks): Exchange | null {
  const [head = 0, stratum = 0] = answer;
  if ((head & 7) !== SERVER_MODE || head >> 6 === UNSYNCHRONISED_LEAP || stratum === 0) return null;
  const outUs = aheadUs(answer.readBigUInt64BE(32), sent.realtimeNs);
  const backUs = aheadUs(answer.readBigUInt64BE(40), at.realtimeNs);
  const reference = answer.toString("hex", 12, 16).toUpperCase();
  return { stratum, reference, offsetUs: (outUs + backUs) / 2, errorUs: Math.abs(outUs - backUs) / 2, at };
}

/** NTP's seconds wrap in 2036, which a difference in 64 bits does not notice. */
function aheadUs(timestamp: bigint, realtimeNs: bigint): number {
  const own = (realtimeNs << 32n) / 1_000_000_000n + (SECONDS_1900_TO_1970 << 32n);
  return (Number(BigInt.asIntN(64, timestamp - own)) / 2 ** 32) * 1e6;
}
