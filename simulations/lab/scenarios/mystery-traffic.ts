import { decodeJson } from "../../../base/json.ts";
import { formatBytes } from "../../../base/units.ts";
import { percent } from "../../../base/wording.ts";
import { SUBJECTS } from "../../../events/subjects.ts";
import { LinkEvent, type WanKey } from "../../../events/wan/usage.ts";
import { usageDocuments } from "../../../formats/wan-rows.ts";
import { renderUsage } from "../../../formats/wan-terminal.ts";
import type { Lab } from "../lab.ts";
import type { Host } from "../rack.ts";
import { buildSites, LINK, sentBytes, type TwoSites } from "../sites.ts";
import { startWebClient, startWebServer } from "../sites-web.ts";
import { slurmJob, systemdService, type Task } from "../tasks.ts";
import type { Progress, Scenario } from "./scenario.ts";

const TRAFFIC_MS = 8000;
const SHOWN_ROWS = 10;
/** Accounts that every machine has: `nobody`, and `daemon` for the services. */
const ORDINARY_USER: Task = { cgroup: "user.slice/user-65534.slice/session-1.scope", uid: 65534 };
const SERVICE_UID = 1;

export interface Mystery {
  sites: TwoSites;
  range: { sinceUs: number; untilUs: number };
  events: LinkEvent[];
  /** The host with no agent, and what its own interface counted. */
  unmonitored: Host;
  unmonitoredBytes: number;
}

/** Resolves once the traffic is over and recorded. The sites can be queried until the lab is closed. */
export async function stageMystery(lab: Lab, progress: Progress): Promise<Mystery> {
  progress("Building two sites, a 50 Mbit/s link and its router");
  const sites = await buildSites(lab, { chicagoHosts: 1, newYorkHosts: 3, linkBitsPerSecond: 50e6 });
  const [services, desktop, unmonitored] = sites.newYork.hosts as [Host, Host, Host];
  const [trainer] = sites.chicago.hosts as [Host];
  const events: LinkEvent[] = [];
  sites.client.connection.bus.subscribe(SUBJECTS.allLinks, ({ data }) => events.push(decodeJson(LinkEvent, data)));

  progress("Starting the agents, a mirror, a cache and an ad-hoc web server");
  const service = (name: string): Promise<string> => {
    const telemetry = { server: sites.server, host: services.name, service: `systemd:${name}.service` };
    return startWebServer(services, `${name}.js`, { ...systemdService(name), uid: SERVICE_UID }, telemetry);
  };
  const [mirror, cache, adHoc, legacy, fetch] = await Promise.all([
    service("mirror"),
    service("cache"),
    startWebServer(desktop, "share.js", ORDINARY_USER),
    startWebServer(unmonitored, "legacy.js", systemdService("legacy")),
    startWebClient(trainer, "fetch.js", slurmJob(4127, "train")),
    sites.startAgents([services, desktop, trainer]),
  ]);

  progress("Filling the link");
  const downloads = [
    { url: `${adHoc}/200000`, flows: 6, everyMs: 0 },
    { url: `${mirror}/300000?user=research&task=slurm:4127`, flows: 1, everyMs: 400 },
    { url: `${cache}/100000?user=ci&task=k8s:build/runner`, flows: 1, everyMs: 400 },
    { url: `${cache}/50000`, flows: 1, everyMs: 400 },
    { url: `${legacy}/200000`, flows: 1, everyMs: 400 },
  ];
  const beforeBytes = sentBytes(unmonitored);
  const range = await sites.observe(() => fetch(downloads, TRAFFIC_MS));
  return { sites, range, events, unmonitored, unmonitoredBytes: sentBytes(unmonitored) - beforeBytes };
}

export const mysteryTraffic: Scenario = async function* (lab, progress) {
  const { sites, range, events, unmonitored, unmonitoredBytes } = await stageMystery(lab, progress);
  const by: WanKey[] = ["user", "program", "task", "host"];
  const usage = await sites.ask("usage", { ...range, by, link: LINK });
  const event = events.find(({ type }) => type === "rackscope.link.saturated.v1");
  const [top] = event?.data.top ?? [];
  const lines = [
    `$ rackscope wan --link ${LINK} --by ${by.join(",")}`,
    renderUsage(usage, { columns: 120, colour: false }, SHOWN_ROWS),
    "",
    ...(event && top
      ? [`At ${percent(event.data.utilisation ?? 0)} full, ${event.type} named ${top.user} (${top.program}) first.`]
      : []),
    "What happened: an ordinary user's web server, share.js, filled the link. The mirror and the cache reported whom",
    `they served. ${unmonitored.name} has no agent, and its interface counted ${formatBytes(unmonitoredBytes)} sent.`,
  ];
  yield { text: lines.join("\n"), documents: [...usageDocuments(usage), { unmonitoredBytes, event: event ?? null }] };
};
