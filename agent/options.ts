import { hostname } from "node:os";
import { UsageError } from "../base/errors.ts";
import type { HostSamplerOptions } from "./host-sampler.ts";

export interface HostOptions {
  host?: string;
  rack?: string;
  interface?: string[];
  switch?: [string, string][];
  linkSpeed?: number;
  cgroupRoot?: string;
  podLogDir?: string;
  clockError?: number;
  chronyAddress?: string;
  rdma?: boolean;
  taps?: boolean;
}

/** Fills in the defaults. Samples from hosts that name no rack are analysed as one. */
export function samplerOptionsOf(options: HostOptions): HostSamplerOptions {
  const host = options.host ?? hostname();
  const shift = process.env.RACKSCOPE_LAB_CLOCK_SHIFT_US || "0";
  if (!/^[+-]?\d{1,12}$/.test(shift)) {
    throw new UsageError(`RACKSCOPE_LAB_CLOCK_SHIFT_US is "${shift}".`, "Give whole microseconds, or unset it.");
  }
  return { ...options, host, rack: options.rack ?? "local", clockShiftUs: Number(shift) };
}
