import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { nfsShares, shareNfs } from "../../agent/nfs/exchanges.ts";
import { RequestQueue } from "../../agent/nfs/requests.ts";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { sparseOfFlat } from "../../events/samples/sparse.ts";
import { openLab } from "../lab/lab.ts";
import { nodeProgram } from "../lab/system.ts";
import { type Guest, openGuest } from "../storage/guest.ts";
import { mountNfs, SERVER, serveNfs, unmountNfs } from "../storage/nfs.ts";
import type { NfsCost, NoNfsCost } from "../storage/nfs-cost.ts";
import { median, type Row } from "./benchmark.ts";

export const title = "The cost of tracing NFS, in a guest under software emulation";

const FOLDER = "/mnt/bench";
const micros = (ns: number): string => `${Number((ns / 1000).toPrecision(3)).toLocaleString("en-US")} µs`;

async function measureIn<Cost>(guest: Guest, ...args: string[]): Promise<Cost[]> {
  const output = await guest.sh([...nodeProgram("storage/nfs-cost"), ...args].join(" "));
  return output.split("\n").map((line) => JSON.parse(line));
}

function rowsOf(name: string, rounds: NfsCost[]): Row[] {
  const added = (by: "programsNs" | "agentNs"): string =>
    `${(100 * median(rounds.map((round) => round[by] / round.bareNs))).toFixed(1)}% (${micros(median(rounds.map((round) => round[by])))})`;
  return [
    { what: `${name}, untraced`, measured: micros(median(rounds.map(({ bareNs }) => bareNs))) },
    { what: "  added by the programs", measured: added("programsNs") },
    { what: "  added by the agent, which reads them", measured: added("agentNs") },
  ];
}

/** Simulated: 16 jobs read 4 KiB 100,000 times a second in all, for one window. */
function sharingNs(): number {
  const [grid, count] = [{ buckets: 2000, intervalUs: 1000 }, 200_000];
  const causes = Array.from({ length: 16 }, (_, uid) => ({ uid, process: null, mount: `files:/${uid}` }));
  const even = (bytes: number): number[] => Array.from({ length: grid.buckets }, (_, bucket) => [bucket, bytes]).flat();
  const [ingress, egress] = [even(440_000), even(30_000)];
  const arrays = { ingress: sparseOfFlat(ingress, grid.buckets), egress: sparseOfFlat(egress, grid.buckets) };
  const startMs = performance.now();
  const queue = new RequestQueue({ grainUs: grid.intervalUs, keepUs: Number.POSITIVE_INFINITY });
  for (let n = 0; n < count; n++) {
    const who = causes[n % causes.length] as (typeof causes)[number];
    queue.add(who, {
      who,
      server: SERVER,
      fromUs: n * 10,
      toUs: n * 10 + 300,
      requests: 1,
      sentBytes: 200,
      receivedBytes: 4200,
    });
  }
  const exchange = { owner: { kind: "kernel", service: "nfs" } as const, peer: SERVER, ingress, egress, arrays };
  const servers = nfsShares([{ exchanges: [exchange], at: 0, startNs: 0n }], queue.held, grid);
  shareNfs([exchange], { servers, at: 0 }, grid.buckets);
  return ((performance.now() - startMs) * 1e6) / count;
}

export async function run(): Promise<Row[]> {
  const sharing = median(Array.from({ length: 9 }, sharingNs));
  execFileSync("sh", [join(PACKAGE_ROOT, "scripts/build-root.sh"), "storage"], { stdio: "inherit" });
  const lab = openLab();
  try {
    const guest = await openGuest(lab);
    await serveNfs(guest);
    const [idle] = (await measureIn<NoNfsCost>(guest)) as [NoNfsCost];
    await mountNfs(guest, FOLDER, "vers=4.2");
    const rounds = await measureIn<NfsCost>(guest, FOLDER);
    await unmountNfs(guest);
    return [
      ...[...new Set(rounds.map(({ name }) => name))].flatMap((name) =>
        rowsOf(
          name,
          rounds.filter((round) => round.name === name),
        ),
      ),
      { what: "Sharing out one simulated request, with no emulation", measured: micros(sharing) },
      {
        what: "With no NFS mounted: BPF objects, and timers",
        measured: `${idle.bpfObjects}, ${idle.timers}`,
        target: "0, 0",
        met: idle.bpfObjects + idle.timers === 0,
      },
      { what: "  and the look for a mount, once for each window", measured: micros(idle.lookNs) },
    ];
  } finally {
    await lab.close();
  }
}
