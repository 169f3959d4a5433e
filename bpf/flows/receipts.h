/*
 * Ties a packet at the port to the same packet at its socket, by what NAT and tunnels leave alone. The hook that sees it
 * first leaves a receipt, and the other takes it, once. A packet that never crosses a port is thus charged to nobody.
 */
#pragma once

#include "table.h"
#include "window.h"

#define RECEIPT_BITS 12
/* For a flow in an epoch. One that has found no owner by then is forwarded, and the rest would be wasted. */
#define MAX_RECEIPTS 255

/* Left by tc for a packet whose flow has no owner yet. */
struct arrival {
	/* The check above the bytes. The check covers the fields below, so two writers at once spoil it. */
	u64 word;
	u64 flow_hash;
	/* With the account that has the bytes for now. */
	u32 stamp;
	u32 bucket;
	struct address peer;
	struct ports ports;
};
SHARED_ARRAY(arrivals, struct arrival, 1 << RECEIPT_BITS);

/* Left by a socket for each packet that it sends: the key's low half above the socket. */
SHARED_ARRAY(departures, u64, 1 << RECEIPT_BITS);

/* The start of any transport but TCP, read as if it were UDP. */
struct datagram_start {
	struct ports ports;
	u16 length, checksum;
	u64 payload;
};

INLINE u64 datagram_key(struct __sk_buff *skb, struct packet *packet, const bool ingress)
{
	u32 at = packet->transport_at & 0x7ff;
	struct datagram_start start = {}, *linear = (void *)(long)skb->data + at;
	/* A short frame's padding is no payload. */
	if (UNLIKELY(packet->header_bytes + packet->payload_bytes < at + sizeof(start)))
		bpf_skb_load_bytes(skb, at, &start, UDP_BYTES);
	else if (LIKELY((void *)(linear + 1) <= (void *)(long)skb->data_end))
		start = *linear;
	else
		(void)LOAD(skb, at, start);
	u64 length = skb->gso_size ? skb->gso_size + UDP_BYTES : bpf_ntohs(start.length);
	if (packet->protocol != PROTOCOL_UDP)
		length = 0;
	/* Empty datagrams with no ID all look alike. The peer's port tells them apart, unless NAT changes it. */
	u64 mark = packet->id || start.payload ? packet->id : ingress ? packet->ports.source : packet->ports.destination;
	return scramble(start.payload) ^ (mark << 32 | length << 8 | packet->protocol);
}

/* It leaves out a TCP packet's length, which offload changes on the way. */
INLINE u64 receipt_key(struct __sk_buff *skb, struct packet *packet, const bool ingress)
{
	if (LIKELY(packet->flags & PACKET_TCP))
		return scramble((u64)packet->acknowledged << 32 | packet->sequence);
	return scramble(datagram_key(skb, packet, ingress));
}

INLINE u32 receipt_place(u64 key)
{
	return key >> (64 - RECEIPT_BITS);
}

INLINE u32 arrival_check(u64 key, u64 flow_hash, u32 stamp, u32 bucket)
{
	return (key ^ flow_hash ^ (flow_hash >> 32) ^ stamp ^ bucket) | 1;
}

/* With no ID, as over IPv6, the datagrams of two flows may have the same key. */
INLINE bool may_look_alike(const struct packet *packet)
{
	return !(packet->flags & PACKET_TCP) && !packet->id;
}

/* For a packet that leaves no receipt, so that its socket does not take that of a look-alike. */
INLINE void void_arrival(u64 key)
{
	struct arrival *arrival = element(&arrivals, receipt_place(key));
	if (arrival && UNLIKELY(arrival->word >> 32 == arrival_check(key, arrival->flow_hash, arrival->stamp, arrival->bucket)))
		SHARED(arrival->word) = 0;
}

