/*
 * Follows each TCP flow's sequence and IPv4 IDs, and leaves a sign wherever a packet is not the one that was due.
 * What a sign means is for agent/loss/ to judge, since a later packet can undo it.
 */
#pragma once

#include "../include/wire.h"
#include "table.h"
#include "window.h"

/* TCP's largest window. No sender goes further back. */
#define MAX_BEHIND (1U << 30)
#define TIMESTAMP_OPTION 0x0101080a
#define CAS_ATTEMPTS 4

enum id_limit {
	/* An ID that is further from the one due belongs to no count. */
	MAX_ID_GAP = 8192,
	/* After this many such IDs, a flow's are ignored. */
	MAX_WILD_IDS = 4,
};

/* The low 16 bits of a flow's `arrivals`. Above them are the ID that is due, and the highest sequence. */
enum { HAS_SEQUENCE = 1, HAS_ID = 2, NUMBERED = 4, UNNUMBERED = 8, WILD_ID = 16 };

struct sign {
	/* Written last, and never 0. */
	u32 flow;
	u32 account;
	/* In units of 1,024 ns, which wrap: this packet, and the flow's one before. */
	u32 at, previous_at;
	u32 sequence, highest, payload_bytes, segments;
	/* Where the flow's IDs are followed: this packet's, and how far it is ahead of the one due. */
	u32 has_id, id;
	s32 id_gap;
	/* The sender's TCP timestamp, or 0. */
	u32 timestamp;
	u32 hops, arrived;
};
SHARED_ARRAY(signs, struct sign, SIGNS);

/* How far below the highest sequence a segment starts. A SYN starts a new connection. */
INLINE u32 bytes_behind(u32 highest, const struct packet *packet)
{
	u32 behind = highest - packet->sequence;
	return packet->payload_bytes && behind <= MAX_BEHIND && !(packet->tcp_flags & TCP_SYN) ? behind : 0;
}

/* Some stacks send the last byte again as a keep-alive or a window probe. */
INLINE bool is_probe(u32 behind, const struct packet *packet)
{
	return behind == 1 && packet->payload_bytes == 1;
}

INLINE u32 end_of(const struct packet *packet)
{
	return packet->sequence + packet->payload_bytes + !!(packet->tcp_flags & TCP_SYN);
}

/* Returns how many of its bytes were sent before. */
INLINE u32 follow_departure(struct flow *flow, const struct packet *packet)
{
	if (!packet->payload_bytes && !(packet->tcp_flags & TCP_SYN))
		return 0;
	u32 behind = flow->sent_sequence ? bytes_behind(flow->sent_sequence, packet) : 0;
	if (!behind || behind < packet->payload_bytes)
		flow->sent_sequence = end_of(packet);
	return is_probe(behind, packet) ? 0 : behind;
}

/* The low 32 bits of `arrivals` after a packet. It notes in `sign` what the packet's ID says. */
VERIFIED_ONCE u64 follow_id(u32 before, struct packet *packet, struct sign *sign)
{
	if (!packet || !sign)
		return before;
	u32 flags = (u16)before, next = (u16)(packet->id + sign->segments) << 16;
	s32 gap = (s16)(packet->id - (before >> 16));
	sign->has_id = sign->id_gap = 0;
	if (!(packet->flags & PACKET_IPV4) || flags & UNNUMBERED)
		return flags | UNNUMBERED;
	/* These come from no connection's own count: a SYN-ACK, a reset, and a closed socket's last acknowledgement. */
	if ((packet->tcp_flags & (TCP_SYN | TCP_ACK)) == (TCP_SYN | TCP_ACK) || packet->tcp_flags & TCP_RESET ||
	    (!packet->id && !packet->payload_bytes && gap))
		return before;
	if (!(flags & HAS_ID))
		return next | flags | HAS_ID;
	sign->has_id = true;
	sign->id_gap = gap;
	if (!gap)
		return next | flags | NUMBERED;
	bool repeated = gap == -(s32)sign->segments;
	if (!repeated && gap > -MAX_ID_GAP && gap < MAX_ID_GAP)
		return gap > 0 ? next | flags : before;
	flags += WILD_ID;
	return flags / WILD_ID < MAX_WILD_IDS ? next | flags : flags | UNNUMBERED;
}

