/* The protocols' headers, and what is learnt from them. */
#pragma once

#include "base.h"

#define ETHERNET_BYTES 14
#define VLAN_TAG_BYTES 4
#define UDP_BYTES 8

enum { TYPE_IPV4 = 0x0800, TYPE_IPV6 = 0x86dd, TYPE_VLAN = 0x8100, TYPE_QINQ = 0x88a8, TYPE_OLD_QINQ = 0x9100 };
enum {
	PROTOCOL_HOP_BY_HOP = 0,
	PROTOCOL_IPV4 = 4,
	PROTOCOL_TCP = 6,
	PROTOCOL_UDP = 17,
	PROTOCOL_IPV6 = 41,
	PROTOCOL_ROUTING = 43,
	PROTOCOL_FRAGMENT = 44,
	PROTOCOL_AUTHENTICATION = 51,
	PROTOCOL_DESTINATION = 60,
	PROTOCOL_SCTP = 132,
};
/* 8472 is Linux's default, which Flannel and Cilium keep. */
enum { PORT_VXLAN = 4789, PORT_LINUX_VXLAN = 8472, PORT_GENEVE = 6081 };

#define ECN_CONGESTED 3
#define IPV4_FRAGMENT_OFFSET 0x1fff
#define IPV4_MORE_FRAGMENTS 0x2000
#define IPV6_LABEL 0xfffff
enum { TCP_SYN = 0x02, TCP_RESET = 0x04, TCP_ACK = 0x10 };

struct ipv4_header {
	u8 version_and_words, service;
	u16 length, id, fragment;
	u8 ttl, protocol;
	u16 checksum;
	u32 source, destination;
};

struct ipv6_header {
	u8 version_and_class, class_and_label;
	u16 label, payload_length;
	u8 protocol, hops;
	struct address source, destination;
};

struct ports {
	u16 source, destination;
} __attribute__((aligned(4)));

/* The start of a TCP header. */
struct tcp_header {
	struct ports ports;
	u32 sequence, acknowledged;
	u8 words, flags;
	u16 window;
};

enum packet_flags {
	PACKET_IP = 1,
	/* Clear for a later fragment, whose ports are unknown. */
	PACKET_FLOW = 2,
	PACKET_TCP = 4,
	PACKET_IPV4 = 8,
	PACKET_CONGESTED = 16,
	/* It has BIG TCP's hop-by-hop header, which never reaches the wire. */
	PACKET_JUMBO = 32,
	PACKET_FRAGMENT = 64,
	PACKET_TUNNELLED = 128,
};

/* Of the innermost headers, but for `outer`. */
struct packet {
	struct address source, destination;
	/* In network order, and 0 where the protocol has none. */
	struct ports ports;
	/* IPv4's ID, or IPv6's flow label. */
	u32 id;
	u32 sequence, acknowledged;
	u32 payload_bytes;
	/* All that precedes the payload, and so is repeated in each segment. */
	u32 header_bytes;
	u16 transport_at, flags;
	u8 protocol, tcp_flags, hops;
	/* With PACKET_FRAGMENT: the same in each fragment of a datagram. */
	u64 datagram;
	/* With PACKET_TUNNELLED: what the network routes by. */
	struct {
		struct address source, destination;
	} outer;
};

INLINE u64 fold_address(struct address address)
{
	return scramble(address.high) ^ address.low;
}

INLINE void note_fragment(struct packet *packet, u32 id)
{
	packet->flags |= PACKET_FRAGMENT;
	packet->datagram = scramble(scramble(fold_address(packet->source) ^ id) ^ fold_address(packet->destination));
}

INLINE bool is_tunnel_port(u16 port)
{
	return port == bpf_htons(PORT_VXLAN) || port == bpf_htons(PORT_LINUX_VXLAN) || port == bpf_htons(PORT_GENEVE);
}

/* The two readers return where the datagram ends. Ethernet pads short frames, and BIG TCP writes a length of 0. */
INLINE u32 read_ipv4(struct __sk_buff *skb, const struct ipv4_header *ip, u32 offset, struct packet *packet)
{
	packet->source = ipv4_address(ip->source);
	packet->destination = ipv4_address(ip->destination);
	packet->id = bpf_ntohs(ip->id);
	packet->hops = ip->ttl;
	packet->protocol = ip->protocol;
	packet->flags = PACKET_IP | PACKET_IPV4 | ((ip->service & 3) == ECN_CONGESTED ? PACKET_CONGESTED : 0);
	return ip->length ? offset + bpf_ntohs(ip->length) : skb->len;
}

INLINE u32 read_ipv6(struct __sk_buff *skb, const struct ipv6_header *ip, u32 offset, struct packet *packet)
{
	packet->source = ip->source;
	packet->destination = ip->destination;
	packet->id = bpf_ntohl(*(u32 *)ip) & IPV6_LABEL;
	packet->protocol = ip->protocol;
	packet->flags = PACKET_IP | ((ip->class_and_label >> 4 & 3) == ECN_CONGESTED ? PACKET_CONGESTED : 0);
	return ip->payload_length ? offset + sizeof(*ip) + bpf_ntohs(ip->payload_length) : skb->len;
}

INLINE void read_ports(const struct ports *ports, u32 offset, u32 own_bytes, u32 end, struct packet *packet)
{
	s32 payload_bytes = end - offset - own_bytes;
	packet->ports = *ports;
	packet->transport_at = offset;
	packet->header_bytes = offset + own_bytes;
	packet->payload_bytes = payload_bytes > 0 ? payload_bytes : 0;
	packet->flags |= PACKET_FLOW;
}

INLINE void read_tcp(const struct tcp_header *tcp, u32 offset, u32 end, struct packet *packet)
{
	read_ports(&tcp->ports, offset, (tcp->words >> 4) * 4, end, packet);
	packet->sequence = bpf_ntohl(tcp->sequence);
	packet->acknowledged = tcp->acknowledged;
	packet->tcp_flags = tcp->flags;
	packet->flags |= PACKET_TCP;
}
