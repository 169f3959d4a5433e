/* Counts all that crosses a port, at the tc hooks. Only here are bytes counted, so owners never have more than it. */
#pragma once

#include "loss.h"
#include "receipts.h"
#include "wireguard.h"

struct total {
	u64 bytes, packets;
};

/* The ledger's, by bank × SITES + site. */
struct site_total {
	struct total ingress, egress;
};
PER_CPU_ARRAY(site_totals, struct site_total, 2 * SITES);

VERIFIED_ONCE int find_link(u32 ifindex)
{
	for (u32 link = 1; link < MAX_LINKS; link++)
		if (state.links[link].ifindex == ifindex)
			return link;
	return 0;
}

/* What the steps below have found out about a packet. */
struct crossing {
	u64 flow_hash, key;
	u32 port, site, bucket, epoch;
	u32 bytes, segments;
	u32 now;
};

/* Gives a later fragment the flow and the key of the first. Returns false where the first was not seen. */
VERIFIED_ONCE int join_fragments(struct packet *packet, struct crossing *crossing)
{
	struct fragment *first = packet ? element(&fragments, packet->datagram >> (64 - FRAGMENT_BITS)) : 0;
	if (!first || !crossing)
		return false;
	if (packet->flags & PACKET_FLOW)
		*first = (struct fragment){ packet->datagram ^ crossing->flow_hash ^ crossing->key, crossing->flow_hash, crossing->key };
	u64 flow_hash = first->flow_hash, key = first->key;
	if (first->check != (packet->datagram ^ flow_hash ^ key))
		return false;
	crossing->flow_hash = flow_hash;
	crossing->key = key;
	return true;
}

/*
 * A port that shapes its egress through an ifb device sees each packet again as it comes back. Where the ifb belongs to a
 * device above the port, packets come only that way, and count.
 */
VERIFIED_ONCE int passes_again(struct flow *flow, u32 from_ifindex)
{
	if (!flow)
		return false;
	for (u32 at = 0; at < MAX_IFBS && state.ifbs[at]; at++)
		if (state.ifbs[at] == from_ifindex)
			return flow->left_directly;
	flow->left_directly = true;
	return false;
}

/* Charges the packet to its flow's account. Returns how many of its bytes lie below the flow's highest sequence. */
INLINE u32 charge(struct __sk_buff *skb, struct packet *packet, struct flow *flow, struct crossing *crossing,
		  const bool ingress)
{
	u32 stamp = stamp_of(crossing->epoch, crossing->port), bytes = crossing->bytes, account = ~0U;
	bool owned = false, is_tcp = packet->flags & PACKET_TCP;
	if (LIKELY(flow)) {
		if (UNLIKELY(is_tcp && (packet->tcp_flags & (TCP_SYN | TCP_ACK)) == TCP_SYN)) {
			/* A new connection on the same ports. */
			bind_flow(flow, 0, crossing->epoch);
			flow->carried_bytes = 0;
		}
		u32 socket = ingress ? 0 : take_departure(crossing->key ?: receipt_key(skb, packet, false));
		if (socket)
			bind_flow(flow, socket, crossing->epoch);
		u32 carried = flow->carried_bytes;
		if (UNLIKELY(carried < HEAVY_BYTES)) {
			flow->carried_bytes = carried + bytes;
			if (crossing->site && weight_of(carried) != weight_of(carried + bytes))
				SHARED(flow->stamps) = 0;
		}
		owned = flow->socket;
		account = flow->stamps[!ingress] ^ stamp;
	}
	if (UNLIKELY(account > ACCOUNT_BITS)) {
		account = open_account(flow, packet, stamp, crossing->site, ingress);
		owned = account <= ACCOUNT_BITS;
		account &= ACCOUNT_BITS;
	}
	if (ingress && UNLIKELY(!owned) && flow && flow->receipts < MAX_RECEIPTS) {
		flow->receipts++;
		leave_arrival(crossing->key ?: receipt_key(skb, packet, true), crossing->flow_hash, stamp | account,
			      crossing->bucket, bytes, packet);
	} else if (ingress && may_look_alike(packet)) {
		void_arrival(crossing->key ?: receipt_key(skb, packet, true));
	}

	struct account_total *total = crossing->site && state.keeps_ledger ? element(&account_totals, account) : 0;
	if (total && owned)
		total->bytes[!ingress] += bytes;
	if (!state.armed)
		return 0;
	if (LIKELY(crossing->bucket != NO_BUCKET))
		add_to_account(account, crossing->bucket, bytes, ingress);
	if (!is_tcp || !flow)
		return 0;
	if (ingress)
		return follow_arrival(skb, packet, flow, account, crossing->segments, crossing->now, crossing->bucket != NO_BUCKET);
	u32 behind = follow_departure(flow, packet);
	if (UNLIKELY(behind) && crossing->bucket != NO_BUCKET) {
		record(ENTRY_RESENT, account, crossing->bucket, retransmitted_bytes(skb, packet, behind, bytes));
		record(ENTRY_RESENT_PACKETS, account, crossing->bucket, retransmitted_segments(skb, behind, crossing->segments));
	}
	return behind;
}

