// Two sites joined by a shaped link. New York's switch is the link's router, and runs a real snmpd. NATS and the
// coordinator are in Chicago, so New York's agents report over the link that they measure.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { stringify } from "yaml";
import { parseTimeUs } from "../../base/units.ts";
import { type Client, connect } from "../../client/client.ts";
import { ceilTo, floorTo } from "../../correlator/wan/spans.ts";
import type { WAN_QUERIES, WanQuery, WanUsage } from "../../events/wan/usage.ts";
import type { Ask } from "../../transport/ask.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { type Daemon, hostFlags, startDaemon } from "./control-plane.ts";
import type { Lab } from "./lab.ts";
import { addLink, type Device, shape } from "./link.ts";
import { forwardPort } from "./port-forward.ts";
import { buildRack, HOST_INTERFACE, type Host, type Rack } from "./rack.ts";
import { SNMPD_READY, snmpdCommand } from "./sites-snmpd.ts";
import { nodeProgram } from "./system.ts";
import { waitFor } from "./wait.ts";

export const LINK = "nyc-chi";
const WAN_INTERFACE = "wan0";
const COMMUNITY = "lab";
const SECOND_US = 1_000_000;
/** Covers delayed acknowledgements, and a poll that was under way. */
const IN_FLIGHT_US = 250_000;
/** With these windows the queue holds all that 30 flows have in flight, so the link drops nothing. */
const WINDOW_BYTES = 128 * 1024;
const QUEUE_BYTES = 4_000_000;

export interface TwoSites {
  chicago: Rack;
  newYork: Rack;
  /** The router's interface towards Chicago. */
  wan: Device;
  /** NATS, as the lab's hosts reach it. */
  server: string;
  /** NATS, as this machine reaches it: for `--server`. */
  url: string;
  client: Client;
  ask: Ask<typeof WAN_QUERIES>;
  coordinator: Daemon;
  /** Resolves once each has delivered a period, and the router has been read. */
  startAgents(hosts: Host[]): Promise<Daemon[]>;
  /** Runs `traffic`, and resolves to a time range with all of it inside, once that is complete. */
  observe(traffic: () => Promise<void>): Promise<{ sinceUs: number; untilUs: number }>;
}

export interface SitesOptions {
  chicagoHosts: number;
  newYorkHosts: number;
  linkBitsPerSecond: number;
}

export async function buildSites(lab: Lab, options: SitesOptions): Promise<TwoSites> {
  const ports = { linkBitsPerSecond: 10 * options.linkBitsPerSecond, queueBytes: QUEUE_BYTES };
  const chicago = buildRack(lab, { name: "chi", number: 1, hosts: options.chicagoHosts, ...ports });
  const newYork = buildRack(lab, { name: "nyc", number: 2, hosts: options.newYorkHosts, ...ports });
  const wan = joinSites(chicago, newYork, options.linkBitsPerSecond);

  const control = chicago.remote;
  const storeDir = join(control.folder, "nats");
  const nats = await startLocalServer({ storeDir, address: control.address, prefix: control.prefix() });
  const [port] = await Promise.all([forwardPort(control, control.address, nats.port), startRouterAgent(newYork)]);
  const config = join(control.folder, "rackscope.yaml");
  writeFileSync(config, stringify(configuration(newYork, options.linkBitsPerSecond)));
  const coordinator = startDaemon(control, "coordinator", nats.url, ["--config", config], { env: { COMMUNITY } });
  const url = `nats://127.0.0.1:${port}`;
  const client = await connect({ server: url });
  lab.defer(() => client.close());
  const ask = client.wan;

  const untilUsage = (what: string, query: Partial<WanQuery>, holds: (usage: WanUsage) => boolean): Promise<true> =>
    waitFor(what, async () => {
      coordinator.process.checkRunning();
      await delay(200);
      return holds(await ask("usage", query, 30_000));
    });
  const nextReadingUs = (): Promise<number> => {
    const afterUs = Date.now() * 1000 + IN_FLIGHT_US;
    return waitFor("the router's next reading", async () => {
      await delay(100);
      const [link] = await ask("links", {}, 30_000);
      const endUs = link?.lastReading ? parseTimeUs(link.lastReading) : 0;
      return endUs > afterUs && endUs;
    });
  };
  const routerWasRead = ({ link }: WanUsage): boolean => link?.directions[0]?.routerBytes !== null;

  return {
    chicago,
    newYork,
    wan,
    server: nats.url,
    url,
    client,
    ask,
    coordinator,
    async startAgents(hosts) {
      // One kernel, so one clock.
      const flags = (host: Host): string[] => ["--rack", host.rack, "--host", host.name, "--clock-error", "1us"];
      const agents = hosts.map((host) => startDaemon(host, "agent", nats.url, [...flags(host), ...hostFlags(host)]));
      await untilUsage("the agents' first periods", {}, ({ reportingHosts }) => {
        for (const agent of agents) agent.process.checkRunning();
        return reportingHosts >= hosts.length;
      });
      await untilUsage("the router's first reading", { link: LINK }, routerWasRead);
      return agents;
    },
    async observe(traffic) {
      // A reading that the range cuts is prorated, so every reading with some of the traffic must be wholly inside.
      const sinceUs = floorTo(await nextReadingUs(), SECOND_US);
      await traffic();
      const untilUs = ceilTo(await nextReadingUs(), SECOND_US);
      await untilUsage("the last periods", { link: LINK, sinceUs, untilUs }, (usage) => {
        return routerWasRead(usage) && usage.completeUntil !== null && parseTimeUs(usage.completeUntil) >= untilUs;
      });
      return { sinceUs, untilUs };
    },
  };
}

