/* What is known of each socket. Only a cgroup hook can learn it, so it leaves it where the tc hooks can read it. */
#pragma once

#include "state.h"

#define CGROUP_LEVELS 16
#define SOCKET_RAW 3
#define DESCRIBED_BITS 12

/* All zero for a socket that is older than the ledger, or the kernel's own. `name` is the thread's. */
struct creator {
	u32 uid, pid;
	u64 name[2];
	u64 netns_cookie;
};

/* An accepted socket starts with a copy of its listener's. */
struct socket_note {
	struct creator creator;
	u64 created_ns;
	/* Of a listener with no creator, so that one search for its holder names all that it accepts. */
	u64 listener_cookie;
};

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
	__type(key, int);
	__type(value, struct socket_note);
} notes SEC(".maps");

/* By these the reader finds a socket in /proc. `peer_word` is the last word of the address, as the socket sees it. */
struct socket_address {
	u32 peer_word;
	u16 local_port, remote_port;
	u32 protocol;
};

struct socket {
	struct socket_note note;
	u64 cgroup_id, cookie;
	struct socket_address address;
	u32 service, is_raw;
	/* When it was described. */
	u32 epoch;
};

/* By the low half of the cookie, which is what flows and receipts hold. */
LRU_TABLE(sockets, u32, struct socket, 16384);
/* Spares a sender the look-up: the cookie and epoch of a socket that is described. */
SHARED_ARRAY(described, u64, 1 << DESCRIBED_BITS);

/* From the root down. They outlive the cgroup, whose own id cannot be resolved once it is deleted. */
struct lineage {
	u64 ids[CGROUP_LEVELS];
};
LRU_TABLE(lineages, u64, struct lineage, 4096);

/* The relays of agent/wan/relays.ts, by the first four letters of their names. */
INLINE bool is_relay(u32 name)
{
	return name == bpf_htonl('slir') || name == bpf_htonl('past') || name == bpf_htonl('pass') ||
	       name == bpf_htonl('vpnk');
}

/* Here the process is known for certain, with its uid as the host sees it. A packet's hook may run in any process. */
INLINE void note_creator(struct bpf_sock *socket)
{
	struct socket_note *note = bpf_sk_storage_get(&notes, socket, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (!note)
		return;
	note->creator.uid = bpf_get_current_uid_gid();
	note->creator.pid = bpf_get_current_pid_tgid() >> 32;
	note->creator.netns_cookie = bpf_get_netns_cookie(socket);
	note->created_ns = bpf_ktime_get_boot_ns();
	bpf_get_current_comm(note->creator.name, sizeof(note->creator.name));
	if (is_relay(note->creator.name[0]))
		state.saw_relay = true;
}

VERIFIED_ONCE int note_lineage(struct __sk_buff *skb, u64 cgroup_id)
{
	if (bpf_map_lookup_elem(&lineages, &cgroup_id))
		return 0;
	struct lineage lineage;
#pragma unroll
	for (int level = 0; level < CGROUP_LEVELS; level++)
		lineage.ids[level] = bpf_skb_ancestor_cgroup_id(skb, level);
	return bpf_map_update_elem(&lineages, &cgroup_id, &lineage, BPF_ANY);
}

VERIFIED_ONCE int describe_socket(struct __sk_buff *skb, u64 cookie, u32 peer_word, u32 epoch)
{
	u32 key = cookie;
	struct socket *known = bpf_map_lookup_elem(&sockets, &key);
	if (known && known->epoch == epoch)
		return 0;
	struct bpf_sock *own = skb->sk;
	if (!own || !(own = bpf_sk_fullsock(own)))
		return 0;
	struct socket socket = {
		.cgroup_id = bpf_skb_cgroup_id(skb),
		.cookie = cookie,
		.address = { peer_word, own->src_port, bpf_ntohs(own->dst_port), own->protocol },
		.is_raw = own->type == SOCKET_RAW,
		.epoch = epoch,
	};
	bool listens = own->state == BPF_TCP_LISTEN && state.keeps_ledger;
	struct socket_note *note = bpf_sk_storage_get(&notes, own, 0, listens ? BPF_SK_STORAGE_GET_F_CREATE : 0);
	if (note) {
		if (listens && !note->creator.pid)
			note->listener_cookie = cookie;
		socket.note = *note;
	}
	if (!socket.note.creator.pid)
		socket.note.creator.uid = bpf_get_socket_uid(skb);
	socket.service = kernel_service(skb, socket.cgroup_id == state.root_cgroup_id,
					bpf_htons(socket.address.local_port), bpf_htons(socket.address.remote_port));
	return bpf_map_update_elem(&sockets, &key, &socket, BPF_ANY);
}

/* The key of the packet's socket in `sockets`. It is described again in each epoch, which keeps a live one there. */
INLINE u32 known_socket(struct __sk_buff *skb, struct address peer)
{
	u64 cookie = bpf_get_socket_cookie(skb);
	u32 epoch = epoch_now();
	u64 *hint = element(&described, cookie * GOLDEN_RATIO >> (64 - DESCRIBED_BITS));
	if (hint && UNLIKELY(SHARED(*hint) != (cookie << 32 | epoch))) {
		note_lineage(skb, bpf_skb_cgroup_id(skb));
		describe_socket(skb, cookie, peer.low >> 32, epoch);
		SHARED(*hint) = cookie << 32 | epoch;
	}
	return cookie;
}
