#include "values.h"

#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The end of libbpf's warnings, which is where the verifier gives its reason. */
static __thread char log_tail[2048];

static int keep_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *line, *joined;
	if (level != LIBBPF_WARN || vasprintf(&line, format, arguments) < 0)
		return 0;
	int length = asprintf(&joined, "%s%s", log_tail, line);
	if (length >= 0) {
		int excess = length - (int)sizeof(log_tail) + 1;
		strcpy(log_tail, joined + (excess > 0 ? excess : 0));
		free(joined);
	}
	free(line);
	return 0;
}

static void expect(struct call *call, bool holds, const char *message)
{
	if (!holds && !call->failed)
		napi_throw_type_error(call->env, NULL, message);
	call->failed |= !holds;
}

uint32_t to_u32(struct call *call, napi_value value)
{
	uint32_t converted = 0;
	expect(call, napi_get_value_uint32(call->env, value, &converted) == napi_ok, "Expected a number");
	return converted;
}

struct bytes to_bytes(struct call *call, napi_value value)
{
	struct bytes bytes = {};
	napi_status status = napi_get_typedarray_info(call->env, value, NULL, NULL, &bytes.data, NULL, NULL);
	expect(call, status == napi_ok, "Expected a typed array");
	if (!call->failed)
		bytes.length = to_u32(call, property(call, value, "byteLength"));
	return bytes;
}

void to_text(struct call *call, napi_value value, char *text, size_t capacity)
{
	size_t length = 0;
	napi_status status = napi_get_value_string_utf8(call->env, value, text, capacity, &length);
	expect(call, status == napi_ok && length + 1 < capacity, "Expected a string, and not too long a one");
}

napi_value property(struct call *call, napi_value object, const char *name)
{
	napi_value value = NULL;
	expect(call, napi_get_named_property(call->env, object, name, &value) == napi_ok, "Expected an object");
	return value;
}

bool is_undefined(struct call *call, napi_value value)
{
	napi_valuetype type = napi_undefined;
	napi_typeof(call->env, value, &type);
	return type == napi_undefined;
}

napi_value number(struct call *call, double value)
{
	napi_value converted = NULL;
	napi_create_double(call->env, value, &converted);
	return converted;
}

napi_value bigint(struct call *call, uint64_t value)
{
	napi_value converted = NULL;
	napi_create_bigint_uint64(call->env, value, &converted);
	return converted;
}

napi_value text(struct call *call, const char *value)
{
	napi_value converted = NULL;
	napi_create_string_utf8(call->env, value, NAPI_AUTO_LENGTH, &converted);
	return converted;
}

napi_value new_object(struct call *call)
{
	napi_value object = NULL;
	napi_create_object(call->env, &object);
	return object;
}

void set(struct call *call, napi_value object, const char *name, napi_value value)
{
	napi_set_named_property(call->env, object, name, value);
}

static napi_value string(struct call *call, const char *text)
{
	napi_value converted = NULL;
	napi_create_string_utf8(call->env, text, NAPI_AUTO_LENGTH, &converted);
	return converted;
}

napi_value fail(struct call *call, int error)
{
	char message[128];
	napi_value thrown = NULL;
	libbpf_strerror(error, message, sizeof(message));
	napi_create_error(call->env, NULL, string(call, message), &thrown);
	set(call, thrown, "errno", number(call, error));
	set(call, thrown, "log", string(call, log_tail));
	napi_throw(call->env, thrown);
	return NULL;
}

napi_value result(struct call *call, int status)
{
	return status < 0 ? fail(call, -status) : number(call, status);
}

static napi_value dispatch(napi_env env, napi_callback_info info)
{
	struct call call = { .env = env };
	size_t count = MAX_ARGUMENTS;
	void *function;
	if (napi_get_cb_info(env, info, &count, call.arguments, NULL, &function) != napi_ok)
		return NULL;
	log_tail[0] = 0;
	return ((napi_value(*)(struct call *))function)(&call);
}

NAPI_MODULE_INIT()
{
#define DESCRIBE(name) { .utf8name = #name, .method = dispatch, .data = js_##name },
	napi_property_descriptor functions[] = { EXPORTS(DESCRIBE) };
	libbpf_set_print(keep_log);
	napi_define_properties(env, exports, sizeof(functions) / sizeof(*functions), functions);
	return exports;
}
