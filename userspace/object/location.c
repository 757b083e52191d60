// SPDX-License-Identifier: GPL-2.0-only

#include <dwarf.h>

#include "arch.h"
#include "object/location.h"
#include "object/private.h"
#include "object/types.h"

/* A DWARF expression, or what is left of one. */
struct ops {
	const Dwarf_Op *at, *end;
};

static bool take(struct ops *ops, unsigned int atom)
{
	if (ops->at == ops->end || ops->at->atom != atom)
		return false;
	ops->at++;
	return true;
}

static bool is_among(const Dwarf_Op *op, unsigned int first, unsigned int nr)
{
	return op->atom >= first && op->atom < first + nr;
}

static bool frame_base(Dwarf_Die *body, u64 address, struct location *base)
{
	Dwarf_Attribute attr;
	Dwarf_Op *op;
	size_t nr;

	if (dwarf_getlocation_addr(dwarf_attr(body, DW_AT_frame_base, &attr),
				   address, &op, &nr, 1) != 1 ||
	    nr != 1)
		return false;
	if (op->atom == DW_OP_call_frame_cfa)
		base->reg = LOCATION_FRAME;
	else if (is_among(op, DW_OP_reg0, LT_NR_REGISTERS))
		base->reg = op->atom - DW_OP_reg0;
	else
		return false;
	return true;
}

/* DW_OP_addr is no constant: only the loader knows the address. */
static bool read_first(const Dwarf_Op *op, Dwarf_Die *body, u64 address,
		       struct location *location)
{
	*location = (struct location){ .offset = op->number, .reg = LT_NONE };
	if (op->atom == DW_OP_fbreg)
		return frame_base(body, address, location);
	if (is_among(op, DW_OP_breg0, LT_NR_REGISTERS))
		location->reg = op->atom - DW_OP_breg0;
	else if (is_among(op, DW_OP_lit0, 32))
		location->offset = op->atom - DW_OP_lit0;
	else if (op->atom < DW_OP_const1u || op->atom > DW_OP_consts)
		return false;
	return true;
}

/* For the word that lies @offset bytes into what @ops describe. */
static bool read_piece(struct ops ops, Dwarf_Die *body, u64 address, u32 offset,
		       struct location *location)
{
	const Dwarf_Op *first = ops.at++;

	if (is_among(first, DW_OP_reg0, LT_NR_REGISTERS)) {
		*location =
			(struct location){ .reg = first->atom - DW_OP_reg0 };
		return ops.at == ops.end && !offset;
	}
	if (!read_first(first, body, address, location))
		return false;
	if (take(&ops, DW_OP_stack_value))
		return ops.at == ops.end && !offset;
	location->load = true;
	location->offset += offset;
	return ops.at == ops.end && location->reg != LT_NONE;
}

/*
 * Narrows @ops to the piece that has all of @slice, which becomes relative to it. Past
 * the last piece, nothing is left of them.
 */
static bool choose_piece(struct ops *ops, struct slice *slice)
{
	for (const Dwarf_Op *op = ops->at; op < ops->end; op++) {
		if (op->atom == DW_OP_bit_piece)
			return false;
		if (op->atom != DW_OP_piece)
			continue;
		if (slice->offset < op->number) {
			ops->end = op;
			return slice->offset + slice->size <= op->number;
		}
		slice->offset -= op->number;
		ops->at = op + 1;
	}
	return true;
}

/* A first and a last view for each entry of a location list, in LEB128. */
struct views {
	const u8 *at, *end;
};

static bool views_open(struct views *views, struct object *object,
		       Dwarf_Die *parameter)
{
	u64 offset = die_number(parameter, DW_AT_GNU_locviews, UINT64_MAX);
	Dwarf_Half version;
	Elf_Data *data;

	*views = (struct views){};
	if (dwarf_cu_getdwarf(parameter->cu) != object->dwarf ||
	    dwarf_cu_info(parameter->cu, &version, NULL, NULL, NULL, NULL, NULL,
			  NULL))
		return false;
	data = image_data(
		image_find(object_debug_image(object),
			   version < 5 ? ".debug_loc" : ".debug_loclists"));
	if (!data || offset >= data->d_size)
		return false;
	views->at = (u8 *)data->d_buf + offset;
	views->end = (u8 *)data->d_buf + data->d_size;
	return true;
}

/* Gives 0 if there are no views. */
static u64 views_next(struct views *views)
{
	u64 view = 0;

	for (int shift = 0; views->at != views->end && shift < 64; shift += 7) {
		view |= (u64)(*views->at & 0x7f) << shift;
		if (!(*views->at++ & 0x80))
			break;
	}
	return view;
}

bool location_has_views(struct object *object, Dwarf_Die *parameter)
{
	struct views views;

	return views_open(&views, object, parameter);
}

static bool find_ops(Dwarf_Die *parameter, struct point *point, struct ops *ops)
{
	u64 address = point->address;
	Dwarf_Addr base, start, end;
	Dwarf_Attribute attr;
	struct views views;
	bool has_views = views_open(&views, point->object, parameter);
	ptrdiff_t at = 0;
	Dwarf_Op *first;
	size_t nr;

	if (!dwarf_attr(parameter, DW_AT_location, &attr))
		return false;
	while ((at = dwarf_getlocations(&attr, at, &base, &start, &end, &first,
					&nr)) > 0) {
		u64 start_view = views_next(&views);
		u64 end_view = views_next(&views);
		bool started = address > start ||
			       (address == start && start_view <= point->view);
		bool ended =
			address > end ||
			(address == end &&
			 (has_views ? end_view <= point->view : start != end));

		if (!started || ended)
			continue;
		if (nr)
			*ops = (struct ops){ first, first + nr };
		return nr;
	}
	return false;
}

enum located location_find(Dwarf_Die *parameter, struct point *point,
			   struct slice slice, struct location *location)
{
	Dwarf_Attribute attr;
	Dwarf_Word constant;
	struct ops ops;

	if (dwarf_attr(parameter, DW_AT_const_value, &attr)) {
		if (slice.offset || dwarf_formudata(&attr, &constant))
			return LOCATED_UNUSABLE;
		*location = (struct location){ constant, LT_NONE, false };
		return LOCATED_HERE;
	}
	if (!find_ops(parameter, point, &ops))
		return LOCATED_NOWHERE;
	if (!choose_piece(&ops, &slice))
		return LOCATED_UNUSABLE;
	if (ops.at == ops.end)
		return LOCATED_NOWHERE;
	if (!read_piece(ops, &point->body, point->address, slice.offset,
			location))
		return LOCATED_UNUSABLE;
	return LOCATED_HERE;
}
