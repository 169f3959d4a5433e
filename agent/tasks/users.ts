import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { readText } from "../host/files.ts";
import { Recent } from "./recent.ts";

const MAX_USERS = 4096;
const MAX_LOOKUPS = 4;
const LOOKUP_TIMEOUT_MS = 5000;
const RETRY_MS = 600_000;

/** Names for uids. A directory such as LDAP may be slow or away, so it is asked only in the background. */
export class Users {
  private readonly users = new Recent<number, { name: string | null; askedMs: number }>(MAX_USERS);
  private lookups = 0;

  /** Null until the name is known. */
  nameOf(uid: number): string | null {
    const known = this.users.get(uid);
    if (known && (known.name || performance.now() - known.askedMs < RETRY_MS)) return known.name;
    const name = nameIn(readText("/etc/passwd") ?? "", uid);
    if (name) this.users.set(uid, { name, askedMs: 0 });
    else if (this.lookups < MAX_LOOKUPS) void this.lookUp(uid);
    return name;
  }

  private async lookUp(uid: number): Promise<void> {
    const user: { name: string | null; askedMs: number } = { name: null, askedMs: performance.now() };
    this.users.set(uid, user);
    this.lookups++;
    try {
      const { stdout } = await promisify(execFile)("getent", ["passwd", `${uid}`], { timeout: LOOKUP_TIMEOUT_MS });
      user.name = nameIn(stdout, uid);
    } catch {
      // The uid stands in for the name.
    } finally {
      this.lookups--;
    }
  }
}

function nameIn(passwd: string, uid: number): string | null {
  const entries = passwd.split("\n").map((line) => line.split(":"));
  return entries.find((fields) => fields[2] === `${uid}`)?.[0] ?? null;
}
