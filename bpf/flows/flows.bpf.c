/*
 * One set of programs serves windows and the ledger. tc parses each packet, finds its flow, and counts it for its port
 * and for its flow's account. The hooks on sockets and taps count nothing: they only tell a flow, by receipts, whose it
 * is. Every program only observes, and lets every packet and socket go on unchanged.
 */
#include "ports.h"
#include "taps.h"

/*
 * A rootless container's packets end at a relay, whose own sockets are the ones on the wire. What each socket exchanged
 * with other sites then tells the ledger how to share out the relay's bytes.
 */
VERIFIED_ONCE int note_offered(struct __sk_buff *skb, struct packet *packet, u32 socket, bool ingress)
{
	if (!packet)
		return 0;
	struct claim claim = {
		.identity = { .site = site_of(peer_of(packet, ingress)), .offered = true },
		.socket = socket,
		.epoch = (u16)epoch_now(),
	};
	struct account_total *total = claim.identity.site ? element(&account_totals, find_account(&claim)) : 0;
	if (total)
		__sync_fetch_and_add(ingress ? &total->bytes[0] : &total->bytes[1], skb->len);
	return 0;
}

INLINE int at_socket(struct __sk_buff *skb, const bool ingress)
{
	struct packet packet = {};
	parse_datagram(skb, &packet);
	if (UNLIKELY(!(packet.flags & PACKET_FLOW)))
		return CGROUP_ALLOW;
	u64 key = receipt_key(skb, &packet, ingress);
	if (ingress)
		take_arrival(skb, &packet, key);
	else
		leave_departure(key, known_socket(skb, packet.destination));
	if (UNLIKELY(state.saw_relay | state.expects_relays) && state.keeps_ledger)
		note_offered(skb, &packet, known_socket(skb, peer_of(&packet, ingress)), ingress);
	return CGROUP_ALLOW;
}

SEC("tc")
int rackscope_in(struct __sk_buff *skb)
{
	count_frame(skb, true);
	return TC_CONTINUE;
}

SEC("tc")
int rackscope_out(struct __sk_buff *skb)
{
	count_frame(skb, false);
	return TC_CONTINUE;
}

SEC("tc")
int rackscope_tap(struct __sk_buff *skb)
{
	at_tap(skb);
	return TC_CONTINUE;
}

SEC("cgroup_skb/ingress")
int rackscope_recv(struct __sk_buff *skb)
{
	return at_socket(skb, true);
}

SEC("cgroup_skb/egress")
int rackscope_send(struct __sk_buff *skb)
{
	return at_socket(skb, false);
}

SEC("cgroup/sock_create")
int rackscope_open(struct bpf_sock *socket)
{
	note_creator(socket);
	return CGROUP_ALLOW;
}

/* Never used here. It puts the constants that the reader needs into BTF. */
const volatile struct {
	enum limit limit;
	enum id_limit id_limit;
	enum tap_limit tap_limit;
	enum entry_kind entry_kind;
	enum entry_shift entry_shift;
	enum owner_kind owner_kind;
	enum service service;
	enum packet_flags packet_flags;
} constants;

char LICENSE[] SEC("license") = "Apache-2.0";
