import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { type Client, connect } from "../../client/client.ts";
import type { Report } from "../../events/reports/report.ts";
import type { Grid } from "../../events/samples/window.ts";
import { startLocalServer } from "../../transport/local-server.ts";
import { CHRONY_ADDRESS, startTimeClient, startTimeServer, tracking, untilSettled } from "./chrony.ts";
import type { Lab } from "./lab.ts";
import { addBridge, addLink } from "./link.ts";
import { addNamespace, type Namespace } from "./namespace.ts";
import { forwardPort } from "./port-forward.ts";
import type { LabProcess } from "./process.ts";
import { HOST_INTERFACE } from "./rack.ts";
import { RACKSCOPE } from "./system.ts";
import { waitFor } from "./wait.ts";

const NETWORK = "192.168.100";
export const MANAGEMENT_BRIDGE = "mgmt";
export const MANAGEMENT_ADDRESS = `${NETWORK}.1`;
/** An address of its own, so that a host can lose its time server and keep NATS. */
export const TIME_SERVER_ADDRESS = `${NETWORK}.2`;
const NO_SERVER_ADDRESS = `${NETWORK}.3`;
const FIRST_HOST = 11;
/** More than the coordinator would allow by itself, because here a whole rack arms on a few CPUs. */
export const LEAD_MS = 1200;

/** A rack's `Host`, or any namespace with an eth0 to sample. */
export type AgentHost = Namespace & { rack: string; linkBitsPerSecond: number };

export interface AgentOptions {
  /** `synchronised` by default. The chronyd of an `unsynchronised` host follows a server that is not there. */
  chrony?: "synchronised" | "unsynchronised" | "absent";
  /** How far ahead this host's clock runs: its agent reads UTC so, and its chronyd measures it so. */
  clockAheadUs?: number;
  /** More arguments for `rackscope agent`. */
  args?: string[];
  /** Runs another build of rackscope. */
  rackscope?: string[];
}

export interface Daemon {
  process: LabProcess;
  /** Starts it again, with the same arguments and state folder, once `process` has been stopped. */
  restart(): void;
}

export interface Agent extends Daemon {
  host: AgentHost;
  chronyd: LabProcess | undefined;
}

export interface ControlPlaneOptions {
  /** What rackscope.yaml holds. */
  config?: object;
  /** More arguments for `rackscope coordinator`. */
  args?: string[];
}

/** NATS, the coordinator and a time server, on a management network that no sampled port carries. */
export interface ControlPlane {
  namespace: Namespace;
  /** NATS, as this machine reaches it: for `--server`. */
  url: string;
  /** The same, from the management network. */
  innerUrl: string;
  client: Client;
  coordinator: Daemon;
  /** Puts a namespace on the management network, once, and gives its address there. */
  attach(namespace: Namespace): string;
  /** One window, with its series. */
  capture(rack: string, grid?: Grid): Promise<Report>;
  /** Starts chronyd and an agent on each host, and resolves once all are on the roster. */
  startAgents(hosts: AgentHost[], optionsOf?: (host: AgentHost, index: number) => AgentOptions): Promise<Agent[]>;
}

export async function startControlPlane(lab: Lab, options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const namespace = addNamespace(lab, "management");
  addBridge(namespace, MANAGEMENT_BRIDGE, [`${MANAGEMENT_ADDRESS}/24`, `${TIME_SERVER_ADDRESS}/24`]);
  startTimeServer(namespace);
  const storeDir = join(namespace.folder, "nats");
  const nats = await startLocalServer({ storeDir, address: MANAGEMENT_ADDRESS, prefix: namespace.prefix() });

  const config = join(namespace.folder, "rackscope.yaml");
  writeFileSync(config, stringify(options.config ?? {}));
  const coordinator = startDaemon(namespace, "coordinator", nats.url, ["--config", config, ...(options.args ?? [])]);
  const url = `nats://127.0.0.1:${await forwardPort(namespace, MANAGEMENT_ADDRESS, nats.port)}`;
  const client = await connect({ server: url });
  lab.defer(() => client.close());

  const addresses = new Map<string, string>();
  const attach = (host: Namespace): string => {
    const known = addresses.get(host.name);
    if (known) return known;
    const number = FIRST_HOST + addresses.size;
    const address = `${NETWORK}.${number}`;
    const port = { namespace, name: `port${number}`, bridge: MANAGEMENT_BRIDGE };
    addLink(port, { namespace: host, name: "mgmt0", addresses: [`${address}/24`] });
    addresses.set(host.name, address);
    return address;
  };

  const startAgents: ControlPlane["startAgents"] = async (hosts, optionsOf = () => ({})) => {
    hosts.forEach(attach);
    const agents = await Promise.all(hosts.map((host, index) => startAgent(host, nats.url, optionsOf(host, index))));
    await waitFor("the agents to join the roster", async () => {
      for (const daemon of [coordinator, ...agents]) daemon.process.checkRunning();
      // The coordinator may not be answering yet.
      const roster = await client.hosts().catch(() => []);
      return hosts.every(({ name }) => roster.some(({ host, alive }) => host === name && alive));
    });
    return agents;
  };
  const capture = (rack: string, grid?: Grid): Promise<Report> =>
    client.capture({ rack, ...grid, startUs: (Date.now() + LEAD_MS) * 1000 }, { series: true });
  return { namespace, url, innerUrl: nats.url, client, coordinator, capture, attach, startAgents };
}

/** Waits until the last second can be read from every host of these racks. */
export async function untilRecorded({ client }: ControlPlane, racks: string[]): Promise<void> {
  for (const rack of racks) {
    await waitFor(`${rack} to be recorded`, async () => {
      const { status } = await client.capture({ rack, startUs: (Date.now() - 1500) * 1000, buckets: 1000 });
      return status === "complete";
    });
  }
}

/** The flags that describe a lab host to `rackscope agent` or `rackscope sample`. */
export function hostFlags(host: AgentHost): string[] {
  return ["--interface", HOST_INTERFACE, "--link-speed", `${host.linkBitsPerSecond}`, "--cgroup-root", host.cgroupRoot];
}

async function startAgent(host: AgentHost, server: string, options: AgentOptions): Promise<Agent> {
  const { chrony = "synchronised", clockAheadUs = 0, args = [], rackscope } = options;
  const timeServer = chrony === "synchronised" ? TIME_SERVER_ADDRESS : NO_SERVER_ADDRESS;
  const chronyd = chrony === "absent" ? undefined : startTimeClient(host, timeServer, clockAheadUs);
  if (chronyd) await (chrony === "synchronised" ? untilSettled : tracking)(host, chronyd);
  const flags = ["--rack", host.rack, "--host", host.name, ...hostFlags(host), "--chrony-address", CHRONY_ADDRESS];
  const env = { RACKSCOPE_LAB_CLOCK_SHIFT_US: `${clockAheadUs}` };
  return Object.assign(startDaemon(host, "agent", server, [...flags, "--no-history", ...args], { env, rackscope }), {
    host,
    chronyd,
  });
}

/** Runs `rackscope NAME` as a service, with a state folder of its own. */
export function startDaemon(
  on: Namespace,
  name: string,
  server: string,
  args: string[],
  { env, rackscope = RACKSCOPE }: { env?: Record<string, string>; rackscope?: string[] } = {},
): Daemon {
  const command = [...rackscope, name, "--server", server, "--state-dir", join(on.folder, name), ...args];
  const start = (): LabProcess => on.spawn(command, { cgroup: `system.slice/rackscope-${name}.service`, env });
  const daemon: Daemon = {
    process: start(),
    restart() {
      daemon.process = start();
    },
  };
  return daemon;
}
