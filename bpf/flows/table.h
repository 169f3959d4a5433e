/* The flow table: an entry for both directions of each flow that crosses a port, shared by all CPUs. */
#pragma once

#include "accounts.h"

#define FLOW_SET_BITS 15
#define FLOW_WAYS 4
/* A flow that has been silent for this many epochs gives way to any other. */
#define IDLE_EPOCHS 256
#define ACCOUNT_BITS 0xfffU
#define FRAGMENT_BITS 10

struct flow {
	u32 tag;
	/* Its owner's key in `sockets`, or 0. */
	u32 socket;
	/* Ingress, then egress: the epoch and the port for which it has an account, and that account. */
	u32 stamps[2];
	/* What loss.h expects next. */
	u64 arrivals;
	/* 0 until it has sent any. */
	u32 sent_sequence;
	/* Stops growing at HEAVY_BYTES. */
	u32 carried_bytes;
	/* Of its last TCP packet in: the time in units of 1,024 ns, and how many there were. */
	u32 arrived_at;
	u32 arrived;
	u16 site;
	/* When a receipt last named its socket. */
	u16 evidence_epoch;
	/* The low byte of the seed. */
	u8 generation;
	/* Left for it in this epoch. */
	u8 receipts;
	/* Inside WireGuard: the port that carries it, and what each packet gains on the way. 0 until that is known. */
	u8 carrier_bytes, carrier_port : 4;
	/* A packet of it has come to the port's egress other than from an ifb device. */
	u8 left_directly : 1;
};

struct flow_set {
	struct flow ways[FLOW_WAYS];
};
SHARED_ARRAY(flows, struct flow_set, 1 << FLOW_SET_BITS);

/* Later fragments have no ports, so the first leaves its flow and its receipt's key here. */
struct fragment {
	u64 check, flow_hash, key;
};
SHARED_ARRAY(fragments, struct fragment, 1 << FRAGMENT_BITS);

INLINE u32 stamp_of(u32 epoch, u32 port)
{
	return epoch << 16 | port << 12;
}

INLINE u32 tag_of(u64 hash)
{
	return (u32)(hash >> 16) | 1;
}

INLINE struct flow *find_flow(u64 hash)
{
	struct flow_set *set = element(&flows, hash >> (64 - FLOW_SET_BITS));
	if (!set)
		return 0;
#pragma unroll
	for (int way = 0; way < FLOW_WAYS; way++)
		if (LIKELY(set->ways[way].tag == tag_of(hash)))
			return &set->ways[way];
	return 0;
}

/* A scan's flows carry the least, so they push out each other. */
VERIFIED_ONCE int worth_of(struct flow *flow)
{
	if (!flow || !flow->tag || flow->generation != (u8)state.seed)
		return 0;
	u32 now = epoch_now();
	if ((u16)(now - (flow->stamps[0] >> 16)) > IDLE_EPOCHS && (u16)(now - (flow->stamps[1] >> 16)) > IDLE_EPOCHS)
		return 1;
	return 2 + flow->carried_bytes;
}

/* A full set forgets a flow, which can hide its loss but cannot invent any. */
VERIFIED_ONCE int admit_flow(u64 hash, u32 site)
{
	struct flow_set *set = element(&flows, hash >> (64 - FLOW_SET_BITS));
	if (!set)
		return 0;
	struct flow *least = &set->ways[0];
	u32 least_worth = worth_of(least);
#pragma unroll
	for (int way = 1; way < FLOW_WAYS; way++) {
		u32 worth = least_worth ? worth_of(&set->ways[way]) : 0;
		if (worth < least_worth) {
			least = &set->ways[way];
			least_worth = worth;
		}
	}
	*least = (struct flow){ .site = site, .generation = state.seed };
	*(volatile u32 *)&least->tag = tag_of(hash);
	return 0;
}

INLINE void bind_flow(struct flow *flow, u32 socket, u32 epoch)
{
	flow->evidence_epoch = epoch;
	if (UNLIKELY(flow->socket != socket)) {
		flow->socket = socket;
		SHARED(flow->stamps) = 0;
	}
}

/* Finds the account of a flow, which may be null, for an epoch. */
VERIFIED_ONCE int open_account(struct flow *flow, struct packet *packet, u32 stamp, u32 site, bool ingress)
{
	if (!packet)
		return 0;
	/* A TCP connection keeps its socket. Other flows' addresses may pass to another with no sign. */
	if (flow && !(packet->flags & PACKET_TCP) && flow->evidence_epoch != stamp >> 16)
		flow->socket = 0;
	struct claim claim = {
		.identity = { .peer = peer_of(packet, ingress), .site = site, .port = stamp >> 12 & 15 },
		.socket = flow ? flow->socket : 0,
		.epoch = stamp >> 16,
		.weight = flow ? weight_of(flow->carried_bytes) : LIGHT,
	};
	u32 wanted = claim.socket, account = find_account(&claim) & ACCOUNT_BITS;
	/* A socket hook on another CPU may have named the owner meanwhile. */
	if (flow && *(volatile u32 *)&flow->socket == wanted) {
		flow->socket = claim.socket;
		flow->receipts = 0;
		*(ingress ? &flow->stamps[0] : &flow->stamps[1]) = stamp | account;
	}
	return account | (claim.socket ? 0 : ACCOUNT_BITS + 1);
}
