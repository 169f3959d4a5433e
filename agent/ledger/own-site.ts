import { networkInterfaces } from "node:os";
import { devicesOver } from "../host/interfaces.ts";

/**
 * The site of the first address that is in one. Those on the ports come first; then come the others, as a host on a
 * routed fabric has its address on a loopback or dummy device.
 */
export function ownSite(ports: string[], siteOf: (address: string) => string | undefined): string | undefined {
  const onPorts = devicesOver(ports);
  // An alias such as eth0:1 is on eth0.
  const rank = (device: string): number => Number(!onPorts.has(device.split(":")[0] ?? ""));
  return Object.entries(networkInterfaces())
    .sort(([a], [b]) => rank(a) - rank(b))
    .flatMap(([, entries = []]) => entries.map(({ address }) => address))
    .filter((address) => !/^(127\.|169\.254\.|::1$|fe80:)/.test(address))
    .map(siteOf)
    .find((site) => site !== undefined);
}
