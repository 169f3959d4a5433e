/* Says whose the cross-site traffic is, at the cgroup hooks. */
#pragma once

#include "../include/wire.h"
#include "slots.h"

#define SLOT_BITS 0xffffULL

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
	__type(key, int);
	__type(value, struct socket_note);
} notes SEC(".maps");

/* By bank, then ingress and egress. Like the ports' totals, they are never cleared. */
struct tally {
	u64 bytes[2][2];
};
PER_CPU_ARRAY(tallies, struct tally, SLOTS);

PREFIX_TABLE(peers);

/* Here the process is known for certain, with its uid as the host sees it. A packet's hook may run in any process. */
INLINE void note_creator(struct bpf_sock *socket)
{
	struct socket_note *note = bpf_sk_storage_get(&notes, socket, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (!note)
		return;
	note->creator.uid = bpf_get_current_uid_gid();
	note->creator.pid = bpf_get_current_pid_tgid() >> 32;
	note->creator.netns_cookie = bpf_get_netns_cookie(socket);
	note->created_ns = bpf_ktime_get_boot_ns();
	bpf_get_current_comm(note->creator.name, sizeof(note->creator.name));
}

INLINE u32 socket_wire_bytes(struct __sk_buff *skb)
{
	if (!skb->gso_size && LIKELY(skb->len <= state.mtu_bytes))
		return skb->len + state.link_bytes;
	struct packet packet;
	parse_datagram(skb, &packet);
	return datagram_wire_bytes(skb, &packet, state.link_bytes, state.mtu_bytes);
}

INLINE void charge_socket(struct __sk_buff *skb, const bool ingress)
{
	struct address peer;
	u32 site = remote_site(skb, 0, ingress, &peer);
	if (!site || !match_prefix(&peers, state.peers_generation, peer))
		return;
	u32 bytes = socket_wire_bytes(skb);
	struct bpf_sock *socket = skb->sk;
	if (!socket)
		return;
	/* With no memory for a note, the bytes stay unattributed. */
	struct socket_note *note = bpf_sk_storage_get(&notes, socket, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (!note)
		return;
	if (note->bytes < HEAVY_BYTES && socket->state != BPF_TCP_LISTEN)
		note->bytes += bytes;

	u32 epoch = SHARED(state.epoch);
	u64 stamp = (u64)epoch << 32 | site << 18 | weight_of(note) << 16;
	u64 *remembered = &note->slots[site % 4];
	u64 slot = SHARED(*remembered) ^ stamp;
	if (UNLIKELY(slot > SLOT_BITS)) {
		slot = find_slot(skb, note, epoch, site, peer.low >> 32) & SLOT_BITS;
		SHARED(*remembered) = stamp | slot;
	}
	struct tally *tally = element(&tallies, slot);
	if (!tally)
		return;
	if (ingress)
		tally->bytes[epoch & 1][0] += bytes;
	else
		/* A sender can be interrupted here, by a softirq that sends too. */
		__sync_fetch_and_add(&tally->bytes[epoch & 1][1], bytes);
}
