// Debian's full kernel under QEMU, for what this machine's may lack: NFS and soft-RoCE. It has no init system, and no
// way out. It sees the project and Node at their usual paths, and runs each script that it is handed in a shared folder.
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { type ControlPlane, MANAGEMENT_BRIDGE } from "../lab/control-plane.ts";
import type { Lab } from "../lab/lab.ts";
import { addBridge } from "../lab/link.ts";
import { addNamespace } from "../lab/namespace.ts";
import { labError, run } from "../lab/system.ts";
import { waitFor } from "../lab/wait.ts";

const ROOT = "/var/cache/rackscope-roots/storage";
/** On the management network of a lab's control plane. */
const ADDRESS = "192.168.100.250/24";
const TIMEOUT_MS = 900_000;
const BOOT_OPTIONS = [
  "root=/dev/vda rw init=/init console=ttyS0 quiet panic=-1 no_timer_check net.ifnames=0",
  // QEMU keeps translated code by address, so random addresses make it translate every program at every start.
  "mitigations=off cryptomgr.notests init_on_alloc=0 norandmaps",
].join(" ");

const CAPABILITIES = "-all,+bpf,+net_admin,+perfmon";
/** What to put before a command to run it as the agent's unit does: as a user with three capabilities. */
export const AS_AGENT = [
  "setpriv --reuid=999 --regid=999 --clear-groups",
  ...["--inh-caps", "--ambient-caps", "--bounding-set"].map((set) => `${set}=${CAPABILITIES}`),
].join(" ");

export interface Guest {
  /** Both machines have it at this path, and may write in it. */
  folder: string;
  /** Runs a script with `sh -e` as root, and gives its standard output. Several may run at once. */
  sh(script: string): Promise<string>;
  /** Puts the guest's eth0 on the management network, where NATS is at `plane.innerUrl`. */
  join(plane: ControlPlane): void;
}

/** The guest that STORAGE_GUEST names, which `npm run guest:storage` keeps up, or else a new one. */
export async function openGuest(lab: Lab): Promise<Guest> {
  const kept = process.env.STORAGE_GUEST;
  const guest = kept ? guestAt(kept) : await bootGuest(lab);
  // The project may have been built again since.
  if (kept) await guest.sh("echo 3 >/proc/sys/vm/drop_caches; ip neighbour flush dev eth0");
  // A file's time comes from this machine's clock.
  await guest.sh(`cd ${guest.folder}; echo >now; date -s @$(stat -c %.6Y now)`);
  return guest;
}

export async function bootGuest(lab: Lab): Promise<Guest> {
  if (!existsSync(`${ROOT}.list`)) throw labError(`${ROOT} is missing. Run: sh scripts/build-root.sh storage`);
  const outside = addNamespace(lab, "guest");
  const folder = join(lab.folder, "shared");
  const [disk, bell] = [join(lab.folder, "disk"), join(folder, "bell")];
  mkdirSync(folder);
  writeFileSync(join(folder, "netns"), outside.netns);
  writeFileSync(join(folder, "start"), startScript(folder));
  run(["mkfifo", "-m", "600", `${bell}.in`, `${bell}.out`]);
  addBridge(outside, "br0");
  outside.ip("tuntap add tap0 mode tap", "link set tap0 master br0 up");
  await outside.spawn(["mkfs.ext4", "-q", "-d", ROOT, disk, "4G"]).output();
  const init = join(lab.folder, "init");
  const lines = [`mkdir -p ${folder}`, `mount -t 9p -o trans=virtio shared ${folder}`, `. ${folder}/start`];
  writeFileSync(init, `#!/bin/sh -e\nmodprobe -a 9p 9pnet_virtio\n${lines.join("\n")}\n`, { mode: 0o755 });
  run(["debugfs", "-w", "-R", `write ${init} init`, disk]);

  const boot = (name: string): string =>
    join(ROOT, "boot", readdirSync(join(ROOT, "boot")).find((file) => file.startsWith(name)) ?? name);
  const share = (tag: string, path: string, more = ""): string[] => [
    "-virtfs",
    `local,path=${path},mount_tag=${tag},security_model=none,multidevs=remap${more}`,
  ];
  const qemu = outside.spawn([
    ..."qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2048 -nodefaults -display none -no-reboot".split(" "),
    ...["-kernel", boot("vmlinuz"), "-initrd", boot("initrd"), "-append", BOOT_OPTIONS],
    ...["-serial", `file:${join(folder, "console")}`, "-serial", `pipe:${bell}`],
    ...["-drive", `file=${disk},format=raw,if=virtio,cache=unsafe`, "-device", "virtio-rng-pci"],
    ...["-netdev", "tap,id=n,ifname=tap0,script=no,downscript=no", "-device", "virtio-net-pci,netdev=n"],
    ...share("shared", folder),
    ...share("project", resolve(PACKAGE_ROOT), ",readonly=on"),
    ...share("node", dirname(process.execPath), ",readonly=on"),
  ]);
  const ready = (): boolean => {
    if (qemu.child.exitCode === 0) throw labError(`The guest stopped:\n${consoleOf(folder)}`);
    return qemu.checkRunning() ?? existsSync(join(folder, "ready"));
  };
  await waitFor("the guest to boot", ready, TIMEOUT_MS);
  return guestAt(folder);
}

/** A line on the second serial port names a script to run. */
function startScript(folder: string): string {
  const project = resolve(PACKAGE_ROOT);
  return `export PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p ${project} /mnt/node ${dirname(process.execPath)}
for each in project:${project} node:/mnt/node; do
  mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 \${each%%:*} \${each#*:}
done
cp /mnt/node/node ${process.execPath}
printf '#!/bin/sh\\nexec ${process.execPath} ${project}/dist/cli/main.js "$@"\\n' >/usr/local/bin/rackscope
chmod +x /usr/local/bin/rackscope
echo guest >/proc/sys/kernel/hostname
modprobe virtio_net
ip link set lo up && ip address add ${ADDRESS} dev eth0 && ip link set eth0 up
exec </dev/ttyS1
stty -echo
: >${folder}/ready
while read -r name; do
  (set +e; job=${folder}/$name; sh -e $job.sh </dev/null >$job.out 2>$job.err; echo $? >$job.status) &
done`;
}

export function guestAt(folder: string): Guest {
  if (!existsSync(join(folder, "ready"))) throw labError(`No guest is up in ${folder}. Run: npm run guest:storage`);
  return {
    folder,
    async sh(script) {
      const name = randomUUID();
      const read = (part: string): string => readFileSync(join(folder, `${name}.${part}`), "utf8").trim();
      writeFileSync(join(folder, `${name}.sh`), script);
      appendFileSync(join(folder, "bell.in"), `${name}\n`);
      const ended = (): string | false => existsSync(join(folder, `${name}.status`)) && (read("status") || false);
      const status = await waitFor(`the guest to run:\n${script}\n`, ended, TIMEOUT_MS);
      if (status !== "0") throw new Error(`${script}\n-> status ${status}\n${read("out")}\n${read("err")}`);
      return read("out");
    },
    join({ namespace }) {
      const outside = readFileSync(join(folder, "netns"), "utf8");
      const uplink = `up${randomUUID().slice(0, 8)}`;
      namespace.ip(
        `link add guest type veth peer name ${uplink} netns ${outside}`,
        `link set guest master ${MANAGEMENT_BRIDGE} up`,
      );
      run(["ip", "-netns", outside, "link", "set", uplink, "master", "br0", "up"]);
    },
  };
}

function consoleOf(folder: string): string {
  return readFileSync(join(folder, "console"), "utf8").slice(-3000);
}
