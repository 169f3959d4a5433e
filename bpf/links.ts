import { addon, hasErrno } from "./addon.ts";
import { KernelError, type TapDevice } from "./types.ts";

const ETHERNET_BYTES = 14;
const MAX_NAME_BYTES = 15;
/** ARPHRD_ETHER and ARPHRD_LOOPBACK. */
const ETHERNET_TYPES = [1, 772];
const IFF_LOWER_UP = 0x1_0000;

export interface Link {
  name: string;
  ifindex: number;
  /** 0 for a device whose packets start with the IP header, such as tun or WireGuard. */
  headerBytes: number;
  mtuBytes: number;
}

export function findLink(name: string): Link | undefined {
  const { describeLink } = addon();
  // The kernel would read eth0:1 as eth0.
  if (Buffer.byteLength(name) > MAX_NAME_BYTES || /[:\0]/.test(name)) return undefined;
  try {
    const { ifindex, hardwareType, mtuBytes } = describeLink(name);
    return { name, ifindex, mtuBytes, headerBytes: ETHERNET_TYPES.includes(hardwareType) ? ETHERNET_BYTES : 0 };
  } catch (error) {
    if (hasErrno(error, "ENODEV")) return undefined;
    throw error;
  }
}

/** Their ifindexes. */
export function listIfbs(): number[] {
  return addon()
    .listLinks()
    .flatMap(({ kind, ifindex }) => (kind === "ifb" ? [ifindex] : []));
}

/** The taps and macvtaps that have a carrier, as a tap has while some process holds it. */
export function listTaps(): TapDevice[] {
  return addon()
    .listLinks()
    .flatMap(({ name, kind, ifindex, hardwareType, flags }) => {
      const isTap = (kind === "tun" || kind === "macvtap") && ETHERNET_TYPES.includes(hardwareType);
      return isTap && flags & IFF_LOWER_UP ? [{ name, ifindex, isMacvtap: kind === "macvtap" }] : [];
    });
}

export function requireLink(name: string): Link {
  const link = findLink(name);
  if (link) return link;
  const message = `There is no interface named ${JSON.stringify(name)}.`;
  throw new KernelError("no-interface", message, "Choose one of those that `ip link` lists.");
}
