import { readdirSync, readFileSync } from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";

export const SYS_NET = "/sys/class/net";
export const PARTIAL_EXTENSION = ".partial";

/** Null where it cannot be read, as is usual for files in /proc and /sys that come and go. */
export function readText(path: string): string | null {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return null;
  }
}

/** Empty where it cannot be read. */
export function listFolder(path: string): string[] {
  try {
    return readdirSync(path);
  } catch {
    return [];
  }
}

/** After a crash the file is whole or absent. Only its owner may read it, as it names users and their jobs. */
export async function writeAtomically(path: string, bytes: Uint8Array): Promise<void> {
  const partial = `${path}${PARTIAL_EXTENSION}`;
  try {
    await mkdir(dirname(path), { recursive: true });
    const file = await open(partial, "w", 0o600);
    try {
      await file.writeFile(bytes);
      await file.datasync();
    } finally {
      await file.close();
    }
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw error;
  }
}
