// Importing this loads no native code. The first call does, and throws KernelError `no-addon` where there is none.
import { addon } from "./addon.ts";
import type { KernelClocks } from "./types.ts";

export { listTaps } from "./links.ts";
export { probeKernel } from "./probe.ts";
export { openSampler } from "./sampler.ts";
export * from "./types.ts";

export function readClocks(): KernelClocks {
  return addon().readClocks();
}
