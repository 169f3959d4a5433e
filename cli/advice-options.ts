import type { Option } from "commander";
import { parseDurationUs } from "../base/units.ts";
import { daemonOption, flag } from "./options.ts";

export function maxAgeOption(): Option {
  const description = "ignore a rack whose newest capture is older than this (default: until its advice expires)";
  return daemonOption("--max-age <duration>", description).argParser(flag("--max-age", parseDurationUs));
}
