// What a port's driver says of it, before and after a window.
import { join } from "node:path";
import type { NicCounters, PortSamples } from "../../events/samples/sample-set.ts";
import { readText, SYS_NET } from "./files.ts";

export interface NicState {
  counters: NicCounters;
  up: boolean;
  carrierChanges: string | null;
}

export type NicChange = Pick<PortSamples, "nic" | "linkDown">;

export function readStatistic(port: string, name: string): number | null {
  const text = readText(join(SYS_NET, port, "statistics", name));
  return text ? Number(text) : null;
}

export function readNic(port: string): NicState {
  return {
    counters: {
      dropped: readStatistic(port, "rx_dropped"),
      missed: readStatistic(port, "rx_missed_errors"),
      crcErrors: readStatistic(port, "rx_crc_errors"),
    },
    // An interface that is switched off has no carrier to read.
    up: Number(readText(join(SYS_NET, port, "carrier"))) === 1,
    carrierChanges: readText(join(SYS_NET, port, "carrier_changes")),
  };
}

/** A counter that went back was reset, so its change is unknown. */
export function nicChange(before: NicState, after: NicState): NicChange {
  const change = (name: keyof NicCounters): number | null => {
    const [from, to] = [before.counters[name], after.counters[name]];
    return from === null || to === null || to < from ? null : to - from;
  };
  const stayedUp = before.up && after.up && before.carrierChanges === after.carrierChanges;
  return {
    nic: { dropped: change("dropped"), missed: change("missed"), crcErrors: change("crcErrors") },
    ...(!stayedUp && { linkDown: true }),
  };
}
