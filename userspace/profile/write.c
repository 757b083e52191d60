// SPDX-License-Identifier: GPL-2.0-only
/*
 * Writes JSON as it goes, since a json-c document takes ten times the memory of
 * a long trace. Each item of a list has a line to itself, for grep and diff;
 * only the frames of a stack stay on one.
 */

#include <json-c/json.h>

#include "profile/schema.h"
#include "util/text.h"

#define MAX_INDENT 16

struct writer {
	FILE *out;
	u32 level;
	bool one_line;
	bool first; /* nothing is in the innermost object or list yet */
};

static void write_fields(struct writer *w, const struct schema *schema,
			 const void *item);

static void begin(struct writer *w, char bracket)
{
	putc(bracket, w->out);
	w->first = true;
}

static void end(struct writer *w, char bracket)
{
	putc(bracket, w->out);
	w->first = false;
}

static void next(struct writer *w, bool new_line)
{
	new_line &= !w->one_line;
	if (!w->first)
		fputs(new_line ? "," : ", ", w->out);
	if (new_line)
		fprintf(w->out, "\n%*s", min((int)w->level + 1, MAX_INDENT),
			"");
	w->first = false;
}

static void write_string(struct writer *w, const char *text)
{
	__autofree char *valid = text_utf8(text);
	json_object *string = json_object_new_string(valid);
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *json = json_object_to_json_string_ext(string, flags);

	if (!string || !json)
		out_of_memory();
	/* JSON allows DEL and U+0080 to U+009F, but terminals obey them. */
	for (const u8 *p = (const u8 *)json; *p; p++) {
		if (*p == 0xc2 && p[1] < 0xa0)
			fprintf(w->out, "\\u%04x", *++p);
		else if (*p == 0x7f)
			fputs("\\u007f", w->out);
		else
			putc_unlocked(*p, w->out);
	}
	json_object_put(string);
}

static void write_strings(struct writer *w, const struct profile_strings *list)
{
	begin(w, '[');
	for (u32 i = 0; i < list->nr; i++) {
		next(w, false);
		write_string(w, list->items[i]);
	}
	end(w, ']');
}

static void write_object(struct writer *w, const struct schema *schema,
			 const void *item)
{
	begin(w, '{');
	w->level++;
	write_fields(w, schema, item);
	w->level--;
	end(w, '}');
}

static void write_histogram(struct writer *w, const u64 *histogram)
{
	begin(w, '[');
	for (u32 i = 0; i < LT_NR_BUCKETS; i++) {
		struct schema_bucket bucket = {
			.from_ns = lt_bucket_start_ns(i),
			.to_ns = lt_bucket_start_ns(i + 1),
			.count = histogram[i],
		};

		if (!bucket.count)
			continue;
		next(w, false);
		write_object(w, &bucket_schema, &bucket);
	}
	end(w, ']');
}

static void write_array(struct writer *w, const struct schema *schema,
			const void *items, u32 nr)
{
	begin(w, '[');
	w->level++;
	for (u32 i = 0; i < nr; i++) {
		next(w, schema != &frame_schema);
		write_object(w, schema, items + i * schema->size);
	}
	w->level--;
	end(w, ']');
}

static void write_values(struct writer *w, const struct profile_value *values,
			 u32 nr)
{
	begin(w, '{');
	for (u32 i = 0; i < nr; i++) {
		next(w, false);
		write_string(w, values[i].expr);
		fputs(": ", w->out);
		write_string(w, values[i].text);
	}
	end(w, '}');
}

static void write_nodes(struct writer *w, const struct schema *schema,
			const struct profile_node *tree, u32 from, u32 to)
{
	begin(w, '[');
	w->level++;
	for (u32 i = from; i < to; i = tree[i].end) {
		next(w, true);
		begin(w, '{');
		write_fields(w, schema, &tree[i]);
		fputs(", \"children\": ", w->out);
		write_nodes(w, schema, tree, i + 1, tree[i].end);
		end(w, '}');
	}
	w->level--;
	end(w, ']');
}

static bool is_empty(const struct schema_field *field, const void *item)
{
	const void *value = item + field->offset;
	const struct schema_field *inner;

	switch (field->type) {
	case SCHEMA_U64:
		return !*(const u64 *)value;
	case SCHEMA_U32:
		return !*(const u32 *)value;
	case SCHEMA_ID:
		return *(const u32 *)value == PROFILE_NONE;
	case SCHEMA_BOOL:
		return !*(const bool *)value;
	case SCHEMA_STRING:
	case SCHEMA_HISTOGRAM:
		return !*(void *const *)value;
	case SCHEMA_STRINGS:
		return !((const struct profile_strings *)value)->nr;
	case SCHEMA_OBJECT:
		schema_for_each(inner, field->of)
			if (!is_empty(inner, value))
				return false;
		return true;
	case SCHEMA_ARRAY:
	case SCHEMA_TREE:
	case SCHEMA_VALUES:
		return !*(const u32 *)(item + field->nr_offset);
	default:
		return false;
	}
}

static void write_value(struct writer *w, const struct schema_field *field,
			const void *item)
{
	const u32 *nr = item + field->nr_offset;
	const void *value = item + field->offset;

	switch (field->type) {
	case SCHEMA_U64:
		fprintf(w->out, "%llu", *(const u64 *)value);
		break;
	case SCHEMA_U32:
	case SCHEMA_ID:
		if (field->type == SCHEMA_ID &&
		    *(const u32 *)value == PROFILE_NONE)
			fputs("null", w->out);
		else
			fprintf(w->out, "%u", *(const u32 *)value);
		break;
	case SCHEMA_BOOL:
		fputs(*(const bool *)value ? "true" : "false", w->out);
		break;
	case SCHEMA_STRING:
		write_string(w, *(char *const *)value);
		break;
	case SCHEMA_STRINGS:
		write_strings(w, value);
		break;
	case SCHEMA_HISTOGRAM:
		write_histogram(w, *(u64 *const *)value);
		break;
	case SCHEMA_ARRAY:
		write_array(w, field->of, *(void *const *)value, *nr);
		break;
	case SCHEMA_TREE:
		write_nodes(w, field->of, *(void *const *)value, 0, *nr);
		break;
	case SCHEMA_VALUES:
		write_values(w, *(void *const *)value, *nr);
		break;
	default:
		write_object(w, field->of, value);
	}
}

static void write_fields(struct writer *w, const struct schema *schema,
			 const void *item)
{
	const struct schema_field *field;

	schema_for_each(field, schema) {
		if (field->type == SCHEMA_INLINE) {
			write_fields(w, field->of, item + field->offset);
			continue;
		}
		if (field->has ? !(*(const u32 *)item & field->has) :
				 !field->always && is_empty(field, item))
			continue;
		next(w, schema == &profile_schema);
		fprintf(w->out, "\"%s\": ", field->key);
		write_value(w, field, item);
	}
}

void profile_write(const struct profile *profile, FILE *out)
{
	struct writer w = { .out = out };

	begin(&w, '{');
	write_fields(&w, &profile_schema, profile);
	fputs("\n}\n", out);
}

static void write_line(const char *type, const struct schema *schema,
		       const void *item, FILE *out)
{
	struct writer w = { .out = out, .one_line = true };

	fprintf(out, "{\"type\": \"%s\"", type);
	write_fields(&w, schema, item);
	fputs("}\n", out);
}

void profile_write_period(const struct profile *profile, FILE *out)
{
	write_line("interval", &profile_schema, profile, out);
}

void profile_write_call(const struct profile_followed *call, FILE *out)
{
	write_line("call", &followed_schema, call, out);
}
