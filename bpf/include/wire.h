/* From a packet as the kernel holds it to its bytes on the wire, without preamble and FCS. */
#pragma once

#include "headers.h"

#define JUMBO_HEADER_BYTES 8
#define FRAGMENT_HEADER_BYTES 8

INLINE u32 divide_up(u32 dividend, u32 divisor)
{
	return (dividend + divisor - 1) / divisor;
}

/* The headers of each segment of a GSO or GRO packet. */
INLINE u32 segment_header_bytes(const struct packet *packet)
{
	return packet->header_bytes - (packet->flags & PACKET_JUMBO ? JUMBO_HEADER_BYTES : 0);
}

/* `framing_bytes` is what each segment has on the wire and the packet lacks here. */
INLINE u32 wire_bytes(struct __sk_buff *skb, const struct packet *packet, u32 framing_bytes)
{
	u32 segment_bytes = skb->gso_size;
	if (!segment_bytes)
		return skb->len + framing_bytes;
	u32 payload_bytes = skb->len - packet->header_bytes;
	/* A packet from a virtual machine or a virtio device comes with no count. */
	u32 segments = skb->gso_segs ?: divide_up(payload_bytes, segment_bytes);
	return payload_bytes + segments * (segment_header_bytes(packet) + framing_bytes);
}

/* At a tc hook, the outer VLAN tag may be held beside the frame. */
INLINE u32 stripped_tag_bytes(struct __sk_buff *skb)
{
	return skb->vlan_present * VLAN_TAG_BYTES;
}

/* At a cgroup hook, which sees no link header, and sees a datagram whole where the wire carries fragments. */
INLINE u32 datagram_wire_bytes(struct __sk_buff *skb, const struct packet *packet, u32 link_bytes, u32 mtu_bytes)
{
	if (LIKELY(skb->len <= mtu_bytes || skb->gso_size || packet->flags & PACKET_TCP))
		return wire_bytes(skb, packet, link_bytes);
	bool v4 = is_ipv4(packet->source);
	u32 ip_bytes = v4 ? sizeof(struct ipv4_header) : sizeof(struct ipv6_header);
	u32 repeated_bytes = v4 ? ip_bytes : ip_bytes + FRAGMENT_HEADER_BYTES;
	u32 carried_bytes = skb->len - ip_bytes;
	return carried_bytes + divide_up(carried_bytes, (mtu_bytes - repeated_bytes) & ~7) * (repeated_bytes + link_bytes);
}
