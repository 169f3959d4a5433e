import { RackscopeError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import { compareNames, nearest } from "../../base/names.ts";
import type { Config } from "../../config/config.ts";
import type { Hello } from "../../events/agent/messages.ts";
import type { HostRow } from "../../events/requests/api.ts";
import { isAlike, type LogState } from "../../state-machines/log-state.ts";
import type { Presence } from "../agents/presence.ts";
import type { Transaction } from "../log/writer.ts";

export function isOnRoster(state: LogState, hello: Hello): boolean {
  const known = state.hosts.get(hello.host);
  return known !== undefined && isAlike(known, hello);
}

export function join({ state, emit }: Transaction, hello: Hello): void {
  if (isOnRoster(state, hello)) return;
  const { host, rack, nodeName, ports } = hello;
  const members = state.racks.get(rack);
  const rackIsFull = members && members.size >= LIMITS.hostsPerRack && !members.has(host);
  if (rackIsFull || (state.hosts.size >= LIMITS.hostsPerFleet && !state.hosts.has(host))) {
    throw new RackscopeError(
      "roster-full",
      `There is no room for ${host}: a rack holds ${LIMITS.hostsPerRack} hosts, and a fleet ${LIMITS.hostsPerFleet}.`,
      "Forget hosts that are gone, with `rackscope hosts forget`.",
    );
  }
  emit({ type: "host.joined", host, rack, ports, ...(nodeName === undefined ? {} : { nodeName }) });
}

export function forget({ state, emit }: Transaction, host: string): void {
  if (!state.hosts.has(host)) throw unknown("host", host, state.hosts.keys());
  emit({ type: "host.forgotten", host });
}

export function rackNames(state: LogState, config: Config): string[] {
  return [...new Set([...state.racks.keys(), ...config.racks.keys()])].sort(compareNames);
}

/** The rack's agents, and the hosts expected in it that have none. An agent's own word on its rack counts for more. */
export function hostsOf(state: LogState, config: Config, rack: string): string[] {
  const expected = config.racks.get(rack)?.hosts.filter((host) => !state.hosts.has(host)) ?? [];
  return [...(state.racks.get(rack) ?? []), ...expected].slice(0, LIMITS.hostsPerRack);
}

export function checkRack(state: LogState, config: Config, rack: string): string {
  if (hostsOf(state, config, rack).length === 0) throw unknown("rack", rack, state.racks.keys());
  return rack;
}

export function rackOf(state: LogState, config: Config, host: string): string {
  const rack = state.hosts.get(host)?.rack ?? [...config.racks].find(([, { hosts }]) => hosts.includes(host))?.[0];
  if (rack === undefined) throw unknown("host", host, state.hosts.keys());
  return rack;
}

export function hostRows(state: LogState, config: Config, presence: Presence, only?: string): HostRow[] {
  const racks = only === undefined ? rackNames(state, config) : [checkRack(state, config, only)];
  return racks.flatMap((rack) =>
    hostsOf(state, config, rack)
      .sort(compareNames)
      .map((host): HostRow => {
        const known = state.hosts.get(host);
        const row = { host, rack, ports: [], ...known, ...presence.describe(host) };
        return known ? row : { ...row, alive: false, status: "no-agent" };
      }),
  );
}

/** Guessing is slow on a whole fleet, and runs in the log's turn. */
const MAX_GUESSES = 2000;

function unknown(kind: "rack" | "host", name: string, known: Iterable<string>): RackscopeError {
  const names = [...known];
  const guess = nearest(name, names.slice(0, MAX_GUESSES));
  const remedy =
    names.length === 0
      ? "No agent has joined yet. Start one on each host: rackscope agent --rack RACK"
      : `${guess ? `Did you mean "${guess}"? ` : ""}\`rackscope hosts\` lists the hosts and their racks.`;
  return new RackscopeError(`unknown-${kind}`, `There is no ${kind} named "${name}".`, remedy);
}
