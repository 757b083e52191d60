// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads a saved profile. json-c parses the items of the outermost lists one at
 * a time, since a whole document would take ten times the memory of its text.
 */

#include <json-c/json.h>
#include <math.h>
#include <sys/resource.h>

#include "profile/check.h"
#include "profile/schema.h"

/* A level of the tree is an object and a list; the rest is to spare. */
#define MAX_NESTING (2 * PROFILE_MAX_DEPTH + 16)
/* Twice the stack that reading and printing the deepest tree takes. */
#define STACK_BYTES (512 << 10)

struct reader {
	struct profile *profile;
	json_tokener *tokener;
	const char *start;
	const char *at;
	const char *end;
	bool has_functions;
	/* The first bad value. The version, wherever it is, matters more. */
	char *complaint;
};

static int read_object(const struct schema *schema, json_object *json,
		       void *item);

/* json-c 0.13 has no json_object_get_uint64(). */
static u64 whole_number(json_object *json)
{
	s64 number = json_object_get_int64(json);

	/* This is also what a larger number comes out as. */
	if (number == INT64_MAX)
		return strtoull(json_object_get_string(json), NULL, 10);
	return number;
}

static int read_number(json_object *json, u64 limit, u64 *number)
{
	double real = json_object_get_double(json);

	/* Some tools rewrite large whole numbers as 1.7e+18. */
	if (json_object_is_type(json, json_type_int) && real >= 0)
		*number = whole_number(json);
	else if (json_object_is_type(json, json_type_double) && real >= 0 &&
		 real == floor(real))
		*number = real < 0x1p63 ? (u64)real : UINT64_MAX;
	else
		return fail(" must be a whole number, not below 0");
	return *number > limit ? fail(" is above the limit of %llu", limit) : 0;
}

static int expect(json_object *json, json_type type, const char *what)
{
	return json_object_is_type(json, type) ? 0 : fail(" must be %s", what);
}

static int read_node(struct profile *profile, const struct schema *schema,
		     json_object *json, u32 parent, u32 depth)
{
	json_object *children = NULL;
	u32 index = profile->nr_tree;
	struct profile_node *node;

	if (depth > PROFILE_MAX_DEPTH)
		return fail(" is deeper than the limit of %d levels",
			    PROFILE_MAX_DEPTH);
	node = array_add(profile->tree, profile->nr_tree);
	node->parent = parent;
	if (read_object(schema, json, node))
		return -1;
	json_object_object_get_ex(json, "children", &children);
	if (!children)
		return 0;
	if (!json_object_is_type(children, json_type_array))
		return fail(".children must be a list");
	for (size_t i = 0; i < json_object_array_length(children); i++)
		if (read_node(profile, schema,
			      json_object_array_get_idx(children, i), index,
			      depth + 1))
			return -1;
	return 0;
}

static int read_bucket(json_object *json, u64 *histogram)
{
	struct schema_bucket bucket = {};
	u64 *count;

	if (read_object(&bucket_schema, json, &bucket))
		return -1;
	count = &histogram[lt_bucket_of(
		min(bucket.from_ns, LT_HISTOGRAM_MAX_NS))];
	*count = profile_sum(*count, bucket.count);
	return 0;
}

static int read_values(json_object *json, struct profile_value **values,
		       u32 *nr)
{
	struct json_object_iterator at, end;

	if (expect(json, json_type_object, "an object"))
		return -1;
	at = json_object_iter_begin(json);
	end = json_object_iter_end(json);
	for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
		const char *key = json_object_iter_peek_name(&at);
		json_object *value = json_object_iter_peek_value(&at);

		if (!json_object_is_type(value, json_type_string))
			return fail(" must hold only strings");
		*array_add(*values, *nr) = (struct profile_value){
			.expr = xstrdup(key),
			.text = xstrdup(json_object_get_string(value)),
		};
	}
	return 0;
}

/* Adds one item to a field that is a list. */
static int read_item(const struct schema_field *field, json_object *json,
		     void *owner)
{
	void **value = owner + field->offset;
	u32 *nr = owner + field->nr_offset;

	switch (field->type) {
	case SCHEMA_STRINGS:
		if (expect(json, json_type_string, "a string"))
			return -1;
		profile_strings_addf((struct profile_strings *)value, "%s",
				     json_object_get_string(json));
		return 0;
	case SCHEMA_HISTOGRAM:
		if (!*value)
			*value = xcalloc(LT_NR_BUCKETS, sizeof(u64));
		return read_bucket(json, *value);
	case SCHEMA_TREE:
		return read_node(owner, field->of, json, PROFILE_NONE, 1);
	default:
		*value = array_grow(*value, *nr, field->of->size);
		return read_object(field->of, json,
				   *value + (*nr)++ * field->of->size);
	}
}