/** The kernel's own count of what a host has sent, in wire bytes. */
export function sentBytes(host: Host): number {
  const [device] = JSON.parse(host.run(["ip", "-s", "-j", "link", "show", HOST_INTERFACE]));
  return device.stats64.tx.bytes;
}

function joinSites(chicago: Rack, newYork: Rack, bitsPerSecond: number): Device {
  const end = ({ switch: namespace }: Rack, own: number): Device & { addresses: string[] } => ({
    namespace,
    name: WAN_INTERFACE,
    addresses: [`10.0.0.${own}/30`, `fd00::${own}/64`],
  });
  addLink(end(chicago, 1), end(newYork, 2));
  for (const [rack, far] of [[chicago, 2] as const, [newYork, 1] as const]) {
    rack.switch.ip(`route add 10.${far}.0.0/16 via 10.0.0.${far}`, `route add fd00:${far}::/32 via fd00::${far}`);
    shape({ namespace: rack.switch, name: WAN_INTERFACE }, { bitsPerSecond, queueBytes: QUEUE_BYTES });
    for (const machine of [...rack.hosts, rack.remote]) {
      // A veth counts an offload packet's headers once. With no such packets, its counter is in wire bytes.
      machine.ip(`link set ${HOST_INTERFACE} gso_max_segs 1`);
      machine.sysctl({ "ipv4/tcp_rmem": `4096 ${WINDOW_BYTES} ${WINDOW_BYTES}` });
    }
  }
  return { namespace: newYork.switch, name: WAN_INTERFACE };
}

async function startRouterAgent({ switch: router }: Rack): Promise<void> {
  const lines = [`rocommunity ${COMMUNITY}`, `rwcommunity ${COMMUNITY}-admin 127.0.0.1`];
  await router.spawn(snmpdCommand(router.folder, "udp:161", lines)).printed(SNMPD_READY);
  await router.spawn([...nodeProgram("lab/sites-uncache"), `${COMMUNITY}-admin`]).output();
}

function configuration(newYork: Rack, speed: number): object {
  const snmp = { address: newYork.switch.address, interface: WAN_INTERFACE, community: { env: "COMMUNITY" } };
  return {
    sites: { chicago: ["10.1.0.0/16", "fd00:1::/32"], "new-york": ["10.2.0.0/16", "fd00:2::/32"] },
    ledger: { period: "1s" },
    links: { [LINK]: { from: "new-york", to: "chicago", speed, poll: "1s", saturatedFor: "3s", snmp } },
  };
}
