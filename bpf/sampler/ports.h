/* Counts what crosses a port, at the tc hooks. */
#pragma once

#include "../include/parse.h"
#include "retransmits.h"
#include "window.h"

/* Sequences are followed from this long before the start, so that the first buckets' retransmits are known. */
#define LEAD_NS 250000000ULL

struct direction {
	u32 bytes, retransmit_bytes, cross_site_bytes;
};

struct bucket {
	struct direction ingress, egress;
	u32 ingress_ecn_bytes;
	/* The packet_flags of all that arrived. */
	u32 ingress_flags;
	u64 flows[2];
};
_Static_assert(sizeof(struct bucket) == 48, "layout");

/* Indexed by bucket × port_count + port. tc programs run with softirqs off, so plain additions are safe. */
PER_CPU_ARRAY(buckets, struct bucket, DEFAULT_BUCKETS);
PREFIX_TABLE(cross_site);

VERIFIED_ONCE int find_port(u32 ifindex)
{
	for (u32 port = 1; port < MAX_PORTS && port < port_count; port++)
		if (window.ports[port].ifindex == ifindex)
			return port;
	return 0;
}

/* `bucket` is null before the window opens. */
INLINE void count_packet(struct __sk_buff *skb, const struct packet *packet, struct bucket *bucket, u32 port,
			 const bool ingress)
{
	u64 source = scramble(packet->source_end), destination = scramble(packet->destination_end);

	u32 behind = 0;
	if (packet->flags & PACKET_TCP && (packet->payload_bytes || packet->flags & PACKET_SYN)) {
		/* A forwarded segment is seen twice, and is no retransmit: each hook has its own entry. */
		u64 hook = port * 2 + ingress;
		behind = advance_sequence((source * 3 + destination + hook) * GOLDEN_RATIO, packet);
	}
	if (UNLIKELY(!bucket))
		return;

	struct direction *counters = ingress ? &bucket->ingress : &bucket->egress;
	u32 bytes = wire_bytes(skb, packet, stripped_tag_bytes(skb));
	counters->bytes += bytes;
	if (UNLIKELY(behind))
		counters->retransmit_bytes += retransmitted_bytes(skb, packet, behind, bytes);
	if (ingress) {
		bucket->ingress_flags |= packet->flags;
		if (packet->flags & PACKET_CONGESTED)
			bucket->ingress_ecn_bytes += bytes;
	}
	if (LIKELY(packet->flags & PACKET_FLOW)) {
		u64 flow = (source + destination + packet->protocol) * GOLDEN_RATIO;
		bucket->flows[flow >> 63] |= 1ULL << (flow >> 57 & 63);
	}
	u64 generation = window.cross_site_generation;
	if (generation && packet->flags && match_prefix(&cross_site, generation, ingress ? packet->source : packet->destination))
		counters->cross_site_bytes += bytes;
}

INLINE void count_frame(struct __sk_buff *skb, const bool ingress)
{
	u64 elapsed_ns = bpf_ktime_get_ns() - window.start_ns;
	u32 port = port_count > 1 ? find_port(skb->ifindex) & (MAX_PORTS - 1) : 0;
	struct bucket *bucket = 0;
	if (LIKELY(elapsed_ns < window.length_ns))
		bucket = element(&buckets, bucket_at(elapsed_ns) * port_count + port);
	else if (-elapsed_ns > LEAD_NS)
		return;

	/* Two copies of the counting, so that the usual one is compiled for what is known of a plain frame. */
	struct packet packet;
	u32 link_bytes = window.ports[port].link_bytes;
	if (LIKELY(link_bytes && parse_plain(skb, ETHERNET_BYTES, &packet))) {
		count_packet(skb, &packet, bucket, port, ingress);
	} else {
		parse_copy(skb, link_bytes, &packet);
		count_packet(skb, &packet, bucket, port, ingress);
	}
}
