import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { messageOf, RackscopeError } from "../../events/errors.ts";
import { jsonSchemas } from "../../events/schemas.ts";
import { optionsOf } from "../options.ts";
import { note, printJson } from "../output.ts";

export function register(program: Command): void {
  program
    .command("schemas")
    .description("print the JSON Schemas of the events and the report, one a line")
    .option("--out <dir>", "write a file for each instead")
    .action((_, command: Command) => {
      const { out } = optionsOf<{ out?: string }>(command);
      for (const { name, schema } of jsonSchemas()) {
        if (out === undefined) printJson(schema);
        else write(out, `${name}.schema.json`, schema);
      }
    });
}

function write(folder: string, file: string, schema: object): void {
  const path = join(folder, file);
  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(path, `${JSON.stringify(schema, null, 2)}\n`);
  } catch (error) {
    throw new RackscopeError("cannot-write", `Cannot write ${path} (${messageOf(error)}).`, "Check --out.");
  }
  note(`Wrote ${path}`);
}
