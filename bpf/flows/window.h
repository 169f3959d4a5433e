/*
 * A window's counts. Each CPU adds to cells of its own, and hands a cell over only when it moves on to another bucket.
 * So busy CPUs share no cache line, and a CPU's memory does not grow with the window.
 */
#pragma once

#include "state.h"

/* Each field before `ingress_flags` is the series of that name in events/samples/series.ts. */
struct bucket {
	u32 ingress_bytes, ingress_retransmit_bytes, ingress_cross_site_bytes;
	u32 egress_bytes, egress_retransmit_bytes, egress_cross_site_bytes;
	u32 ingress_ecn_bytes;
	/* The packet_flags of all that arrived. */
	u32 ingress_flags;
	u32 flows[4];
} __attribute__((aligned(8)));
#define SUMMED_WORDS (__builtin_offsetof(struct bucket, ingress_flags) / sizeof(u32))

/* Indexed by port × MAX_BUCKETS + bucket. */
SHARED_ARRAY(buckets, struct bucket, MAX_BUCKETS);

struct port_cell {
	struct bucket counts;
	u32 bucket;
} __attribute__((aligned(8)));
/* Indexed by bank × MAX_PORTS + port. tc programs run with softirqs off, so plain additions are safe. */
PER_CPU_ARRAY(port_cells, struct port_cell, 2 * MAX_PORTS);

struct account_cell {
	u32 bucket, bytes;
};
struct account_cells {
	struct account_cell ingress, egress;
};
PER_CPU_ARRAY(account_cells, struct account_cells, 2 * SLOTS);

enum entry_kind {
	ENTRY_INGRESS = 1,
	ENTRY_EGRESS,
	ENTRY_RESENT,
	ENTRY_RESENT_PACKETS,
	/* Ingress that has found its owner since, and is no longer this account's. */
	ENTRY_MOVED,
	/* A flow's IPv4 IDs were seen to count up. */
	ENTRY_NUMBERED,
	/* A flow's IDs cannot show all its loss: it has none, they do not count, or it was first seen in mid-course. */
	ENTRY_UNSURE,
};
/* The bucket comes first, and the value is the high half. */
enum entry_shift { ENTRY_ACCOUNT_SHIFT = 14, ENTRY_KIND_SHIFT = 26 };

/* What each account did in each bucket. An entry is one word, so the reader never sees half of it. */
SHARED_ARRAY(journal, u64, JOURNAL_ENTRIES);
/* The ingress that found the journal full, for each bucket. */
SHARED_ARRAY(spilled, u64, MAX_BUCKETS);

VERIFIED_ONCE int record(u32 kind, u32 account, u32 bucket, u32 value)
{
	u64 *entry = element(&journal, take_place(&state.journal, JOURNAL_ENTRIES, JOURNAL_ENTRIES - 1024));
	if (entry)
		SHARED(*entry) = (u64)value << 32 | kind << ENTRY_KIND_SHIFT | account << ENTRY_ACCOUNT_SHIFT | bucket;
	else if ((kind == ENTRY_INGRESS || kind == ENTRY_MOVED) && (entry = element(&spilled, bucket)))
		__sync_fetch_and_add(entry, kind == ENTRY_MOVED ? -(u64)value : value);
	return 0;
}

VERIFIED_ONCE int turn_port_cell(u32 index, u32 next)
{
	struct port_cell *cell = element(&port_cells, index);
	u32 *shared = cell ? element(&buckets, index % MAX_PORTS * MAX_BUCKETS + cell->bucket) : 0;
	if (!shared)
		return 0;
	u32 *own = (u32 *)&cell->counts;
#pragma unroll
	for (u32 word = 0; word < sizeof(cell->counts) / sizeof(*own); word++) {
		u32 value = own[word];
		if (!value)
			continue;
		if (word < SUMMED_WORDS)
			__sync_fetch_and_add(&shared[word], value);
		else
			__sync_fetch_and_or(&shared[word], value);
		own[word] = 0;
	}
	cell->bucket = next;
	return 0;
}

INLINE struct bucket *port_bucket(u32 epoch, u32 port, u32 bucket)
{
	u32 index = (epoch & 1) * MAX_PORTS + port;
	struct port_cell *cell = LIKELY(bucket != NO_BUCKET) ? element(&port_cells, index) : 0;
	if (!cell)
		return 0;
	if (UNLIKELY(cell->bucket != bucket))
		turn_port_cell(index, bucket);
	return &cell->counts;
}

INLINE void add_to_account(u32 account, u32 bucket, u32 bytes, const bool ingress)
{
	struct account_cells *cells = element(&account_cells, account);
	if (!cells)
		return;
	struct account_cell *cell = ingress ? &cells->ingress : &cells->egress;
	if (UNLIKELY(cell->bucket != bucket)) {
		if (cell->bytes)
			record(ingress ? ENTRY_INGRESS : ENTRY_EGRESS, account, cell->bucket, cell->bytes);
		*cell = (struct account_cell){ bucket, 0 };
	}
	cell->bytes += bytes;
}
