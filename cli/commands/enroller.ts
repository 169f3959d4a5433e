import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { daemonLogger, untilSignal } from "../../base/daemon.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import type { AgentsInCluster } from "../../transport/access/kubernetes.ts";
import { parseLifetimeS } from "../lifetime.ts";
import { daemonOption, flag, optionsOf } from "../options.ts";

type EnrollerOptions = AgentsInCluster & { signingKey: string; lifetime: number };

export function register(program: Command): void {
  program
    .command("enroller")
    .description("in Kubernetes, give each agent's pod credentials for its own node, and tell it its rack")
    .addOption(daemonOption("--signing-key <file>", "from `rackscope credentials kubernetes`").makeOptionMandatory())
    .addOption(daemonOption("--service-account <namespace:name>", "the agents' own").makeOptionMandatory())
    .addOption(daemonOption("--rack-label <label>", "the node label that names a rack"))
    .addOption(
      daemonOption("--lifetime <duration>", "the longest that an agent's credentials last")
        .argParser(flag("--lifetime", parseLifetimeS))
        .default(86_400, "1d"),
    )
    .action(async (_, command: Command) => {
      const options = optionsOf<EnrollerOptions>(command);
      const { checkInCluster, nodeOfToken } = await import("../../transport/access/kubernetes.ts");
      const { serveEnrolment } = await import("../../transport/access/enrolment.ts");
      const { openConnection } = await import("../../transport/connection.ts");
      checkInCluster();
      const [signingKey, log] = [readKey(options.signingKey), daemonLogger("enroller")];
      const connection = await openConnection(options, "rackscope enroller", log);
      const nodeOf = (token: string): ReturnType<typeof nodeOfToken> => nodeOfToken(token, options);
      serveEnrolment(connection.bus, { signingKey, lifetimeS: options.lifetime, nodeOf }, log);
      await connection.flush();
      log.info({}, "ready");
      await untilSignal();
      await connection.close();
    });
}

function readKey(path: string): string {
  try {
    return readFileSync(path, "utf8").trim();
  } catch (error) {
    throw new RackscopeError("bad-credentials", `Cannot read ${path} (${messageOf(error)}).`, "Check --signing-key.");
  }
}
