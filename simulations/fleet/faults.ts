// What a fleet does to its parts. Each fault ends by itself within MAX_FAULT_MS.
import type { RackPlan } from "../synthetic/plan.ts";
import type { VirtualDisk } from "./disk.ts";
import { MAX_STEP_HOURS } from "./ledger.ts";
import { FAIR } from "./network.ts";
import type { Process } from "./process.ts";
import type { World } from "./world.ts";

export const MAX_FAULT_MS = 12_000;

type Fault = (world: World, forMs: number, racks: RackPlan[]) => string;

function someCoordinator(world: World): Process {
  const leaders = world.leaders();
  const among = leaders.length > 0 && world.random.chance(0.8) ? leaders : [...world.coordinators.values()];
  return pick(world, among).process;
}

const someHost = (world: World): Process => pick(world, [...world.hosts.values()]).process;

export function pick<T>({ random }: World, items: readonly T[]): T {
  return items[random.whole(0, items.length - 1)] as T;
}

function cut(world: World, process: Process, forMs: number): string {
  process.link = pick(world, ["silent", "closed"] as const);
  world.time.after(forMs, () => {
    process.link = "up";
  });
  return process.name;
}

function freeze(process: Process, forMs: number): string {
  process.freeze(forMs);
  return process.name;
}

const seconds = ({ random }: World): number => Math.round(random.between(-5e6, 5e6));

/** Whole, as from a wrong time zone, so that ledger periods fall on those of another time. */
const hours = (world: World): number => pick(world, [-1, 1]) * world.random.whole(1, MAX_STEP_HOURS) * 3.6e9;

/** The clocks jump, and jump back when their time daemons notice. */
function step(world: World, processes: Process[], stepUs: number, forMs: number): string {
  for (const { machine } of processes) machine.skewUs += stepUs;
  world.time.after(forMs, () => {
    for (const { machine } of processes) machine.skewUs -= stepUs;
  });
  return `${processes.map(({ name }) => name)} by ${stepUs} µs`;
}

function spoilDisk(world: World, state: VirtualDisk["state"], forMs: number): string {
  const { name, machine } = world.random.chance(0.3) ? someCoordinator(world) : someHost(world);
  machine.disk.state = state;
  world.time.after(forMs, () => {
    machine.disk.state = "well";
  });
  return name;
}

function restartHost(world: World, forMs: number, moveTo?: RackPlan): string {
  const { process, plan, agent } = pick(world, [...world.hosts.values()]);
  if (!process.alive) return "nobody";
  if (world.random.chance(0.3)) agent.stop();
  process.kill();
  world.time.after(forMs, () => world.startHost(process.name, moveTo ?? plan));
  return process.name;
}

export const FAULTS = {
  killCoordinator(world, forMs) {
    const process = someCoordinator(world);
    if (!process.alive) return "nobody";
    process.kill();
    world.time.after(forMs, () => world.startCoordinator(process.name));
    return process.name;
  },
  freezeCoordinator: (world, forMs) => freeze(someCoordinator(world), forMs),
  cutCoordinator: (world, forMs) => cut(world, someCoordinator(world), forMs),
  stepCoordinator: (world, forMs) => step(world, [someCoordinator(world)], seconds(world), forMs),
  leapCoordinator: (world, forMs) => step(world, [someCoordinator(world)], hours(world), forMs),
  killHost: (world, forMs) => restartHost(world, forMs),
  moveHost: (world, forMs, racks) => restartHost(world, forMs / 4, pick(world, racks)),
  freezeHost: (world, forMs) => freeze(someHost(world), forMs),
  cutHost: (world, forMs) => cut(world, someHost(world), forMs),
  stepHost: (world, forMs) => step(world, [someHost(world)], seconds(world), forMs),
  leapHost: (world, forMs) => step(world, [someHost(world)], hours(world), forMs),
  leapFleet(world, forMs) {
    const all = [...world.coordinators.values(), ...world.hosts.values()].map(({ process }) => process);
    return step(world, all, hours(world), forMs);
  },
  fillDisk: (world, forMs) => spoilDisk(world, "full", forMs),
  failDisk: (world, forMs) => spoilDisk(world, "failing", forMs),
  fillStream(world, forMs) {
    const all = Object.entries(world.streams);
    const filled = world.random.chance(0.3) ? all : [pick(world, all)];
    for (const [, stream] of filled) stream.full = true;
    world.time.after(forMs, () => {
      for (const [, stream] of filled) stream.full = false;
    });
    return `${filled.map(([name]) => name)}`;
  },
  cutRack(world, forMs, racks) {
    const plan = pick(world, racks);
    for (const host of world.hosts.values()) if (host.plan === plan) cut(world, host.process, forMs);
    return plan.rack;
  },
  loseStreamLeader(world, forMs) {
    const [name, stream] = pick(world, Object.entries(world.streams));
    stream.available = false;
    world.time.after(forMs, () => {
      stream.available = true;
    });
    return name;
  },
  restartNats({ network, time }, forMs) {
    network.up = false;
    time.after(forMs, () => {
      network.up = true;
    });
    return "all";
  },
  storm({ network, random, time }, forMs) {
    const some = (most: number): number => (random.chance(0.7) ? random.between(0, most) : 0);
    network.weather = { loss: some(0.2), duplicates: some(0.3), delays: some(0.3), maxDelayMs: some(4000) };
    time.after(forMs, () => {
      network.weather = FAIR;
    });
    return JSON.stringify(network.weather);
  },
} satisfies Record<string, Fault>;
export type FaultName = keyof typeof FAULTS;

/** Injects faults for `forMs`: some at random times, and some just as a write lands, before its writer hears of it. */
export function injectFaults(world: World, racks: RackPlan[], forMs: number, onFault: (name: FaultName) => void): void {
  const { random, time, streams } = world;
  // A seed that leaves some kinds out meets the others more often.
  const kinds = random
    .shuffled(Object.keys(FAULTS) as FaultName[])
    .slice(0, random.whole(3, Object.keys(FAULTS).length));
  const inject = (name: FaultName): void => {
    const lastsMs = 50 + (MAX_FAULT_MS - 50) * random.next() ** 2;
    world.note(`FAULT ${name}: ${FAULTS[name](world, lastsMs, racks)}, for ${Math.round(lastsMs)} ms`);
    onFault(name);
  };
  for (let left = random.whole(3, 12); left > 0; left--) {
    time.after(random.between(0, forMs), () => inject(pick(world, kinds)));
  }
  const endMs = time.nowMs + forMs;
  for (const [stream, chance] of [
    [streams.log, 0.015],
    [streams.reports, 0.08],
    [streams.snapshots, 0.08],
    [streams.records, 0.02],
  ] as const) {
    stream.onStored = () => {
      if (time.nowMs >= endMs || !random.chance(chance)) return;
      inject(pick(world, ["killCoordinator", "freezeCoordinator", "cutCoordinator"]));
    };
  }
}
