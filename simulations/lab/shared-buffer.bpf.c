/*
 * One packet buffer for all of a switch's ports, with dynamic thresholds: a queue may hold alpha times what is free.
 * This runs at each port's egress and decides what is dropped or marked. It keeps a model of each queue, which drains
 * at line rate; the deep tbf behind it holds the real packets for as long.
 */
#include <linux/pkt_cls.h>

#include "../../bpf/include/base.h"

#define MAX_PORTS 16
#define NS_PER_SECOND 1000000000ULL
#define MILLION 1000000
#define ETHERTYPE_OFFSET 12
/* Set aside for experiments, so no host knows it. */
#define UNKNOWN_ETHERTYPE 0x88b5

/* programs/shared-buffer.ts writes this and reads the counters, each as a row of 64-bit words. */
const volatile struct {
	u64 buffer_bytes, alpha_millionths, ecn_bytes, bytes_per_second;
	struct {
		u64 ifindex, lost_millionths, garbled_millionths;
	} ports[MAX_PORTS];
} settings;

struct {
	u64 dropped_packets, marked_bytes;
} counters[MAX_PORTS];

struct buffer {
	struct bpf_spin_lock lock;
	u64 drained_ns;
	u64 queued_bytes[MAX_PORTS];
};
ARRAY_MAP(buffers, BPF_MAP_TYPE_ARRAY, struct buffer, 1, 0);

/* Returns what all the queues still hold. It has no branches, which would multiply the verifier's work. */
INLINE u64 drain(struct buffer *buffer, u64 now_ns)
{
	/* Another CPU may have read the clock later and taken the lock sooner. */
	u64 elapsed_ns = now_ns > buffer->drained_ns ? now_ns - buffer->drained_ns : 0;
	buffer->drained_ns += elapsed_ns;
	u64 sent_bytes = (elapsed_ns < NS_PER_SECOND ? elapsed_ns : NS_PER_SECOND) * settings.bytes_per_second / NS_PER_SECOND;
	u64 used_bytes = 0;
	for (int port = 0; port < MAX_PORTS; port++) {
		s64 left_bytes = buffer->queued_bytes[port] - sent_bytes;
		s64 negative = left_bytes >> 63;
		asm volatile("" : "+r"(negative));
		used_bytes += buffer->queued_bytes[port] = left_bytes & ~negative;
	}
	return used_bytes;
}

INLINE bool by_chance(u64 millionths)
{
	return bpf_get_prandom_u32() % MILLION < millionths;
}

SEC("tc")
int admit(struct __sk_buff *skb)
{
	struct buffer *buffer = element(&buffers, 0);
	u64 port = 0;
	while (port < MAX_PORTS && settings.ports[port].ifindex != skb->ifindex)
		port++;
	asm volatile("" : "+r"(port));
	if (!buffer || port >= MAX_PORTS)
		return TC_CONTINUE;

	/* Lost on the way here, so the switch counts nothing. */
	if (by_chance(settings.ports[port].lost_millionths))
		return TC_ACT_SHOT;

	u64 now_ns = bpf_ktime_get_ns();
	u64 bytes = skb->wire_len;
	bpf_spin_lock(&buffer->lock);
	u64 used_bytes = drain(buffer, now_ns);
	u64 queued_bytes = buffer->queued_bytes[port];
	u64 free_bytes = settings.buffer_bytes - used_bytes;
	bool admitted = bytes <= free_bytes && queued_bytes * MILLION < settings.alpha_millionths * free_bytes;
	if (admitted)
		buffer->queued_bytes[port] += bytes;
	bpf_spin_unlock(&buffer->lock);

	if (!admitted) {
		__sync_fetch_and_add(&counters[port].dropped_packets, skb->gso_segs ?: 1);
		return TC_ACT_SHOT;
	}
	if (queued_bytes > settings.ecn_bytes && bpf_skb_ecn_set_ce(skb))
		__sync_fetch_and_add(&counters[port].marked_bytes, bytes);

	/* The host cannot read this frame, so its interface discards it and counts a drop, as a faulty NIC does. */
	if (by_chance(settings.ports[port].garbled_millionths)) {
		u16 type = bpf_htons(UNKNOWN_ETHERTYPE);
		bpf_skb_store_bytes(skb, ETHERTYPE_OFFSET, &type, sizeof(type), 0);
	}
	return TC_CONTINUE;
}
