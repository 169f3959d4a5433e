import type { Command } from "commander";
import { rerunAsService, serviceSettings } from "../../agent/doctor/as-service.ts";
import { type Check, failed, ok } from "../../agent/doctor/verdicts.ts";
import { type HostOptions, samplerOptionsOf } from "../../agent/options.ts";
import { printable } from "../../base/names.ts";
import type { ServerOptions } from "../../transport/connection.ts";
import { addHostOptions, addPlaceOptions } from "../host-options.ts";
import { optionsOf } from "../options.ts";
import { note, printJson, progress } from "../output.ts";

export function register(program: Command): void {
  const command = program.command("doctor").description("say what this host lacks, and the command that mends it");
  addHostOptions(addPlaceOptions(command, "the agent's rack; auto tries LLDP"))
    .option("--as-me", "examine with this user's rights, even where the agent's service is installed")
    .action(async () => {
      const options = optionsOf<HostOptions & { asMe?: boolean }>(command);
      const settings = options.asMe ? null : serviceSettings();
      if (settings) {
        note("Examining with the rights and settings of rackscope-agent.service. --as-me uses yours.");
        process.exitCode = rerunAsService(settings);
        return;
      }
      const { examineHost } = await import("../../agent/doctor/examine.ts");
      progress("Examining this host");
      const checks = [...(await examineHost(samplerOptionsOf(options))), await natsCheck(options)];
      progress("");
      if (options.json) checks.forEach(printJson);
      else process.stdout.write(`${render(checks).map(printable).join("\n")}\n`);
      if (checks.some(({ status }) => status === "fail")) process.exitCode = 1;
    });
}

/** Only a warning, since `sample` needs no server and an agent waits for one. */
async function natsCheck(options: ServerOptions): Promise<Check> {
  const { openConnection } = await import("../../transport/connection.ts");
  try {
    const connection = await openConnection(options, "rackscope doctor");
    await connection.close();
    const expires = connection.credentials?.claims.exp;
    const until = expires ? ` The credentials expire at ${new Date(expires * 1000).toISOString()}.` : "";
    return ok("nats", `The server accepts a connection.${until}`);
  } catch (error) {
    return failed("nats", error, "warn");
  }
}

function render(checks: Check[]): string[] {
  const width = Math.max(...checks.map(({ check }) => check.length));
  const lines = checks.flatMap(({ check, status, message, remedy }) => [
    `${status.padEnd(4)}  ${check.padEnd(width)}  ${message}`,
    ...(remedy?.split("\n") ?? []).map((line) => `${" ".repeat(width + 8)}${line}`),
  ]);
  const unable = checks.some(({ status }) => status === "fail");
  return [...lines, "", unable ? "This host cannot sample yet." : "This host can sample."];
}
