/* Reads a packet's headers: in place for plain TCP and UDP, and through the general parser for all else. */
#pragma once

#include "parse-any.h"

INLINE bool parse_plain_transport(void *header, void *linear_end, u32 offset, u32 end, struct packet *packet)
{
	struct tcp_header *tcp = header;
	if (LIKELY(packet->protocol == PROTOCOL_TCP)) {
		if (UNLIKELY((void *)(tcp + 1) > linear_end))
			return false;
		read_tcp(tcp, offset, end, packet);
		return true;
	}
	if (packet->protocol != PROTOCOL_UDP || header + UDP_BYTES > linear_end || is_tunnel_port(tcp->ports.destination))
		return false;
	read_ports(&tcp->ports, offset, UDP_BYTES, end, packet);
	return true;
}

INLINE bool parse_plain(struct __sk_buff *skb, const u32 link_bytes, struct packet *packet)
{
	void *start = (void *)(long)skb->data + link_bytes, *linear_end = (void *)(long)skb->data_end;
	struct ipv4_header *v4 = start;
	struct ipv6_header *v6 = start;
	if (UNLIKELY((void *)(v4 + 1) > linear_end))
		return false;

	u16 *type = start - sizeof(*type);
	if (v4->version_and_words == 0x45 && (!link_bytes || *type == bpf_htons(TYPE_IPV4))) {
		if (UNLIKELY(v4->fragment & bpf_htons(IPV4_FRAGMENT_OFFSET | IPV4_MORE_FRAGMENTS)))
			return false;
		u32 end = read_ipv4(skb, v4, link_bytes, packet);
		return parse_plain_transport(v4 + 1, linear_end, link_bytes + sizeof(*v4), end, packet);
	}
	if (v4->version_and_words >> 4 == 6 && (!link_bytes || *type == bpf_htons(TYPE_IPV6))) {
		if (UNLIKELY((void *)(v6 + 1) > linear_end))
			return false;
		u32 end = read_ipv6(skb, v6, link_bytes, packet);
		return parse_plain_transport(v6 + 1, linear_end, link_bytes + sizeof(*v6), end, packet);
	}
	return false;
}

/* At a tc hook. `link_bytes` is ETHERNET_BYTES, or 0 for a device with no link header. `packet` starts zeroed. */
INLINE void parse_frame(struct __sk_buff *skb, u32 link_bytes, struct packet *packet)
{
	if (UNLIKELY(!link_bytes || !parse_plain(skb, ETHERNET_BYTES, packet)))
		parse_any(skb, link_bytes, packet);
}

/* At a cgroup hook, where the data starts with the IP header. */
INLINE void parse_datagram(struct __sk_buff *skb, struct packet *packet)
{
	if (UNLIKELY(!parse_plain(skb, 0, packet)))
		parse_any(skb, 0, packet);
}

INLINE struct address peer_of(const struct packet *packet, const bool ingress)
{
	return ingress ? packet->source : packet->destination;
}

/* The peer as the network sees it. */
INLINE struct address routed_peer_of(const struct packet *packet, const bool ingress)
{
	if (UNLIKELY(packet->flags & PACKET_TUNNELLED))
		return ingress ? packet->outer.source : packet->outer.destination;
	return peer_of(packet, ingress);
}
