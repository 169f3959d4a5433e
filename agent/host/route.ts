export interface Network {
  /** The address in hex: 8 digits for IPv4, and 32 for IPv6. */
  hex: string;
  length: number;
}

/** One path to a network. A multipath route is several, with one metric. */
export interface Route extends Network {
  /** Null where packets do not leave the host: a local address, or a route that rejects them. */
  device: string | null;
  metric: number;
  /** Only some packets take it, as a policy rule picks them by source, mark or user. */
  conditional?: boolean;
}

/** The same for every address within the first `length` bits. */
export function keyOf(hex: string, length: number): string {
  return `${hex.length}/${length}/${(BigInt(`0x${hex}`) >> BigInt(hex.length * 4 - length)).toString(16)}`;
}

export function addressOf(hex: string): string {
  return hex.length === 8 ? Buffer.from(hex, "hex").join(".") : hex.replace(/(.{4})(?!$)/g, "$1:");
}

export function hexOf(address: string): string {
  const groupHex = (group: string): string =>
    group.includes(".") ? Buffer.from(group.split(".").map(Number)).toString("hex") : group.padStart(4, "0");
  if (!address.includes(":")) return groupHex(address);
  const [head = "", tail = ""] = address
    .split("::")
    .map((half) => half.split(":").filter(Boolean).map(groupHex).join(""));
  return head + tail.padStart(32 - head.length, "0");
}
