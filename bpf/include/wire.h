/* From a packet as the kernel holds it to its bytes on the wire, without preamble and FCS. */
#pragma once

#include "headers.h"

#define JUMBO_HEADER_BYTES 8

INLINE u32 divide_up(u32 dividend, u32 divisor)
{
	return (dividend + divisor - 1) / divisor;
}

/* The headers of each segment of a GSO or GRO packet. */
INLINE u32 segment_header_bytes(const struct packet *packet)
{
	return packet->header_bytes - (packet->flags & PACKET_JUMBO ? JUMBO_HEADER_BYTES : 0);
}

INLINE u32 segments_of(struct __sk_buff *skb, const struct packet *packet)
{
	u32 segment_bytes = skb->gso_size;
	if (!segment_bytes)
		return 1;
	/* A packet from a virtual machine or a virtio device comes with no count. */
	return skb->gso_segs ?: divide_up(skb->len - packet->header_bytes, segment_bytes);
}

/* `framing_bytes` is what each segment has on the wire and the packet lacks here. */
INLINE u32 wire_bytes(struct __sk_buff *skb, const struct packet *packet, u32 segments, u32 framing_bytes)
{
	if (segments == 1)
		return skb->len + framing_bytes;
	return skb->len - packet->header_bytes + segments * (segment_header_bytes(packet) + framing_bytes);
}

/* At a tc hook, the outer VLAN tag may be held beside the frame. */
INLINE u32 stripped_tag_bytes(struct __sk_buff *skb)
{
	return skb->vlan_present * VLAN_TAG_BYTES;
}

/* Offload can join old segments and new ones in one packet. Only the `behind` bytes at its start are retransmits. */
VERIFIED_ONCE int retransmitted_bytes(struct __sk_buff *skb, struct packet *packet, u32 behind, u32 bytes)
{
	u32 segment_bytes = skb->gso_size;
	if (!packet || !segment_bytes)
		return bytes;
	u32 segments = divide_up(behind, segment_bytes);
	if (segments * segment_bytes >= packet->payload_bytes)
		return bytes;
	return segments * (segment_bytes + segment_header_bytes(packet) + stripped_tag_bytes(skb));
}

VERIFIED_ONCE int retransmitted_segments(struct __sk_buff *skb, u32 behind, u32 segments)
{
	u32 segment_bytes = skb->gso_size, old = segment_bytes ? divide_up(behind, segment_bytes) : 1;
	return old < segments ? old : segments;
}
