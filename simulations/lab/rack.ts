import type { Lab } from "./lab.ts";
import { addBridge, addLink, type Device, type LinkEnd, shape } from "./link.ts";
import { addNamespace, type Namespace } from "./namespace.ts";

export const HOST_INTERFACE = "eth0";
export const LINK_BITS_PER_SECOND = 200e6;
const BRIDGE = "br0";

export interface RackOptions {
  name: string;
  hosts: number;
  /** Unique in the lab. Hosts are 10.N.0.11 and fd00:N::11 onwards, and the remote is 10.N.255.2 and fd00:N:ff::2. */
  number?: number;
  linkBitsPerSecond?: number;
  /** Each port's own queue. */
  queueBytes?: number;
}

/** A namespace with an address in each family. */
export interface Machine extends Namespace {
  address: string;
  address6: string;
}

export interface Host extends Machine {
  rack: string;
  linkBitsPerSecond: number;
  /** The switch's end of its link, where its traffic queues. */
  port: Device;
}

export interface Rack {
  name: string;
  /** Bridges the hosts, and is their gateway. It forwards, so a link and a route join it to any other network. */
  switch: Machine;
  hosts: Host[];
  linkBitsPerSecond: number;
  /** The rest of the data centre, behind an unshaped uplink. */
  remote: Machine;
}

/** A rack's network, with nothing running on it. */
export function buildRack(lab: Lab, options: RackOptions): Rack {
  const { name, number = 1, linkBitsPerSecond = LINK_BITS_PER_SECOND, queueBytes = 1_000_000 } = options;
  const machine = (label: string, address: string, address6: string): Machine => ({
    ...addNamespace(lab, `${name}-${label}`),
    address: `10.${number}.${address}`,
    address6: `fd00:${number}:${address6}`,
  });
  const tor = machine("switch", "0.1", ":1");
  tor.sysctl({ "ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1 });
  addBridge(tor, BRIDGE, addressesOf(tor));

  // Routed, not bridged: across a bridge a packet keeps its socket, and TCP would hold back rather than fill a queue.
  const remote = machine("remote", "255.2", "ff::2");
  const uplink = { address: `10.${number}.255.1`, address6: `fd00:${number}:ff::1` };
  plugIn(remote, { namespace: tor, name: "uplink", addresses: addressesOf(uplink) }, uplink);

  const hosts = Array.from({ length: options.hosts }, (_, index): Host => {
    const host = machine(`host${index + 1}`, `0.${index + 11}`, `:${index + 11}`);
    const port = { namespace: tor, name: `port${index + 1}` };
    plugIn(host, { ...port, bridge: BRIDGE }, tor);
    shape(port, { bitsPerSecond: linkBitsPerSecond, queueBytes });
    return { ...host, rack: name, linkBitsPerSecond, port };
  });
  return { name, switch: tor, hosts, linkBitsPerSecond, remote };
}

/** Joins two racks' switches by an unshaped link, so that each host reaches the other rack's. */
export function joinRacks(a: Rack, b: Rack): void {
  const ends = [a, b].map(({ switch: tor }, index) => ({
    tor,
    address: `10.0.0.${index + 1}`,
    address6: `fd00::${index + 1}`,
  }));
  const [near, far] = ends.map((end) => ({ namespace: end.tor, name: "spine", addresses: addressesOf(end) }));
  addLink(near as LinkEnd, far as LinkEnd);
  for (const [index, { tor }] of ends.entries()) {
    const other = ends[1 - index] as Addresses;
    tor.ip(`route add default via ${other.address}`, `route add default via ${other.address6}`);
  }
}

type Addresses = Pick<Machine, "address" | "address6">;

function addressesOf({ address, address6 }: Addresses): string[] {
  return [`${address}/24`, `${address6}/64`];
}

function plugIn(machine: Machine, port: LinkEnd, gateway: Addresses): void {
  addLink(port, { namespace: machine, name: HOST_INTERFACE, addresses: addressesOf(machine) });
  machine.ip(`route add default via ${gateway.address}`, `route add default via ${gateway.address6}`);
}
