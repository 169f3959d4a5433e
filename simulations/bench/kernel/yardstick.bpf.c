/* What the sampler is measured against, and the drivers that feed it packets from inside the kernel. */
#include "../../../bpf/include/headers.h"

/* Where yardstick.ts's frames have their transport header. */
#define IPV4_END (ETHERNET_BYTES + sizeof(struct ipv4_header))
#define IPV6_END (ETHERNET_BYTES + sizeof(struct ipv6_header))

struct {
	u32 flows;
	u32 flood_ifindex;
	u32 flow;
	u32 round;
	/* The frame is on its way out, so the peer is its destination. */
	u32 outbound;
} drive;

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u32);
} subject SEC(".maps");

SEC("tc")
int empty(struct __sk_buff *skb)
{
	return TC_CONTINUE;
}

SEC("tc")
int clock_only(struct __sk_buff *skb)
{
	bpf_ktime_get_ns();
	return TC_CONTINUE;
}

SEC("cgroup_skb/ingress")
int socket_empty(struct __sk_buff *skb)
{
	return CGROUP_ALLOW;
}

#define PEERS_PER_RACK 40

/* The next flow's peer, as rack × 256 + host. */
INLINE u32 next_peer(void)
{
	u32 flow = drive.flow + 1;
	if (flow >= drive.flows) {
		flow = 0;
		drive.round++;
	}
	drive.flow = flow;
	return flow / PEERS_PER_RACK << 8 | flow % PEERS_PER_RACK;
}

/* Makes the frame the next segment of the next flow, each with a peer of its own, and hands it to the subject. */
SEC("tc")
int drive_tcp(struct __sk_buff *skb)
{
	void *frame = (void *)(long)skb->data;
	if (frame + IPV6_END + sizeof(struct tcp_header) > (void *)(long)skb->data_end)
		return 0;
	struct ipv4_header *v4 = frame + ETHERNET_BYTES;
	struct ipv6_header *v6 = frame + ETHERNET_BYTES;
	u64 peer = bpf_htonl(0x0a010000 + next_peer());
	u32 sequence = bpf_htonl(drive.round * 1448);
	if (v4->version_and_words == 0x45) {
		if (drive.outbound)
			v4->destination = peer;
		else
			v4->source = peer;
		v4->id = bpf_htons(drive.round);
		((struct tcp_header *)(frame + IPV4_END))->sequence = sequence;
	} else {
		v6->source.high = (peer & 0xffffff) << 32 | bpf_htonl(0xfd000001);
		v6->source.low = peer << 32;
		((struct tcp_header *)(frame + IPV6_END))->sequence = sequence;
	}
	bpf_tail_call(skb, &subject, 0);
	return 0;
}

/* Sends a copy of an IPv4 frame out of a device, from the next peer. */
SEC("tc")
int flood(struct __sk_buff *skb)
{
	struct ipv4_header *ip = (void *)(long)skb->data + ETHERNET_BYTES;
	if ((void *)(ip + 1) > (void *)(long)skb->data_end)
		return 0;
	u16 peer = next_peer();
	ip->source = bpf_htonl(0x0a010000 + peer);
	/* The two changes cancel in the header's checksum. */
	ip->id = bpf_htons((u16)~peer);
	return bpf_clone_redirect(skb, drive.flood_ifindex, 0);
}
