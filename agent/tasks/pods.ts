import { listFolder } from "../files.ts";
import { Recent } from "./recent.ts";

export const DEFAULT_POD_LOG_DIR = "/var/log/pods";

const MAX_PODS = 4096;
/** Kubernetes draws suffixes and template hashes from these, so that they spell no word. */
const GENERATED = "[bcdfghjklmnpqrstvwxz2456789]";
/** Before the random suffix: a Deployment's template hash, a CronJob's minute, or an indexed Job's index. */
const GENERATED_NAME = new RegExp(`^(.+?)(?:-${GENERATED}{6,10}|-\\d{8,10})?(?:-\\d+)?-${GENERATED}{5}$`);
/** A prefix is cut to 58 characters before the suffix is added, often within the hash. */
const CUT_NAME = new RegExp(`^(?=.{63}$)(.+?)(?:-${GENERATED}{0,10}|-\\d{1,10})?${GENERATED}{5}$`);

/** The controller that made a pod, as far as the pod's name tells. */
export function ownerOf(podName: string): string {
  return (GENERATED_NAME.exec(podName) ?? CUT_NAME.exec(podName) ?? /^(.+)-\d+$/.exec(podName))?.[1] ?? podName;
}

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
