// SPDX-License-Identifier: GPL-2.0-only
/* The keys of a saved profile. Released ones never change; add freely. */

#include <stddef.h>

#include "profile/schema.h"

/* Each table defines OWNER, the structure that it describes. */
#define FIELD(kind, member, ...)                               \
	{                                                      \
		.key = #member, .type = SCHEMA_##kind,         \
		.offset = offsetof(OWNER, member), __VA_ARGS__ \
	}
#define LIST(kind, member, schema, ...)      \
	FIELD(kind, member, .of = &(schema), \
	      .nr_offset = offsetof(OWNER, nr_##member), __VA_ARGS__)
/* For a member that has its own items and nr. */
#define ITEMS(member, schema, ...)            \
	FIELD(ARRAY, member, .of = &(schema), \
	      .nr_offset = offsetof(OWNER, member.nr), __VA_ARGS__)
#define SCHEMA(fields)                                    \
	{                                                 \
		fields, ARRAY_SIZE(fields), sizeof(OWNER) \
	}

#define OWNER struct schema_bucket
static const struct schema_field bucket_fields[] = {
	FIELD(U64, from_ns, .always = true, .required = true),
	FIELD(U64, to_ns, .always = true),
	FIELD(U64, count, .always = true, .required = true),
};
const struct schema bucket_schema = SCHEMA(bucket_fields);
#undef OWNER

#define OWNER struct profile_times
#define MEASURE_FIELD(id, name, ...)                          \
	{ .key = #name "_ns",                                 \
	  .type = SCHEMA_U64,                                 \
	  .offset = offsetof(OWNER, measure_ns[LT_SUM_##id]), \
	  .has = HAS_MEASURE(LT_SUM_##id) },
static const struct schema_field times_fields[] = {
	FIELD(U64, total_ns, .has = HAS_TOTAL),
	FIELD(U64, recursive_ns, .has = HAS_TOTAL),
	FIELD(U64, raw_ns, .has = HAS_RAW), FIELD(U64, min_ns, .has = HAS_MIN),
	FIELD(U64, max_ns, .has = HAS_MAX),
	FIELD(U64, p50_ns, .has = HAS_PERCENTILES),
	FIELD(U64, p99_ns, .has = HAS_PERCENTILES),
	/* clang-format off */
	LT_MEASURES(MEASURE_FIELD)
	FIELD(HISTOGRAM, histogram),
	/* clang-format on */
};
const struct schema times_schema = SCHEMA(times_fields);

static const struct schema_field one_time_fields[] = {
	FIELD(U64, total_ns, .always = true), LT_MEASURES(MEASURE_FIELD)
};
static const struct schema one_time_schema = SCHEMA(one_time_fields);
#undef OWNER

#define OWNER struct profile_target
static const struct schema_field target_fields[] = {
	FIELD(STRING, name, .required = true),
	FIELD(STRING, object),
	FIELD(U64, count, .always = true),
	FIELD(BOOL, other),
};
static const struct schema target_schema = SCHEMA(target_fields);
#undef OWNER

#define OWNER struct profile_task
static const struct schema_field task_fields[] = {
	FIELD(U32, pid, .always = true),
	FIELD(U32, tid, .always = true),
	FIELD(STRING, comm),
	FIELD(STRING, host),
};
static const struct schema task_schema = SCHEMA(task_fields);
#undef OWNER

#define OWNER struct profile_frame
static const struct schema_field frame_fields[] = {
	FIELD(STRING, function, .required = true),
	FIELD(STRING, object),
	FIELD(STRING, file),
	FIELD(U32, line),
	FIELD(BOOL, inlined),
};
const struct schema frame_schema = SCHEMA(frame_fields);
#undef OWNER

#define OWNER struct profile_waker
static const struct schema_field waker_fields[] = {
	FIELD(STRING, comm),
	FIELD(U32, pid, .always = true),
	ITEMS(frames, frame_schema, .always = true),
};
static const struct schema waker_schema = SCHEMA(waker_fields);
#undef OWNER

#define OWNER struct profile_stack
static const struct schema_field stack_fields[] = {
	FIELD(STRING, state, .required = true),
	FIELD(ID, id),
	FIELD(U64, count, .always = true),
	FIELD(U64, total_ns, .always = true),
	FIELD(BOOL, estimated),
	FIELD(BOOL, stuck),
	FIELD(BOOL, cut),
	FIELD(BOOL, other),
	FIELD(OBJECT, task, .of = &task_schema),
	ITEMS(frames, frame_schema, .always = true),
	FIELD(OBJECT, waker, .of = &waker_schema),
};
const struct schema stack_schema = SCHEMA(stack_fields);
#undef OWNER

#define OWNER struct profile_group
static const struct schema_field group_fields[] = {
	FIELD(STRING, value),
	FIELD(BOOL, other),
	FIELD(U64, calls, .always = true, .required = true),
	FIELD(INLINE, times, .of = &times_schema),
};
const struct schema group_schema = SCHEMA(group_fields);
#undef OWNER

#define OWNER struct profile_value
static const struct schema_field value_fields[] = {
	FIELD(STRING, expr),
	FIELD(STRING, text),
};
static const struct schema value_schema = SCHEMA(value_fields);
#undef OWNER

#define OWNER struct profile_line
static const struct schema_field line_fields[] = {
	FIELD(U32, id, .always = true, .required = true),
	FIELD(U32, line),
	FIELD(STRING, file),
	FIELD(STRING, label),
	FIELD(BOOL, outside),
	FIELD(U64, hits, .has = HAS_HITS),
	FIELD(BOOL, hits_inexact),
	FIELD(ID, charged_to, .has = HAS_CHARGE),
	FIELD(STRING, reason),
	FIELD(STRING, source),
	FIELD(STRINGS, callees, .always = true),
	FIELD(STRINGS, inlined),
	FIELD(STRINGS, conditional),
	FIELD(BOOL, indirect),
	FIELD(U64, noise_ns),
	FIELD(INLINE, times, .of = &times_schema),
	LIST(ARRAY, targets, target_schema),
	ITEMS(stacks, stack_schema),
};
static const struct schema line_schema = SCHEMA(line_fields);
#undef OWNER

#define OWNER struct profile_edge
static const struct schema_field edge_fields[] = {
	FIELD(ID, from, .always = true),
	FIELD(ID, to, .always = true),
	FIELD(U64, count, .always = true),
};
static const struct schema edge_schema = SCHEMA(edge_fields);
#undef OWNER

#define OWNER struct profile_slow_line
static const struct schema_field slow_line_fields[] = {
	FIELD(U32, id, .always = true, .required = true),
	FIELD(U64, total_ns, .always = true),
};
static const struct schema slow_line_schema = SCHEMA(slow_line_fields);
#undef OWNER

#define OWNER struct profile_slow_call
static const struct schema_field slow_call_fields[] = {
	FIELD(INLINE, times, .of = &one_time_schema),
	FIELD(U64, start_ns),
	FIELD(INLINE, task, .of = &task_schema),
	FIELD(ID, cpu),
	FIELD(STRINGS, stack),
	LIST(VALUES, values, value_schema),
	LIST(ARRAY, lines, slow_line_schema, .always = true),
	ITEMS(stacks, stack_schema),
};
const struct schema slow_call_schema = SCHEMA(slow_call_fields);
#undef OWNER

#define OWNER struct profile_open_call
static const struct schema_field open_call_fields[] = {
	FIELD(U64, age_ns, .always = true),
	FIELD(INLINE, task, .of = &task_schema),
	FIELD(ID, id, .always = true),
	FIELD(U64, line_ns),
};
const struct schema open_call_schema = SCHEMA(open_call_fields);
#undef OWNER

#define OWNER struct profile_probes
static const struct schema_field probes_fields[] = {
	FIELD(U64, jump, .always = true),
	FIELD(U64, trap, .always = true),
	FIELD(U64, ftrace, .always = true),
	FIELD(U64, uprobe, .always = true),
	FIELD(U64, stamp),
	FIELD(U64, refused, .always = true),
	FIELD(U64, changed, .always = true),
};
static const struct schema probes_schema = SCHEMA(probes_fields);
#undef OWNER

#define OWNER struct profile_text
static const struct schema_field text_fields[] = {
	FIELD(U32, line, .always = true, .required = true),
	FIELD(STRING, source, .required = true),
};
static const struct schema text_schema = SCHEMA(text_fields);
#undef OWNER

#define OWNER struct profile_function
static const struct schema_field function_fields[] = {
	FIELD(STRING, name, .required = true),
	FIELD(STRING, object),
	FIELD(STRING, file),
	FIELD(U32, line),
	FIELD(STRING, build_id),
	FIELD(STRING, line_range),
	FIELD(STRINGS, conditions),
	FIELD(STRING, by),
	FIELD(BOOL, sparse),
	FIELD(BOOL, nodebug),
	FIELD(BOOL, scope),
	FIELD(BOOL, gone),
	FIELD(U64, calls, .always = true, .required = true),
	FIELD(U64, in_flight, .has = HAS_BOOKS),
	FIELD(U64, missed, .has = HAS_BOOKS),
	FIELD(U64, filtered, .has = HAS_BOOKS),
	FIELD(U64, unwound, .has = HAS_UNWOUND),
	FIELD(U64, earlier),
	FIELD(U64, unmatched_hits, .has = HAS_UNMATCHED),
	FIELD(U64, unexplained_calls),
	FIELD(U64, self_ns, .always = true),
	FIELD(U64, overhead_ns, .has = HAS_OVERHEAD),
	FIELD(U64, taken_off_ns),
	FIELD(U64, noise_ns),
	FIELD(INLINE, times, .of = &times_schema),
	FIELD(OBJECT, probes, .of = &probes_schema, .has = HAS_PROBES),
	FIELD(STRINGS, warnings),
	LIST(ARRAY, lines, line_schema, .has = HAS_LINES),
	LIST(ARRAY, edges, edge_schema, .has = HAS_LINES),
	LIST(ARRAY, slowest, slow_call_schema, .has = HAS_SLOWEST),
	LIST(ARRAY, oldest, open_call_schema),
	ITEMS(groups, group_schema),
	ITEMS(errors, group_schema, .has = HAS_ERRORS),
	LIST(ARRAY, context, text_schema),
};
const struct schema function_schema = SCHEMA(function_fields);
#undef OWNER

#define OWNER struct profile_node
static const struct schema_field node_fields[] = {
	FIELD(STRING, name, .required = true),
	FIELD(STRING, object),
	FIELD(STRING, file),
	FIELD(U32, pid),
	FIELD(U64, calls, .always = true),
	FIELD(U64, total_ns, .always = true),
	FIELD(U64, self_ns, .always = true),
};
const struct schema node_schema = SCHEMA(node_fields);
#undef OWNER

#define OWNER struct profile_call
static const struct schema_field call_fields[] = {
	FIELD(STRING, name, .required = true),
	FIELD(STRING, file),
	FIELD(U32, pid, .always = true),
	FIELD(U32, tid, .always = true),
	FIELD(U32, depth, .always = true, .required = true),
	FIELD(U64, start_ns, .always = true, .required = true),
	FIELD(U64, end_ns, .always = true, .required = true),
	FIELD(U64, self_ns, .always = true),
	FIELD(U64, total_ns),
	FIELD(BOOL, unwound),
};
const struct schema call_schema = SCHEMA(call_fields);
#undef OWNER

#define OWNER struct profile_level
static const struct schema_field step_fields[] = {
	FIELD(U32, function, .always = true, .required = true),
	FIELD(ID, id, .always = true),
};
static const struct schema step_schema = SCHEMA(step_fields);
#undef OWNER

#define OWNER struct profile_place
static const struct schema_field place_fields[] = {
	FIELD(INLINE, frame, .of = &frame_schema),
	FIELD(STRING, callee),
	FIELD(STRING, source),
	FIELD(U64, total_ns, .always = true),
	ITEMS(stacks, stack_schema),
};
static const struct schema place_schema = SCHEMA(place_fields);
#undef OWNER

#define OWNER struct profile_finding
static const struct schema_field finding_fields[] = {
	FIELD(U64, total_ns, .always = true),
	FIELD(OBJECT, task, .of = &task_schema),
	FIELD(BOOL, stuck),
	LIST(ARRAY, path, place_schema, .always = true),
	LIST(ARRAY, lines, place_schema, .always = true),
};
static const struct schema finding_schema = SCHEMA(finding_fields);
#undef OWNER

#define OWNER struct profile_answer
static const struct schema_field answer_fields[] = {
	FIELD(STRING, pids),
	FIELD(STRING, comms),
	FIELD(STRING, cgroup),
	FIELD(U32, tasks, .always = true),
	FIELD(U64, switches, .always = true),
	FIELD(U64, lost_events, .always = true),
	FIELD(STRING, target),
	FIELD(STRING, record),
	FIELD(STRINGS, warnings),
	LIST(ARRAY, findings, finding_schema, .always = true),
	ITEMS(stacks, stack_schema, .always = true),
	ITEMS(idle, stack_schema, .always = true),
};
static const struct schema answer_schema = SCHEMA(answer_fields);
#undef OWNER

#define OWNER struct profile_filters
static const struct schema_field filters_fields[] = {
	FIELD(STRING, pids),	    FIELD(STRING, comms),  FIELD(STRING, cpus),
	FIELD(STRING, cgroup),	    FIELD(STRING, within), FIELD(BOOL, own),
	FIELD(U64, slower_than_ns),
};
static const struct schema filters_schema = SCHEMA(filters_fields);
#undef OWNER

#define OWNER struct profile_overload
static const struct schema_field overload_fields[] = {
	FIELD(U32, cpu, .always = true),
	FIELD(U32, percent, .always = true),
	FIELD(U32, limit_percent, .always = true),
	FIELD(U64, after_ns, .always = true),
};
static const struct schema overload_schema = SCHEMA(overload_fields);
#undef OWNER

#define OWNER struct profile_gap
static const struct schema_field gap_fields[] = {
	FIELD(U64, start_ns, .always = true),
	FIELD(U64, end_ns, .always = true),
	FIELD(U64, total_ns),
	FIELD(BOOL, other),
};
static const struct schema gap_schema = SCHEMA(gap_fields);
#undef OWNER

#define OWNER struct profile_followed
static const struct schema_field followed_fields[] = {
	FIELD(STRING, function),
	FIELD(STRING, object),
	FIELD(STRING, file),
	FIELD(U32, line),
	FIELD(ID, id),
	FIELD(U64, dropped),
	FIELD(INLINE, call, .of = &slow_call_schema),
};
const struct schema followed_schema = SCHEMA(followed_fields);
#undef OWNER

#define OWNER struct profile
static const struct schema_field profile_fields[] = {
	FIELD(U32, version, .always = true),
	FIELD(STRING, collector),
	FIELD(STRING, engine),
	FIELD(STRING, host),
	FIELD(STRING, release),
	FIELD(STRING, command),
	FIELD(STRING, clock),
	FIELD(BOOL, redacted),
	FIELD(BOOL, running),
	FIELD(U32, cpus),
	FIELD(U32, sample),
	FIELD(U32, runs),
	FIELD(U64, start_ns),
	FIELD(U64, duration_ns),
	FIELD(OBJECT, filters, .of = &filters_schema),
	FIELD(OBJECT, overload, .of = &overload_schema),
	LIST(ARRAY, gaps, gap_schema),
	FIELD(STRINGS, warnings),
	LIST(ARRAY, functions, function_schema, .always = true),
	LIST(ARRAY, drill, step_schema),
	FIELD(STRING, drill_end),
	FIELD(OBJECT, answer, .of = &answer_schema),
	LIST(TREE, tree, node_schema),
	LIST(ARRAY, trace, call_schema),
};
const struct schema profile_schema = SCHEMA(profile_fields);
#undef OWNER

static void clear_array(const struct schema *schema, void *items, u32 nr)
{
	for (u32 i = 0; i < nr; i++)
		schema_clear(schema, items + i * schema->size);
	free(items);
}

void schema_clear(const struct schema *schema, void *item)
{
	const struct schema_field *field;

	schema_for_each(field, schema) {
		void *value = item + field->offset;

		switch (field->type) {
		case SCHEMA_STRING:
		case SCHEMA_HISTOGRAM:
			free(*(void **)value);
			break;
		case SCHEMA_STRINGS:
			profile_strings_clear(value);
			break;
		case SCHEMA_INLINE:
		case SCHEMA_OBJECT:
			schema_clear(field->of, value);
			break;
		case SCHEMA_ARRAY:
		case SCHEMA_TREE:
		case SCHEMA_VALUES:
			clear_array(field->of, *(void **)value,
				    *(u32 *)(item + field->nr_offset));
			break;
		default:
			break;
		}
	}
	memset(item, 0, schema->size);
}

static void *copy_array(const struct schema *schema, const void *items, u32 nr)
{
	void *copy = NULL;

	for (u32 i = 0; i < nr; i++) {
		copy = array_grow(copy, i, schema->size);
		schema_copy(schema, copy + i * schema->size,
			    items + i * schema->size);
	}
	return copy;
}

static void copy_strings(struct profile_strings *to,
			 const struct profile_strings *from)
{
	*to = (struct profile_strings){};
	for (u32 i = 0; i < from->nr; i++)
		profile_strings_addf(to, "%s", from->items[i]);
}

static u64 *copy_histogram(const u64 *histogram)
{
	size_t size = LT_NR_BUCKETS * sizeof(*histogram);

	return histogram ? memcpy(xcalloc(1, size), histogram, size) : NULL;
}

void schema_copy(const struct schema *schema, void *to, const void *from)
{
	const struct schema_field *field;

	memcpy(to, from, schema->size);
	schema_for_each(field, schema) {
		void *value = to + field->offset;

		switch (field->type) {
		case SCHEMA_STRING:
			*(char **)value = xstrdup(*(char **)value);
			break;
		case SCHEMA_HISTOGRAM:
			*(u64 **)value = copy_histogram(*(u64 **)value);
			break;
		case SCHEMA_STRINGS:
			copy_strings(value, from + field->offset);
			break;
		case SCHEMA_INLINE:
		case SCHEMA_OBJECT:
			schema_copy(field->of, value, from + field->offset);
			break;
		case SCHEMA_ARRAY:
		case SCHEMA_TREE:
		case SCHEMA_VALUES:
			*(void **)value =
				copy_array(field->of, *(void **)value,
					   *(u32 *)(to + field->nr_offset));
			break;
		default:
			break;
		}
	}
}
