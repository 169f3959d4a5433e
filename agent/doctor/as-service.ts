// Root can read and do what the agent's service cannot. So where the unit is installed, the doctor examines the host
// from a unit with the same user, capabilities, sandbox and variables.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const UNIT = "rackscope-agent.service";
/** These would start a second agent, or touch the folders of the one that runs. */
const LEFT_OUT = /^(Exec(?!StartPre)\w+|Restart\w*|Type|StateDirectory\w*|RuntimeDirectory|Standard\w+)=/;

/** The unit's [Service] settings with its drop-ins, or null where this is not root on a host that has it. */
export function serviceSettings(): string[] | null {
  if (process.getuid?.() !== 0 || !existsSync("/run/systemd/system")) return null;
  const { status, stdout } = spawnSync("systemctl", ["cat", UNIT], { encoding: "utf8" });
  if (status !== 0) return null;
  let section = "";
  const lines = stdout.replaceAll("\\\n", " ").split("\n");
  return lines
    .map((line) => line.trim())
    .filter((line) => {
      if (line.startsWith("[")) section = line;
      return section === "[Service]" && /^\w+\s*=/.test(line) && !LEFT_OUT.test(line);
    });
}

/** Runs this command again, as the service. Gives its exit status. */
export function rerunAsService(settings: string[]): number {
  const folder = `rackscope-doctor-${process.pid}`;
  const properties = [
    ...settings,
    `RuntimeDirectory=${folder}`,
    `Environment=RACKSCOPE_LLDP_FILE=/run/${folder}/lldp.json`,
  ];
  const command = [process.execPath, ...process.argv.slice(1), "--as-me"];
  const flags = ["--quiet", "--wait", "--pipe", "--collect", ...properties.map((one) => `--property=${one}`)];
  return spawnSync("systemd-run", [...flags, "--", ...command], { stdio: "inherit" }).status ?? 1;
}
