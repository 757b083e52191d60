// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads the kernel's tables of patch sites. A vmlinux has half a million
 * entries, of which a plan needs a few, so they are sorted window by window.
 */

#include "object/patches.h"
#include "object/private.h"

#define WINDOW_BYTES 0x10000
#define STRIDE_SAMPLES 32
#define BUGFLAG_WARNING BIT(0)

struct layout {
	enum patch_kind kind;
	const char *section, *start, *stop;
	u8 strides[3]; /* the sizes that an entry has had */
	bool absolute;
	bool kept; /* the kernel does not free it after booting */
};

static const struct layout layouts[] = {
	{ PATCH_JUMP_LABEL,
	  "__jump_table",
	  "__start___jump_table",
	  "__stop___jump_table",
	  { 16 },
	  .kept = true },
	{ PATCH_EXCEPTION,
	  "__ex_table",
	  "__start___ex_table",
	  "__stop___ex_table",
	  { 12 },
	  .kept = true },
	{ PATCH_BUG,
	  "__bug_table",
	  "__start___bug_table",
	  "__stop___bug_table",
	  { 12, 16, 8 },
	  .kept = true },
	{ PATCH_STATIC_CALL,
	  ".static_call_sites",
	  "__start_static_call_sites",
	  "__stop_static_call_sites",
	  { 8 },
	  .kept = true },
	{ PATCH_ALTERNATIVE, ".altinstructions", .strides = { 12, 14, 13 } },
	{ PATCH_RETPOLINE, ".retpoline_sites", .strides = { 4 } },
	{ PATCH_RETURN, ".return_sites", .strides = { 4 } },
	{ PATCH_CALL, ".call_sites", .strides = { 4 } },
	{ PATCH_LOCK, ".smp_locks", .strides = { 4 } },
	{ PATCH_PARAVIRT, ".parainstructions", .strides = { 16 },
	  .absolute = true },
	{ PATCH_MCOUNT,
	  "__mcount_loc",
	  "__start_mcount_loc",
	  "__stop_mcount_loc",
	  { 8 },
	  .absolute = true },
	{ PATCH_ENDBR, ".ibt_endbr_seal", .strides = { 4 } },
	{ PATCH_CFI_TRAP,
	  "__kcfi_traps",
	  "__start___kcfi_traps",
	  "__stop___kcfi_traps",
	  { 4 },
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
	bool absolute;
	u8 stride;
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

static bool stride_fits(struct object *object, const struct table *table,
			size_t stride)
{
	const struct section *section;

	if (table->size % stride)
		return false;
	for (size_t at = 0; at < min(table->size, STRIDE_SAMPLES * stride);
	     at += stride) {
		section = image_section_at(object->image,
					   table_relative(table, at));
		if (!section || !section->code)
			return false;
	}
	return true;
}

/* Backports make versions useless, but every entry starts by naming code. */
static u8 find_stride(struct object *object, const struct layout *layout,
		      const struct table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(layout->strides); i++)
		if (layout->strides[i] &&
		    stride_fits(object, table, layout->strides[i]))
			return layout->strides[i];
	return layout->strides[0];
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
		struct source source = { .kind = layout->kind,
					 .absolute = layout->absolute };

		if (object->live_text && !layout->kept)
			continue;
		source.table = object_table(object, layout->section,
					    layout->start, layout->stop);
		source.stride = find_stride(object, layout, &source.table);
		add_source(patches, source);
	}
	for (size_t i = 0; i < image->nr_sections; i++) {
		const char *name = image->sections[i].name;
		struct source source = { .kind = PATCH_CONSTANT,
					 .stride = sizeof(s32) };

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
	size_t stride = source->stride, lengths;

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
			table_relative(&source->table, at + sizeof(s32));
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
	const u64 start = window->start, size = window->end - start;
	/* The last entry for paravirt lacks its padding. */
	size_t needed = source->kind == PATCH_PARAVIRT ? sizeof(u64) + 2 :
							 source->stride;

	for (size_t at = 0; at + needed <= table.size; at += source->stride) {
		u64 address = source->absolute ? table_absolute(&table, at) :
						 table_relative(&table, at);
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
