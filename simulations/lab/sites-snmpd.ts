import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { program } from "./system.ts";

/** What snmpd prints once it listens. */
export const SNMPD_READY = /NET-SNMP version/;

/** The command for an snmpd in the foreground that reads only these lines, and writes only in `folder`. */
export function snmpdCommand(folder: string, listen: string, lines: string[]): string[] {
  const state = join(folder, "snmpd-state");
  const config = join(folder, "snmpd.conf");
  mkdirSync(state, { recursive: true });
  writeFileSync(config, `${lines.join("\n")}\n`);
  const environment = ["MIBS=", `SNMP_PERSISTENT_DIR=${state}`];
  return [
    program("env"),
    ...environment,
    program("snmpd"),
    "-f",
    "-Le",
    "-r",
    "-I",
    "-smux",
    "-C",
    "-c",
    config,
    listen,
  ];
}
