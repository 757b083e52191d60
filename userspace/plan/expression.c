// SPDX-License-Identifier: GPL-2.0-only
/* Follows an expression through the types, and notes each pointer on the way. */

#include "plan/values.h"

#define WORD_BITS 64

/* What the expression has reached: in the argument itself, until it has a read. */
struct cursor {
	struct object *object;
	struct value *value;
	struct type type;
	unsigned int dimension; /* of an array: how many indexes it has had */
	s64 bit_offset; /* from the latest pointer, or into the argument */
	u32 bits; /* of a bit field; or 0 */
	char *text; /* the expression so far */
};

/* Ends the latest read at the cursor, or else chooses the word of the argument. */
static int settle(struct cursor *c, u32 bits, u32 *shift)
{
	struct lt_expr *expr = &c->value->expr;
	u32 unit = expr->nr_reads ? 8 : WORD_BITS;
	s64 offset;

	*shift = c->bit_offset & (unit - 1);
	offset = (c->bit_offset - *shift) / 8;
	if (offset != (s32)offset || (!expr->nr_reads && offset < 0))
		return fail("lies too far from the start of its object");
	if (*shift + bits > WORD_BITS)
		return fail("is packed across two words, which cannot be read");
	if (expr->nr_reads)
		expr->offsets[expr->nr_reads - 1] = offset;
	else
		c->value->slice =
			(struct slice){ offset, (*shift + bits + 7) / 8 };
	return 0;
}

static int follow_pointer(struct cursor *c)
{
	struct lt_expr *expr = &c->value->expr;
	u32 shift;

	if (expr->nr_reads == LT_MAX_READS)
		return fail("is one pointer too many; at most %d are followed",
			    LT_MAX_READS);
	if (settle(c, WORD_BITS, &shift))
		return -1;
	expr->nr_reads++;
	c->bit_offset = 0;
	c->type = type_of(&c->type.die);
	if (c->type.kind == TYPE_VOID)
		return fail("points to void, so what is there is not known");
	return 0;
}

static int follow_reference(struct cursor *c)
{
	return c->type.kind == TYPE_REFERENCE ? follow_pointer(c) : 0;
}

static int step_over(struct cursor *c, s32 index, u64 size)
{
	s64 bits;

	if (index && !size)
		return fail("has elements of no known size");
	if (__builtin_mul_overflow(8 * (s64)index, size, &bits) ||
	    __builtin_add_overflow(c->bit_offset, bits, &c->bit_offset))
		return fail("has no element that far away");
	return 0;
}

static int index_array(struct cursor *c, s32 index)
{
	struct type element = type_of(&c->type.die);
	u64 length = 0, size = element.size, inner;
	unsigned int next = c->dimension + 1;

	type_dimension(&c->type, c->dimension, &length);
	/* An array of one element is the old way to write an open one. */
	if (index < 0 || (length > 1 && (u64)index >= length))
		return fail("has no element %d", index);
	while (type_dimension(&c->type, next, &inner)) {
		size *= inner;
		next++;
	}
	if (++c->dimension == next) {
		c->type = element;
		c->dimension = 0;
	}
	return step_over(c, index, size);
}

static int select_index(struct cursor *c, s32 index)
{
	if (c->type.kind == TYPE_ARRAY)
		return index_array(c, index);
	if (c->type.kind != TYPE_POINTER)
		return fail("is neither an array nor a pointer");
	if (follow_pointer(c) || (index && type_complete(c->object, &c->type)))
		return -1;
	return step_over(c, index, c->type.size);
}

/* As in a debugger, a dot and an arrow both do what the type calls for. */
static int select_member(struct cursor *c, const char *name)
{
	struct member member;

	if ((c->type.kind == TYPE_POINTER || c->type.kind == TYPE_ARRAY) &&
	    select_index(c, 0))
		return -1;
	if (c->type.kind != TYPE_STRUCT)
		return fail("is neither a structure nor a pointer to one");
	if (type_find_member(c->object, &c->type, name, &member))
		return -1;
	c->type = member.type;
	c->bits = member.bits;
	if (__builtin_add_overflow(c->bit_offset, member.bit_offset,
				   &c->bit_offset))
		return fail("lies too far from the start of its object");
	return 0;
}

