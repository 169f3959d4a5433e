// Names the mount that a request was for, from its device number.
import { UNKNOWN_MOUNT } from "../../base/task-names.ts";
import { readText } from "../host/files.ts";
import { cut } from "../tasks/namer.ts";
import { Recent } from "../tasks/recent.ts";

/** A line of headings, and one for each NFS file system of this network namespace, in whichever mount namespace. */
const VOLUMES = "/proc/net/nfsfs/volumes";
/** A device number passes to another mount as soon as it is free. */
const FRESH_MS = 1000;
const MAX_DEVICES = 4096;

export interface NfsMount {
  /** major:minor. */
  device: string;
  /** As in `files:/home`. */
  source: string;
  usesNfsPort: boolean;
}

export function isNfsMounted(): boolean {
  return readText(VOLUMES)?.includes("\n") ?? false;
}

export function hasNfsClient(): boolean {
  return readText(VOLUMES) !== null;
}

export function nfsMounts(mountinfo: string): NfsMount[] {
  return Array.from(mountinfo.matchAll(/^\d+ \d+ (\d+:\d+) .*? - nfs4? (\S+) (\S+)/gm), (line) => {
    const [, device = "", escaped = "", options = ""] = line;
    const source = escaped.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
    // A port of 0 is one that rpcbind gave, and is nearly always the usual one.
    return { device, source, usesNfsPort: !/,(proto=rdma|port=(?!0\b|2049\b))/.test(options) };
  });
}

/** The source of each NFS device in a mountinfo. Where several mounts share one, it is the folder that holds them all. */
export function nfsSources(mountinfo: string): Map<string, string> {
  const sources = new Map<string, string>();
  for (const { device, source } of nfsMounts(mountinfo)) {
    sources.set(device, commonFolder(sources.get(device) ?? source, source));
  }
  return sources;
}

/** One server may have several names, and the first is kept. */
function commonFolder(known: string, other: string): string {
  const [server, ...folders] = known.split("/");
  const others = other.split("/").slice(1);
  const parting = folders.findIndex((folder, at) => folder !== others[at]);
  return parting < 0 ? known : `${server}/${folders.slice(0, parting).join("/")}`;
}

export class Mounts {
  readonly #known = new Recent<string, { name: string; readMs: number }>(MAX_DEVICES);

  /** `pid` uses it, and may have it in a container of its own. One that has been unmounted keeps its last name. */
  nameOf(device: string, pid: number | undefined): string {
    const nowMs = performance.now();
    const isFresh = (): boolean => nowMs - (this.#known.get(device)?.readMs ?? Number.NEGATIVE_INFINITY) < FRESH_MS;
    // The agent's own unit hides /home from it, and hidepid hides other processes.
    for (const viewer of [1, pid ?? "self", "self"]) {
      if (isFresh()) break;
      for (const [each, source] of nfsSources(readText(`/proc/${viewer}/mountinfo`) ?? "")) {
        if (viewer === 1 || each === device) this.#known.set(each, { name: cut(source), readMs: nowMs });
      }
    }
    const name = this.#known.get(device)?.name ?? UNKNOWN_MOUNT;
    if (!isFresh()) this.#known.set(device, { name, readMs: nowMs });
    return name;
  }
}
