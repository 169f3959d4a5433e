import { ownerOf } from "../../base/pod-owner.ts";
import { listFolder } from "../host/files.ts";
import { Recent } from "./recent.ts";

export const DEFAULT_POD_LOG_DIR = "/var/log/pods";

const MAX_PODS = 4096;

/** `namespace/owner` for each pod's uid, from the names of the kubelet's log folders. */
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
    for (const folder of listFolder(this.logDir)) {
      const [namespace, name, uid] = folder.split("_");
      // A static pod's uid is a bare hash. It has no controller, and its name ends in the node's.
      if (name && uid) this.owners.set(uid, `${namespace}/${uid.includes("-") ? ownerOf(name) : name}`);
    }
  }
}
