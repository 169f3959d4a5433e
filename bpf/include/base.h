/* What every kernel program needs. Only the kernel's user-space API is used, so one object fits every kernel. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __s16 s16;
typedef __s32 s32;
typedef __u64 u64;
typedef __s64 s64;

#define INLINE static __always_inline
/* A global function is verified once, not once for each path that reaches it. Its pointers may be null. */
#define VERIFIED_ONCE __attribute__((noinline))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* One load or store, so that another CPU never sees half of it. */
#define SHARED(word) (*(volatile u64 *)&(word))

/* TCX_NEXT and TC_ACT_UNSPEC: the packet goes on to the next program, untouched. */
#define TC_CONTINUE (-1)
#define CGROUP_ALLOW 1

/* The kernel spaces an array's values at multiples of 8 bytes, and the readers step by their size. */
#define ARRAY_MAP(name, map_type, value_type, entries, flags) \
	_Static_assert(sizeof(value_type) % 8 == 0, #name);   \
	struct {                                              \
		__uint(type, map_type);                       \
		__uint(max_entries, entries);                 \
		__uint(map_flags, flags);                     \
		__type(key, u32);                             \
		__type(value, value_type);                    \
	} name SEC(".maps")
#define SHARED_ARRAY(name, value_type, entries) ARRAY_MAP(name, BPF_MAP_TYPE_ARRAY, value_type, entries, BPF_F_MMAPABLE)
#define PER_CPU_ARRAY(name, value_type, entries) ARRAY_MAP(name, BPF_MAP_TYPE_PERCPU_ARRAY, value_type, entries, 0)

#define LRU_TABLE(name, key_type, value_type, entries) \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_LRU_HASH);   \
		__uint(max_entries, entries);          \
		__type(key, key_type);                 \
		__type(value, value_type);             \
	} name SEC(".maps")

INLINE void *element(void *array, u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* One to one, and not linear: a multiplication alone spreads sequential ports too evenly for the flow sketch. */
INLINE u64 scramble(u64 word)
{
	word ^= word >> 32;
	word *= GOLDEN_RATIO;
	return word ^ (word >> 32);
}

/* An IPv6 address, or an IPv4 address as ::ffff:a.b.c.d, in network order. */
struct address {
	u64 high, low;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are taken apart as on a little-endian CPU");

INLINE struct address ipv4_address(u32 address)
{
	return (struct address){ 0, (u64)address << 32 | 0xffff0000 };
}

INLINE bool is_ipv4(struct address address)
{
	return !address.high && (u32)address.low == 0xffff0000;
}
