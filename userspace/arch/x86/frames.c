// SPDX-License-Identifier: GPL-2.0-only
/* Where the frame of a call is at each of its instructions. */

#include <dwarf.h>

#include "arch.h"
#include "object/private.h"

/* ORC's number for rbp has never changed. That for rsp and the types have. */
#define ORC_RBP 4
#define ORC_REGISTER_MASK 0xf
#define ORC_TYPE_MASK 0x7
#define ORC_SAMPLES 1024

struct orc_entry {
	__s16 sp_offset;
	__s16 bp_offset;
	u8 registers;
	u8 type;
};

struct frames {
	struct table orc_ips, orc_entries;
	u32 *orc_order; /* NULL if the table is in order */
	size_t nr_orc;
	u8 orc_rsp, orc_call;
	Dwarf_CFI *eh_frame;
};

static struct orc_entry orc_entry(const struct frames *frames, size_t i)
{
	struct orc_entry entry;

	memcpy(&entry, frames->orc_entries.bytes + i * sizeof(entry),
	       sizeof(entry));
	entry.registers &= ORC_REGISTER_MASK;
	entry.type &= ORC_TYPE_MASK;
	return entry;
}

static u64 orc_ip(const struct frames *frames, size_t i)
{
	return table_relative(&frames->orc_ips, i * sizeof(s32));
}

static size_t orc_ranked(const struct frames *frames, size_t rank)
{
	return frames->orc_order ? frames->orc_order[rank] : rank;
}

/* An entry that only ends a section yields to one at the same address. */
static int compare_orc(const void *a, const void *b, void *frames)
{
	u32 i = *(const u32 *)a, j = *(const u32 *)b;
	u64 x = orc_ip(frames, i), y = orc_ip(frames, j);

	if (x != y)
		return x < y ? -1 : 1;
	return orc_entry(frames, i).registers - orc_entry(frames, j).registers;
}

/* Every function starts with its return address on top of the stack. */
static void learn_orc_numbers(struct frames *frames)
{
	unsigned int counts[ORC_REGISTER_MASK + 1][ORC_TYPE_MASK + 1] = {};
	size_t step = frames->nr_orc / ORC_SAMPLES + 1;
	unsigned int most = 0;

	for (size_t i = 0; i < frames->nr_orc; i += step) {
		struct orc_entry entry = orc_entry(frames, i);

		if (entry.sp_offset == LT_ENTRY_FRAME_OFFSET &&
		    ++counts[entry.registers][entry.type] > most) {
			most++;
			frames->orc_rsp = entry.registers;
			frames->orc_call = entry.type;
		}
	}
	if (!most)
		frames->nr_orc = 0;
}

static void read_orc(struct object *object, struct frames *frames)
{
	frames->orc_ips = object_table(object, ".orc_unwind_ip",
				       "__start_orc_unwind_ip",
				       "__stop_orc_unwind_ip");
	frames->orc_entries = object_table(object, ".orc_unwind",
					   "__start_orc_unwind",
					   "__stop_orc_unwind");
	frames->nr_orc =
		min(frames->orc_ips.size / sizeof(s32),
		    frames->orc_entries.size / sizeof(struct orc_entry));
	learn_orc_numbers(frames);

	for (size_t i = 1; i < frames->nr_orc; i++) {
		if (orc_ip(frames, i - 1) <= orc_ip(frames, i))
			continue;
		frames->orc_order = xcalloc(frames->nr_orc, sizeof(u32));
		for (i = 0; i < frames->nr_orc; i++)
			frames->orc_order[i] = i;
		qsort_r(frames->orc_order, frames->nr_orc, sizeof(u32),
			compare_orc, frames);
	}
}

static bool orc_find(const struct frames *frames, u64 address, size_t *index)
{
	size_t low = 0, high = frames->nr_orc;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (orc_ip(frames, orc_ranked(frames, middle)) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		*index = orc_ranked(frames, low - 1);
	return low;
}

static bool orc_rule(const struct frames *frames, u64 address,
		     struct frame_rule *rule)
{
	struct orc_entry entry;
	size_t i;

	if (!orc_find(frames, address, &i))
		return false;
	entry = orc_entry(frames, i);
	if (entry.type != frames->orc_call ||
	    (entry.registers != frames->orc_rsp && entry.registers != ORC_RBP))
		return false;
	rule->reg = entry.registers == ORC_RBP ? FRAME_REGISTER :
						 LT_STACK_REGISTER;
	rule->offset = entry.sp_offset;
	return true;
}

static bool cfi_rule(Dwarf_CFI *cfi, u64 address, struct frame_rule *rule)
{
	__autofree Dwarf_Frame *frame = NULL;
	Dwarf_Op *ops;
	size_t nr;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) ||
	    dwarf_frame_cfa(frame, &ops, &nr) || nr != 1 ||
	    ops->atom != DW_OP_bregx)
		return false;
	rule->reg = ops->number;
	rule->offset = ops->number2;
	return true;
}

static struct frames *frames_of(struct object *object)
{
	struct frames *frames = object->frames;

	if (!frames) {
		frames = xcalloc(1, sizeof(*frames));
		if (object->kind == OBJECT_PROGRAM)
			frames->eh_frame = dwarf_getcfi_elf(object->image->elf);
		else
			read_orc(object, frames);
		object->frames = frames;
	}
	return frames;
}

bool object_orc_at(struct object *object, u64 address, void *entry, bool *by_sp)
{
	const struct frames *frames = frames_of(object);
	size_t i;

	if (!orc_find(frames, address, &i))
		return false;
	memcpy(entry, frames->orc_entries.bytes + i * sizeof(struct orc_entry),
	       sizeof(struct orc_entry));
	*by_sp = orc_entry(frames, i).registers == frames->orc_rsp;
	return true;
}

bool object_frame_at(struct object *object, u64 address,
		     struct frame_rule *rule)
{
	const struct frames *frames = frames_of(object);

	/*
	 * ORC comes first: it knows what inline assembly does to the stack, and
	 * libdw reads .debug_frame from its start up to the address.
	 */
	return orc_rule(frames, address, rule) ||
	       cfi_rule(frames->eh_frame, address, rule) ||
	       cfi_rule(dwarf_getcfi(object->dwarf), address, rule);
}

void frames_free(struct frames *frames)
{
	if (!frames)
		return;
	if (frames->eh_frame)
		dwarf_cfi_end(frames->eh_frame);
	free(frames->orc_order);
	free(frames);
}
