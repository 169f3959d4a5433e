/* The window that user space arms. bpf/sampler/layout.ts has the same layouts. */
#pragma once

#include "../include/prefixes.h"

#define MAX_PORTS 16
#define DEFAULT_BUCKETS 2000
#define RECIPROCAL_SHIFT 50

struct port {
	u32 ifindex;
	u32 link_bytes;
};

struct window {
	u64 start_ns;
	u64 length_ns;
	/* 2^RECIPROCAL_SHIFT / interval, rounded up: a 64-bit division costs some CPUs as much as the clock. */
	u64 reciprocal;
	u64 peers_generation;
	/* 0 where no sites are configured. */
	u64 cross_site_generation;
	u64 root_cgroup_id;
	u32 mtu_bytes;
	u32 owners_claimed;
	struct port ports[MAX_PORTS];
} window;
_Static_assert(sizeof(struct window) == 56 + 8 * MAX_PORTS, "layout");

/* Fixed at load, so that the verifier removes the search where there is one port. */
const volatile u32 port_count = 1;

INLINE u32 bucket_at(u64 elapsed_ns)
{
	return elapsed_ns * window.reciprocal >> RECIPROCAL_SHIFT;
}
