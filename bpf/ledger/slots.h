/* Gives an owner a slot for one epoch. A socket comes here once an epoch, and then remembers the answer. */
#pragma once

#include "../include/services.h"
#include "state.h"

#define CGROUP_LEVELS 16
#define SOCKET_RAW 3

/* A socket that has carried this much may have been handed on, so the reader is shown it and looks for its holder. */
enum weight { LIGHT, BUSY, HEAVY };
#define BUSY_BYTES (32 * 1024)
#define HEAVY_BYTES (16 * 1024 * 1024)

/* All zero for a socket that is older than the ledger, or the kernel's own. `name` is the thread's. */
struct creator {
	u32 uid, pid;
	u64 name[2];
	u64 netns_cookie;
};

/* An accepted socket starts with a copy of its listener's. */
struct socket_note {
	/* By site, as one UDP socket may talk to several. Each is a stamp, with the slot in its low 16 bits. */
	u64 slots[4];
	u64 bytes;
	struct creator creator;
	u64 created_ns;
	/* Of a listener with no creator, so that one search for its holder names all that it accepts. */
	u64 listener_cookie;
};

/* What tells one slot from another. */
struct identity {
	struct creator creator;
	u64 cgroup_id;
	/* 0 unless the slot is for one socket. */
	u64 cookie;
	u32 site, service;
};

struct owner {
	struct identity identity;
	/* By these the reader finds the process and the socket in /proc. `peer` is the address's last word. */
	u64 created_ns;
	u32 peer;
	u16 local_port, remote_port;
	u32 protocol, weight;
	/* From the root down. They outlive the cgroup, whose own id cannot be resolved once it is deleted. */
	u64 lineage[CGROUP_LEVELS];
};
_Static_assert(sizeof(struct owner) == 208, "layout");

/* Indexed by bank × SLOTS + slot. */
SHARED_ARRAY(owners, struct owner, 2 * SLOTS);

/* From the hash of an identity and an epoch. An entry that is pushed out early only costs its owner a second slot. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4 * SLOTS);
	__type(key, u64);
	__type(value, u32);
} slot_index SEC(".maps");

/* The owner's slot, or a new one if fewer than `limit` are taken, or 0. */
VERIFIED_ONCE int claim_slot(struct __sk_buff *skb, struct owner *owner, u32 epoch, u32 limit)
{
	if (!owner)
		return 0;
	u64 hash = state.sites_generation ^ epoch, *words = (u64 *)&owner->identity;
#pragma unroll
	for (u32 word = 0; word < sizeof(owner->identity) / sizeof(*words); word++)
		hash = scramble(hash) ^ words[word];
	u32 *known = bpf_map_lookup_elem(&slot_index, &hash);
	if (known)
		return *known;

	u32 bank = epoch & 1;
	if (state.next_slot[bank] >= limit)
		return 0;
	u32 slot = __sync_fetch_and_add(&state.next_slot[bank], 1);
	struct owner *kept = slot < SLOTS ? element(&owners, bank * SLOTS + slot) : 0;
	if (!kept)
		return 0;
	__builtin_memcpy(kept, owner, __builtin_offsetof(struct owner, lineage));
#pragma unroll
	for (int level = 0; level < CGROUP_LEVELS; level++)
		kept->lineage[level] = bpf_skb_ancestor_cgroup_id(skb, level);
	bpf_map_update_elem(&slot_index, &hash, &slot, BPF_ANY);
	return slot;
}

INLINE enum weight weight_of(const struct socket_note *note)
{
	u64 bytes = note->bytes;
	return bytes >= HEAVY_BYTES ? HEAVY : bytes >= BUSY_BYTES ? BUSY : LIGHT;
}

/*
 * As the table fills, detail goes before any bytes go to the overflow: first the light sockets' own slots, then
 * the heavy ones', then the processes'. The last quarter is kept for slots by user, program and cgroup.
 */
VERIFIED_ONCE int find_slot(struct __sk_buff *skb, struct socket_note *note, u32 epoch, u32 site, u32 peer)
{
	struct bpf_sock *socket = skb->sk;
	if (!note || !socket || !(socket = bpf_sk_fullsock(socket)))
		return site;
	struct owner owner = {
		.identity = { .creator = note->creator, .cgroup_id = bpf_skb_cgroup_id(skb), .site = site },
		.created_ns = note->created_ns,
		.peer = peer,
		.local_port = socket->src_port,
		.remote_port = bpf_ntohs(socket->dst_port),
		.protocol = socket->protocol,
		.weight = weight_of(note),
	};
	struct identity *identity = &owner.identity;
	identity->service = kernel_service(skb, identity->cgroup_id == state.root_cgroup_id, bpf_htons(owner.local_port),
					   bpf_htons(owner.remote_port));
	if (identity->service) {
		*identity = (struct identity){ .site = site, .service = identity->service };
		return claim_slot(skb, &owner, epoch, SLOTS) ?: site;
	}

	bool unknown = !note->creator.pid;
	if (unknown) {
		identity->creator.uid = bpf_get_socket_uid(skb);
		if (socket->state == BPF_TCP_LISTEN)
			note->listener_cookie = bpf_get_socket_cookie(skb);
	}
	int slot = 0;
	if (socket->type != SOCKET_RAW && (unknown || owner.weight >= (identity->creator.uid ? HEAVY : BUSY))) {
		identity->cookie = bpf_get_socket_cookie(skb);
		if (owner.weight == LIGHT && note->listener_cookie) {
			identity->cookie = note->listener_cookie;
			owner.remote_port = 0;
		}
		slot = claim_slot(skb, &owner, epoch, owner.weight == HEAVY ? SLOTS / 2 : SLOTS * 3 / 8);
		identity->cookie = 0;
	}
	slot = slot ?: claim_slot(skb, &owner, epoch, SLOTS * 3 / 4);
	identity->creator.pid = 0;
	return slot ?: claim_slot(skb, &owner, epoch, SLOTS) ?: site;
}
