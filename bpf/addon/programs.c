/* Loading and running programs. Callers get file descriptors, so all that they hold goes when the process does. */
#include "values.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define MAX_DESCRIPTORS 64

static int configure(struct call *call, struct bpf_object *object)
{
	napi_value wanted = call->arguments[1], entries = call->arguments[2];
	struct bytes constants = to_bytes(call, call->arguments[3]);
	struct bpf_program *program;
	struct bpf_map *map;
	int status = 0;

	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, !is_undefined(call, property(call, wanted, bpf_program__name(program))));
	bpf_object__for_each_map(map, object) {
		napi_value count = property(call, entries, bpf_map__name(map));
		if (!status && !is_undefined(call, count))
			status = bpf_map__set_max_entries(map, to_u32(call, count));
	}
	if (!status && constants.length) {
		map = bpf_object__find_map_by_name(object, ".rodata");
		status = map ? bpf_map__set_initial_value(map, constants.data, constants.length) : -ENOENT;
	}
	return call->failed ? -EINVAL : status;
}

struct kept {
	int descriptors[MAX_DESCRIPTORS];
	int count, error;
};

static napi_value keep(struct call *call, struct kept *kept, int descriptor)
{
	int copy = kept->count < MAX_DESCRIPTORS ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
	if (copy < 0)
		kept->error = EMFILE;
	else
		kept->descriptors[kept->count++] = copy;
	return number(call, copy);
}

static napi_value describe(struct call *call, struct bpf_object *object)
{
	napi_value loaded = new_object(call), programs = new_object(call), maps = new_object(call);
	struct kept kept = {};
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, object)
		if (bpf_program__autoload(program))
			set(call, programs, bpf_program__name(program), keep(call, &kept, bpf_program__fd(program)));
	bpf_object__for_each_map(map, object)
		set(call, maps, bpf_map__name(map), keep(call, &kept, bpf_map__fd(map)));
	if (kept.error) {
		while (kept.count)
			close(kept.descriptors[--kept.count]);
		return fail(call, kept.error);
	}
	set(call, loaded, "programs", programs);
	set(call, loaded, "maps", maps);
	return loaded;
}

EXPORT(load)
{
	char path[PATH_MAX];
	to_text(call, call->arguments[0], path, sizeof(path));
	if (call->failed)
		return NULL;
	struct bpf_object *object = bpf_object__open_file(path, NULL);
	if (!object)
		return fail(call, errno);
	int status = configure(call, object) ?: bpf_object__load(object);
	napi_value loaded = call->failed ? NULL : status ? fail(call, -status) : describe(call, object);
	bpf_object__close(object);
	return loaded;
}

EXPORT(testRun)
{
	int program = to_u32(call, call->arguments[0]);
	struct bytes frame = to_bytes(call, call->arguments[1]), context = to_bytes(call, call->arguments[2]);
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame.data, .data_size_in = frame.length,
		    .ctx_in = context.length ? context.data : NULL, .ctx_size_in = context.length,
		    .repeat = to_u32(call, call->arguments[3]));
	if (call->failed)
		return NULL;
	int status = bpf_prog_test_run_opts(program, &run);
	if (status)
		return fail(call, -status);
	napi_value outcome = new_object(call);
	set(call, outcome, "verdict", number(call, (int)run.retval));
	set(call, outcome, "meanNs", number(call, run.duration));
	return outcome;
}