/* Fragments, and packets that look the same, add up in one receipt. */
INLINE void leave_arrival(u64 key, u64 flow_hash, u32 stamp, u32 bucket, u32 bytes, const struct packet *packet)
{
	struct arrival *arrival = element(&arrivals, receipt_place(key));
	if (!arrival)
		return;
	u64 check = arrival_check(key, flow_hash, stamp, bucket), word = SHARED(arrival->word);
	if (word >> 32 == check && (u32)word < HEAVY_BYTES &&
	    __sync_val_compare_and_swap(&arrival->word, word, word + bytes) == word)
		return;
	arrival->flow_hash = flow_hash;
	arrival->stamp = stamp;
	arrival->bucket = bucket;
	arrival->peer = packet->source;
	arrival->ports = packet->ports;
	__sync_lock_test_and_set(&arrival->word, check << 32 | bytes);
}

/* Gives the flow its owner, and moves the receipt's bytes to that owner's account. */
VERIFIED_ONCE int redeem(u64 key, u32 socket)
{
	struct arrival *arrival = element(&arrivals, receipt_place(key));
	if (!arrival)
		return 0;
	u64 word = SHARED(arrival->word), flow_hash = arrival->flow_hash;
	u32 stamp = arrival->stamp, bucket = arrival->bucket, epoch = epoch_now();
	struct claim claim = { .identity = { .peer = arrival->peer, .port = stamp >> 12 & 15 }, .socket = socket };
	if (word >> 32 != arrival_check(key, flow_hash, stamp, bucket) || (u16)(epoch - (stamp >> 16)) > 1 ||
	    __sync_val_compare_and_swap(&arrival->word, word, 0) != word)
		return 0;
	struct flow *flow = find_flow(flow_hash);
	if (!flow)
		return 0;
	bind_flow(flow, socket, epoch);
	claim.identity.site = flow->site;
	claim.epoch = (u16)epoch;
	claim.weight = weight_of(flow->carried_bytes);
	u32 bytes = word, account = find_account(&claim) & ACCOUNT_BITS;
	flow->stamps[0] = stamp_of(epoch, stamp >> 12 & 15) | account;

	struct account_total *total = element(&account_totals, account);
	if (total && flow->site && state.keeps_ledger)
		__sync_fetch_and_add(&total->bytes[0], bytes);
	if (bucket != NO_BUCKET && state.armed) {
		record(ENTRY_MOVED, stamp & ACCOUNT_BITS, bucket, bytes);
		record(ENTRY_INGRESS, account, bucket, bytes);
	}
	return 0;
}

/* The receipt that a port left for the packet, or null. */
INLINE struct arrival *arrival_of(struct packet *packet, u64 key)
{
	struct arrival *arrival = element(&arrivals, receipt_place(key));
	if (!arrival || LIKELY(arrival->word >> 32 != arrival_check(key, arrival->flow_hash, arrival->stamp, arrival->bucket)))
		return 0;
	/* A look-alike from within the host. NAT leaves at least one of the ports as it was. */
	if (may_look_alike(packet) && arrival->ports.source != packet->ports.source &&
	    arrival->ports.destination != packet->ports.destination)
		return 0;
	return arrival;
}

INLINE void take_arrival(struct __sk_buff *skb, struct packet *packet, u64 key)
{
	if (!arrival_of(packet, key))
		return;
	/* A raw socket sees other sockets' packets, and sees them first. */
	struct bpf_sock *own = skb->sk;
	if (own && (own = bpf_sk_fullsock(own)) && own->type != SOCKET_RAW)
		redeem(key, known_socket(skb, packet->source));
}

INLINE void leave_departure(u64 key, u32 socket)
{
	u64 *departure = element(&departures, receipt_place(key));
	if (departure)
		SHARED(*departure) = key << 32 | socket;
}

/* The socket that sent the packet, or 0. */
INLINE u32 take_departure(u64 key)
{
	u64 *departure = element(&departures, receipt_place(key));
	u64 word = departure ? SHARED(*departure) : 0;
	if (!departure || word >> 32 != (u32)key)
		return 0;
	SHARED(*departure) = 0;
	return word;
}
