/* Says whose the traffic is, at the cgroup hooks. */
#pragma once

#include "../include/parse.h"
#include "../include/services.h"
#include "../include/wire.h"
#include "window.h"

/* Slot 0 is the overflow, the kernel's services follow it, and cgroups claim the rest as they are seen. */
#define SLOTS 256
#define OVERFLOW_SLOT 0
#define FIRST_CGROUP_SLOT (SERVICE_ISCSI + 1)
#define CGROUP_LEVELS 16
#define INDEX_BITS 11
#define INDEX_PROBES 8

struct owner {
	u64 cgroup_id;
	u64 uid;
	/* From the root down. They outlive the cgroup, whose own id cannot be resolved once it is deleted. */
	u64 lineage[CGROUP_LEVELS];
};
SHARED_ARRAY(owners, struct owner, SLOTS);

/* Open addressing. An entry is cgroup id × SLOTS + slot, so one compare-and-swap publishes both. */
SHARED_ARRAY(owner_index, u64, 1 << INDEX_BITS);

struct owner_bucket {
	u32 ingress_bytes[SLOTS];
};
SHARED_ARRAY(owner_buckets, struct owner_bucket, DEFAULT_BUCKETS);

/* A CPU adds to the shared bucket only when it moves on to another, so a busy task's CPUs share no cache line. */
struct tally {
	u32 bucket, ingress_bytes;
	u64 egress_bytes;
};
PER_CPU_ARRAY(tallies, struct tally, SLOTS);

PREFIX_TABLE(peers);

INLINE u32 index_of(u64 cgroup_id, u32 probe)
{
	return ((cgroup_id * GOLDEN_RATIO >> (64 - INDEX_BITS)) + probe) % (1 << INDEX_BITS);
}

VERIFIED_ONCE int claim_slot(struct __sk_buff *skb, u64 cgroup_id)
{
	if (window.owners_claimed >= SLOTS - FIRST_CGROUP_SLOT)
		return OVERFLOW_SLOT;
	u32 slot = FIRST_CGROUP_SLOT + __sync_fetch_and_add(&window.owners_claimed, 1);
	struct owner *owner = element(&owners, slot);
	if (!owner)
		return OVERFLOW_SLOT;
	owner->cgroup_id = cgroup_id;
	owner->uid = bpf_get_socket_uid(skb);
	for (int level = 0; level < CGROUP_LEVELS; level++)
		owner->lineage[level] = bpf_skb_ancestor_cgroup_id(skb, level);
	return slot;
}

VERIFIED_ONCE int search_slot(struct __sk_buff *skb, u64 cgroup_id)
{
	u32 claimed = OVERFLOW_SLOT;
	for (u32 probe = 0; probe < INDEX_PROBES; probe++) {
		u64 *entry = element(&owner_index, index_of(cgroup_id, probe));
		if (!entry)
			break;
		u64 seen = SHARED(*entry);
		if (!seen) {
			claimed = claimed ?: claim_slot(skb, cgroup_id);
			if (claimed == OVERFLOW_SLOT)
				break;
			seen = __sync_val_compare_and_swap(entry, 0, cgroup_id * SLOTS + claimed);
			if (!seen)
				return claimed;
		}
		if (seen / SLOTS == cgroup_id)
			return seen % SLOTS;
	}
	return OVERFLOW_SLOT;
}

INLINE u32 find_slot(struct __sk_buff *skb, u16 local_port, u16 remote_port)
{
	u64 cgroup_id = bpf_skb_cgroup_id(skb);
	enum service service = kernel_service(skb, cgroup_id == window.root_cgroup_id, local_port, remote_port);
	if (UNLIKELY(service))
		return service;
	u64 *entry = element(&owner_index, index_of(cgroup_id, 0));
	u64 seen = entry ? SHARED(*entry) : 0;
	return LIKELY(seen / SLOTS == cgroup_id) ? seen : search_slot(skb, cgroup_id);
}

INLINE void charge_owner(struct __sk_buff *skb, const bool ingress)
{
	struct packet packet;
	parse_datagram(skb, &packet);
	if (!packet.flags || !match_prefix(&peers, window.peers_generation, ingress ? packet.source : packet.destination))
		return;
	u32 bytes = datagram_wire_bytes(skb, &packet, window.ports[0].link_bytes, window.mtu_bytes);
	u64 elapsed_ns = bpf_ktime_get_ns() - window.start_ns;
	if (UNLIKELY(elapsed_ns >= window.length_ns))
		return;

	struct ports ports = packet.ports;
	u32 slot = (ingress ? find_slot(skb, ports.destination, ports.source) :
			      find_slot(skb, ports.source, ports.destination)) % SLOTS;
	struct tally *tally = element(&tallies, slot);
	if (!tally)
		return;
	if (!ingress) {
		/* A sender can be interrupted here, by a softirq that sends too. */
		__sync_fetch_and_add(&tally->egress_bytes, bytes);
		return;
	}

	u32 bucket = bucket_at(elapsed_ns);
	if (UNLIKELY(tally->bucket != bucket)) {
		struct owner_bucket *left = element(&owner_buckets, tally->bucket);
		if (left)
			__sync_fetch_and_add(&left->ingress_bytes[slot], tally->ingress_bytes);
		tally->bucket = bucket;
		tally->ingress_bytes = 0;
	}
	tally->ingress_bytes += bytes;
}
