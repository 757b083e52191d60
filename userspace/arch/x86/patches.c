// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads the kernel's tables of patch sites. A vmlinux has half a million
 * entries, of which a plan needs a few, so they are sorted window by window.
 */

#include "object/patches.h"
#include "object/private.h"

#define WINDOW_BYTES 0x10000
#define FORMAT_SAMPLES 256
#define BUGFLAG_WARNING BIT(0)

struct entry_format {
	u8 stride;
	enum {
		RELATIVE, /* an address is a distance of 32 bits */
		ABSOLUTE,
	} addresses;
};

struct layout {
	enum patch_kind kind;
	const char *section, *start, *stop;
	struct entry_format formats[3]; /* that an entry has had */
	bool kept; /* the kernel does not free it after booting */
};

static const struct layout layouts[] = {
	{ PATCH_JUMP_LABEL,
	  "__jump_table",
	  "__start___jump_table",
	  "__stop___jump_table",
	  { { 16, RELATIVE }, { 24, ABSOLUTE } },
	  .kept = true },
	{ PATCH_EXCEPTION,
	  "__ex_table",
	  "__start___ex_table",
	  "__stop___ex_table",
	  { { 12, RELATIVE } },
	  .kept = true },
	{ PATCH_BUG,
	  "__bug_table",
	  "__start___bug_table",
	  "__stop___bug_table",
	  { { 12, RELATIVE }, { 16, RELATIVE }, { 8, RELATIVE } },
	  .kept = true },
	{ PATCH_STATIC_CALL,
	  ".static_call_sites",
	  "__start_static_call_sites",
	  "__stop_static_call_sites",
	  { { 8, RELATIVE } },
	  .kept = true },
	{ PATCH_ALTERNATIVE, ".altinstructions",
	  .formats = { { 12, RELATIVE }, { 14, RELATIVE }, { 13, RELATIVE } } },
	{ PATCH_RETPOLINE, ".retpoline_sites", .formats = { { 4, RELATIVE } } },
	{ PATCH_RETURN, ".return_sites", .formats = { { 4, RELATIVE } } },
	{ PATCH_CALL, ".call_sites", .formats = { { 4, RELATIVE } } },
	{ PATCH_LOCK, ".smp_locks", .formats = { { 4, RELATIVE } } },
	{ PATCH_PARAVIRT, ".parainstructions",
	  .formats = { { 16, ABSOLUTE } } },
	{ PATCH_MCOUNT, "__mcount_loc", "__start_mcount_loc",
	  "__stop_mcount_loc", .formats = { { 8, ABSOLUTE } } },
	{ PATCH_ENDBR, ".ibt_endbr_seal", .formats = { { 4, RELATIVE } } },
	{ PATCH_CFI_TRAP,
	  "__kcfi_traps",
	  "__start___kcfi_traps",
	  "__stop___kcfi_traps",
	  { { 4, RELATIVE } },
	  .kept = true },
};

/* Each runtime constant has a section of its own. */
static const struct {
	const char *prefix;
	u8 size;
} constants[] = {
	{ "runtime_ptr_", 8 },
	{ "runtime_mask_", 4 },
	{ "runtime_shift_", 1 },
};

struct source {
	struct table table;
	enum patch_kind kind;
	struct entry_format format;
	u8 size; /* of each patch, if the table does not say */
};

struct window {
	u64 start, end;
	struct patch *items;
	size_t nr;
};

struct patches {
	struct source *sources;
	struct window *windows;
	size_t nr_sources, nr_windows;
};

/* The address in field @index of the entry that starts at byte @at. */
static u64 entry_address(const struct table *table, struct entry_format format,
			 size_t at, unsigned int index)
{
	if (format.addresses == ABSOLUTE)
		return table_absolute(table, at + index * sizeof(u64));
	return table_relative(table, at + index * sizeof(s32));
}

/* What percentage of the first entries starts with a code address. */
static unsigned int format_score(struct object *object,
				 const struct table *table,
				 struct entry_format format)
{
	unsigned int samples = 0, good = 0;
	size_t end = min(table->size, (u64)FORMAT_SAMPLES * format.stride);

	if (!format.stride || !table->size || table->size % format.stride)
		return 0;
	for (size_t at = 0; at < end; at += format.stride, samples++) {
		u64 address = entry_address(table, format, at, 0);
		const struct section *section =
			image_section_at(object->image, address);

		good += section && section->code;
	}
	return 100 * good / samples;
}

/*
 * Backports make versions useless, but every entry starts by naming code. The
 * best fit need not be perfect: a running kernel has freed its init code.
 */
static struct entry_format find_format(struct object *object,
				       const struct layout *layout,
				       const struct table *table)
{
	struct entry_format best = layout->formats[0];
	unsigned int best_score = 0;

	for (size_t i = 0; i < ARRAY_SIZE(layout->formats); i++) {
		struct entry_format format = layout->formats[i];
		unsigned int score = format_score(object, table, format);

		if (score > best_score) {
			best = format;
			best_score = score;
		}
	}
	return best;
}

