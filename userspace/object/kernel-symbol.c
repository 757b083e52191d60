// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the symbol that the kernel prints as NAME+OFFSET/SIZE.
 *
 * That size is not the one in the ELF file. kallsyms keeps only addresses, so each
 * of its symbols reaches up to the next, which may be the label of some padding.
 */

#include "object/symbols.h"

enum fit {
	FIT_NONE,
	FIT_LOOSE, /* if the kernel leaves out some labels, or knows ELF's sizes */
	FIT_EXACT,
};

/* Some kernels cut off the suffix that LTO adds. */
static bool is_printed_as(const struct symbol *symbol, const char *name)
{
	const char *rest;

	if (!starts_with(symbol->name, name))
		return false;
	rest = symbol->name + strlen(name);
	return !*rest || starts_with(rest, ".llvm.");
}

/* Where the next symbol starts, but at most @limit. kallsyms has no .L labels. */
static u64 next_symbol(struct symbols *symbols, u64 address, u64 limit)
{
	for (size_t rank = symbols_below(symbols, address + 1);
	     rank < symbols->nr; rank++) {
		const struct symbol *next = symbols_ranked(symbols, rank);

		if (!starts_with(next->name, ".L"))
			return min(next->address, limit);
	}
	return limit;
}

static u64 next_padding(const struct symbols *symbols, u64 address, u64 limit)
{
	for (size_t i = 0; i < symbols->nr_paddings; i++)
		if (symbols->paddings[i] > address &&
		    symbols->paddings[i] < limit)
			limit = symbols->paddings[i];
	return limit;
}

static enum fit fit_of(struct object *object, const struct symbol *symbol,
		       u64 size, bool has_twin)
{
	const struct section *section =
		image_section_at(object->image, symbol->address);
	u64 start = symbol->address, end, next;

	if (!section || !section->code)
		return FIT_NONE;
	end = section->address + section->size;
	next = next_symbol(object->symbols, start, end);
	/* What follows a section in memory is not known here. */
	if (next == end && size >= end - start)
		return FIT_EXACT;
	if (size > next - start || size < min(symbol->size, next - start))
		return FIT_NONE;
	if (has_twin &&
	    size == next_padding(object->symbols, start, next) - start)
		return FIT_EXACT;
	return FIT_LOOSE;
}

static const struct symbol *find_symbol(struct object *object, const char *name,
					u64 size)
{
	const struct symbol *best = NULL;
	enum fit best_fit = FIT_NONE, fit;
	size_t nr = 0;

	for_each_symbol_of_stem(symbol, object->symbols, name)
		nr += is_printed_as(symbol, name);
	for_each_symbol_of_stem(symbol, object->symbols, name) {
		if (!is_printed_as(symbol, name))
			continue;
		fit = fit_of(object, symbol, size, nr > 1);
		if (fit > best_fit) {
			best = symbol;
			best_fit = fit;
		} else if (fit == best_fit && best &&
			   symbol->address != best->address) {
			best = NULL;
		}
	}
	return best;
}

bool object_kernel_address(struct object *object, const char *name, u64 offset,
			   u64 size, u64 *address)
{
	const struct symbol *symbol = find_symbol(object, name, size);

	if (!symbol || offset >= size)
		return false;
	*address = symbol->address + offset;
	/* A module's sections do not follow each other here as they do in memory. */
	return image_section_at(object->image, *address) ==
	       image_section_at(object->image, symbol->address);
}
