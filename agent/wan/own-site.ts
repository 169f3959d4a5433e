import { networkInterfaces } from "node:os";
import { devicesOver } from "../host/interfaces.ts";

/**
 * The first address that is in a site. Those on the ports come first. Then comes `last`, as a link that is down lists
 * none; and then the others, as a host on a routed fabric has its address on a loopback or dummy device.
 */
export function siteAddress(ports: string[], inSite: (address: string) => unknown, last?: string): string | undefined {
  const onPorts = devicesOver(ports);
  const addresses = (onPort: boolean): string[] =>
    Object.entries(networkInterfaces())
      // An alias such as eth0:1 is on eth0.
      .filter(([device]) => onPorts.has(device.split(":")[0] ?? "") === onPort)
      .flatMap(([, entries = []]) => entries.map(({ address }) => address));
  return [...addresses(true), ...(last ? [last] : []), ...addresses(false)]
    .filter((address) => !/^(127\.|169\.254\.|::1$|fe80:)/.test(address))
    .find((address) => inSite(address));
}