INLINE void count_for_port(struct __sk_buff *skb, const struct packet *packet, const struct crossing *crossing,
			   struct bucket *bucket, const bool ingress)
{
	u32 bytes = crossing->bytes, site = crossing->site;
	struct site_total *totals = site && state.keeps_ledger ? element(&site_totals, (crossing->epoch & 1) * SITES + site) : 0;
	if (totals) {
		struct total *total = ingress ? &totals->ingress : &totals->egress;
		total->bytes += bytes;
		total->packets += crossing->segments;
	}
	if (!bucket)
		return;
	*(ingress ? &bucket->ingress_bytes : &bucket->egress_bytes) += bytes;
	if (site)
		*(ingress ? &bucket->ingress_cross_site_bytes : &bucket->egress_cross_site_bytes) += bytes;
	if (ingress) {
		bucket->ingress_flags |= packet->flags;
		if (packet->flags & PACKET_CONGESTED)
			bucket->ingress_ecn_bytes += bytes;
	}
}

/* The same for both directions, and whichever end is this host's. */
INLINE void sketch_flow(struct bucket *bucket, u64 ends)
{
	u64 flow = ends * GOLDEN_RATIO;
	bucket->flows[flow >> 62] |= 1U << (flow >> 57 & 31);
}

INLINE void count_frame(struct __sk_buff *skb, const bool ingress)
{
	u32 index = LIKELY(state.links[0].ifindex == skb->ifindex) ? 0 : find_link(skb->ifindex);
	if (index >= MAX_LINKS)
		return;
	struct link *link = &state.links[index];
	bool in_tunnel = index >= MAX_PORTS;
	struct packet packet = {};
	parse_frame(skb, link->header_bytes, &packet);

	struct crossing crossing = { .port = index, .bucket = NO_BUCKET, .epoch = epoch_now() };
	if (state.armed) {
		u64 start_ns = SHARED(state.start_ns), now_ns = bpf_ktime_get_ns();
		crossing.now = now_ns >> 10;
		if (LIKELY(now_ns - start_ns < state.end_ns - start_ns))
			crossing.bucket = (now_ns - start_ns) * state.reciprocal >> RECIPROCAL_SHIFT & state.bucket_mask;
	} else if (!packet.flags || (!in_tunnel && !site_of(routed_peer_of(&packet, ingress)))) {
		return;
	}
	crossing.segments = segments_of(skb, &packet);
	crossing.bytes = wire_bytes(skb, &packet, crossing.segments, stripped_tag_bytes(skb));

	u64 source = scramble(fold_address(packet.source) ^ packet.ports.source * GOLDEN_RATIO);
	u64 destination = scramble(fold_address(packet.destination) ^ packet.ports.destination * GOLDEN_RATIO);
	u64 ends = source + destination + packet.protocol;
	/* A forwarded segment is seen twice, and is no retransmit: its peer differs, so it is in two flows. */
	crossing.flow_hash = ((ends + 2 * (ingress ? source : destination)) ^ state.seed) * GOLDEN_RATIO;
	bool has_flow = packet.flags & PACKET_FLOW;
	if (UNLIKELY(packet.flags & PACKET_FRAGMENT)) {
		crossing.key = has_flow ? receipt_key(skb, &packet, ingress) : 0;
		has_flow = join_fragments(&packet, &crossing);
	}
	struct flow *flow = has_flow ? find_flow(crossing.flow_hash) : 0;
	if (LIKELY(flow)) {
		crossing.site = flow->site;
	} else if (packet.flags) {
		crossing.site = in_tunnel ? 0 : site_of(routed_peer_of(&packet, ingress));
		if (has_flow) {
			admit_flow(crossing.flow_hash, crossing.site);
			flow = find_flow(crossing.flow_hash);
		}
	}

	if (!ingress && UNLIKELY(state.ifbs[0]) && passes_again(flow, skb->ingress_ifindex))
		return;

	struct bucket *bucket;
	if (LIKELY(!in_tunnel)) {
		bucket = port_bucket(crossing.epoch, index, crossing.bucket);
		count_for_port(skb, &packet, &crossing, bucket, ingress);
		if (UNLIKELY(!packet.flags ||
			     (state.has_tunnels && note_sealed(skb, &packet, index, crossing.site, ingress))))
			return;
	} else {
		if (ingress)
			learn_carrier(skb, flow);
		if (!flow || !flow->carrier_bytes)
			return;
		crossing.port = flow->carrier_port;
		crossing.site = flow->site;
		crossing.bytes = sealed_bytes(skb, packet.header_bytes, crossing.segments, flow->carrier_bytes, link->mtu_bytes);
		bucket = port_bucket(crossing.epoch, crossing.port, crossing.bucket);
	}
	u32 behind = charge(skb, &packet, flow, &crossing, ingress);
	if (!bucket)
		return;
	if (LIKELY(packet.flags & PACKET_FLOW))
		sketch_flow(bucket, ends);
	if (UNLIKELY(in_tunnel) && ingress)
		bucket->ingress_flags |= packet.flags;
	if (UNLIKELY(behind))
		*(ingress ? &bucket->ingress_retransmit_bytes : &bucket->egress_retransmit_bytes) +=
			retransmitted_bytes(skb, &packet, behind, crossing.bytes);
}
