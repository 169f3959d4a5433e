import { hasTcx } from "./attach.ts";
import { FlowPrograms } from "./flows/programs.ts";
import { KernelError, type KernelProbe } from "./types.ts";

/** Loads every program and lets it go. It attaches nothing. */
export function probeKernel(): KernelProbe {
  try {
    const programs = new FlowPrograms({ ports: 1, rootCgroupId: 0n });
    const hook = hasTcx(programs.port.ingress) ? "tcx" : "clsact";
    programs.object.close();
    return { usable: true, hook };
  } catch (error) {
    if (error instanceof KernelError) return { usable: false, error };
    throw error;
  }
}