static int read_value(const struct schema_field *field, json_object *json,
		      void *owner)
{
	void *value = owner + field->offset;
	u64 number = 0;

	switch (field->type) {
	case SCHEMA_U64:
		return read_number(json, INT64_MAX, value);
	case SCHEMA_U32:
	case SCHEMA_ID:
		if (read_number(json, INT32_MAX, &number))
			return -1;
		*(u32 *)value = number;
		return 0;
	case SCHEMA_BOOL:
		*(bool *)value = json_object_get_boolean(json);
		return expect(json, json_type_boolean, "true or false");
	case SCHEMA_STRING:
		if (expect(json, json_type_string, "a string"))
			return -1;
		free(*(char **)value);
		*(char **)value = xstrdup(json_object_get_string(json));
		return 0;
	case SCHEMA_OBJECT:
		return read_object(field->of, json, value);
	case SCHEMA_VALUES:
		return read_values(json, value, owner + field->nr_offset);
	default:
		if (expect(json, json_type_array, "a list"))
			return -1;
		for (size_t i = 0; i < json_object_array_length(json); i++)
			if (read_item(field, json_object_array_get_idx(json, i),
				      owner))
				return fail("[%zu]%s", i, error_message());
		return 0;
	}
}

static int read_object(const struct schema *schema, json_object *json,
		       void *item)
{
	const struct schema_field *field;

	if (expect(json, json_type_object, "an object"))
		return -1;
	schema_for_each(field, schema) {
		json_object *value = json_object_object_get(json, field->key);

		if (field->type == SCHEMA_INLINE) {
			if (read_object(field->of, json, item + field->offset))
				return -1;
		} else if (value) {
			if (read_value(field, value, item))
				return fail(".%s%s", field->key,
					    error_message());
			if (field->has)
				*(u32 *)item |= field->has;
		} else if (field->required) {
			return fail(" has no \"%s\"", field->key);
		} else if (field->type == SCHEMA_ID) {
			*(u32 *)(item + field->offset) = PROFILE_NONE;
		}
	}
	return 0;
}

static int bad_syntax(struct reader *r, const char *what)
{
	u32 line = 1;

	if (r->at >= r->end)
		return fail(
			"the profile is truncated; copy or record it again");
	for (const char *p = r->start; p < r->at; p++)
		line += *p == '\n';
	return fail("line %u is not valid JSON: %s", line, what);
}

static bool peek(struct reader *r, char c)
{
	while (r->at < r->end && isspace((u8)*r->at))
		r->at++;
	return r->at < r->end && *r->at == c;
}

static bool take(struct reader *r, char c)
{
	if (!peek(r, c))
		return false;
	r->at++;
	return true;
}

static int parse_value(struct reader *r, json_object **json)
{
	enum json_tokener_error error;

	json_tokener_reset(r->tokener);
	*json = json_tokener_parse_ex(r->tokener, r->at, r->end - r->at);
	error = json_tokener_get_error(r->tokener);
	r->at += r->tokener->char_offset;
	if (error == json_tokener_error_depth)
		return fail("nested deeper than the limit of %d levels of calls",
			    PROFILE_MAX_DEPTH);
	return error ? bad_syntax(r, json_tokener_error_desc(error)) : 0;
}

static int parse_list(struct reader *r, const struct schema_field *field)
{
	json_object *json;
	u32 i = 0;

	if (take(r, ']'))
		return 0;
	do {
		if (parse_value(r, &json))
			return -1;
		if (field && !r->complaint &&
		    read_item(field, json, r->profile))
			r->complaint = xasprintf("%s[%u]%s", field->key, i,
						 error_message());
		json_object_put(json);
		i++;
	} while (take(r, ','));
	return take(r, ']') ? 0 : bad_syntax(r, "',' or ']' expected");
}

static const struct schema_field *find_field(const char *key)
{
	const struct schema_field *field;

	schema_for_each(field, &profile_schema)
		if (!strcmp(field->key, key))
			return field;
	return NULL;
}