static int select_one(struct cursor *c, const struct selector *selector)
{
	bool arrow = c->type.kind == TYPE_POINTER;
	char *before = c->text;

	if (selector->member ? select_member(c, selector->member) :
			       select_index(c, selector->index))
		return -1;
	if (selector->member)
		c->text = xasprintf("%s%s%s", before, arrow ? "->" : ".",
				    selector->member);
	else
		c->text = xasprintf("%s[%d]", before, selector->index);
	free(before);
	return follow_reference(c);
}

static int end_with_number(struct cursor *c, enum lt_type type)
{
	struct lt_expr *expr = &c->value->expr;
	u32 bits = c->bits ?: 8 * c->type.size, shift;

	if (!bits || c->type.size > WORD_BITS / 8 || bits > WORD_BITS)
		return fail("has %llu bytes, and a number may have 1 to 8",
			    c->type.size);
	if (settle(c, bits, &shift))
		return -1;
	expr->type = type;
	expr->size = (shift + bits + 7) / 8;
	if (shift || c->bits) {
		expr->shift = shift;
		expr->bits = bits;
	}
	return 0;
}

/* @length is that of an array, or 0. */
static int end_with_string(struct cursor *c, u64 length)
{
	struct lt_expr *expr = &c->value->expr;
	u32 shift;

	if (!expr->nr_reads)
		return fail(
			"is in a structure that is passed by value, so it can only be read by element, as in %s[0]",
			c->text);
	expr->type = LT_STRING;
	expr->size = length > 1 && length < LT_TEXT_SIZE ? length :
							   LT_TEXT_SIZE;
	return settle(c, 8, &shift);
}

static int end_with_array(struct cursor *c)
{
	u64 length = 0;

	if (!type_of(&c->type.die).character ||
	    type_dimension(&c->type, c->dimension + 1, &length))
		return fail("is a whole array; name an element, as in %s[0]",
			    c->text);
	type_dimension(&c->type, c->dimension, &length);
	return end_with_string(c, length);
}

static int end_with_struct(struct cursor *c)
{
	__autofree char *members = NULL;

	if (type_complete(c->object, &c->type))
		return -1;
	members = type_list_members(c->object, &c->type);
	return fail("is a whole structure; name one of its members: %s",
		    members);
}

static int end(struct cursor *c)
{
	switch (c->type.kind) {
	case TYPE_SIGNED:
		return end_with_number(c, LT_SIGNED);
	case TYPE_UNSIGNED:
		return end_with_number(c, LT_UNSIGNED);
	case TYPE_POINTER:
		if (type_of(&c->type.die).character)
			return follow_pointer(c) ?: end_with_string(c, 0);
		return end_with_number(c, LT_POINTER);
	case TYPE_ARRAY:
		return end_with_array(c);
	case TYPE_STRUCT:
		return end_with_struct(c);
	case TYPE_FLOAT:
		return fail(
			"is a floating-point number; only integers, pointers and strings can be read");
	default:
		return fail("is not an integer, a pointer or a string");
	}
}

int expression_resolve(struct value *value, struct object *object,
		       struct type start)
{
	const struct expression *e = value->expression;
	struct cursor c = { object, value, start, .text = xstrdup(e->name) };
	int ret = follow_reference(&c);

	for (u32 i = 0; !ret && i < e->nr_selectors; i++)
		ret = select_one(&c, &e->selectors[i]);
	if (!ret)
		ret = end(&c);
	if (ret)
		fail("%s %s", c.text, error_message());
	value->type = c.type;
	free(c.text);
	return ret;
}
