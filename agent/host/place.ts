import { type PortOptions, resolvePorts } from "./interfaces.ts";
import { rackOf, readNeighbours } from "./lldp.ts";

export const AUTO = "auto";

export interface PlaceOptions extends Partial<PortOptions> {
  rackPattern?: RegExp;
  lldpFile?: string;
}

/** The same options, with `--rack auto` worked out. */
export function findPlace<T extends PlaceOptions>(options: T): T {
  if (options.rack !== AUTO) return options;
  const ports = resolvePorts({ ...options, rack: AUTO }).map((port) => port.interface);
  const neighbours = readNeighbours(options.lldpFile);
  return { ...options, neighbours, rack: rackOf(ports, neighbours, options.rackPattern) };
}
