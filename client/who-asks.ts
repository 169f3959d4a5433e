// Whom the log names for a command.
import { hostname } from "node:os";
import type { CONTROL } from "../events/requests/api.ts";
import type { Ask } from "../transport/ask.ts";
import type { Connection } from "../transport/connection.ts";

const MAX_LENGTH = 256;

/** The role and name of its credentials, or else its login. NATS does not tell the leader, so this is its own word. */
export function whoAmI({ credentials }: Pick<Connection, "credentials">): string {
  const login = process.env.SUDO_USER || process.env.USER || `uid ${process.getuid?.() ?? "unknown"}`;
  return credentials?.claims.name || `${login}@${hostname()}`;
}

/** Adds `by` to every command. */
export function signed(ask: Ask<typeof CONTROL>, who: string): Ask<typeof CONTROL> {
  const by = who.slice(0, MAX_LENGTH);
  const json: typeof ask.json = (op, request, patienceMs) => ask.json(op, { ...request, by }, patienceMs);
  const parsed = (...[op, request, patienceMs]: Parameters<typeof ask>): unknown =>
    ask(op, { ...request, by }, patienceMs);
  return Object.assign(parsed, { json }) as typeof ask;
}
