// The kernel's NFS server in a namespace of the guest, at the far end of a shaped link from the guest's own `wan0`.
import type { Guest } from "./guest.ts";

export const CLIENT = "10.1.0.1";
export const SERVER = "10.2.0.1";
export const PORT = "wan0";
/** The server's side of what it exports. */
export const EXPORTED = "/data";
export const LINK_BITS_PER_SECOND = 100_000_000;

/** It leaves nothing mounted. A guest that has the server already keeps it. */
export async function serveNfs(guest: Guest): Promise<void> {
  const shape = `root tbf rate ${LINK_BITS_PER_SECOND} burst 128k limit 32m`;
  await guest.sh(`[ ! -e /run/netns/files ] || exit 0
ip netns add files
ip link add ${PORT} type veth peer name eth0 netns files
ip address add ${CLIENT} peer ${SERVER} dev ${PORT} && ip link set ${PORT} up
ip -n files -batch - <<END
address add ${SERVER} peer ${CLIENT} dev eth0
link set eth0 up
link set lo up
END
tc qdisc add dev ${PORT} ${shape} && tc -n files qdisc add dev eth0 ${shape}
printf '127.0.0.1 localhost\\n${SERVER} files\\n' >/etc/hosts
echo '${EXPORTED} ${CLIENT}(rw,fsid=1,no_subtree_check,no_root_squash)' >/etc/exports
mkdir -p ${EXPORTED} && mount -t tmpfs -o mode=1777 tmpfs ${EXPORTED}
modprobe nfsd
ip netns exec files sh -ec 'mount -t tmpfs tmpfs /run && mkdir /run/rpcbind
  mount -t nfsd nfsd /proc/fs/nfsd && rpcbind && exportfs -r && rpc.mountd && rpc.nfsd --grace-time 10 4'`);
  await unmountNfs(guest);
}

export async function mountNfs(guest: Guest, folder: string, options: string): Promise<void> {
  await guest.sh(`mkdir -p ${folder} && mount -t nfs -o nolock,${options} files:${EXPORTED} ${folder}`);
}

export async function unmountNfs(guest: Guest): Promise<void> {
  await guest.sh("umount -a -t nfs,nfs4; while grep -qs ^v /proc/net/nfsfs/volumes; do sleep 0.1; done");
}

/** By the link's queues, which count each segment's headers. */
export async function wireBytes(guest: Guest): Promise<{ ingress: number; egress: number }> {
  const output = await guest.sh(`tc -n files -s qdisc show dev eth0 root; tc -s qdisc show dev ${PORT} root`);
  const [ingress = 0, egress = 0] = Array.from(output.matchAll(/Sent (\d+) bytes/g), ([, bytes]) => Number(bytes));
  return { ingress, egress };
}
