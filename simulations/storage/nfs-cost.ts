// Runs in the guest, for the benchmark. Given a folder on NFS, it prints what tracing adds to some work there. Given
// none, it prints what is spent where nothing is mounted.
import { createHook } from "node:async_hooks";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { listFolder, readText } from "../../agent/host/files.ts";
import { NfsWatch } from "../../agent/nfs/watch.ts";
import { silentLogger } from "../../base/logger.ts";

/** For one piece of work. */
export interface NfsCost {
  name: string;
  /** Untraced, from start to end. */
  bareNs: number;
  /** By the kernel's own accounting, which adds a reading of the clock to each run. */
  programsNs: number;
  agentNs: number;
}

export interface NoNfsCost {
  /** Programs, maps and links. */
  bpfObjects: number;
  timers: number;
  lookNs: number;
}

const ROUNDS = 5;
const LOOKS = 1000;
const WANTS = { grainUs: 1000, keepUs: 10_000_000 };
const STATISTICS = "/proc/sys/kernel/bpf_stats_enabled";

function descriptors(): string[] {
  return listFolder("/proc/self/fdinfo").map((name) => readText(`/proc/self/fdinfo/${name}`) ?? "");
}

function programsNs(): number {
  return descriptors().reduce((total, text) => total + Number(/^run_time_ns:\s*(\d+)/m.exec(text)?.[1] ?? 0), 0);
}

/** The agent's time is counted only while dd runs, since starting it is not tracing. */
async function timeDd(operands: string, count: number, after = (): unknown => 0): Promise<Omit<NfsCost, "name">> {
  const ranNs = programsNs();
  const running = promisify(execFile)("dd", [...operands.split(" "), `count=${count}`]);
  const usage = process.cpuUsage();
  const { stderr } = await running;
  after();
  const { user, system } = process.cpuUsage(usage);
  return {
    bareNs: (Number(/copied, (\S+) s/.exec(stderr)?.[1]) * 1e9) / count,
    programsNs: (programsNs() - ranNs) / count,
    agentNs: ((user + system) * 1000) / count,
  };
}

async function withNfs(folder: string): Promise<void> {
  const work: [name: string, count: number, operands: string][] = [
    ["A direct write of 4 KiB", 2000, `if=/dev/zero of=${folder}/bench bs=4k oflag=direct conv=notrunc`],
    ["A direct read of 4 KiB", 2000, `if=${folder}/bench of=/dev/null bs=4k iflag=direct`],
    ["A buffered write of 1 MiB", 16, `if=/dev/zero of=${folder}/bench bs=1M conv=notrunc,fsync`],
    ["A buffered write of 1 MiB to a local disk", 64, "if=/dev/zero of=/bench bs=1M"],
  ];
  writeFileSync(STATISTICS, "1");
  const watch = new NfsWatch(silentLogger);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, count, operands] of work) {
      const bare = await timeDd(operands, count);
      const follower = watch.follow(WANTS);
      if (!follower.isTracing()) throw new Error("NFS is not traced: run rackscope doctor in the guest");
      const traced = await timeDd(operands, count, follower.requests);
      follower.close();
      const cost: NfsCost = { name, ...traced, bareNs: bare.bareNs, agentNs: traced.agentNs - bare.agentNs };
      console.log(JSON.stringify(cost));
    }
  }
  writeFileSync(STATISTICS, "0");
}

function withoutNfs(): NoNfsCost {
  let timers = 0;
  const hook = createHook({ init: (_, type) => void (type === "Timeout" && timers++) }).enable();
  const watch = new NfsWatch(silentLogger);
  watch.follow(WANTS);
  hook.disable();
  const bpfObjects = descriptors().filter((text) => /^(prog|map|link)_type:/m.test(text)).length;
  const startMs = performance.now();
  for (let look = 0; look < LOOKS; look++) watch.follow(WANTS).close();
  return { bpfObjects, timers, lookNs: ((performance.now() - startMs) * 1e6) / LOOKS };
}

const [folder] = process.argv.slice(2);
if (folder) await withNfs(folder);
else console.log(JSON.stringify(withoutNfs()));
