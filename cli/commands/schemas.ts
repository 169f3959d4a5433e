import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { jsonSchemas } from "../../events/schemas.ts";
import { optionsOf } from "../options.ts";
import { note, printJson } from "../output.ts";
import { writeOut } from "../write-file.ts";

export function register(program: Command): void {
  program
    .command("schemas")
    .description("print the JSON Schemas of the events and the report, one a line")
    .option("--out <dir>", "write a file for each instead")
    .action(async (_, command: Command) => {
      const { out } = optionsOf<{ out?: string }>(command);
      for (const { name, schema } of jsonSchemas()) {
        if (out === undefined) printJson(schema);
        else await write(out, `${name}.schema.json`, schema);
      }
    });
}

async function write(folder: string, file: string, schema: object): Promise<void> {
  const path = join(folder, file);
  // Where this fails, so does the writing, which says why.
  await mkdir(folder, { recursive: true }).catch(() => {});
  await writeOut(path, `${JSON.stringify(schema, null, 2)}\n`);
  note(`Wrote ${path}`);
}
