// `npm run bench` runs every NAME.bench.ts in this folder, and `npm run bench -- NAME...` runs some.
import { readdirSync } from "node:fs";
import { cpus, release } from "node:os";
import { messageOf } from "../../base/errors.ts";
import type { Benchmark, Row } from "./benchmark.ts";

const SUFFIX = ".bench.js";
const folder = new URL(".", import.meta.url);

/** As Markdown, ready for docs/performance.md. */
function table(rows: Row[]): string {
  const cells = [
    ["What", "Measured", "Target"],
    ...rows.map((row) => [row.what, row.measured, `${row.target ?? ""}${row.met === false ? " (missed)" : ""}`]),
  ];
  const widths = [0, 1, 2].map((column) => Math.max(...cells.map((line) => line[column]?.length ?? 0)));
  const rule = widths.map((width) => "-".repeat(width));
  return cells
    .toSpliced(1, 0, rule)
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`)
    .join("\n");
}

async function main(asked: string[]): Promise<number> {
  const known = readdirSync(folder)
    .filter((file) => file.endsWith(SUFFIX))
    .map((file) => file.slice(0, -SUFFIX.length));
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    console.error(`There is no benchmark named ${JSON.stringify(unknown)}. Choose from: ${known.join(", ")}.`);
    return 2;
  }

  console.log(`${cpus().length} × ${cpus()[0]?.model}, kernel ${release()}, Node ${process.versions.node}`);
  let status = 0;
  for (const name of asked.length > 0 ? asked : known) {
    try {
      const benchmark: Benchmark = await import(new URL(name + SUFFIX, folder).href);
      console.log(`\n${benchmark.title} (${name})\n`);
      console.log(table(await benchmark.run()));
    } catch (error) {
      const remedy = error instanceof Error && "remedy" in error ? ` ${error.remedy}` : "";
      console.error(`The benchmark ${name} failed: ${messageOf(error)}${remedy}`);
      status = 1;
    }
  }
  return status;
}

process.exitCode = await main(process.argv.slice(2));
