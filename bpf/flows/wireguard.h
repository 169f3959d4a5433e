/*
 * WireGuard hides a packet's headers from the port, so its flows are followed on the WireGuard device. The kernel
 * decrypts a packet where it lies, so its address in memory is the evidence that it came in through a port.
 */
#pragma once

#include "../include/wire.h"
#include "table.h"

#define SEALED_BITS 10
#define WIREGUARD_DATA 4
/* Its header and its authentication tag. */
#define WIREGUARD_BYTES 32
#define WIREGUARD_BLOCK 16

struct carrier {
	u64 packet;
	u16 site;
	u8 port, added_bytes;
};
SHARED_ARRAY(carriers, struct carrier, 1 << SEALED_BITS);
PER_CPU_ARRAY(scratch, u64, 1);

/* The verifier allows no arithmetic on the pointer, until it has been through a map. */
INLINE u64 address_of(struct __sk_buff *skb)
{
	u64 *word = element(&scratch, 0);
	if (!word)
		return 0;
	SHARED(*word) = (u64)skb;
	return SHARED(*word);
}

INLINE struct carrier *carrier_of(u64 address)
{
	return element(&carriers, address * GOLDEN_RATIO >> (64 - SEALED_BITS));
}

/* At a port. Says whether the packet is WireGuard's, and remembers one that comes in. */
VERIFIED_ONCE int note_sealed(struct __sk_buff *skb, struct packet *packet, u32 port, u32 site, bool ingress)
{
	u32 type;
	if (!packet || packet->protocol != PROTOCOL_UDP || packet->payload_bytes < WIREGUARD_BYTES ||
	    !LOAD(skb, packet->header_bytes, type) || type != WIREGUARD_DATA)
		return false;
	u64 address = address_of(skb);
	struct carrier *carrier = ingress ? carrier_of(address) : 0;
	if (carrier)
		*carrier = (struct carrier){ address, site, port, packet->header_bytes + stripped_tag_bytes(skb) + WIREGUARD_BYTES };
	return true;
}

/* At the WireGuard device. A flow learns its port and site from any of its packets that came in through one. */
VERIFIED_ONCE int learn_carrier(struct __sk_buff *skb, struct flow *flow)
{
	u64 address = address_of(skb);
	struct carrier *carrier = carrier_of(address);
	if (!flow || !carrier || carrier->packet != address)
		return 0;
	carrier->packet = 0;
	if (flow->site != carrier->site)
		SHARED(flow->stamps) = 0;
	flow->site = carrier->site;
	flow->carrier_port = carrier->port;
	flow->carrier_bytes = carrier->added_bytes;
	return 0;
}

INLINE u32 padded(u32 bytes, u32 mtu_bytes)
{
	u32 whole = divide_up(bytes, WIREGUARD_BLOCK) * WIREGUARD_BLOCK;
	return whole <= mtu_bytes ? whole : bytes > mtu_bytes ? bytes : mtu_bytes;
}

/* What the port carries for a packet of the WireGuard device. */
VERIFIED_ONCE int sealed_bytes(struct __sk_buff *skb, u32 header_bytes, u32 segments, u32 added_bytes, u32 mtu_bytes)
{
	u32 segment_bytes = skb->gso_size, full = segments - 1;
	return full * padded(header_bytes + segment_bytes, mtu_bytes) + padded(skb->len - full * segment_bytes, mtu_bytes) +
	       segments * added_bytes;
}
