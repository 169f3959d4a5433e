/* Longest-prefix match, behind a cache: a walk of the trie costs more than all the rest of a program. */
#pragma once

#include "base.h"

/* bpf/prefix-table.ts writes these. */
struct prefix {
	u32 bits;
	u32 address[4];
};

#define PREFIX_TABLE(name)                               \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_LPM_TRIE);     \
		__uint(max_entries, 32768);              \
		__uint(map_flags, BPF_F_NO_PREALLOC);    \
		__type(key, struct prefix);              \
		__type(value, u16);                      \
	} name SEC(".maps")

/*
 * An entry is one word: the top 48 bits of the address's hash, and its value. The low 16 bits choose the pair.
 * So no reader sees half an entry, and all CPUs share the cache without a lock.
 */
struct cached_pair {
	u64 newer, older;
};
#define CACHED_VALUE 0xffffULL
SHARED_ARRAY(prefix_cache, struct cached_pair, CACHED_VALUE + 1);

/*
 * The value of the longest prefix that holds the address, or 0. `generation` is random, and differs for each
 * table and each change to it, which puts all older entries out of reach.
 */
INLINE u32 match_prefix(void *table, u64 generation, struct address address)
{
	u64 hash = scramble(scramble(address.high ^ generation) ^ address.low);
	struct cached_pair *pair = element(&prefix_cache, hash & CACHED_VALUE);
	if (!pair)
		return 0;
	u64 newer = SHARED(pair->newer);
	if (LIKELY((newer ^ hash) <= CACHED_VALUE))
		return newer & CACHED_VALUE;
	u64 older = SHARED(pair->older);
	if ((older ^ hash) <= CACHED_VALUE)
		return older & CACHED_VALUE;

	struct prefix key = { 128, { address.high, address.high >> 32, address.low, address.low >> 32 } };
	u16 *found = bpf_map_lookup_elem(table, &key);
	u32 value = found ? *found : 0;
	SHARED(pair->older) = newer;
	SHARED(pair->newer) = (hash & ~CACHED_VALUE) | value;
	return value;
}
