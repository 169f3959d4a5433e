// A real virtual machine on a lab host: Debian's kernel and BusyBox under QEMU, with a bridged NIC and a routed one.
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { addModules, GUEST, pack } from "../guest/image.fixture.ts";
import { addBridge } from "../lab/link.ts";
import type { Host, Rack } from "../lab/rack.ts";

export const BUSYBOX = join(GUEST, "busybox");
export const ADDRESSES = { bridged: "10.1.0.60", routed: "10.1.1.60" };
export const QEMU_UID = 54_323;
const SCOPE = "machine.slice/machine-qemu\\x2d1\\x2dweb\\x2d1.scope/libvirt/emulator";
const GATEWAY = "10.1.1.1";
const SHELL_PORT = 23;

/** The rack's hosts are reached by the bridged NIC, and all else by the routed one. */
const INIT = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs none /dev
modprobe -a virtio_pci virtio_net
ip link set eth0 up; ip address add ${ADDRESSES.bridged}/24 dev eth0
ip link set eth1 up; ip address add ${ADDRESSES.routed}/24 dev eth1
ip route add default via ${GATEWAY}
nc -ll -p ${SHELL_PORT} -e sh &
echo the guest is up
wait
`;

/** Moves the host's address to a bridge over its port, and adds the two taps. */
export function addTaps(rack: Rack, host: Host) {
  host.ip("address flush dev eth0");
  addBridge(host, "br0", [`${host.address}/24`]);
  host.sysctl({ "ipv4/ip_forward": 1 });
  host.ip(
    ...["link set eth0 master br0", `route add default via ${rack.switch.address}`],
    ...["tuntap add vnet0 mode tap", "link set vnet0 master br0 up"],
    ...["tuntap add vnet1 mode tap", "link set vnet1 up", `address add ${GATEWAY}/24 dev vnet1`],
  );
  rack.switch.ip(`route add ${ADDRESSES.routed} via ${host.address}`);
}

/** Gives what runs a script in the guest, by a way that crosses no port. */
export async function bootMachine(host: Host) {
  const folder = join(host.folder, "machine");
  const root = join(folder, "root");
  for (const name of ["bin", "dev", "tmp"]) mkdirSync(join(root, name), { recursive: true });
  cpSync(BUSYBOX, join(root, "bin/busybox"));
  writeFileSync(join(root, "init"), INIT, { mode: 0o755 });
  addModules(root, ["virtio_pci", "virtio_net"]);
  const nics = [0, 1].flatMap((n) => [
    ...["-netdev", `tap,id=n${n},ifname=vnet${n},script=no,downscript=no`],
    ...["-device", `virtio-net-pci,netdev=n${n},romfile=`],
  ]);
  const qemu = host.spawn(
    [
      ..."qemu-system-x86_64 -accel tcg -m 256 -nodefaults -display none -no-reboot -serial stdio".split(" "),
      ...["-runas", `${QEMU_UID}:${QEMU_UID}`, "-kernel", join(GUEST, "vmlinuz"), "-initrd", pack(folder), ...nics],
      ...["-append", "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests"],
    ],
    { cgroup: SCOPE },
  );
  await qemu.printed(/the guest is up/);
  return (script: string) => {
    const shell = [BUSYBOX, "nc", ADDRESSES.routed, SHELL_PORT].join(" ");
    return host.spawn(["sh", "-c", `echo "$0; exit" | ${shell}`, script]).output();
  };
}
