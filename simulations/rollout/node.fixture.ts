// A compute node: Debian's own kernel under QEMU, on a tap in the head container's network.
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../base/package.ts";
import { makeCgroup } from "../lab/cgroup.ts";
import { startProcess } from "../lab/process.ts";
import { waitFor } from "../lab/wait.ts";
import { ROOTS, shell } from "./container.fixture.ts";

export const [HEAD, NODE] = ["10.77.0.1", "10.77.0.2"];
const HOSTS = `127.0.0.1 localhost\n${HEAD} head nats1.example.com\n${NODE} node001`;

/** Any clock but the TSC is an emulated device, and Go's programs read the clock all the time. */
const BOOT_OPTIONS =
  "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off no_timer_check tsc=reliable cryptomgr.notests";

const NETWORK_UNIT = `[Service]
Type=oneshot
ExecStart=sh -c "ip address add ${NODE}/24 dev eth0 && ip link set eth0 up && ip route add default via ${HEAD}"
[Install]
WantedBy=multi-user.target`;

/** The shipped Dockerfile's image, and a plain one for other pods, as archives in the lab's folder. */
export function buildImages(lab) {
  return shell(
    [],
    `cd ${lab.folder}
    buildah() { command buildah --root "$PWD/buildah" --runroot "$PWD/buildah-run" --storage-driver vfs "$@"; }
    base=$(buildah from scratch) && buildah add --quiet $base ${ROOTS}/image /
    buildah config --entrypoint '["sleep", "infinity"]' --env PATH=/usr/sbin:/usr/bin $base
    buildah commit --quiet --rm $base localhost/plain:1
    buildah bud --quiet --isolation chroot --pull-never --build-arg BASE=localhost/plain:1 -t localhost/rackscope:1 \\
      -f ${PACKAGE_ROOT}/deploy/kubernetes/Dockerfile packages
    for name in plain rackscope; do buildah push --quiet localhost/$name:1 docker-archive:$name.tar:localhost/$name:1; done
    rm -rf --one-file-system buildah buildah-run`,
  );
}

/** The slow work is done in the head container, at full speed, on the files that become the node's disk. */
export async function bootNode(lab, head) {
  await shell(
    [],
    `cd ${lab.folder} && cp -a ${ROOTS}/cluster node && cp -L ${PACKAGE_ROOT}/.tools/kube/bin/kubelet node/usr/bin/`,
  );
  await head.sh(`cd /lab/node
    cp /lab/packages/rackscope-agent_*.deb tmp/ && chroot . sh -c 'dpkg -i /tmp/*.deb; useradd -m -u 1500 ada'
    echo node001 >etc/hostname && echo '${HOSTS}' | tee /etc/hosts >etc/hosts && : >etc/resolv.conf
    echo '${NETWORK_UNIT}' >etc/systemd/system/network.service
    systemctl --root=. enable network && systemctl --root=. disable containerd slurmd slurmctld lldpd
    ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519 && install -D /root/.ssh/id_ed25519.pub root/.ssh/authorized_keys
    printf '%s\\n' 'StrictHostKeyChecking no' 'LogLevel error' 'ControlMaster auto' 'ControlPath /run/ssh-%h' >/root/.ssh/config
    printf '%s\\n' 'UsePAM no' 'LoginGraceTime 0' >etc/ssh/sshd_config.d/test.conf
    printf '%s\\n' 'version = 2' 'disabled_plugins = ["io.containerd.grpc.v1.cri"]' >/run/import.toml
    systemd-run --quiet --unit=import -p Type=notify containerd --config /run/import.toml --root /lab/node/var/lib/containerd
    for name in plain rackscope; do ctr -n k8s.io images import /lab/$name.tar; done
    systemctl stop import`);
  const inNetwork = `nsenter --target=${head.pid} --net`;
  await shell(
    [],
    `cd ${lab.folder} && mkfs.ext4 -q -d node disk 6G && cp node/boot/vmlinuz-* kernel && cp node/boot/initrd.img-* initrd
    rm -rf --one-file-system node *.tar
    ${inNetwork} sh -ec 'ip tuntap add tap0 mode tap; ip address add ${HEAD}/24 dev tap0; ip link set tap0 up'`,
  );
  const file = (name) => join(lab.folder, name);
  const qemu = startProcess(
    "QEMU",
    [
      ...["sh", "-c", `echo $$ >"$0/cgroup.procs" && exec setpriv --pdeathsig KILL ${inNetwork} "$@"`],
      makeCgroup(join(lab.cgroup, "node")),
      // With two CPUs on a busy machine, each spins while the other is not running.
      ..."qemu-system-x86_64 -accel tcg -cpu max,la57=off -smp 1 -m 4096 -nodefaults -display none -no-reboot".split(
        " ",
      ),
      ...["-kernel", file("kernel"), "-initrd", file("initrd"), "-serial", `file:${file("console")}`],
      ...["-append", BOOT_OPTIONS],
      ...["-drive", `file=${file("disk")},format=raw,if=virtio,cache=unsafe`, "-device", "virtio-rng-pci"],
      ...[
        "-netdev",
        "tap,id=n,ifname=tap0,script=no,downscript=no",
        "-device",
        "virtio-net-pci,netdev=n,speed=1000,duplex=full",
      ],
    ],
    {},
  );
  const connect = () => {
    qemu.checkRunning();
    return head.sh("ssh -o ConnectTimeout=60 -f -N node001 >/dev/null 2>&1 || { sleep 2; false; }").catch(() => null);
  };
  await waitFor("the node to boot", connect, 900_000);
  const sh = (script) => head.sh(`ssh node001 sh -e <<'END_OF_SCRIPT'\n${script}\nEND_OF_SCRIPT`);
  await head.sh("ssh node001 date -s @$(date +%s.%N)");
  return { sh, put: (from, to) => head.sh(`ssh node001 'cat >${to}' <${from}`) };
}
