import { readFileSync, renameSync, rmSync, statSync, truncateSync } from "node:fs";
import { listFolder, writeAtomically } from "../host/files.ts";

/** What a spool needs of its disk, so that the fleet simulator can fill it and make it fail. All but `list` may throw. */
export interface Disk {
  list(folder: string): string[];
  /** Null where there is no such file. */
  read(path: string): Uint8Array | null;
  size(path: string): number;
  /** After a crash the file is whole or absent. */
  write(path: string, bytes: Uint8Array): Promise<void>;
  /** Turns a file into an empty one of another name, which works on a full disk too. */
  empty(path: string, newPath: string): void;
  remove(path: string): void;
}

export const systemDisk: Disk = {
  list: listFolder,
  read: (path) => (statSync(path, { throwIfNoEntry: false }) ? readFileSync(path) : null),
  size: (path) => statSync(path).size,
  write: writeAtomically,
  empty(path, newPath) {
    renameSync(path, newPath);
    truncateSync(newPath);
  },
  remove: (path) => rmSync(path, { force: true }),
};
