/* Storage traffic that the kernel sends for itself. */
#pragma once

#include "headers.h"

enum service { SERVICE_NONE, SERVICE_NFS, SERVICE_SMB, SERVICE_CEPH, SERVICE_ISCSI };

INLINE enum service service_at(u16 port)
{
	if (port == 2049)
		return SERVICE_NFS;
	if (port == 445)
		return SERVICE_SMB;
	if (port == 3260)
		return SERVICE_ISCSI;
	return port == 3300 || port == 6789 || (port >= 6800 && port <= 7568) ? SERVICE_CEPH : SERVICE_NONE;
}

VERIFIED_ONCE int service_between(u32 local_port, u32 remote_port)
{
	return service_at(remote_port) ?: service_at(local_port);
}

/*
 * Kernel threads open their sockets in the root cgroup. The SMB and iSCSI clients' sockets are opened by
 * mount.cifs and iscsid, as root, and stay in those programs' cgroups. Ports are in network order.
 */
INLINE enum service kernel_service(struct __sk_buff *skb, bool in_root_cgroup, u16 local_port, u16 remote_port)
{
	bool handed_over = remote_port == bpf_htons(445) || remote_port == bpf_htons(3260);
	if (UNLIKELY(in_root_cgroup || (handed_over && bpf_get_socket_uid(skb) == 0)))
		return service_between(bpf_ntohs(local_port), bpf_ntohs(remote_port));
	return SERVICE_NONE;
}
