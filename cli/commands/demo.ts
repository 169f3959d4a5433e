import { spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Command } from "commander";
import { RackscopeError, UsageError } from "../../base/errors.ts";
import { nearest } from "../../base/names.ts";
import { findProgram } from "../../base/package.ts";
import type { Report } from "../../events/reports/report.ts";
import type { Output } from "../../simulations/lab/scenarios/scenario.ts";
import { DEFAULT_SCENARIO, SCENARIOS, type ScenarioEntry } from "../../simulations/lab/scenarios/table.ts";
import { type CommonOptions, optionsOf } from "../options.ts";
import { note, printJson, progress } from "../output.ts";

const TRY_SIMULATED = "Run `rackscope demo --simulated` for a simulated rack, which needs neither Linux nor root.";

export function register(program: Command): void {
  const width = Math.max(...Object.keys(SCENARIOS).map((name) => name.length));
  const list = Object.entries(SCENARIOS).map(([name, { summary }]) => `  ${name.padEnd(width)}  ${summary}`);
  program
    .command("demo")
    .description("build real racks on this machine, stage some trouble and explain it")
    .option("--scenario <name>", "what happens in the rack", DEFAULT_SCENARIO)
    .option("--simulated", "simulate the rack instead, which needs neither Linux nor root")
    .addHelpText("after", `\nScenarios:\n${list.join("\n")}`)
    .action(async (_options, command: Command) => {
      const options = optionsOf<{ scenario: string; simulated?: boolean }>(command);
      const entry = scenarioNamed(options.scenario);
      if (options.simulated) return simulate(entry, options);
      if (process.platform !== "linux") throw new RackscopeError("not-linux", "The lab needs Linux.", TRY_SIMULATED);
      if (process.getuid?.() === 0) await play(entry, options);
      else process.exitCode = await rerunAsRoot();
    });
}

function scenarioNamed(typed: string): ScenarioEntry {
  const name = typed.trim().toLowerCase();
  const entry = Object.hasOwn(SCENARIOS, name) ? SCENARIOS[name] : undefined;
  if (entry) return entry;
  const names = Object.keys(SCENARIOS);
  const guess = nearest(name, names);
  const remedy = `${guess ? `Did you mean ${guess}? ` : ""}The scenarios are: ${names.join(", ")}.`;
  throw new UsageError(`There is no scenario "${typed}".`, remedy);
}

async function simulate({ cause }: ScenarioEntry, options: CommonOptions): Promise<void> {
  if (!cause) {
    const names = Object.keys(SCENARIOS).filter((name) => SCENARIOS[name]?.cause);
    throw new UsageError("That scenario needs the real lab.", `Leave out --simulated, or choose: ${names.join(", ")}.`);
  }
  const { simulatedDemo } = await import("../../simulations/fleet/demo.ts");
  await present([{ report: await simulatedDemo(cause) }], options);
}

async function play(entry: ScenarioEntry, options: CommonOptions): Promise<void> {
  const { openLab } = await import("../../simulations/lab/lab.ts");
  const scenario = await entry.load();
  const lab = openLab();
  try {
    await present(scenario(lab, progress), options);
  } finally {
    progress("");
    await lab.close();
  }
}

async function present(outputs: AsyncIterable<Output> | Output[], options: CommonOptions): Promise<void> {
  const { currentScreen, printReport } = await import("../report-output.ts");
  const { wrap } = await import("../../formats/text.ts");
  const { columns } = currentScreen();
  // A table's lines fit, and wrapping would close up their gaps.
  const fit = (line: string): string[] => (line.length > columns ? wrap(line, columns) : [line]);
  const reports: Report[] = [];
  for await (const output of outputs) {
    progress("");
    if ("report" in output) {
      reports.push(output.report);
      printReport(output.report, options);
    } else if (options.json) output.documents?.forEach(printJson);
    else process.stdout.write(`${output.text.split("\n").flatMap(fit).join("\n")}\n\n`);
  }
  if (reports.length > 0) await writePages(reports);
}

async function writePages(reports: Report[]): Promise<void> {
  const { renderPage } = await import("../../formats/html.ts");
  const folder = mkdtempSync(join(tmpdir(), "rackscope-demo-"));
  const files = reports.map((report) => {
    const file = join(folder, `${report.captureId}.html`);
    writeFileSync(file, renderPage(report));
    return file;
  });
  // They belong to whoever ran sudo. The folder goes last, so that nobody can change it while root writes there.
  const { SUDO_UID, SUDO_GID } = process.env;
  if (process.getuid?.() === 0 && SUDO_UID && SUDO_GID) {
    for (const path of [...files, folder]) chownSync(path, Number(SUDO_UID), Number(SUDO_GID));
  }
  for (const file of files) note(`To explore it in a browser: ${pathToFileURL(file)}`);
}

async function rerunAsRoot(): Promise<number> {
  const sudo = findProgram("sudo");
  const noRoot = (why: string): Error =>
    new RackscopeError("no-privileges", `The lab needs root, and ${why}.`, TRY_SIMULATED);
  if (!sudo) throw noRoot("this machine has no sudo");
  note("The lab makes network namespaces and loads BPF programs, so the demo runs through sudo.");
  const [granted] = await once(spawn(sudo, ["true"], { stdio: "inherit" }), "exit");
  if (granted !== 0) throw noRoot("sudo did not grant it");

  const kept = ["PATH", "NO_COLOR", "COLUMNS", "RACKSCOPE_DEBUG"].filter((name) => process.env[name]);
  const env = kept.map((name) => `${name}=${process.env[name]}`);
  const child = spawn(sudo, ["env", ...env, process.execPath, ...process.argv.slice(1)], { stdio: "inherit" });
  // Stay until the lab is gone. Ctrl-C reaches sudo from the terminal; a signal sent here alone has to be passed on.
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => child.kill(signal));
  const [status, signal] = await once(child, "exit");
  return status ?? 128 + constants.signals[signal as NodeJS.Signals];
}
