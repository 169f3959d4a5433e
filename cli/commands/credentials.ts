import { Argument, type Command } from "commander";
import { UsageError } from "../../base/errors.ts";
import { expandHostlist } from "../../base/hostlist.ts";
import { LIMITS } from "../../base/limits.ts";
import { printable } from "../../base/names.ts";
import { ROLES, type Role } from "../../transport/access/roles.ts";
import { parseLifetimeS } from "../lifetime.ts";
import { daemonOption, flag, optionsOf, parseName } from "../options.ts";
import { note, printJson } from "../output.ts";

const ROLE_LINES = Object.entries(ROLES).map(([role, may]) => `  ${role.padEnd(13)}${may}`);
const RELOAD = "reload it (systemctl reload nats-server, or SIGHUP)";

const authority = (): Promise<typeof import("../../transport/access/authority.ts")> =>
  import("../../transport/access/authority.ts");

export function register(program: Command): void {
  const credentials = program
    .command("credentials")
    .description("set up TLS and permissions for NATS, and issue or revoke credentials")
    .addOption(
      daemonOption("--dir <dir>", "where the fleet's keys are kept")
        .env("RACKSCOPE_ACCESS_DIR")
        .default("rackscope-access"),
    );
  const forNames = (name: string): Command =>
    credentials
      .command(name)
      .addArgument(new Argument("<role>", "what they are for").choices(Object.keys(ROLES)))
      .argument("<names...>", "hosts, people or programs; hostlists such as node[01-92] too")
      .addHelpText("after", `\nRoles:\n${ROLE_LINES.join("\n")}`);

  credentials
    .command("init")
    .description("make the fleet's keys if there are none, and write the NATS servers' files")
    .argument("<servers...>", "every name and address by which the NATS servers are reached")
    .action(async (servers: string[], _, command: Command) => {
      const { dir, json } = optionsOf<{ dir: string }>(command);
      const files = await (await authority()).initAuthority(dir, namesOf(servers));
      if (json) return printJson(files);
      note(`Copy the files in ${files.folder} to /etc/nats/rackscope on each NATS server (see docs/install.md).`);
      note(`Keep the rest of ${dir} secret, and back it up. Next: rackscope credentials issue agent HOSTS`);
    });

  const issuing = (name: "issue" | "rotate", description: string): Command =>
    forNames(name)
      .description(description)
      .option(
        "--expires <duration>",
        "such as 90d, or never (default: as the name's last did, or never)",
        flag("--expires", parseExpiry),
      )
      .action(async (role: Role, lists: string[], _, command: Command) => {
        const { dir, json, expires } = optionsOf<{ dir: string; expires?: number }>(command);
        const names = namesOf(lists);
        const options = { lifetimeS: expires === 0 ? null : expires, rotate: name === "rotate" };
        let index = 0;
        for await (const file of (await authority()).issueCredentials(dir, role, names, options)) {
          if (json) printJson({ role, name: names[index++], file });
          else process.stdout.write(`${printable(file)}\n`);
        }
        if (options.rotate)
          note("Put each file in place of the old one, and then run `rackscope credentials revoke --old`.");
      });
  issuing("issue", "write a credentials file for each name; the servers need no change");
  issuing("rotate", "give each name a new key, while its old one stays good");

  credentials
    .command("kubernetes")
    .description("print the Secrets of the Helm chart, for kubectl apply")
    .argument("[cluster]", "the name to issue them under", parseName, "kubernetes")
    .action(async (cluster: string, _, command: Command) => {
      const { kubernetesSecrets } = await import("../../transport/access/kubernetes-secrets.ts");
      printJson(await kubernetesSecrets(optionsOf<{ dir: string }>(command).dir, cluster));
    });

  forNames("revoke")
    .description("shut out the credentials of these names")
    .option("--old", "only the keys that `rotate` replaced")
    .action(async (role: Role, lists: string[], _, command: Command) => {
      const { dir, json, old } = optionsOf<{ dir: string; old?: boolean }>(command);
      const files = await (await authority()).revokeCredentials(dir, role, namesOf(lists), old);
      if (json) return printJson(files);
      note(`To put this in force, copy ${files.accounts} to each NATS server and ${RELOAD}.`);
      note("`rackscope up` does so by itself.");
    });
}

function parseExpiry(text: string): number {
  return /^\s*never\s*$/i.test(text) ? 0 : parseLifetimeS(text);
}

function namesOf(lists: string[]): string[] {
  const names = [...new Set(lists.flatMap(expandHostlist).map(parseName))];
  if (names.length > 0 && names.length <= LIMITS.hostsPerFleet) return names;
  throw new UsageError(`That is ${names.length} names.`, `Give 1 to ${LIMITS.hostsPerFleet}.`);
}
