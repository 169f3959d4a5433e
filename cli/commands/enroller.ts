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
      const { patientBus } = await import("../../transport/patient-bus.ts");
      checkInCluster();
      const [signingKey, log] = [readKey(options.signingKey), daemonLogger("enroller")];
      const link = patientBus(() => openConnection(options, "rackscope enroller", log), log);
      const nodeOf = (token: string): ReturnType<typeof nodeOfToken> => nodeOfToken(token, options);
      serveEnrolment(link.bus, { signingKey, lifetimeS: options.lifetime, nodeOf }, log);
      const signalled = untilSignal();
      await Promise.race([signalled, link.connect().then(() => signalled)]);
      await link.close();
    });
}

function readKey(path: string): string {
  try {
    const key = readFileSync(path, "utf8").trim();
    if (/^SA[A-Z2-7]{56}$/.test(key)) return key;
    throw new Error("it is not an account's key");
  } catch (error) {
    throw new RackscopeError("bad-credentials", `Cannot read ${path} (${messageOf(error)}).`, "Check --signing-key.");
  }
}
