/* Counts all that crosses a port to or from another site, at the tc hooks. */
#pragma once

#include "../include/wire.h"
#include "state.h"

struct total {
	u64 bytes, packets;
};

/* By bank, then ingress and egress. They are never cleared: the reader takes differences, and so loses nothing. */
struct site_totals {
	struct total of[2][2];
};
PER_CPU_ARRAY(port_totals, struct site_totals, SITES);

INLINE void count_frame(struct __sk_buff *skb, const u32 link_bytes, const bool ingress)
{
	struct address peer;
	u32 site = remote_site(skb, link_bytes, ingress, &peer);
	if (!site)
		return;
	struct site_totals *totals = element(&port_totals, site);
	if (!totals)
		return;
	/* tc programs run with softirqs off, so plain additions are safe. */
	struct total *total = &totals->of[state.epoch & 1][!ingress];
	u32 segment_bytes = skb->gso_size;
	if (!segment_bytes) {
		total->bytes += skb->len + stripped_tag_bytes(skb);
		total->packets++;
		return;
	}
	struct packet packet;
	parse_frame(skb, link_bytes, &packet);
	total->bytes += wire_bytes(skb, &packet, stripped_tag_bytes(skb));
	total->packets += skb->gso_segs ?: divide_up(skb->len - packet.header_bytes, segment_bytes);
}