static int parse_member(struct reader *r)
{
	const struct schema_field *field;
	json_object *json;

	if (!peek(r, '"'))
		return bad_syntax(r, "a quoted key expected");
	if (parse_value(r, &json))
		return -1;
	field = find_field(json_object_get_string(json));
	json_object_put(json);
	if (!take(r, ':'))
		return bad_syntax(r, "':' expected");

	r->has_functions |= field && field->of == &function_schema;
	if ((!field || field->nr_offset) && take(r, '['))
		return parse_list(r, field);
	if (parse_value(r, &json))
		return -1;
	if (field && json && read_value(field, json, r->profile) &&
	    !r->complaint)
		r->complaint = xasprintf("%s%s", field->key, error_message());
	json_object_put(json);
	return 0;
}

/* Says what a file that does not start as a profile is instead. */
static int not_a_profile(struct reader *r)
{
	size_t left = r->end - r->at;

	if (!left)
		return fail("the file is empty, not a profile");
	if (memmem(r->at, min(left, 256UL), "linetimes-plan", 14))
		return fail(
			"this is a plan, not a profile; arm it with 'linetimes record --plan'");
	if (left > 1 &&
	    (!memcmp(r->at, "\xff\xfe", 2) || !memcmp(r->at, "\xfe\xff", 2)))
		return fail(
			"this is UTF-16; convert it with 'iconv -f utf-16 -t utf-8'");
	if (left > 1 && !memcmp(r->at, "\x1f\x8b", 2))
		return fail(
			"this is compressed with gzip, not a JSON profile; unpack it first");
	return fail(
		"not a linetimes profile; 'linetimes record -o FILE' saves one");
}

size_t profile_count_objects(const char *text, size_t len)
{
	size_t objects = 0;

	for (size_t i = 0; i < len; i++)
		objects += text[i] == '{';
	return objects;
}

/* Bounds the memory that json-c can be made to take. */
static int check_size(struct reader *r)
{
	if (r->end - r->at > PROFILE_MAX_BYTES)
		return fail("larger than the limit of %d MiB",
			    PROFILE_MAX_BYTES >> 20);
	if (profile_count_objects(r->at, r->end - r->at) > PROFILE_MAX_OBJECTS)
		return fail("more than the limit of %d JSON objects",
			    PROFILE_MAX_OBJECTS);
	return 0;
}

static int parse_profile(struct reader *r)
{
	if (r->end - r->at >= 3 && !memcmp(r->at, "\xef\xbb\xbf", 3))
		r->at += 3;
	if (!take(r, '{'))
		return not_a_profile(r);
	if (check_size(r))
		return -1;
	if (!peek(r, '}')) {
		do {
			if (parse_member(r))
				return -1;
		} while (take(r, ','));
	}
	if (!take(r, '}'))
		return bad_syntax(r, "',' or '}' expected");
	if (peek(r, '\0') || r->at < r->end)
		return bad_syntax(r, "more follows the end of the profile");

	if (r->profile->version > PROFILE_VERSION)
		return fail(
			"the profile is of version %u, and this linetimes reads up to version %d; use a newer linetimes",
			r->profile->version, PROFILE_VERSION);
	if (r->complaint)
		return fail("not a valid profile: %s", r->complaint);
	if (!r->profile->version || !(r->has_functions || r->profile->tree))
		return fail(
			"JSON, but not a linetimes profile: it has no \"%s\"",
			r->profile->version ? "functions" : "version");
	if (profile_check(r->profile))
		return fail("not a valid profile: %s", error_message());
	return 0;
}

static __attribute__((__noinline__)) void grow_stack(void)
{
	char area[STACK_BYTES];

	explicit_bzero(area, 1);
}

/*
 * Under "ulimit -v", a stack that has no room to grow means SIGSEGV. So grow it
 * before json-c takes the room.
 */
static void reserve_stack(void)
{
	struct rlimit space, stack;

	if (getrlimit(RLIMIT_AS, &space) || space.rlim_cur == RLIM_INFINITY ||
	    getrlimit(RLIMIT_STACK, &stack) || stack.rlim_cur < 2 * STACK_BYTES)
		return;
	require_address_space(STACK_BYTES);
	grow_stack();
}

struct profile *profile_parse(const char *name, const char *text, size_t len)
{
	struct reader r = {
		.profile = profile_new(),
		.tokener = json_tokener_new_ex(MAX_NESTING),
		.start = text,
		.at = text,
		.end = text + len,
	};

	if (!r.tokener)
		out_of_memory();
	reserve_stack();
	if (parse_profile(&r)) {
		fail("%s: %s", name, error_message());
		profile_free(r.profile);
		r.profile = NULL;
	} else {
		profile_finish(r.profile);
	}
	json_tokener_free(r.tokener);
	free(r.complaint);
	return r.profile;
}
