/* The general parser. It copies each header out, so it reads packets that are not linear without changing them. */
#pragma once

#include "headers.h"

#define MAX_VLAN_TAGS 3
#define MAX_EXTENSION_HEADERS 8
#define OPTION_JUMBO 0xc2
#define VXLAN_HAS_ID 0x08
#define GENEVE_ETHERNET 0x6558
#define TUNNEL_HEADER_BYTES 8

#define LOAD(skb, offset, into) (bpf_skb_load_bytes(skb, offset, &(into), sizeof(into)) == 0)

/* Where the IP header starts, or -1 where the frame holds something else. */
VERIFIED_ONCE int skip_ethernet(struct __sk_buff *skb, u32 offset)
{
	offset += ETHERNET_BYTES;
	for (int tags = 0; tags <= MAX_VLAN_TAGS; tags++, offset += VLAN_TAG_BYTES) {
		u16 type;
		if (!LOAD(skb, offset - sizeof(type), type))
			break;
		if (type == bpf_htons(TYPE_IPV4) || type == bpf_htons(TYPE_IPV6))
			return offset;
		if (type != bpf_htons(TYPE_VLAN) && type != bpf_htons(TYPE_QINQ) && type != bpf_htons(TYPE_OLD_QINQ))
			break;
	}
	return -1;
}

/* Steps over one IPv6 extension header. Returns its length, 0 where there is none, or -1 where no header follows. */
VERIFIED_ONCE int skip_extension(struct __sk_buff *skb, u32 offset, struct packet *packet)
{
	if (!packet)
		return -1;
	u32 kind = packet->protocol;
	if (kind != PROTOCOL_HOP_BY_HOP && kind != PROTOCOL_ROUTING && kind != PROTOCOL_FRAGMENT &&
	    kind != PROTOCOL_AUTHENTICATION && kind != PROTOCOL_DESTINATION)
		return 0;

	u8 header[8] __attribute__((aligned(4)));
	if (!LOAD(skb, offset, header))
		return -1;
	packet->protocol = header[0];
	if (kind == PROTOCOL_FRAGMENT) {
		note_fragment(packet, *(u32 *)&header[4]);
		return header[2] || header[3] >> 3 ? -1 : 8;
	}
	if (kind == PROTOCOL_AUTHENTICATION)
		return (header[1] + 2) * 4;
	if (kind == PROTOCOL_HOP_BY_HOP && header[2] == OPTION_JUMBO)
		packet->flags |= PACKET_JUMBO;
	return (header[1] + 1) * 8;
}

VERIFIED_ONCE int parse_transport(struct __sk_buff *skb, u32 offset, u32 end, struct packet *packet)
{
	struct tcp_header tcp;
	struct ports ports = {};
	if (!packet)
		return 0;
	if (packet->protocol == PROTOCOL_TCP) {
		if (LOAD(skb, offset, tcp))
			read_tcp(&tcp, offset, end, packet);
	} else if (packet->protocol == PROTOCOL_UDP || packet->protocol == PROTOCOL_SCTP) {
		if (LOAD(skb, offset, ports))
			read_ports(&ports, offset, packet->protocol == PROTOCOL_UDP ? UDP_BYTES : 12, end, packet);
	} else {
		read_ports(&ports, offset, 0, end, packet);
	}
	return 0;
}

/* Reads one IP header and its transport header as far as they can be read. It changes nothing where none can. */
VERIFIED_ONCE int parse_ip(struct __sk_buff *skb, u32 offset, struct packet *packet)
{
	union {
		struct ipv4_header v4;
		struct ipv6_header v6;
	} ip;
	if (!packet || !LOAD(skb, offset, ip.v4))
		return 0;

	u32 version = ip.v4.version_and_words >> 4, words = ip.v4.version_and_words & 15;
	if (version == 4 && words >= 5) {
		u32 end = read_ipv4(skb, &ip.v4, offset, packet);
		if (ip.v4.fragment & bpf_htons(IPV4_FRAGMENT_OFFSET | IPV4_MORE_FRAGMENTS))
			note_fragment(packet, packet->id);
		if (ip.v4.fragment & bpf_htons(IPV4_FRAGMENT_OFFSET))
			return 0;
		return parse_transport(skb, offset + words * 4, end, packet);
	}
	if (version != 6 || !LOAD(skb, offset, ip.v6))
		return 0;

	u32 end = read_ipv6(skb, &ip.v6, offset, packet);
	offset += sizeof(ip.v6);
	for (int headers = 0; headers <= MAX_EXTENSION_HEADERS; headers++) {
		int bytes = skip_extension(skb, offset, packet);
		if (bytes < 0)
			break;
		if (bytes == 0)
			return parse_transport(skb, offset, end, packet);
		offset += bytes;
	}
	return 0;
}

/* Where the IP header inside a tunnel starts, or -1. */
VERIFIED_ONCE int find_inner_ip(struct __sk_buff *skb, struct packet *outer)
{
	if (!outer || !(outer->flags & PACKET_FLOW))
		return -1;
	u32 offset = outer->header_bytes;
	if (outer->protocol == PROTOCOL_IPV4 || outer->protocol == PROTOCOL_IPV6)
		return offset;

	struct {
		u8 first, second;
		u16 type;
	} tunnel;
	if (outer->protocol != PROTOCOL_UDP || !is_tunnel_port(outer->ports.destination) || !LOAD(skb, offset, tunnel))
		return -1;
	offset += TUNNEL_HEADER_BYTES;
	if (outer->ports.destination != bpf_htons(PORT_GENEVE))
		return tunnel.first & VXLAN_HAS_ID ? skip_ethernet(skb, offset) : -1;

	/* Geneve starts with a version of 0, and the length of its options in words. */
	if (tunnel.first >> 6)
		return -1;
	offset += tunnel.first * 4;
	if (tunnel.type == bpf_htons(GENEVE_ETHERNET))
		return skip_ethernet(skb, offset);
	return tunnel.type == bpf_htons(TYPE_IPV4) || tunnel.type == bpf_htons(TYPE_IPV6) ? offset : -1;
}

/* Fills a zeroed packet. Its flags stay 0 where it is not IP. */
VERIFIED_ONCE int parse_any(struct __sk_buff *skb, u32 link_bytes, struct packet *packet)
{
	int offset = link_bytes ? skip_ethernet(skb, 0) : 0;
	if (!packet || offset < 0)
		return 0;
	parse_ip(skb, offset, packet);

	offset = find_inner_ip(skb, packet);
	if (offset < 0)
		return 0;
	packet->outer.source = packet->source;
	packet->outer.destination = packet->destination;
	u16 outer_flags = packet->flags;
	packet->flags = 0;
	parse_ip(skb, offset, packet);
	if (packet->flags)
		packet->flags |= PACKET_TUNNELLED | (outer_flags & (PACKET_CONGESTED | PACKET_JUMBO | PACKET_FRAGMENT));
	else
		packet->flags = outer_flags;
	return 0;
}