static void add_source(struct patches *patches, struct source source)
{
	if (source.table.size)
		*array_add(patches->sources, patches->nr_sources) = source;
}

static void find_sources(struct object *object, struct patches *patches)
{
	struct image *image = object->image;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		const struct layout *layout = &layouts[i];
		struct source source = { .kind = layout->kind };

		if (object->live_text && !layout->kept)
			continue;
		source.table = object_table(object, layout->section,
					    layout->start, layout->stop);
		source.format = find_format(object, layout, &source.table);
		add_source(patches, source);
	}
	for (size_t i = 0; i < image->nr_sections; i++) {
		const char *name = image->sections[i].name;
		struct source source = { .kind = PATCH_CONSTANT,
					 .format.stride = sizeof(s32) };

		for (size_t j = 0; j < ARRAY_SIZE(constants); j++) {
			if (!starts_with(name, constants[j].prefix))
				continue;
			source.table = object_table(object, name, NULL, NULL);
			source.size = constants[j].size;
			add_source(patches, source);
		}
	}
}

static void read_details(const struct source *source, size_t at,
			 struct patch *patch)
{
	const u8 *entry = source->table.bytes + at;
	size_t stride = source->format.stride, lengths;

	switch (source->kind) {
	case PATCH_ALTERNATIVE:
		/* The lengths follow a feature of 16 bits, or of 32. */
		lengths = stride == 14 ? 12 : 10;
		patch->size = entry[lengths];
		patch->target_size = entry[lengths + 1];
		__attribute__((__fallthrough__));
	case PATCH_JUMP_LABEL:
	case PATCH_EXCEPTION:
		patch->target =
			entry_address(&source->table, source->format, at, 1);
		if (source->kind == PATCH_EXCEPTION)
			memcpy(&patch->data, entry + 2 * sizeof(s32),
			       sizeof(patch->data));
		break;
	case PATCH_BUG:
		/* The flags come last; without a file and line, padding does. */
		patch->resumes = entry[stride == 8 ? 4 : stride - 2] &
				 BUGFLAG_WARNING;
		break;
	case PATCH_PARAVIRT:
		patch->size = entry[sizeof(u64) + 1];
		break;
	default:
		patch->size = source->size;
	}
}

static void collect(const struct source *source, struct window *window)
{
	const struct table table = source->table;
	const struct entry_format format = source->format;
	const u64 start = window->start, size = window->end - start;
	/* The last entry for paravirt lacks its padding. */
	size_t needed = source->kind == PATCH_PARAVIRT ? sizeof(u64) + 2 :
							 format.stride;

	for (size_t at = 0; at + needed <= table.size; at += format.stride) {
		u64 address = entry_address(&table, format, at, 0);
		struct patch *patch;

		if (address - start >= size)
			continue;
		patch = array_add(window->items, window->nr);
		patch->address = address;
		patch->kind = source->kind;
		read_details(source, at, patch);
	}
}

static int compare_patches(const void *a, const void *b)
{
	const struct patch *x = a, *y = b;

	if (x->address != y->address)
		return compare(x->address, y->address);
	return compare(x->kind, y->kind) ?: compare(x->target, y->target);
}

static const struct window *window_of(struct patches *patches, u64 start,
				      u64 end)
{
	struct window *window;

	for (size_t i = patches->nr_windows; i--;) {
		window = &patches->windows[i];
		if (window->start <= start && end <= window->end)
			return window;
	}
	window = array_add(patches->windows, patches->nr_windows);
	window->start = start / WINDOW_BYTES * WINDOW_BYTES;
	window->end = (end / WINDOW_BYTES + 1) * WINDOW_BYTES;
	for (size_t i = 0; i < patches->nr_sources; i++)
		collect(&patches->sources[i], window);
	if (window->nr)
		qsort(window->items, window->nr, sizeof(*window->items),
		      compare_patches);
	return window;
}

static size_t patches_below(const struct window *window, u64 address)
{
	size_t low = 0, high = window->nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (window->items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct patch *object_patches(struct object *object, u64 start, u64 end,
				   size_t *nr)
{
	const struct window *window;
	size_t first;

	*nr = 0;
	if (object->kind == OBJECT_PROGRAM || start >= end)
		return NULL;
	if (!object->patches) {
		object->patches = xcalloc(1, sizeof(*object->patches));
		find_sources(object, object->patches);
	}
	window = window_of(object->patches, start, end);
	first = patches_below(window, start);
	*nr = patches_below(window, end) - first;
	return *nr ? &window->items[first] : NULL;
}

bool object_is_ftrace_site(struct object *object, u64 address)
{
	size_t nr;
	const struct patch *patch =
		object_patches(object, address, address + 1, &nr);

	while (nr--)
		if (patch[nr].kind == PATCH_MCOUNT)
			return true;
	return false;
}

void patches_free(struct patches *patches)
{
	if (!patches)
		return;
	for (size_t i = 0; i < patches->nr_windows; i++)
		free(patches->windows[i].items);
	free(patches->windows);
	free(patches->sources);
	free(patches);
}
