import { counted } from "../../base/wording.ts";
import type { Owner, TapState } from "../../bpf/types.ts";
import { type Check, ok, warn } from "./verdicts.ts";

const MAX_NAMED = 5;

/** Says nothing on a host with no tap in use. */
export function guestsCheck(taps: TapState[], name: (owners: Owner[]) => { task: string }[]): Check[] {
  const checks: Check[] = [];
  const refused = taps.filter(({ refusal }) => refusal);
  const refusal = refused[0]?.refusal;
  if (refusal) {
    const message = `The traffic of ${listed(refused.map((tap) => tap.name))} is unattributed. ${refusal.message}`;
    checks.push(warn("taps", message, refusal.remedy));
  }
  const followed = taps.filter(({ refusal }) => !refusal);
  const held = followed.flatMap(({ name, holder }) => (holder ? [{ name, ...holder }] : []));
  if (held.length > 0) {
    const tasks = name(held.map(({ cgroupId, uid }) => ({ kind: "cgroup", cgroupId, ancestorIds: [], uid })));
    const pairs = listed(held.map((tap, at) => `${tap.name} to ${tasks[at]?.task}`));
    checks.push(ok("guests", `The traffic of ${counted(held.length, "tap")} is charged: ${pairs}.`));
  }
  const unseen = followed.filter(({ holder }) => !holder).map((tap) => tap.name);
  if (unseen.length > 0) {
    checks.push(
      warn(
        "tap holders",
        `No process can be seen to hold ${listed(unseen)}. Such a tap's traffic goes to the task that opened it, which may be libvirt's daemon, or is unattributed.`,
        "For libvirt, install systemd-machined, from the package systemd-container. Otherwise give the agent CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.",
      ),
    );
  }
  return checks;
}

function listed(items: string[]): string {
  return `${items.slice(0, MAX_NAMED).join(", ")}${items.length > MAX_NAMED ? ` and ${items.length - MAX_NAMED} more` : ""}`;
}
