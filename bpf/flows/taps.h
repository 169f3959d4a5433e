/*
 * A virtual machine's sockets are in another kernel, so its tap stands in for them: it takes and leaves receipts as a
 * socket does, and the port's hook counts as ever.
 */
#pragma once

#include "receipts.h"

#define DELIVERY_BITS 7
/* The sockets behind /dev/net/tun and /dev/tapN have no address family. */
#define TAP_FAMILY 0

enum tap_limit { MAX_TAPS = 1024, TAP_ADDRESSES = 8 };

struct tap {
	/* Its entry in `sockets`. The cgroup is 0 while the owner is unknown. */
	struct socket socket;
	/* The latest that the guest has sent from. */
	struct address addresses[TAP_ADDRESSES];
	u32 next_address;
	/* The reader found the process that holds it. */
	u8 has_holder;
	/* A macvtap receives what goes to its guest, and a tap sends it. */
	u8 is_macvtap;
};

/* By ifindex. The reader adds and deletes them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_TAPS);
	__type(key, u32);
	__type(value, struct tap);
} taps SEC(".maps");

/* The last frame with a receipt that this CPU gave to a guest, by a hash of its Ethernet destination. */
struct delivery {
	u64 key, flow_hash;
	u32 ifindex, was_flooded;
};
PER_CPU_ARRAY(deliveries, struct delivery, 1 << DELIVERY_BITS);

/* As `known_socket`. It is 0 while the owner is unknown. */
INLINE u32 known_tap(struct tap *tap)
{
	u32 key = tap->socket.cookie, epoch = epoch_now();
	if (UNLIKELY(!tap->socket.cgroup_id))
		return 0;
	if (UNLIKELY(tap->socket.epoch != epoch)) {
		bpf_map_update_elem(&sockets, &key, &tap->socket, BPF_ANY);
		tap->socket.epoch = epoch;
	}
	return key;
}

/* What a guest sends belongs to a socket that was made when the tap was opened, and so has the opener's cgroup. */
INLINE void note_opener(struct __sk_buff *skb, struct tap *tap)
{
	struct bpf_sock *own = skb->sk;
	u64 cgroup_id = own && own->family == TAP_FAMILY ? bpf_skb_cgroup_id(skb) : 0;
	if (!cgroup_id || LIKELY(cgroup_id == tap->socket.cgroup_id))
		return;
	note_lineage(skb, cgroup_id);
	tap->socket.note.creator.uid = bpf_get_socket_uid(skb);
	tap->socket.cgroup_id = cgroup_id;
	tap->socket.epoch = 0;
}

/* 0 where it is not known. The parser leaves IPv6's out, since no port needs it. */
INLINE u8 hops_of(struct __sk_buff *skb, const struct packet *packet)
{
	if (packet->flags & PACKET_IPV4)
		return packet->hops;
	struct ipv6_header ip = {};
	(void)LOAD(skb, packet->transport_at - sizeof(ip), ip);
	return ip.source.low == packet->source.low ? ip.hops : 0;
}

INLINE void note_address(struct __sk_buff *skb, struct tap *tap, const struct packet *packet)
{
#pragma unroll
	for (int at = 0; at < TAP_ADDRESSES; at++)
		if (tap->addresses[at].low == packet->source.low && tap->addresses[at].high == packet->source.high)
			return;
	/* What the guest only forwards has lost some of its time to live. */
	u8 hops = hops_of(skb, packet);
	if (hops == 64 || hops == 128 || hops == 255)
		tap->addresses[tap->next_address++ % TAP_ADDRESSES] = packet->source;
}

/*
 * A bridge gives every guest a frame whose destination it does not know, which makes the frame no guest's. That shows only
 * at the second tap, so the flow is taken back from the first, and the next frame for that destination is left alone.
 */
INLINE void deliver(struct __sk_buff *skb, struct tap *tap, struct packet *packet, u64 key)
{
	u64 destination = 0;
	bpf_skb_load_bytes(skb, 0, &destination, 6);
	struct delivery *last = element(&deliveries, destination * GOLDEN_RATIO >> (64 - DELIVERY_BITS));
	/* The low bit marks broadcast and multicast. */
	if (!last || destination & 1)
		return;
	if (UNLIKELY(last->key == key && last->ifindex != skb->ifindex)) {
		struct flow *flow = last->was_flooded ? 0 : find_flow(last->flow_hash);
		if (flow)
			bind_flow(flow, 0, epoch_now());
		last->was_flooded = true;
		return;
	}
	struct arrival *arrival = arrival_of(packet, key);
	if (LIKELY(!arrival))
		return;
	u32 socket = last->was_flooded ? 0 : known_tap(tap);
	*last = (struct delivery){ key, socket ? arrival->flow_hash : 0, skb->ifindex };
	if (socket)
		redeem(key, socket);
}

/* One program serves both hooks, which halves what the verifier has to do. */
INLINE void at_tap(struct __sk_buff *skb)
{
	struct tap *tap = element(&taps, skb->ifindex);
	if (!tap)
		return;
	bool received = skb->ingress_ifindex == skb->ifindex, to_guest = received == (tap->is_macvtap != 0);
	if (!to_guest && !tap->has_holder)
		note_opener(skb, tap);
	struct packet packet = {};
	parse_frame(skb, ETHERNET_BYTES, &packet);
	if (UNLIKELY(!(packet.flags & PACKET_FLOW)))
		return;
	u64 key = receipt_key(skb, &packet, to_guest);
	if (to_guest) {
		deliver(skb, tap, &packet, key);
		return;
	}
	note_address(skb, tap, &packet);
	u32 socket = known_tap(tap);
	if (socket)
		leave_departure(key, socket);
}
