// `--rack auto`: a host's rack, and each port's switch, from what lldpd has heard.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { z } from "zod";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import { compareNames, Name } from "../../base/names.ts";
import { findProgram } from "../../base/package.ts";

export interface Neighbour {
  interface: string;
  switch: string;
  switchPort?: string;
}

const TIMEOUT_MS = 5000;

/** In lldpcli's json0, everything is a list. */
const list = <T extends z.ZodType>(item: T): z.ZodDefault<z.ZodArray<T>> => z.array(item).default([]);
const Values = list(z.object({ type: z.string().optional(), value: z.string().optional() }));
const Chassis = z.object({
  id: Values,
  name: Values,
  capability: list(z.object({ type: z.string(), enabled: z.boolean() })),
});
const Heard = z.object({
  name: z.string(),
  chassis: list(Chassis),
  port: list(z.object({ id: Values, descr: Values })),
});
const Output = z.object({ lldp: list(z.object({ interface: list(Heard) })) });

/** `file` holds what `lldpcli -f json0 show neighbors` printed, for a service that may not ask lldpd itself. */
export function readNeighbours(file: string | undefined): Neighbour[] {
  try {
    const ask = (): string =>
      execFileSync(findProgram("lldpcli") ?? "lldpcli", ["-f", "json0", "show", "neighbors"], {
        encoding: "utf8",
        timeout: TIMEOUT_MS,
        stdio: "pipe",
      });
    const json = file ? readFileSync(file, "utf8") : ask();
    if (!json.trim()) throw new Error("lldpcli printed nothing");
    return neighboursIn(json);
  } catch (error) {
    throw new RackscopeError(
      "no-lldp",
      `--rack auto has no answer from lldpd (${messageOf(error).trim().split("\n").at(-1)}).`,
      "Install and start lldpd, and check `sudo lldpcli show neighbors`. Or give --rack NAME.",
    );
  }
}

/** Other hosts and virtual machines speak LLDP too, and say that they are only stations. */
export function neighboursIn(json: string): Neighbour[] {
  const named = (value: string | undefined): string | undefined => Name.safeParse(value?.trim().normalize()).data;
  const heard = Output.parse(JSON.parse(json)).lldp.flatMap((all) => all.interface);
  return heard.flatMap(({ name, chassis: [chassis], port: [port] }) => {
    const roles = chassis?.capability.filter(({ enabled }) => enabled).map(({ type }) => type) ?? [];
    const switchName = named(chassis?.name[0]?.value) ?? named(chassis?.id[0]?.value);
    if (!switchName || (roles.length > 0 && !roles.some((role) => role === "Bridge" || role === "Router"))) return [];
    const [id] = port?.id ?? [];
    const switchPort = (id?.type === "ifname" ? undefined : named(port?.descr[0]?.value)) ?? named(id?.value);
    return [{ interface: name, switch: switchName, switchPort }];
  });
}

/** The switch's name, or the part of it that `pattern` picks. Several are joined, as in tor-a+tor-b. */
export function rackOf(ports: string[], neighbours: Neighbour[], pattern: RegExp | undefined): string {
  const racks = new Set<string>();
  for (const port of ports) {
    const switches = [...new Set(neighbours.filter((one) => one.interface === port).map((one) => one.switch))];
    if (switches.length > 1) {
      const message = `${port} hears several switches by LLDP: ${switches.join(", ")}.`;
      throw new RackscopeError("no-rack", message, "Its switch passes LLDP on. Mend that, or give --rack NAME.");
    }
    if (switches[0]) racks.add(pattern ? pick(switches[0], pattern) : switches[0]);
  }
  const rack = Name.safeParse([...racks].sort(compareNames).join("+")).data;
  if (rack) return rack;
  throw new RackscopeError(
    "no-rack",
    `lldpd has heard no switch on ${ports.join(" or ")}.`,
    "A switch announces itself about every 30 s. Check that it sends LLDP, or give --rack NAME.",
  );
}

function pick(switchName: string, pattern: RegExp): string {
  const match = pattern.exec(switchName);
  const rack = match?.[1] ?? match?.[0];
  if (rack) return rack;
  throw new RackscopeError(
    "no-rack",
    `--rack-pattern finds no rack in the switch's name, ${switchName}.`,
    "Put the rack's part in brackets, such as ^tor-(r[0-9]+).",
  );
}
