import { Argument, type Command } from "commander";
import { UsageError } from "../../base/errors.ts";
import { expandHostlist } from "../../base/hostlist.ts";
import { LIMITS } from "../../base/limits.ts";
import { printable } from "../../base/names.ts";
import { ROLES, type Role } from "../../transport/access/roles.ts";
import { daemonOption, optionsOf, parseName } from "../options.ts";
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
      note(`Copy the files in ${files.folder} to /etc/nats/rackscope on each NATS server (see deploy/nats.conf).`);
      note(`Keep the rest of ${dir} secret, and back it up. Next: rackscope credentials issue agent HOSTS`);
    });

  forNames("issue")
    .description("write a credentials file for each name; the servers need no change")
    .action(async (role: Role, lists: string[], _, command: Command) => {
      const { dir, json } = optionsOf<{ dir: string }>(command);
      const names = namesOf(lists);
      let index = 0;
      for await (const file of (await authority()).issueCredentials(dir, role, names)) {
        if (json) printJson({ role, name: names[index++], file });
        else process.stdout.write(`${printable(file)}\n`);
      }
    });

  forNames("revoke")
    .description("shut out the credentials of these names")
    .action(async (role: Role, lists: string[], _, command: Command) => {
      const { dir, json } = optionsOf<{ dir: string }>(command);
      const files = await (await authority()).revokeCredentials(dir, role, namesOf(lists));
      if (json) return printJson(files);
      note(`To put this in force, copy ${files.accounts} to each NATS server and ${RELOAD}.`);
      note("`rackscope up` does so by itself.");
    });
}

function namesOf(lists: string[]): string[] {
  const names = [...new Set(lists.flatMap(expandHostlist).map(parseName))];
  if (names.length > 0 && names.length <= LIMITS.hostsPerFleet) return names;
  throw new UsageError(`That is ${names.length} names.`, `Give 1 to ${LIMITS.hostsPerFleet}.`);
}
