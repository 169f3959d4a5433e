// A link's octet counters and speed, from what real routers answer.
import type { Clock } from "../../base/clock.ts";
import type { Link } from "../../config/wan.ts";
import { type CounterSample, MAX_REFRESH_US } from "../../correlator/wan/counters.ts";
import { IF_TABLE, IF_X_TABLE, interfaceReader } from "../snmp/interface.ts";
import { countOf } from "../snmp/session.ts";

const COLUMNS = {
  type: `${IF_TABLE}.3`,
  in32: `${IF_TABLE}.10`,
  out32: `${IF_TABLE}.16`,
  in64: `${IF_X_TABLE}.6`,
  out64: `${IF_X_TABLE}.10`,
  speed: `${IF_TABLE}.5`,
  megabits: `${IF_X_TABLE}.15`,
};
/** The ifTypes whose speed is a label and no limit: other, loopback, virtual, tunnel, and two kinds of VLAN. */
const VIRTUAL_TYPES = [1, 24, 53, 131, 135, 136];
const FASTEST_VIRTUAL_PORT = 400e9;
/** A 64-bit counter that has never moved, through this many changes of the 32-bit one, is dead. */
const DEAD_AFTER_CHANGES = 3;

/** Gives a function that takes one sample. Its errors say what to do, and never hold a secret. */
export function counterSampler(
  { snmp, speed }: Pick<Link, "snmp" | "speed">,
  clock: Clock,
): () => Promise<{ sample: CounterSample; warning: string | null }> {
  const read = interfaceReader(snmp, snmp.interface, COLUMNS);
  const [judgeIn, judgeOut] = [deathWatch(), deathWatch()];

  return async () => {
    const { values, uptimeTicks, epoch, warning } = await read();
    const [in32, out32, in64, out64] = [values.in32, values.out32, values.in64, values.out64].map(countOf);
    const health = [judgeIn(in64, in32, clock.monotonicMs()), judgeOut(out64, out32, clock.monotonicMs())];
    const narrow = health.includes("dead");
    const [inOctets, outOctets] = narrow ? [in32, out32] : [in64, out64];
    const refuse = (why: string): Error => new Error(`Cannot poll ${snmp.address.host}: ${why}.`);
    if (inOctets === undefined || outOctets === undefined || uptimeTicks === undefined) {
      throw refuse(`It shows no counters for interface ${snmp.interface}, or no sysUpTime. Check its SNMP view`);
    }
    if (inOctets === "0" && outOctets === "0") {
      throw refuse(`The counters of ${snmp.interface} read 0. If it carries traffic, poll the port under it`);
    }
    const own = speedOf(Number(values.speed ?? 0), Number(values.megabits ?? 0));
    const port = VIRTUAL_TYPES.includes(Number(values.type)) || own === null ? FASTEST_VIRTUAL_PORT : own;
    const speeds = { bitsPerSecond: speed ?? own, portBitsPerSecond: speed && Math.max(speed, port) };
    const counts = { inOctets, outOctets, ...(!narrow && health.includes("behind") && { behind: true }) };
    return {
      sample: { atUs: clock.nowUs(), epoch, uptimeTicks, width: narrow ? 32 : 64, ...counts, ...speeds },
      warning,
    };
  };
}

/** From ifSpeed, which should stop at 4.29 Gbit/s but often wraps or is in other units, and ifHighSpeed, in Mbit/s. */
export function speedOf(speed: number, megabits: number): number | null {
  const stopped = speed >= 2 ** 32 - 2 || speed === 2 ** 31 - 1;
  // No link is as slow as 9 kbit/s, so that ifSpeed is in other units.
  if (megabits === 0) return stopped || speed < 9000 ? null : speed;
  // Some put bits or kilobits in ifHighSpeed.
  if (megabits >= 1e6 && (megabits === speed || megabits * 1000 === speed)) return speed;
  if (megabits > 1e8) return null;
  // Where they agree, ifSpeed is the finer: a T1 has 1.544 Mbit/s.
  return !stopped && speed >= 5e5 && Math.abs(speed - megabits * 1e6) < 1e6 ? speed : megabits * 1e6;
}

type Health = "live" | "behind" | "dead";

/** Judges each sample of a 64-bit counter by the 32-bit one beside it. One that is absent is dead too. */
export function deathWatch(): (wide: string | undefined, narrow: string | undefined, atMs: number) => Health {
  let last: { wide?: string; narrow?: string } | undefined;
  let hasMoved = false;
  let samples = 0;
  /** Changes of the 32-bit counter since the other moved, and the time of the first. */
  let unmatched = { changes: 0, sinceMs: 0 };
  return (wide, narrow, atMs) => {
    if (last?.wide !== undefined && wide !== undefined && wide !== last.wide) {
      [hasMoved, unmatched] = [true, { changes: 0, sinceMs: 0 }];
    } else if (last && narrow !== last.narrow && unmatched.changes++ === 0) unmatched.sinceMs = atMs;
    last = { wide, narrow };
    samples++;
    if (wide === undefined) return "dead";
    if (narrow === undefined) return "live";
    if (!hasMoved && (wide === "0" ? narrow !== "0" : unmatched.changes >= DEAD_AFTER_CHANGES)) return "dead";
    // A new leader goes on from a stored sample, and must not call the link idle before it could see two changes.
    if (!hasMoved && samples <= 2) return "behind";
    // A single change may be the 32-bit counter catching up.
    if (unmatched.changes < 2) return "live";
    // One that has moved may only be cached for longer.
    return (atMs - unmatched.sinceMs) * 1000 > MAX_REFRESH_US ? "dead" : "behind";
  };
}
