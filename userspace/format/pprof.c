// SPDX-License-Identifier: GPL-2.0-only
/* pprof's format: a protocol buffer, compressed with gzip. */

#include <zlib.h>

#include "format/frames.h"
#include "format/pprof.pb-c.h"
#include "util/intern.h"

#define GZIP_WINDOW (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

enum value {
	VALUE_HITS,
	VALUE_TIME,
	VALUE_MEASURES, /* those that every function has */
	NR_VALUES = VALUE_MEASURES + LT_NR_MEASURES
};

struct pprof {
	Pprof__Profile message;
	u32 has; /* the measures that are among the values */
	void **blocks; /* the memory of every part of the message */
	size_t nr_blocks;
	struct intern strings;
	struct intern mappings;
	struct intern functions;
	struct intern locations;
};

static void *allocate(struct pprof *p, size_t size)
{
	return *array_add(p->blocks, p->nr_blocks) = xcalloc(1, size);
}

static void *keep_copy(struct pprof *p, const void *data, size_t size)
{
	return memcpy(allocate(p, size), data, size);
}

/* Adds an empty part of the message to one of its lists. */
#define add_part(p, list, init)                                               \
	({                                                                    \
		typeof(*(p)->message.list) part = allocate(p, sizeof(*part)); \
		init(part);                                                   \
		*array_add((p)->message.list, (p)->message.n_##list) = part;  \
	})

static u32 string_id(struct pprof *p, const char *text)
{
	__autofree char *safe = text_printable(text);

	return intern(&p->strings, "%s", safe);
}

static void add_type(struct pprof *p, const char *name, const char *unit)
{
	Pprof__ValueType *type =
		add_part(p, sample_types, pprof__value_type__init);

	type->type = string_id(p, name);
	type->unit = string_id(p, unit);
}

static u32 mapping_id(struct pprof *p, const char *object)
{
	u32 id = 1 + intern(&p->mappings, "%s", object);
	Pprof__Mapping *mapping;

	if (id <= p->message.n_mappings)
		return id;
	mapping = add_part(p, mappings, pprof__mapping__init);
	mapping->id = id;
	mapping->file = string_id(p, object);
	/* Or pprof would look for the object, to find them itself. */
	mapping->has_functions = true;
	mapping->has_files = true;
	mapping->has_lines = true;
	return id;
}

static u32 function_id(struct pprof *p, const char *name, const char *file)
{
	u32 name_id = string_id(p, name), file_id = string_id(p, file);
	u32 id = 1 + intern(&p->functions, "%u %u", name_id, file_id);
	Pprof__Function *function;

	if (id <= p->message.n_functions)
		return id;
	function = add_part(p, functions, pprof__function__init);
	function->id = id;
	function->name = name_id;
	function->file = file_id;
	return id;
}

static bool is_source_line(const struct frame *frame)
{
	return frame->line && frame->line->line;
}

static u32 location_id(struct pprof *p, const struct frame *frame)
{
	__autofree char *label = frame_label(frame);
	Pprof__Line line = PPROF__LINE__INIT, *copy;
	u32 mapping = mapping_id(p, frame->object), id;
	Pprof__Location *location;

	line.function_id =
		function_id(p, is_source_line(frame) ? frame->name : label,
			    frame->file);
	line.line = frame->line_number;
	id = 1 + intern(&p->locations, "%u %lu %ld", mapping, line.function_id,
			line.line);
	if (id <= p->message.n_locations)
		return id;
	location = add_part(p, locations, pprof__location__init);
	location->id = id;
	location->mapping_id = mapping;
	copy = keep_copy(p, &line, sizeof(line));
	location->lines = keep_copy(p, &copy, sizeof(copy));
	location->n_lines = 1;
	return id;
}

static void mark_inexact(struct pprof *p, Pprof__Sample *sample)
{
	Pprof__Label label = PPROF__LABEL__INIT, *copy;

	label.key = string_id(p, "hits_inexact");
	label.text = string_id(p, "true");
	copy = keep_copy(p, &label, sizeof(label));
	sample->labels = keep_copy(p, &copy, sizeof(copy));
	sample->n_labels = 1;
}

static void add_sample(struct pprof *p, const struct frame *frames, u32 i,
		       const u32 *locations)
{
	const struct frame *frame = &frames[i];
	int64_t values[NR_VALUES] = { frame->count, frame->self_ns };
	u32 nr = VALUE_MEASURES;
	Pprof__Sample *sample = add_part(p, samples, pprof__sample__init);

	if (!frame->line && frame->function && frame->function->nr_lines)
		values[VALUE_HITS] = 0; /* its lines have them */
	for_each_measure(m)
		if (p->has & HAS_MEASURE(m))
			values[nr++] = frame->measure_ns[m];
	sample->values = keep_copy(p, values, sizeof(values));
	sample->n_values = nr;
	if (frame->line && frame->line->hits_inexact)
		mark_inexact(p, sample);

	sample->location_ids = allocate(p, frame->depth * sizeof(uint64_t));
	for (; i != PROFILE_NONE; i = frames[i].parent) {
		sample->location_ids[sample->n_location_ids++] = locations[i];
		/* A source line is a place in its function, not a frame below it. */
		if (is_source_line(&frames[i]))
			i = frames[i].parent;
	}
}

static void add_types(struct pprof *p, const struct profile *profile)
{
	const char *counted = profile_has_lines(profile) ? "hits" : "calls";

	p->has = profile->nr_functions ? HAS_MEASURES : 0;
	for (u32 i = 0; i < profile->nr_functions; i++)
		p->has &= profile->functions[i].times.has;
	if (profile_is_answer(profile)) {
		p->has = HAS_MEASURE(LT_SUM_SLEEP) | HAS_MEASURE(LT_SUM_RUNQ);
		counted = "events";
	}
	add_type(p, counted, "count");
	add_type(p, "time", "nanoseconds");
	for_each_measure(m) {
		__autofree char *name =
			xasprintf("%s%s", measures[m].name,
				  measure_is_estimate(m) ? "_estimate" : "");

		if (p->has & HAS_MEASURE(m))
			add_type(p, name, "nanoseconds");
	}
	p->message.default_sample_type = string_id(p, "time");
}

static int write_gzip(u8 *data, size_t len, FILE *out)
{
	z_stream z = { .next_in = data, .avail_in = len };
	u8 buffer[BUFSIZ];
	int ret;

	if (len > INT32_MAX)
		return fail(
			"the profile is above pprof's limit of 2 GiB; thin it with --depth");
	ret = deflateInit2(&z, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
			   MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	while (ret == Z_OK) {
		z.next_out = buffer;
		z.avail_out = sizeof(buffer);
		ret = deflate(&z, Z_FINISH);
		fwrite(buffer, 1, sizeof(buffer) - z.avail_out, out);
	}
	deflateEnd(&z);
	return ret == Z_STREAM_END ? 0 : fail("zlib: %s", zError(ret));
}

static void release(struct pprof *p)
{
	free(p->message.sample_types);
	free(p->message.samples);
	free(p->message.mappings);
	free(p->message.locations);
	free(p->message.functions);
	while (p->nr_blocks)
		free(p->blocks[--p->nr_blocks]);
	free(p->blocks);
	intern_release(&p->strings);
	intern_release(&p->mappings);
	intern_release(&p->functions);
	intern_release(&p->locations);
}

int format_pprof(const struct profile *profile,
		 const struct format_options *options, FILE *out)
{
	struct pprof p = { .message = PPROF__PROFILE__INIT };
	u32 nr;
	__autofree struct frame *frames =
		frames_with_stacks(profile, options, &nr);
	__autofree u32 *locations = xcalloc(nr, sizeof(*locations));
	__autofree u8 *packed = NULL;
	size_t len;

	string_id(&p, ""); /* the format wants this one first */
	add_types(&p, profile);
	for (u32 i = 0; i < nr; i++) {
		locations[i] = location_id(&p, &frames[i]);
		if (!frames[i].of_stack || frames[i].self_ns)
			add_sample(&p, frames, i, locations);
	}
	p.message.start_ns = profile->start_ns;
	p.message.duration_ns = profile->duration_ns;
	p.message.strings = p.strings.texts;
	p.message.n_strings = p.strings.nr;

	packed = xcalloc(pprof__profile__get_packed_size(&p.message), 1);
	len = pprof__profile__pack(&p.message, packed);
	release(&p);
	return write_gzip(packed, len, out);
}
