/* Longest-prefix match, behind a cache: a walk of the trie costs more than all the rest of a program. */
#pragma once

#include "base.h"

/*
 * A block is an IPv4 /24 or an IPv6 /64. It is cached as a whole, so thousands of peers take few cache lines, unless
 * a longer prefix splits it. bpf/prefix-table.ts writes the prefixes, and beside them the blocks that are split.
 */
enum { KIND_PREFIX, KIND_SPLIT_IPV4, KIND_SPLIT_IPV6 };
struct prefix {
	u32 bits;
	u32 kind;
	struct address address;
};
#define IPV4_BLOCK 0x00ffffffffffffffULL
#define SPLIT 0xffff

#define PREFIX_TABLE(name)                               \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_LPM_TRIE);     \
		__uint(max_entries, 65536);              \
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

INLINE u16 *walk_trie(void *table, u32 kind, struct address address)
{
	struct prefix key = { 8 * (sizeof(kind) + sizeof(address)), kind, address };
	return bpf_map_lookup_elem(table, &key);
}

INLINE u32 match_cached(void *table, u64 hash, struct address address, const bool is_block)
{
	struct cached_pair *pair = element(&prefix_cache, hash & CACHED_VALUE);
	if (!pair)
		return 0;
	u64 newer = SHARED(pair->newer);
	if (LIKELY((newer ^ hash) <= CACHED_VALUE))
		return newer & CACHED_VALUE;
	u64 older = SHARED(pair->older);
	if ((older ^ hash) <= CACHED_VALUE)
		return older & CACHED_VALUE;

	u32 value = SPLIT;
	if (!is_block || !walk_trie(table, is_ipv4(address) ? KIND_SPLIT_IPV4 : KIND_SPLIT_IPV6, address)) {
		u16 *found = walk_trie(table, KIND_PREFIX, address);
		value = found ? *found : 0;
	}
	SHARED(pair->older) = newer;
	SHARED(pair->newer) = (hash & ~CACHED_VALUE) | value;
	return value;
}

/*
 * The value of the longest prefix that holds the address, or 0. `generation` is random, and differs for each
 * table and each change to it, which puts all older entries out of reach.
 */
INLINE u32 match_prefix(void *table, u64 generation, struct address address)
{
	/* Any address of a block that is not split stands for all of it. */
	u64 block = is_ipv4(address) ? (address.low & IPV4_BLOCK) ^ generation : address.high ^ generation * 3;
	u64 hash = scramble(block);
	u32 value = match_cached(table, hash, address, true);
	return LIKELY(value != SPLIT) ? value : match_cached(table, scramble(hash ^ address.low), address, false);
}
