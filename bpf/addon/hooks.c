/* Attaching programs: by link (TCX, cgroups, tracepoints), or as a filter on a clsact qdisc. */
#include "values.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

EXPORT(createLink)
{
	int program = to_u32(call, call->arguments[0]), target = to_u32(call, call->arguments[1]);
	enum bpf_attach_type type = to_u32(call, call->arguments[2]);
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = to_u32(call, call->arguments[3]));
	return call->failed ? NULL : result(call, bpf_link_create(program, target, type, &options));
}

EXPORT(attachTracepoint)
{
	char name[128];
	int program = to_u32(call, call->arguments[0]);
	to_text(call, call->arguments[1], name, sizeof(name));
	return call->failed ? NULL : result(call, bpf_raw_tracepoint_open(name, program));
}

EXPORT(createClsact)
{
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = to_u32(call, call->arguments[0]),
		    .attach_point = BPF_TC_INGRESS | BPF_TC_EGRESS);
	if (call->failed)
		return NULL;
	int status = bpf_tc_hook_create(&hook);
	return result(call, status == -EEXIST ? 0 : status);
}

static napi_value change_filter(struct call *call, bool add)
{
	napi_value filter = call->arguments[0];
	LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = to_u32(call, property(call, filter, "ifindex")),
		    .attach_point = to_u32(call, property(call, filter, "point")));
	LIBBPF_OPTS(bpf_tc_opts, options, .handle = to_u32(call, property(call, filter, "handle")),
		    .priority = to_u32(call, property(call, filter, "priority")),
		    .prog_fd = add ? to_u32(call, call->arguments[1]) : 0);
	if (call->failed)
		return NULL;
	return result(call, add ? bpf_tc_attach(&hook, &options) : bpf_tc_detach(&hook, &options));
}

EXPORT(addFilter)
{
	return change_filter(call, true);
}

EXPORT(removeFilter)
{
	return change_filter(call, false);
}
