// SPDX-License-Identifier: GPL-2.0-only

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "object/private.h"
#include "object/units.h"

/* How much of a vmlinux's debug information a search keeps mapped. */
#define RESIDENT_BYTES (16 << 20)

/* Where a unit is in .debug_info. */
struct extent {
	Dwarf_Off start, end, die;
	bool resident;
};

struct span {
	u64 start, end;
	size_t extent;
};

struct units {
	struct image *image;
	Elf_Data *info;
	bool mapped; /* @info is only a view of the file */
	struct extent *extents; /* in order, as far as they were needed */
	size_t nr_extents;
	struct cu **read;
	size_t nr_read;
	Dwarf_Off released;
	size_t resident; /* bytes of the units that units_note_read() has seen */
	struct span *spans;
	size_t nr_spans;
	bool has_spans;
};

static bool is_mapped(struct image *image, const Elf_Data *data)
{
	const char *file;
	size_t size;

	if (!data || !image->read_only)
		return false;
	file = elf_rawfile(image->elf, &size);
	return file && (uintptr_t)data->d_buf - (uintptr_t)file < size;
}

static struct units *units_of(struct object *object)
{
	if (!object->units) {
		struct units *units = xcalloc(1, sizeof(*units));

		units->image = object_debug_image(object);
		units->info =
			image_data(image_find(units->image, ".debug_info"));
		units->mapped = is_mapped(units->image, units->info);
		object->units = units;
	}
	return object->units;
}

static void unit_free(struct cu *unit)
{
	free(unit->scopes);
	free(unit);
}

void units_free(struct units *units)
{
	if (!units)
		return;
	for (size_t i = 0; i < units->nr_read; i++)
		unit_free(units->read[i]);
	free(units->read);
	free(units->extents);
	free(units->spans);
	free(units);
}

static void release(struct units *units, Dwarf_Off from, Dwarf_Off to)
{
	uintptr_t page = getpagesize(), start, end;

	start = ((uintptr_t)units->info->d_buf + from) / page * page;
	end = ((uintptr_t)units->info->d_buf + to) / page * page;
	madvise((void *)start, end - start, MADV_DONTNEED);
}

/* A walk over a vmlinux touches hundreds of megabytes, but each only once. */
static void release_behind(struct units *units, Dwarf_Off offset)
{
	if (offset < units->released)
		units->released = offset;
	if (!units->mapped || offset - units->released < RESIDENT_BYTES)
		return;
	release(units, units->released, offset);
	units->released = offset;
}

void units_note_read(struct object *object, size_t i)
{
	struct units *units = object->units;
	struct extent *extent = &units->extents[i];

	if (!units->mapped || extent->resident)
		return;
	extent->resident = true;
	units->resident += extent->end - extent->start;
	if (units->resident < RESIDENT_BYTES)
		return;
	release(units, 0, units->info->d_size);
	for (i = 0; i < units->nr_extents; i++)
		units->extents[i].resident = false;
	units->resident = 0;
}

/* Whether there is an @i-th unit. Those before it must have been asked for. */
static bool has_extent(struct object *object, size_t i)
{
	struct units *units = units_of(object);
	struct extent extent = {};
	size_t header_size;
	Dwarf_Die die;

	if (i < units->nr_extents)
		return true;
	if (i)
		extent.start = units->extents[i - 1].end;
	if (dwarf_nextcu(object->dwarf, extent.start, &extent.end, &header_size,
			 NULL, NULL, NULL))
		return false;
	extent.die = extent.start + header_size;
	/* libdw would read this header later anyway, and map it again. */
	if (!dwarf_offdie(object->dwarf, extent.die, &die))
		return false;
	*array_add(units->extents, units->nr_extents) = extent;
	release_behind(units, extent.start);
	return true;
}

static const struct cu *find_read(const struct units *units, Dwarf_Off offset)
{
	for (size_t i = units->nr_read; i--;)
		if (units->read[i]->offset == offset)
			return units->read[i];
	return NULL;
}

/* After -gsplit-dwarf the unit only says where its .dwo file is. */
static void follow_split(struct object *object, struct cu *unit)
{
	Dwarf_Die split;
	u8 type;

	if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL,
			  NULL) ||
	    type != DW_UT_skeleton)
		return;
	if (split.addr)
		unit->die = split;
	else
		object_lacks_lines(
			object,
			"%s was built with -gsplit-dwarf, and a .dwo file of it is missing or of another build",
			object->name);
}

static const struct cu *add_read(struct object *object, struct cu *unit)
{
	follow_split(object, unit);
	unit_read_scopes(unit);
	*array_add(object->units->read, object->units->nr_read) = unit;
	return unit;
}