VERIFIED_ONCE int leave_sign(struct __sk_buff *skb, struct packet *packet, struct sign *sign)
{
	struct {
		u32 kinds, value;
	} option;
	if (!packet || !sign)
		return 0;
	u32 options_at = packet->transport_at + 20;
	if (packet->header_bytes >= options_at + 12 && LOAD(skb, options_at, option) &&
	    option.kinds == bpf_htonl(TIMESTAMP_OPTION))
		sign->timestamp = bpf_ntohl(option.value) ?: 1;
	struct sign *kept = element(&signs, take_place(&state.signs, SIGNS, SIGNS - 1024));
	if (!kept)
		return 0;
	u32 flow = sign->flow;
	sign->flow = 0;
	*kept = *sign;
	__sync_lock_test_and_set(&kept->flow, flow);
	return 0;
}

/* `amounts` is whether the window is open, above the account, above the number of segments. */
VERIFIED_ONCE int follow_surprise(struct __sk_buff *skb, struct packet *packet, struct flow *flow, u32 amounts, u32 now)
{
	if (!packet || !flow)
		return 0;
	struct sign sign = {
		.flow = flow->tag,
		.account = amounts >> 16 & ACCOUNT_BITS,
		.at = now,
		.previous_at = flow->arrived_at,
		.sequence = packet->sequence,
		.payload_bytes = packet->payload_bytes,
		.segments = (u16)amounts,
		.id = packet->id,
		.hops = packet->hops,
		.arrived = flow->arrived,
	};
	bool opens = packet->tcp_flags & TCP_SYN;
	u32 before, after, behind;
	/* Two CPUs that overwrote each other's ID would make a gap where there was none. */
	for (int attempt = 0; attempt < CAS_ATTEMPTS; attempt++) {
		u64 seen = SHARED(flow->arrivals);
		before = opens ? 0 : seen;
		sign.highest = before & HAS_SEQUENCE ? seen >> 32 : packet->sequence;
		behind = bytes_behind(sign.highest, packet);
		after = follow_id(before, packet, &sign) | HAS_SEQUENCE;
		u64 highest = opens || behind < packet->payload_bytes ? end_of(packet) : sign.highest;
		if (__sync_val_compare_and_swap(&flow->arrivals, seen, highest << 32 | after) == seen)
			break;
	}
	u32 learnt = after & ~before;
	if (learnt & NUMBERED)
		record(ENTRY_NUMBERED, sign.account, 0, 0);
	if (learnt & UNNUMBERED || (learnt & HAS_ID && !opens && amounts >> 31))
		record(ENTRY_UNSURE, sign.account, 0, 0);
	if (is_probe(behind, packet))
		behind = sign.payload_bytes = 0;
	if (sign.id_gap || (sign.payload_bytes && sign.sequence != sign.highest))
		leave_sign(skb, packet, &sign);
	return behind;
}

/* Returns how many of its bytes lie below the highest sequence. */
INLINE u32 follow_arrival(struct __sk_buff *skb, struct packet *packet, struct flow *flow, u32 account, u32 segments,
			  u32 now, bool in_window)
{
	u64 seen = SHARED(flow->arrivals), moved = (u64)packet->payload_bytes << 32;
	bool due = seen >> 32 == packet->sequence && !(packet->tcp_flags & TCP_SYN);
	u32 behind = 0;
	if (due && seen & UNNUMBERED) {
		SHARED(flow->arrivals) = seen + moved;
	} else {
		u64 next = ((seen & ~0xffff0000ULL) | (u32)(u16)(packet->id + segments) << 16) + moved;
		if (UNLIKELY(!due || !(seen & NUMBERED) || (u16)(seen >> 16) != packet->id ||
			     __sync_val_compare_and_swap(&flow->arrivals, seen, next) != seen))
			behind = follow_surprise(skb, packet, flow, (u32)in_window << 31 | account << 16 | (u16)segments, now);
	}
	flow->arrived_at = now;
	flow->arrived += segments;
	return behind;
}
