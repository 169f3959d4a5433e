/* The ledger only observes: every program lets every packet and socket go on, unchanged. */
#include "ports.h"
#include "sockets.h"

#define PORT_PROGRAM(name, link_bytes, ingress)         \
	SEC("tc")                                       \
	int name(struct __sk_buff *skb)                 \
	{                                               \
		count_frame(skb, link_bytes, ingress);  \
		return TC_CONTINUE;                     \
	}

PORT_PROGRAM(ledger_in, ETHERNET_BYTES, true)
PORT_PROGRAM(ledger_out, ETHERNET_BYTES, false)
/* For a device with no link header. */
PORT_PROGRAM(ledger_ip_in, 0, true)
PORT_PROGRAM(ledger_ip_out, 0, false)

SEC("cgroup/sock_create")
int ledger_create(struct bpf_sock *socket)
{
	note_creator(socket);
	return CGROUP_ALLOW;
}

SEC("cgroup_skb/ingress")
int ledger_recv(struct __sk_buff *skb)
{
	charge_socket(skb, true);
	return CGROUP_ALLOW;
}

SEC("cgroup_skb/egress")
int ledger_send(struct __sk_buff *skb)
{
	charge_socket(skb, false);
	return CGROUP_ALLOW;
}

char LICENSE[] SEC("license") = "Apache-2.0";
