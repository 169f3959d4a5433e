// How an agent in Kubernetes gets credentials for its own node and no other. Every agent's pod shares the `joiner`
// credentials, which may only ask. It sends a key of its own with its service account's token, and the enroller signs
// that key for the node to which Kubernetes says the token is bound. So no answer holds a secret.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fmtCreds } from "@nats-io/jwt";
import { createUser } from "@nats-io/nkeys";
import { z } from "zod";
import { type Cancel, jittered } from "../../base/clock.ts";
import { messageOf, RackscopeError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { Name } from "../../base/names.ts";
import { type Bus, NoAnswerError } from "../bus.ts";
import { openConnection, type ServerOptions } from "../connection.ts";
import { call, serve } from "../rpc.ts";
import { agentSigner } from "./accounts.ts";
import { ENROL } from "./roles.ts";

const ANSWER_MS = 15_000;
const FIRST_RETRY_MS = 2000;
/** A node with no rack label asks for ever, and each question reaches the API server. */
const LAST_RETRY_MS = 60_000;
/** Node fires a timer of over 24 days at once. */
const LONGEST_WAIT_MS = 86_400_000;

const ENROLMENT = {
  enrol: {
    request: z.object({ token: z.string().max(16_384), publicKey: z.string().regex(/^U[A-Z2-7]{55}$/) }),
    answer: z.object({ jwt: z.string(), host: Name, rack: Name.nullable(), lifetimeS: z.number().positive() }),
  },
};

export interface Enroller {
  signingKey: string;
  lifetimeS: number;
  /** Throws unless the token is an agent's. */
  nodeOf(token: string): Promise<{ host: string; rack: string | null }>;
}

export function serveEnrolment(bus: Bus, { signingKey, lifetimeS, nodeOf }: Enroller, log: Logger): Cancel {
  const sign = agentSigner(signingKey);
  const onFault = (error: unknown): void => log.warn({ error: messageOf(error) }, "an enrolment failed");
  const enrol = async (request: {
    token: string;
    publicKey: string;
  }): Promise<z.infer<typeof ENROLMENT.enrol.answer>> => {
    const node = await nodeOf(request.token);
    // A server ends a connection when its credentials expire, and a fleet should not reconnect all at once.
    const ownS = Math.ceil(lifetimeS * (0.75 + 0.25 * Math.random()));
    log.info(node, "enrolled a node");
    return { ...node, jwt: await sign(node.host, request.publicKey, ownS), lifetimeS: ownS };
  };
  return serve(bus, ENROL, ENROLMENT, { enrol }, onFault);
}

export interface JoinOptions extends ServerOptions {
  tokenFile: string;
  /** Where the agent's own credentials go. */
  path: string;
}

/** Resolves once the file is there, however long that takes, and renews it halfway through each lifetime. */
export function keepEnrolled(options: JoinOptions, log: Logger): Promise<{ host: string; rack: string | null }> {
  return new Promise((resolve) => {
    let [enrolled, retryMs] = [false, FIRST_RETRY_MS];
    const attempt = async (): Promise<void> => {
      let waitMs = jittered(retryMs, Math.random);
      retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
      try {
        const { host, rack, lifetimeS } = await enrolOnce(options);
        [enrolled, retryMs, waitMs] = [true, FIRST_RETRY_MS, Math.min((lifetimeS * 1000) / 2, LONGEST_WAIT_MS)];
        resolve({ host, rack });
      } catch (error) {
        const remedy = error instanceof RackscopeError ? error.remedy : undefined;
        log.warn({ error: messageOf(error), remedy }, "cannot enrol; retrying");
      }
      const timer = setTimeout(attempt, waitMs);
      if (enrolled) timer.unref();
    };
    void attempt();
  });
}

async function enrolOnce(options: JoinOptions): Promise<z.infer<typeof ENROLMENT.enrol.answer>> {
  const user = createUser();
  // The kubelet renews the token in place.
  const request = { token: readFileSync(options.tokenFile, "utf8").trim(), publicKey: user.getPublicKey() };
  const connection = await openConnection(options, "rackscope agent, enrolling");
  try {
    const answer = await call(connection.bus, ENROL, ENROLMENT, "enrol", request, ANSWER_MS);
    mkdirSync(dirname(options.path), { recursive: true });
    const text = `${Buffer.from(fmtCreds(answer.jwt, user))}\n${connection.credentials?.ca ?? ""}`;
    writeFileSync(`${options.path}.new`, text, { mode: 0o600 });
    renameSync(`${options.path}.new`, options.path);
    return answer;
  } catch (error) {
    if (!(error instanceof NoAnswerError)) throw error;
    throw new RackscopeError("no-enroller", "No enroller answers.", "Check the pod of `rackscope enroller`.");
  } finally {
    await connection.close();
  }
}
