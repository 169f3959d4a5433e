/* For the tests: another tool's program, which ends the chain as Cilium's does. */
#include "../include/base.h"

#define TC_ACT_OK 0

u64 packets;

SEC("tc")
int other_tool(struct __sk_buff *skb)
{
	__sync_fetch_and_add(&packets, 1);
	return TC_ACT_OK;
}
