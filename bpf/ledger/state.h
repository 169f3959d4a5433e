/* What the ledger's programs share with their reader. layout.ts mirrors it. */
#pragma once

#include "../include/parse.h"
#include "../include/prefixes.h"

/* Site 0 is this host's own, and every address that is in no site. */
#define SITES 512
#define SLOTS 2048

/*
 * The reader advances `epoch` several times a second. Its low bit chooses one of two banks, so that one is counted
 * into while the other is read, and every slot is free again two epochs later.
 */
struct {
	u64 sites_generation, peers_generation, root_cgroup_id;
	u32 link_bytes, mtu_bytes;
	u64 epoch;
	/* The next free slot of each bank. Slot N, up to the highest site's number, is the overflow of site N. */
	u32 next_slot[2] __attribute__((aligned(64)));
} state;

PREFIX_TABLE(sites);

/* The site at the other end. `link_bytes` is 0 where the data starts with the IP header. */
INLINE u32 remote_site(struct __sk_buff *skb, const u32 link_bytes, const bool ingress, struct address *peer)
{
	void *start = (void *)(long)skb->data + link_bytes, *linear_end = (void *)(long)skb->data_end;
	struct ipv4_header *v4 = start;
	struct ipv6_header *v6 = start;
	if (LIKELY(skb->protocol == bpf_htons(TYPE_IPV4) && (void *)(v4 + 1) <= linear_end)) {
		*peer = ipv4_address(ingress ? v4->source : v4->destination);
	} else if (skb->protocol == bpf_htons(TYPE_IPV6) && (void *)(v6 + 1) <= linear_end) {
		*peer = ingress ? v6->source : v6->destination;
	} else {
		struct packet packet;
		parse_copy(skb, link_bytes, &packet);
		if (!packet.flags)
			return 0;
		*peer = ingress ? packet.source : packet.destination;
	}
	return match_prefix(&sites, state.sites_generation, *peer) % SITES;
}
