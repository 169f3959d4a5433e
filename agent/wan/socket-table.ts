import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import type { SocketAddress } from "../../bpf/types.ts";
import { pace } from "./processes.ts";

const TABLES = new Map([
  [6, ["tcp", "tcp6"]],
  [17, ["udp", "udp6"]],
]);
const LINE = /^ *\d+: \w+:(\w{4}) \w*(\w{8}):(\w{4}) \w\w \S+ \S+ \S+ +(\d+) +\S+ (\d+)/gm;

export interface ListedSocket {
  inode: number;
  /** As the host sees it, even for a socket in a rootless container. */
  uid: number;
}

/** The same for all processes of one network namespace. Unlike /proc/PID/ns/net, anyone may look at it. */
export function namespaceOf(pid: number): number | undefined {
  try {
    return statSync(`/proc/${pid}/net/tcp`).ino;
  } catch {
    return undefined;
  }
}

/** Finds sockets in the network namespace of `pid`, by cookie. */
export async function findSockets(pid: number, sockets: SocketAddress[]): Promise<Map<bigint, ListedSocket>> {
  const found = new Map<bigint, ListedSocket>();
  for (const [protocol, tables] of TABLES) {
    const wanted = sockets.filter((socket) => socket.protocol === protocol);
    if (wanted.length === 0) continue;
    const localPorts = new Set(wanted.map((socket) => socket.localPort));
    const listed = new Map<string, ListedSocket>();
    for (const table of tables) {
      const text = await readFile(`/proc/${pid}/net/${table}`, "latin1").catch(() => "");
      for (const [, local = "", peer = "", remote = "", uid, inode] of text.matchAll(LINE)) {
        await pace();
        const [localPort = 0, peerWord = 0, remotePort = 0] = [local, peer, remote].map((hex) => Number(`0x${hex}`));
        // A socket that is closed, or not yet accepted, has no inode.
        if (inode === "0" || !localPorts.has(localPort)) continue;
        listed.set(keyOf({ localPort, remotePort, peerWord }), { inode: Number(inode), uid: Number(uid) });
      }
    }
    for (const socket of wanted) {
      // A connection that is already over is taken to be its listener's.
      const entry = listed.get(keyOf(socket)) ?? listed.get(keyOf({ ...socket, remotePort: 0 }));
      if (entry) found.set(socket.cookie, entry);
    }
  }
  return found;
}

function keyOf(socket: Pick<SocketAddress, "localPort" | "remotePort" | "peerWord">): string {
  return socket.remotePort ? `${socket.localPort} ${socket.remotePort} ${socket.peerWord}` : `${socket.localPort}`;
}