static const struct cu *read_unit(struct object *object, size_t i)
{
	const struct extent *extent = &object->units->extents[i];
	const struct cu *known = find_read(object->units, extent->start);
	struct cu *unit;

	if (known)
		return known;
	unit = xcalloc(1, sizeof(*unit));
	unit->offset = extent->start;
	unit->index = i;
	dwarf_offdie(object->dwarf, extent->die, &unit->die);
	return add_read(object, unit);
}

/* The header of one unit's ranges in .debug_aranges, in 32-bit DWARF. */
struct arange_set {
	u32 length; /* of what follows it */
	u16 version;
	u32 unit;
	u8 address_size;
	u8 segment_size;
	u32 padding;
	struct {
		u64 start, size;
	} __attribute__((__packed__)) ranges[];
} __attribute__((__packed__));

/* dwarf_getaranges() would visit every unit of the file first. */
static bool find_arange(struct units *units, u64 address, Dwarf_Off *offset)
{
	Elf_Data *data = image_data(image_find(units->image, ".debug_aranges"));
	const struct arange_set *set;
	size_t size;

	for (size_t at = 0; data && at + sizeof(*set) <= data->d_size;
	     at += size) {
		set = (const void *)((u8 *)data->d_buf + at);
		size = sizeof(set->length) + set->length;
		if (size < sizeof(*set) || size > data->d_size - at ||
		    set->address_size != sizeof(u64))
			break;
		*offset = set->unit;
		for (size_t i = 0;
		     i < (size - sizeof(*set)) / sizeof(*set->ranges); i++)
			if (address - set->ranges[i].start <
			    set->ranges[i].size)
				return true;
	}
	return false;
}

static bool index_by_aranges(struct object *object, u64 address, size_t *i)
{
	struct units *units = units_of(object);
	Dwarf_Off offset;

	if (!find_arange(units, address, &offset))
		return false;
	for (*i = 0; has_extent(object, *i); ++*i)
		if (offset < units->extents[*i].end)
			return true;
	return false;
}

static const struct cu *unit_by_aranges(struct object *object, u64 address)
{
	size_t i;

	return index_by_aranges(object, address, &i) ? read_unit(object, i) :
						       NULL;
}

static void read_spans(struct object *object, struct units *units)
{
	Dwarf_Addr base, start, end;
	Dwarf_Die die;

	units->has_spans = true;
	for (size_t i = 0; has_extent(object, i); i++) {
		ptrdiff_t at = 0;

		release_behind(units, units->extents[i].start);
		if (!dwarf_offdie(object->dwarf, units->extents[i].die, &die))
			continue;
		while ((at = dwarf_ranges(&die, at, &base, &start, &end)) > 0)
			*array_add(units->spans, units->nr_spans) =
				(struct span){ start, end, i };
	}
}

const struct cu *units_named_at(struct object *object, u64 address,
				const char *name)
{
	const struct cu *unit = unit_by_aranges(object, address), *other;
	struct units *units = units_of(object);

	if (unit && unit_function_named(unit, address, name))
		return unit;
	/* clang writes no .debug_aranges, and discarded code leaves false ones. */
	if (!units->has_spans)
		read_spans(object, units);
	for (size_t i = 0; i < units->nr_spans; i++) {
		if (address < units->spans[i].start ||
		    address >= units->spans[i].end)
			continue;
		other = read_unit(object, units->spans[i].extent);
		if (unit_function_named(other, address, name))
			return other;
	}
	return NULL;
}

bool units_index_at(struct object *object, u64 address, size_t *i)
{
	struct units *units = units_of(object);

	if (index_by_aranges(object, address, i))
		return true;
	if (!units->has_spans)
		read_spans(object, units);
	for (size_t j = 0; j < units->nr_spans; j++) {
		if (address >= units->spans[j].start &&
		    address < units->spans[j].end) {
			*i = units->spans[j].extent;
			return true;
		}
	}
	return false;
}

size_t units_count(struct object *object)
{
	struct units *units = units_of(object);

	while (has_extent(object, units->nr_extents))
		;
	return units->nr_extents;
}

const struct cu *units_read(struct object *object, size_t i)
{
	release_behind(object->units, object->units->extents[i].start);
	return read_unit(object, i);
}

bool units_die(struct object *object, size_t i, Dwarf_Die *die)
{
	return dwarf_offdie(object->dwarf, object->units->extents[i].die, die);
}

const u8 *units_bytes(struct object *object, size_t i, size_t *size)
{
	struct units *units = object->units;
	const struct extent *extent = &units->extents[i];

	release_behind(units, extent->start);
	*size = min(extent->end, units->info->d_size) - extent->start;
	return (u8 *)units->info->d_buf + extent->start;
}
