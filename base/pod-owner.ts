// The agent names a pod's workload by this rule, and the scheduler extender must find the same name.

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
