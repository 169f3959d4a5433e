// The agent names a pod's workload by this rule, and the scheduler extender must find the same name.

/** Kubernetes draws suffixes and template hashes from these, so that they spell no word. */
const GENERATED = "[bcdfghjklmnpqrstvwxz2456789]";

/** The first that matches gives the owner, in its first group. */
const POD_NAMES = [
  // A Spark executor or driver has an id for each run.
  "(.+)-[0-9a-f]{16}-(?:exec-\\d+|driver)",
  // A RayJob makes a cluster for each run, with a head and groups of workers.
  `(.+?)(?:-raycluster)?-${GENERATED}{5}-(?:head|.+-worker)-${GENERATED}{5}`,
  `(.+)-raycluster-${GENERATED}{5}-.+`,
  // Before the random suffix: a Deployment's template hash or a CronJob's minute; a JobSet's job and a Job's index.
  `(.+?)(?:-${GENERATED}{6,10}|-\\d{8,10})?(?:-\\d+){0,2}-${GENERATED}{5}`,
  // A prefix is cut to 58 characters before the suffix is added, often within the hash.
  `(?=.{63}$)(.+?)(?:-${GENERATED}{0,10}|-\\d{1,10})?${GENERATED}{5}`,
  // A StatefulSet's ordinal, or a Kubeflow worker's.
  "(.+)-\\d+",
].map((pattern) => new RegExp(`^${pattern}$`));

/** The controller that made a pod, as far as the pod's name tells. */
export function ownerOf(podName: string): string {
  return POD_NAMES.map((pattern) => pattern.exec(podName)?.[1]).find(Boolean) ?? podName;
}
