/* The sampler only observes: every program lets every packet go on, unchanged. */
#include "owners.h"
#include "ports.h"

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

SEC("cgroup_skb/ingress")
int rackscope_recv(struct __sk_buff *skb)
{
	charge_owner(skb, true);
	return CGROUP_ALLOW;
}

SEC("cgroup_skb/egress")
int rackscope_send(struct __sk_buff *skb)
{
	charge_owner(skb, false);
	return CGROUP_ALLOW;
}

char LICENSE[] SEC("license") = "Apache-2.0";
