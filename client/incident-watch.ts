// Incident events as they come. It asks the leader for them, which needs no rights beyond those of any reader, and so misses
// none that was published during an outage.
import type { Cancel } from "../base/clock.ts";
import type { IncidentEvent } from "../events/reports/incidents.ts";
import type { Client } from "./client.ts";

const ASK_EVERY_MS = 1000;

/** Resolves once it has its place in the stream, or has found that no leader answers for now. */
export async function watchIncidents(
  client: Client,
  rack: string | undefined,
  onEvent: (event: IncidentEvent) => void,
): Promise<Cancel> {
  let after: number | undefined;
  let cancel: Cancel = () => {};
  let stopped = false;

  async function ask(): Promise<void> {
    // The next round tries again.
    const answer = await client.incidents("incidentEvents", { after, rack }, 0).catch(() => undefined);
    if (stopped) return;
    for (const event of answer?.events ?? []) onEvent(event);
    after = answer?.next ?? after;
    cancel = client.clock.after(ASK_EVERY_MS, ask);
  }

  await ask();
  return () => {
    stopped = true;
    cancel();
  };
}
