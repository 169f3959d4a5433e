// The link events of `rackscope watch`.
import type { Cancel } from "../base/clock.ts";
import { decodeJson } from "../base/json.ts";
import { printable } from "../base/names.ts";
import { formatBytes } from "../base/units.ts";
import { percent } from "../base/wording.ts";
import type { Client } from "../client/client.ts";
import { SUBJECTS } from "../events/subjects.ts";
import { LinkEvent } from "../events/wan/usage.ts";
import { toSecond } from "./list-output.ts";
import { printJson } from "./output.ts";

/** Those that are published while NATS is away are missed; `rackscope wan links` gives each link's state. */
export async function printLinkEvents({ connection }: Client, json: boolean | undefined): Promise<Cancel> {
  const stop = connection.bus.subscribe(SUBJECTS.allLinks, ({ data }) => {
    let event: LinkEvent;
    try {
      event = decodeJson(LinkEvent, data);
    } catch {
      // Not an event of this release.
      return;
    }
    if (json) printJson(event);
    else process.stdout.write(`${printable(lineOf(event))}\n`);
  });
  await connection.flush();
  return stop;
}

function lineOf({ time, type, subject, data }: LinkEvent): string {
  const saturated = type === "rackscope.link.saturated.v1";
  const [top] = saturated ? data.top : [];
  const facts = [
    `${data.fromSites} to ${data.toSites}`,
    data.utilisation === null ? [] : `${percent(data.utilisation)} full`,
    top ? `most by ${top.user} with ${top.program} (${formatBytes(top.bytes)})` : [],
  ];
  const state = saturated ? "saturated" : data.removed ? "removed" : "cleared";
  return [toSecond(time), `link ${subject}`, state, facts.flat().join(", ")].join("  ");
}
