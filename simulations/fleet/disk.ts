import { basename, dirname } from "node:path";
import type { Disk } from "../../agent/delivery/disk.ts";

/** A machine's disk, which outlives its processes. A full one takes no new file, and a failing one only lists. */
export class VirtualDisk implements Disk {
  state: "well" | "full" | "failing" = "well";
  readonly #files = new Map<string, Uint8Array>();

  list(folder: string): string[] {
    return [...this.#files.keys()].filter((path) => dirname(path) === folder).map((path) => basename(path));
  }

  read(path: string): Uint8Array | null {
    this.#reach();
    return this.#files.get(path) ?? null;
  }

  size(path: string): number {
    return this.read(path)?.length ?? 0;
  }

  async write(path: string, bytes: Uint8Array): Promise<void> {
    this.#reach();
    if (this.state === "full") throw new Error("ENOSPC: no space left on device");
    this.#files.set(path, bytes);
  }

  empty(path: string, newPath: string): void {
    this.#reach();
    if (!this.#files.delete(path)) throw new Error("ENOENT: no such file or directory");
    this.#files.set(newPath, new Uint8Array());
  }

  remove(path: string): void {
    this.#reach();
    this.#files.delete(path);
  }

  #reach(): void {
    if (this.state === "failing") throw new Error("EIO: i/o error");
  }
}
