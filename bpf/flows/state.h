/* What the programs share with their reader. */
#pragma once

#include "../include/parse.h"
#include "../include/prefixes.h"
#include "../include/services.h"

enum limit {
	MAX_PORTS = 16,
	/* The links after the ports are WireGuard devices. */
	MAX_LINKS = 24,
	MAX_IFBS = 16,
	MAX_BUCKETS = 10000,
	/* Stands for a packet outside the window. */
	NO_BUCKET = (1 << 14) - 1,
	/* Site 0 is this host's own, and every address that is in no site. */
	SITES = 512,
	/* Accounts in each of the two banks. */
	SLOTS = 2048,
	JOURNAL_ENTRIES = 1 << 18,
	SIGNS = 1 << 15,
	RECIPROCAL_SHIFT = 50,
};

struct link {
	u32 ifindex;
	u16 header_bytes, mtu_bytes;
};

/* Programs take places at `head`, and the reader moves `tail` past those that it has read and cleared. */
struct ring {
	u32 head, tail;
	/* How many found no room. */
	u32 refused;
} __attribute__((aligned(64)));

struct state {
	/* The window. While it records, the reader keeps moving both on. */
	u64 start_ns, end_ns;
	/* 2^RECIPROCAL_SHIFT / interval, rounded up: a 64-bit division costs some CPUs as much as the clock. */
	u64 reciprocal;
	/* A new seed puts every known flow out of reach. */
	u64 seed;
	/* 0 where no sites are configured. */
	u64 sites_generation;
	u64 root_cgroup_id;
	/*
	 * The reader advances it several times a second. Its low bit chooses one of two banks of accounts, so that one
	 * is counted into while the other is read, and every account is free again two epochs later.
	 */
	u32 epoch;
	u32 armed, keeps_ledger, has_tunnels;
	/* Makes the buckets a ring, for the recorder. */
	u32 bucket_mask;
	/* A relay in user space carries some container's traffic: one that started since, or one that may be older. */
	u32 saw_relay, expects_relays;
	struct link links[MAX_LINKS];
	/* The ifindexes of the ifb devices, and then zeros. */
	u32 ifbs[MAX_IFBS];
	u32 next_slot[2] __attribute__((aligned(64)));
	struct ring journal, signs;
} state;

PREFIX_TABLE(sites);

INLINE u32 epoch_now(void)
{
	return *(volatile u32 *)&state.epoch;
}

INLINE u32 site_of(struct address peer)
{
	u64 generation = state.sites_generation;
	return generation ? match_prefix(&sites, generation, peer) % SITES : 0;
}

/* A place in a ring, or -1. `room` leaves some over, for the CPUs that are between the check and the addition. */
INLINE s64 take_place(struct ring *ring, u32 size, u32 room)
{
	if (ring->head - ring->tail < room)
		return __sync_fetch_and_add(&ring->head, 1) % size;
	ring->refused++;
	return -1;
}
