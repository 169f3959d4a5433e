// The section of rackscope.yaml about rack switches: their buffers, and how to read their counters.
import { UsageError } from "../base/errors.ts";
import { field } from "../base/field.ts";
import type { Port } from "../events/samples/sample-set.ts";
import { bytes, decimal, durationUs, name, named, section } from "./fields.ts";
import { address, checkCredentials, credentials, type Device } from "./snmp.ts";

export const EVERY_SWITCH = "default";
const SECOND_US = 1_000_000;
const MAX_POLLED = 2000;
/** Polls cost the leader's main thread, so a large fleet's are slower by default. */
const POLLS_A_SECOND = 20;

export interface SwitchPolling {
  device: Device;
  /** The switch's port, by `host` or `host/interface`. */
  ports: Map<string, string>;
  pollUs: number;
  /** The oldest that a counter's value can be, where the user knows. */
  refreshUs: number | undefined;
}

export interface Switch {
  buffer?: { alpha: number; bufferBytes: number };
  polling?: SwitchPolling;
}

/** Switch manuals write the small values as fractions: 1/8. */
const alpha = field((text) => {
  const [top, bottom = "1", ...extra] = text.split("/");
  const value = (decimal.safeParse(top).data ?? 0) / (decimal.safeParse(bottom).data ?? 0);
  if (extra.length === 0 && value > 0 && Number.isFinite(value)) return value;
  throw new UsageError(`"${text}" is not an alpha.`, "Give a number above 0, such as 1, 0.5 or 1/8.");
});

const Typed = section({
  alpha: alpha.optional(),
  buffer: bytes.refine((size) => size >= 1500, "Give a size with its unit, such as 3.6MB.").optional(),
  snmp: section({ address: address.optional(), ...credentials })
    .superRefine(checkCredentials)
    .optional(),
  ports: named(name).optional(),
  poll: durationUs.refine((us) => us >= SECOND_US && us <= 300 * SECOND_US, "Give 1s to 5m.").optional(),
  refresh: durationUs.refine((us) => us <= 600 * SECOND_US, "Give at most 10m.").optional(),
});

export const Switches = named(Typed).transform((all, context) => {
  const switches = new Map<string, Switch>();
  const polled = [...all.values()].filter(({ snmp }) => snmp).length;
  const usualPollUs = Math.max(10, Math.ceil(polled / POLLS_A_SECOND)) * SECOND_US;
  for (const [key, typed] of all) {
    const complain = (message: string, ...path: string[]): void =>
      context.addIssue({ code: "custom", message, path: [key, ...path] });
    const { alpha, buffer, snmp, ports = new Map(), poll = usualPollUs, refresh } = typed;
    const one: Switch = {};
    switches.set(key, one);
    if (alpha !== undefined && buffer !== undefined) one.buffer = { alpha, bufferBytes: buffer };
    else if (alpha !== undefined || buffer !== undefined) complain('Give "alpha" and "buffer" together.');
    else if (!snmp) complain('Give "alpha" and "buffer", or "snmp".');

    if (!snmp) {
      const stray = (["ports", "poll", "refresh"] as const).find((other) => typed[other] !== undefined);
      if (stray) complain(`"${stray}" needs "snmp".`, stray);
      continue;
    }
    const at = snmp.address ?? address.safeParse(key).data;
    // An agent says what its switch is called, and must not be able to choose where the credentials are sent.
    if (key === EVERY_SWITCH) complain("Name each switch to poll. They can share one `snmp` by a YAML anchor.", "snmp");
    else if (!at) complain(`"${key}" is not a host name. Give "address".`, "snmp");
    else one.polling = { device: { ...snmp, address: at }, ports, pollUs: poll, refreshUs: refresh };

    const holders = new Map<string, string>();
    for (const [host, port] of ports) {
      if (holders.has(port)) complain(`${port} is also ${holders.get(port)}'s. Give each its own port.`, "ports", host);
      holders.set(port, host);
    }
  }
  if (polled > MAX_POLLED) {
    context.addIssue({ code: "custom", message: `At most ${MAX_POLLED} switches may have "snmp".` });
  }
  return switches;
});

/** The switch's name for the far end of one of a host's `ports`: as configured, or else as LLDP gave it. */
export function switchPortOf(polling: SwitchPolling, host: string, port: Port, ports: Port[]): string | undefined {
  const isOnly = ports.every((other) => other === port || other.switch !== port.switch);
  return (
    polling.ports.get(`${host}/${port.interface}`) ?? (isOnly ? polling.ports.get(host) : undefined) ?? port.switchPort
  );
}
