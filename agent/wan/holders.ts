// Who holds a socket now. The kernel knows only who created it, and for an old socket not even that.
import type { SocketAddress } from "../../bpf/types.ts";
import { Recent } from "../tasks/recent.ts";
import { liveCgroups, pace, programOf, socketsHeld, uidOf } from "./processes.ts";
import { findSockets, namespaceOf } from "./socket-table.ts";

const MAX_SOCKETS = 8192;
const FIRST_RETRY_MS = 100;
const LAST_RETRY_MS = 300_000;
/** Searches may take this share of the time, and save up for a burst. */
const TIME_SHARE = 0.02;
const MAX_CREDIT_MS = 2000;

export interface Sought {
  socket: SocketAddress;
  cgroupId: bigint;
}

export interface Holder {
  uid: number;
  /** The socket is in a network namespace other than the host's. */
  contained: boolean;
  /** Absent where the socket was found, but no process that this agent may inspect has it. */
  process?: { cgroupId: bigint; program: string };
}

interface Member {
  pid: number;
  cgroupId: bigint;
}

export class Holders {
  private readonly known = new Recent<bigint, { holder?: Holder; weight: number; retryMs: number; dueMs: number }>(
    MAX_SOCKETS,
  );
  private creditMs = MAX_CREDIT_MS;
  private creditedMs = performance.now();
  private readonly cgroupRoot: string;

  constructor(cgroupRoot: string) {
    this.cgroupRoot = cgroupRoot;
  }

  of(socket: SocketAddress): Holder | undefined {
    return this.known.get(socket.cookie)?.holder;
  }

  /** Searches for the sockets that are new, and ever more rarely for the others, which may yet be handed on. */
  async learn(sockets: Sought[]): Promise<void> {
    const startMs = performance.now();
    this.creditMs = Math.min(MAX_CREDIT_MS, this.creditMs + (startMs - this.creditedMs) * TIME_SHARE);
    this.creditedMs = startMs;
    const due = sockets.filter(({ socket }) => {
      const known = this.known.get(socket.cookie);
      return !known || known.dueMs <= startMs || known.weight < socket.weight;
    });
    if (due.length === 0 || this.creditMs <= 0) return;

    const found = await search(this.cgroupRoot, due, startMs + MAX_CREDIT_MS);
    this.creditMs -= performance.now() - startMs;
    for (const { socket } of new Map(due.map((sought) => [sought.socket.cookie, sought])).values()) {
      const known = this.known.get(socket.cookie);
      const fresh = found.get(socket.cookie);
      // A socket's last bytes are read after its holder has gone.
      const holder = fresh?.process && (fresh.uid !== 0 || !known?.holder?.uid) ? fresh : undefined;
      const retryMs = known?.weight === socket.weight ? Math.min(known.retryMs * 4, LAST_RETRY_MS) : FIRST_RETRY_MS;
      const weight = Math.max(socket.weight, known?.weight ?? 0);
      const best = holder ?? (known?.holder?.process ? known.holder : (fresh ?? known?.holder));
      this.known.set(socket.cookie, { holder: best, weight, retryMs, dueMs: startMs + retryMs });
    }
  }
}

async function search(cgroupRoot: string, sought: Sought[], deadlineMs: number): Promise<Map<bigint, Holder>> {
  const namespaces = new Map<number | undefined, Member[]>();
  for (const { cgroupId, pids } of await liveCgroups(cgroupRoot)) {
    for (const pid of pids) {
      await pace();
      const namespace = namespaceOf(pid);
      const members = namespaces.get(namespace) ?? [];
      members.push({ pid, cgroupId });
      namespaces.set(namespace, members);
    }
  }
  namespaces.delete(undefined);

  // A socket is in a namespace that its cgroup's processes use, or else in the host's, which is tried last.
  const own = namespaceOf(process.pid);
  const found = new Map<bigint, Holder>();
  for (const [namespace, members] of [...namespaces].sort(([a], [b]) => Number(a === own) - Number(b === own))) {
    const cgroups = new Set(members.map((member) => member.cgroupId));
    const here = sought.filter((it) => !found.has(it.socket.cookie) && (namespace === own || cgroups.has(it.cgroupId)));
    const witness = namespace === own ? process.pid : Math.min(...members.map((member) => member.pid));
    const listed = await findSockets(
      witness,
      here.map((it) => it.socket),
    );
    const holders = await holdersOf(members, new Map([...listed.values()].map((it) => [it.inode, it])), deadlineMs);
    for (const [cookie, { inode, uid }] of listed)
      found.set(cookie, { uid, ...holders.get(inode), contained: namespace !== own });
  }
  return found;
}

/**
 * Root hands a socket down and often keeps it too, as sshd and systemd do, so any other user comes first, and then
 * root's newest process. A user's oldest process comes first, as its children may only have inherited the socket.
 */
async function holdersOf(
  members: Member[],
  wanted: Map<number, unknown>,
  deadlineMs: number,
): Promise<Map<number, Omit<Holder, "contained">>> {
  const holders = new Map<number, Omit<Holder, "contained">>();
  const inspect = async ({ pid, cgroupId }: Member, uid: number): Promise<void> => {
    const inodes = await socketsHeld(pid, wanted);
    const program = inodes.length > 0 ? await programOf(pid) : null;
    if (program === null) return;
    for (const inode of inodes) {
      holders.set(inode, { uid, process: { cgroupId, program } });
      wanted.delete(inode);
    }
  };
  const done = (): boolean => wanted.size === 0 || performance.now() > deadlineMs;
  const roots: Member[] = [];
  for (const member of members.toSorted((a, b) => a.pid - b.pid)) {
    if (done()) return holders;
    await pace();
    const uid = uidOf(member.pid);
    if (uid === 0) roots.push(member);
    else if (uid !== null) await inspect(member, uid);
  }
  for (const member of roots.reverse()) if (!done()) await inspect(member, 0);
  return holders;
}
