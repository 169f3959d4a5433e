// Debian under real systemd, in a container with its own cgroup, and a network with no way out.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { makeCgroup } from "../lab/cgroup.ts";
import { startProcess } from "../lab/process.ts";
import { waitFor } from "../lab/wait.ts";

export const ROOTS = "/var/cache/rackscope-roots";

// nspawn runs from the root that it boots, so this machine needs no systemd. Changes to the root stay in memory.
const BOOT = `set -e
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run
root=$1 && shift
libraries=$root/usr/lib/$(uname -m)-linux-gnu
exec "$libraries"/ld-linux-*.so.* --library-path "$libraries:$libraries/systemd" "$root/usr/bin/systemd-nspawn" \\
  --directory="$root" --volatile=overlay --boot --register=no --keep-unit --private-network --console=pipe \\
  --resolv-conf=off --timezone=off --link-journal=no \\
  --capability=CAP_BPF,CAP_PERFMON,CAP_NET_ADMIN,CAP_IPC_LOCK --system-call-filter='bpf perf_event_open' "$@"`;

/** Runs a script with `sh -e`, after `prefix`. It rejects with all that the script printed. */
export async function shell(prefix, script) {
  const [program, ...args] = [...prefix, "sh", "-ec", script];
  const running = promisify(execFile)(program, args, { maxBuffer: 1 << 28 });
  running.child.stdin.end();
  try {
    return (await running).stdout.trim();
  } catch (error) {
    throw new Error(`${script}\n-> status ${error.code}\n${error.stdout}${error.stderr}`);
  }
}

export async function buildPackages(out, ...flags) {
  const args = [join(PACKAGE_ROOT, "scripts/package/main.mjs"), "--out", out, ...flags];
  await promisify(execFile)(process.execPath, args);
}

/** The lab's folder is /lab in it. */
export async function bootContainer(lab, rootName, hostname, ...flags) {
  const root = join(ROOTS, rootName);
  if (!existsSync(`${root}.list`)) throw new Error(`${root} is missing. Run: sh scripts/build-root.sh ${rootName}`);
  const cgroup = makeCgroup(join(lab.cgroup, hostname));
  const isolate = "unshare --mount --cgroup --net --pid --fork --kill-child --mount-proc";
  const enter = `echo $$ >"$0/cgroup.procs" && exec setpriv --pdeathsig KILL ${isolate} sh -c "$@"`;
  const names = [`--machine=${hostname}`, `--bind=${lab.folder}:/lab`];
  const nspawn = startProcess(
    "systemd-nspawn",
    ["sh", "-c", enter, cgroup, BOOT, "boot", root, ...names, ...flags],
    {},
  );
  const members = join(cgroup, "payload/init.scope/cgroup.procs");
  const pid = await waitFor("systemd to start", () => {
    nspawn.checkRunning();
    return existsSync(members) && (Number.parseInt(readFileSync(members, "utf8"), 10) || null);
  });
  const clean = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "USER=root", "DEBIAN_FRONTEND=noninteractive"];
  const inside = ["nsenter", `--target=${pid}`, "--all", ...clean];
  const sh = (script) => shell(inside, `cd /root\n${script}`);
  const state = () => sh("systemctl is-system-running --wait || true");
  await waitFor("systemd to boot", async () => /running|degraded/.test(await state()));
  await sh(`hostname ${hostname}; echo "127.0.0.1 localhost" >/etc/hosts
    apt-get update -qq && echo 'APT::Get::Assume-Yes true;' >/etc/apt/apt.conf.d/yes`);
  return { pid, sh };
}

/** The shell blocks under a heading of a page of the manual. */
export function manualSteps(page, heading) {
  const text = readFileSync(join(PACKAGE_ROOT, "docs", page), "utf8");
  const section = text.split(new RegExp(`^#+ ${heading}\n`, "m"))[1].split(/^##+ /m)[0];
  return Array.from(section.matchAll(/^```sh\n(.*?)^```/gms), ([, block]) => block);
}
