// Reads columns of one interface's row (IF-MIB, RFC 2863), on a router or a switch. The interface is known by its name,
// so it is found again when a restart or a new line card renumbers them all.
import type { Session } from "net-snmp";
import { nearest } from "../../base/names.ts";
import { listed } from "../../base/wording.ts";
import { type Device, get, textOf, type Value, walk, withSession } from "./session.ts";

export const IF_TABLE = "1.3.6.1.2.1.2.2.1";
export const IF_X_TABLE = "1.3.6.1.2.1.31.1.1.1";
const UPTIME = "1.3.6.1.2.1.1.3.0";
const OWN_COLUMNS = { name: `${IF_X_TABLE}.1`, description: `${IF_TABLE}.2`, discontinuity: `${IF_X_TABLE}.19` };

export interface InterfaceRow<Key extends string> {
  values: Partial<Record<Key, Value>>;
  /** Undefined where the device's view leaves sysUpTime out. */
  uptimeTicks: number | undefined;
  /** Changes when the counters are another series: another device or interface, or a discontinuity that it declares. */
  epoch: string;
  /** What the user should know of how the interface was chosen. */
  warning: string | null;
}

interface Found {
  index: string;
  warning: string | null;
}

/** Gives a function that reads the row once. `wanted` is an ifName, an ifDescr or an ifIndex. */
export function interfaceReader<Key extends string>(
  device: Device,
  wanted: string,
  columns: Record<Key, string>,
): () => Promise<InterfaceRow<Key>> {
  const byIndex = /^\d+$/.test(wanted);
  let found: Found | undefined = byIndex ? { index: wanted, warning: null } : undefined;
  /** Its ifName and ifDescr when it was found. */
  let names: string | undefined;

  async function read(session: Session, { index, warning }: Found): Promise<InterfaceRow<Key> & { names: string }> {
    const inRow = Object.entries({ ...columns, ...OWN_COLUMNS }).map(([key, column]) => [key, `${column}.${index}`]);
    const values = await get<Key | keyof typeof OWN_COLUMNS | "uptime">(session, {
      uptime: UPTIME,
      ...Object.fromEntries(inRow),
    });
    return {
      values,
      uptimeTicks: values.uptime === undefined ? undefined : Number(values.uptime),
      epoch: `${device.address.host} ${device.address.port} ${index} ${values.discontinuity ?? 0}`,
      warning,
      names: JSON.stringify([values.name, values.description].map(textOf)),
    };
  }

  return () =>
    withSession(device, async (session) => {
      const known = found && (await read(session, found));
      if (known && (byIndex || known.names === names)) return known;
      found = await findInterface(session, wanted);
      const row = await read(session, found);
      names = row.names;
      return row;
    });
}

async function findInterface(session: Session, wanted: string): Promise<Found> {
  const names = await walk(session, OWN_COLUMNS.name);
  const having = (column: Map<string, Value>): string[] =>
    [...column.keys()].filter((index) => textOf(column.get(index)) === wanted);
  const named = having(names);
  if (named.length === 1 && named[0]) return { index: named[0], warning: null };
  const descriptions = await walk(session, OWN_COLUMNS.description);
  const [first, ...others] = named.length > 0 ? named : having(descriptions);
  if (first === undefined) {
    const guess = nearest(wanted, [...names.values(), ...descriptions.values()].map(textOf));
    throw new Error(
      `It has no interface "${wanted}". ${guess ? `The nearest is "${guess}"` : "Give its ifName or ifIndex"}`,
    );
  }
  if (others.length === 0) return { index: first, warning: null };

  const sharers = [first, ...others].map((index) => ({ index, description: textOf(descriptions.get(index)) }));
  const clash = `Several interfaces are named "${wanted}": ${listed(sharers.map((one) => `${one.index} ("${one.description}")`))}`;
  // A layer is described as its port is, with an ending such as "-mpls layer".
  const port = sharers.find((one) =>
    sharers.every(
      (other) =>
        other === one ||
        (other.description.startsWith(one.description) && /^\W/.test(other.description.slice(one.description.length))),
    ),
  );
  if (!port?.description) throw new Error(`${clash}. Give the ifIndex of the right one`);
  return {
    index: port.index,
    warning: `${clash}. Polling ${port.index}, the port under the others; give an ifIndex to choose.`,
  };
}
