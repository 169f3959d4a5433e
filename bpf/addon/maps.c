/* Maps, by the batch or as memory. Every length is checked against the kernel's own account of the map. */
#include "values.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct map {
	int descriptor;
	size_t key_bytes, value_bytes, memory_bytes;
};

static bool to_map(struct call *call, struct map *map)
{
	struct bpf_map_info info = {};
	uint32_t info_bytes = sizeof(info);
	map->descriptor = to_u32(call, call->arguments[0]);
	if (call->failed)
		return false;
	int status = bpf_obj_get_info_by_fd(map->descriptor, &info, &info_bytes), cpus = libbpf_num_possible_cpus();
	if (status || cpus < 0) {
		fail(call, status ? -status : -cpus);
		return false;
	}
	size_t padded_bytes = (info.value_size + 7) / 8 * 8;
	bool per_cpu = info.type == BPF_MAP_TYPE_PERCPU_ARRAY || info.type == BPF_MAP_TYPE_PERCPU_HASH ||
		       info.type == BPF_MAP_TYPE_LRU_PERCPU_HASH;
	map->key_bytes = info.key_size;
	map->value_bytes = per_cpu ? padded_bytes * cpus : info.value_size;
	map->memory_bytes = padded_bytes * info.max_entries;
	return true;
}

/* How many keys there are, or -1 where the values are not as many. */
static int64_t count_entries(const struct map *map, struct bytes keys, const struct bytes *values)
{
	if (!map->key_bytes || keys.length % map->key_bytes)
		return -1;
	size_t count = keys.length / map->key_bytes;
	return !values || values->length == count * map->value_bytes ? (int64_t)count : -1;
}

EXPORT(possibleCpus)
{
	return result(call, libbpf_num_possible_cpus());
}

EXPORT(readEntry)
{
	struct bytes key = to_bytes(call, call->arguments[1]), value = to_bytes(call, call->arguments[2]);
	struct map map;
	if (!to_map(call, &map))
		return NULL;
	if (count_entries(&map, key, &value) != 1)
		return fail(call, EINVAL);
	int status = bpf_map_lookup_elem(map.descriptor, key.data, value.data);
	return result(call, status == -ENOENT ? 0 : status ?: 1);
}

EXPORT(readBatch)
{
	struct bytes keys = to_bytes(call, call->arguments[1]), values = to_bytes(call, call->arguments[2]);
	struct bytes cursor = to_bytes(call, call->arguments[3]);
	bool resume = to_u32(call, call->arguments[4]);
	struct map map;
	if (!to_map(call, &map))
		return NULL;
	int64_t room = count_entries(&map, keys, &values);
	if (room < 0 || cursor.length < map.key_bytes || cursor.length < sizeof(uint32_t))
		return fail(call, EINVAL);
	uint32_t count = room;
	int status = bpf_map_lookup_batch(map.descriptor, resume ? cursor.data : NULL, cursor.data, keys.data, values.data,
					  &count, NULL);
	if (status && status != -ENOENT)
		return fail(call, -status);
	napi_value batch = new_object(call);
	set(call, batch, "count", number(call, count));
	set(call, batch, "ended", number(call, status == -ENOENT));
	return batch;
}

EXPORT(writeBatch)
{
	struct bytes keys = to_bytes(call, call->arguments[1]), values = to_bytes(call, call->arguments[2]);
	struct map map;
	if (!to_map(call, &map))
		return NULL;
	int64_t entries = count_entries(&map, keys, &values);
	uint32_t count = entries;
	if (entries < 0)
		return fail(call, EINVAL);
	/* Some kinds of map take no batches. */
	if (entries == 1)
		return result(call, bpf_map_update_elem(map.descriptor, keys.data, values.data, BPF_ANY));
	return result(call, bpf_map_update_batch(map.descriptor, keys.data, values.data, &count, NULL));
}

EXPORT(deleteBatch)
{
	struct bytes keys = to_bytes(call, call->arguments[1]);
	struct map map;
	if (!to_map(call, &map))
		return NULL;
	int64_t entries = count_entries(&map, keys, NULL);
	uint32_t count = entries;
	return result(call, entries < 0 ? -EINVAL : bpf_map_delete_batch(map.descriptor, keys.data, &count, NULL));
}

enum access { READ, WRITE, CLEAR };

/* Mapping a map enters all of its pages at once, which costs far more than a copy. So mappings are kept. */
struct mapping {
	struct mapping *next;
	int descriptor;
	char *memory;
	size_t bytes;
};
static _Thread_local struct mapping *mappings;

/* Points at the list's end where there is none. */
static struct mapping **find_mapping(int descriptor)
{
	struct mapping **at = &mappings;
	while (*at && (*at)->descriptor != descriptor)
		at = &(*at)->next;
	return at;
}

static struct mapping *to_mapping(struct call *call)
{
	struct mapping **at = find_mapping(to_u32(call, call->arguments[0]));
	struct map map;
	if (call->failed || (!*at && !to_map(call, &map)))
		return NULL;
	if (*at)
		return *at;
	struct mapping *mapping = malloc(sizeof(*mapping));
	char *memory = mapping ? mmap(NULL, map.memory_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, map.descriptor, 0) : MAP_FAILED;
	if (memory == MAP_FAILED) {
		fail(call, errno);
		free(mapping);
		return NULL;
	}
	*mapping = (struct mapping){ NULL, map.descriptor, memory, map.memory_bytes };
	return *at = mapping;
}

static napi_value access_memory(struct call *call, enum access access)
{
	struct bytes bytes = access == CLEAR ? (struct bytes){} : to_bytes(call, call->arguments[1]);
	size_t offset = access == CLEAR ? 0 : to_u32(call, call->arguments[2]);
	struct mapping *mapping = to_mapping(call);
	if (!mapping)
		return NULL;
	if (offset + bytes.length > mapping->bytes)
		return fail(call, ERANGE);
	if (access == READ)
		memcpy(bytes.data, mapping->memory + offset, bytes.length);
	else if (access == WRITE)
		memcpy(mapping->memory + offset, bytes.data, bytes.length);
	else
		memset(mapping->memory, 0, mapping->bytes);
	/* The programs must see the reader's steps in the order in which it took them. */
	__sync_synchronize();
	return NULL;
}

EXPORT(releaseMemory)
{
	struct mapping **at = find_mapping(to_u32(call, call->arguments[0])), *mapping = *at;
	if (call->failed || !mapping)
		return NULL;
	*at = mapping->next;
	munmap(mapping->memory, mapping->bytes);
	free(mapping);
	return NULL;
}

EXPORT(readMemory)
{
	return access_memory(call, READ);
}

EXPORT(writeMemory)
{
	return access_memory(call, WRITE);
}

EXPORT(clearMemory)
{
	return access_memory(call, CLEAR);
}
