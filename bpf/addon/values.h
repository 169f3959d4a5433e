/* Between JavaScript's values and C's. bpf/addon.ts declares every function that the addon exports. */
#pragma once

#define NAPI_VERSION 8
#include <node_api.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_ARGUMENTS 6

/* One call. An argument of the wrong type throws, and sets `failed`: check it before acting. */
struct call {
	napi_env env;
	napi_value arguments[MAX_ARGUMENTS];
	bool failed;
};

struct bytes {
	void *data;
	size_t length;
};

uint32_t to_u32(struct call *call, napi_value value);
/* Of any typed array. */
struct bytes to_bytes(struct call *call, napi_value value);
void to_text(struct call *call, napi_value value, char *text, size_t capacity);
/* Undefined where the object lacks it. */
napi_value property(struct call *call, napi_value object, const char *name);
bool is_undefined(struct call *call, napi_value value);

napi_value number(struct call *call, double value);
napi_value bigint(struct call *call, uint64_t value);
napi_value text(struct call *call, const char *value);
napi_value new_object(struct call *call);
void set(struct call *call, napi_value object, const char *name, napi_value value);

/* Throws an Error with `errno`, and with what libbpf has logged in this call as `log`. */
napi_value fail(struct call *call, int error);
/* Returns a libbpf result that is not negative, and throws any other. */
napi_value result(struct call *call, int status);

#define EXPORTS(X)                                                                                              \
	X(load) X(testRun) X(possibleCpus) X(readBatch) X(writeBatch) X(deleteBatch) X(readMemory) X(writeMemory) \
	X(clearMemory) X(createLink) X(createClsact) X(addFilter) X(removeFilter) X(claimName) X(describeLink)    \
	X(listLinks) X(readClocks) X(releaseMemory) X(openRdmaNetlink) X(jiffyUs) X(readDriverCounters)         \
	X(readEntry) X(attachTracepoint)
#define EXPORT(name) napi_value js_##name(struct call *call)
#define DECLARE(name) EXPORT(name);
EXPORTS(DECLARE)
