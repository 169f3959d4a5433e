// Which parts of an agent can do their job. Each is looked at afresh, so trouble clears with its cause.
import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import type { Health } from "../base/health.ts";
import { KernelError } from "../bpf/types.ts";
import type { WindowSampler } from "./deps.ts";
import { writeAtomically } from "./host/files.ts";
import { presentNames } from "./host/interfaces.ts";

/** However often it is asked, the disk is tried no more than this. */
const DISK_EVERY_MS = 2000;

export class AgentHealth<Sampler extends WindowSampler> {
  /** The same sampler, whose failures this sees. */
  readonly sampler: Sampler;
  private readonly folder: string;
  /** Only the next window can show that it is over. */
  private refusal: string | null = null;
  private disk = { atMs: Number.NEGATIVE_INFINITY, trouble: Promise.resolve<string | null>(null) };

  constructor(sampler: Sampler, folder: string) {
    this.folder = folder;
    const sample: WindowSampler["sample"] = async (...asked) => {
      try {
        const set = await sampler.sample(...asked);
        this.refusal = null;
        return set;
      } catch (error) {
        if (error instanceof KernelError && error.code !== "no-interface") this.refusal = error.message;
        throw error;
      }
    };
    this.sampler = { ...sampler, sample };
  }

  async now(): Promise<Health> {
    if (performance.now() - this.disk.atMs > DISK_EVERY_MS) this.tryDisk();
    return {
      ports: presentNames(this.sampler.ports()).length > 0 ? null : "none of the sampled interfaces exists",
      sampler: this.refusal && `the kernel refused the last window: ${this.refusal}`,
      disk: await this.disk.trouble,
    };
  }

  private tryDisk(): void {
    const trouble = writeAtomically(join(this.folder, "writable"), Uint8Array.of(0)).then(
      () => null,
      (error: unknown) => `the state folder cannot be written: ${messageOf(error)}`,
    );
    this.disk = { atMs: performance.now(), trouble };
  }
}
