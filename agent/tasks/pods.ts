import { readlinkSync } from "node:fs";
import { join } from "node:path";
import { ownerOf } from "../../base/pod-owner.ts";
import { listFolder } from "../host/files.ts";
import { Recent } from "./recent.ts";

export const DEFAULT_POD_LOG_DIR = "/var/log/pods";

const MAX_PODS = 4096;

/**
 * The names of the kubelet's log folders, NAMESPACE_NAME_UID. It lets only root list them, but anyone may read the
 * links to them, which it keeps in `containers` beside them.
 */
export function podFolders(logDir: string): string[] {
  const listed = listFolder(logDir);
  if (listed.length > 0) return listed;
  const links = join(logDir, "../containers");
  return listFolder(links).flatMap((link) => {
    try {
      return readlinkSync(join(links, link)).split("/").at(-3) ?? [];
    } catch {
      // Its container went meanwhile.
      return [];
    }
  });
}

/** `namespace/owner` for each pod's uid. */
export class Pods {
  private readonly owners = new Recent<string, string>(MAX_PODS);
  private readonly logDir: string;

  constructor(logDir: string) {
    this.logDir = logDir;
  }

  ownerOf(uid: string): string | undefined {
    if (!this.owners.has(uid)) this.read();
    return this.owners.get(uid);
  }

  private read(): void {
    for (const folder of podFolders(this.logDir)) {
      const [namespace, name, uid] = folder.split("_");
      // A static pod's uid is a bare hash. It has no controller, and its name ends in the node's.
      if (name && uid) this.owners.set(uid, `${namespace}/${uid.includes("-") ? ownerOf(name) : name}`);
    }
  }
}
