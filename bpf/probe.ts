import { hasTcx } from "./attach.ts";
import { SamplerPrograms } from "./sampler/programs.ts";
import { KernelError, type KernelProbe } from "./types.ts";

/** Loads every program and lets it go. It attaches nothing. */
export function probeKernel(): KernelProbe {
  try {
    const programs = new SamplerPrograms({ ports: 1, buckets: 1, attributes: true });
    const hook = hasTcx(programs.port.ingress) ? "tcx" : "clsact";
    programs.object.close();
    return { usable: true, hook };
  } catch (error) {
    if (error instanceof KernelError) return { usable: false, error };
    throw error;
  }
}
