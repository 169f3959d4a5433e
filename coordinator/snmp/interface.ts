// Reads columns of interfaces' rows (IF-MIB, RFC 2863), on a router or a switch. An interface is known by its name,
// so it is found again when a restart or a new line card renumbers them all.
import type { Session } from "net-snmp";
import { nearest } from "../../base/names.ts";
import { listed } from "../../base/wording.ts";
import type { Device } from "../../config/snmp.ts";
import { get, textOf, type Value, walk, withSession } from "./session.ts";

export const IF_TABLE = "1.3.6.1.2.1.2.2.1";
export const IF_X_TABLE = "1.3.6.1.2.1.31.1.1.1";
const UPTIME = "1.3.6.1.2.1.1.3.0";
const ALIAS = `${IF_X_TABLE}.18`;
/** So that an answer fits one frame. */
const ROWS_A_REQUEST = 4;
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
  /** Its ifName and ifDescr when it was first read. */
  names?: string;
}

/** The columns that name the interfaces. Each is walked at most once in an exchange. */
type Names = (column: string) => Promise<Map<string, Value>>;

/** Gives a function that reads the row once. `wanted` is an ifName, an ifDescr, an ifAlias or an ifIndex. */
export function interfaceReader<Key extends string>(
  device: Device,
  wanted: string,
  columns: Record<Key, string>,
): () => Promise<InterfaceRow<Key>> {
  const read = interfacesReader(device, columns);
  return async () => {
    const row = (await read([wanted], true)).get(wanted) as InterfaceRow<Key> | Error;
    if (row instanceof Error) throw row;
    return row;
  };
}

/** The same for several. One that cannot be found has an error for its row, and keeps it until `lookAgain`. */
export function interfacesReader<Key extends string>(
  device: Device,
  columns: Record<Key, string>,
): (wanted: string[], lookAgain: boolean) => Promise<Map<string, InterfaceRow<Key> | Error>> {
  type Row = InterfaceRow<Key> & { names: string };
  const rowColumns = Object.entries<string>({ ...columns, ...OWN_COLUMNS });
  let known = new Map<string, Found | Error>();

  async function readRows(session: Session, some: [string, Found][]): Promise<Map<string, Row>> {
    const rows = new Map<string, Row>();
    for (let from = 0; from < some.length; from += ROWS_A_REQUEST) {
      const batch = some.slice(from, from + ROWS_A_REQUEST);
      const oids = batch.flatMap(([, { index }]) => rowColumns.map(([, column]) => `${column}.${index}`));
      const got = await get<string>(session, Object.fromEntries([UPTIME, ...oids].map((oid) => [oid, oid])));
      for (const [name, { index, warning }] of batch) {
        const values = Object.fromEntries(rowColumns.map(([key, column]) => [key, got[`${column}.${index}`]]));
        rows.set(name, {
          values: values as Row["values"],
          uptimeTicks: got[UPTIME] === undefined ? undefined : Number(got[UPTIME]),
          epoch: `${device.address.host} ${device.address.port} ${index} ${values.discontinuity ?? 0}`,
          warning,
          names: JSON.stringify([values.name, values.description].map(textOf)),
        });
      }
    }
    return rows;
  }

  return (wanted, lookAgain) =>
    withSession(device, async (session) => {
      known = new Map(
        [...known].filter(([name, was]) => wanted.includes(name) && !(lookAgain && was instanceof Error)),
      );
      const foundAmong = (names: string[]): [string, Found][] =>
        names.flatMap((name) => {
          const found = known.get(name);
          return found === undefined || found instanceof Error ? [] : [[name, found]];
        });
      const rows = await readRows(session, foundAmong(wanted));
      const lost = wanted.filter((name) => {
        const found = known.get(name);
        return !found || (!(found instanceof Error) && !isIndex(name) && found.names !== rows.get(name)?.names);
      });
      const walks = new Map<string, Map<string, Value>>();
      const names: Names = async (column) =>
        walks.get(column) ?? (walks.set(column, await walk(session, column)).get(column) as Map<string, Value>);
      for (const name of lost) {
        const found = isIndex(name) ? { index: name, warning: null } : await findInterface(names, name);
        known.set(name, typeof found === "string" ? new Error(`Cannot poll ${device.address.host}: ${found}.`) : found);
      }
      for (const [name, row] of await readRows(session, foundAmong(lost))) {
        rows.set(name, row);
        (known.get(name) as Found).names = row.names;
      }
      return new Map(
        wanted.map((name) => {
          const found = known.get(name);
          return [name, found instanceof Error ? found : (rows.get(name) as Row)];
        }),
      );
    });
}

function isIndex(wanted: string): boolean {
  return /^\d+$/.test(wanted);
}

/** Or why it cannot be found. */
async function findInterface(namesIn: Names, wanted: string): Promise<Found | string> {
  const names = await namesIn(OWN_COLUMNS.name);
  const having = (column: Map<string, Value>): string[] =>
    [...column.keys()].filter((index) => textOf(column.get(index)) === wanted);
  const named = having(names);
  if (named.length === 1 && named[0]) return { index: named[0], warning: null };
  const descriptions = await namesIn(OWN_COLUMNS.description);
  const described = named.length > 0 ? named : having(descriptions);
  // LLDP often gives a port by the text that its administrator put on it.
  const [first, ...others] = described.length > 0 ? described : having(await namesIn(ALIAS));
  if (first === undefined) {
    const guess = nearest(wanted, [...names.values(), ...descriptions.values()].map(textOf));
    return `It has no interface "${wanted}". ${guess ? `The nearest is "${guess}"` : "Give its ifName or ifIndex"}`;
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
  if (!port?.description) return `${clash}. Give the ifIndex of the right one`;
  return {
    index: port.index,
    warning: `${clash}. Polling ${port.index}, the port under the others; give an ifIndex to choose.`,
  };
}
