/* The highest sequence number of each direction of each TCP flow, shared by all CPUs. */
#pragma once

#include "../include/wire.h"

#define SEQUENCE_SET_BITS 15
#define SEQUENCE_WAYS 4
/* TCP's largest window. No sender goes further back. */
#define MAX_BEHIND (1U << 30)

/* A way is one word, the flow's tag above its highest sequence, so it needs no lock. Arming clears them. */
struct sequence_set {
	u64 ways[SEQUENCE_WAYS];
};
SHARED_ARRAY(sequences, struct sequence_set, 1 << SEQUENCE_SET_BITS);

/* Records a segment, and returns how far below the flow's highest sequence it starts. */
INLINE u32 advance_sequence(u64 hash, const struct packet *packet)
{
	struct sequence_set *set = element(&sequences, hash >> (64 - SEQUENCE_SET_BITS));
	if (!set)
		return 0;
	u32 tag = (u32)(hash >> 16) | 1;
	u64 *way, seen;
#pragma unroll
	for (int i = 0; i < SEQUENCE_WAYS; i++) {
		way = &set->ways[i];
		seen = SHARED(*way);
		if (LIKELY(seen >> 32 == tag))
			goto known;
		if (!seen)
			goto unknown;
	}
	/* A full set forgets a flow, which can hide a retransmit but cannot invent one. */
	way = &set->ways[(hash >> 40) % SEQUENCE_WAYS];
unknown:
	/* A SYN takes no room, so a flood of them evicts nothing. */
	if (!(packet->flags & PACKET_SYN))
		SHARED(*way) = (u64)tag << 32 | (u32)(packet->sequence + packet->payload_bytes);
	return 0;

known:;
	u32 end = packet->sequence + packet->payload_bytes;
	u32 behind = (u32)seen - packet->sequence;
	/* A SYN starts a new connection on the same ports. */
	if (LIKELY(!behind || behind > MAX_BEHIND || packet->flags & PACKET_SYN)) {
		SHARED(*way) = (u64)tag << 32 | end;
		return 0;
	}
	if (behind < packet->payload_bytes)
		SHARED(*way) = (u64)tag << 32 | end;
	/* Some stacks send the last byte again as a keep-alive or a window probe. Nothing was lost. */
	return behind == 1 && packet->payload_bytes == 1 ? 0 : behind;
}

/* Offload can join old segments and new ones in one packet. Only the old ones are retransmits. */
INLINE u32 retransmitted_bytes(struct __sk_buff *skb, const struct packet *packet, u32 behind, u32 bytes)
{
	u32 segment_bytes = skb->gso_size;
	if (!segment_bytes)
		return bytes;
	u32 segments = divide_up(behind, segment_bytes);
	if (segments * segment_bytes >= packet->payload_bytes)
		return bytes;
	return segments * (segment_bytes + segment_header_bytes(packet) + stripped_tag_bytes(skb));
}
