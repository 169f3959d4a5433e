// Small pieces of English, shared by the verdict, the findings and the terminal. No Node imports: a page uses them too.

export const SIMULATED = "Simulated data: no real traffic was measured.";

/** `1 host`, `1,200 hosts`. */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A share as a percentage that never rounds to 0% or 100% unless it is exactly that. */
export function percent(share: number): string {
  if (share > 0 && share < 0.0001) return "<0.01%";
  if (share < 1 && share >= 0.995) return ">99%";
  return `${share < 0.1 ? Number((share * 100).toPrecision(2)) : Math.round(share * 100)}%`;
}

/** `a`, `a and b`, `a, b, c and 4 more`. */
export function listed(names: readonly string[], most = 3): string {
  const parts = names.length > most + 1 ? [...names.slice(0, most), `${names.length - most} more`] : names;
  return parts.length < 2 ? parts.join("") : `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}`;
}

/** A peer by the most that is known of it: "h7 (slurm:31)", "h7" or its address. */
export function peerName({
  address,
  host,
  task,
}: {
  address: string;
  host: string | null;
  task: string | null;
}): string {
  return `${host ?? address}${task ? ` (${task})` : ""}`;
}
