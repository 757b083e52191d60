/* SPDX-License-Identifier: GPL-2.0-only */
/* An object's symbols, by address and by name. */
#ifndef LT_SYMBOLS_H
#define LT_SYMBOLS_H

#include "object/image.h"

struct symbols {
	struct symbol *items;
	size_t nr;
	u64 *paddings; /* the addresses of the labels that @items leaves out */
	size_t nr_paddings;
	struct image *mini; /* .gnu_debugdata, which has some names; or NULL */
	bool lto; /* code was inlined across units */
	/* These hold indexes into @items and are made when first needed. */
	u32 *by_address;
	u32 *buckets, *next; /* plus one; chains of names with the same stem */
	u32 nr_buckets;
};

/* @debug may be NULL. */
struct symbols *symbols_read(struct image *code, struct image *debug);
void symbols_free(struct symbols *symbols);

/*
 * A symbol's stem is its name up to the first dot, which is what a function has
 * in common with its clones and cold parts. This walks the defined symbols that
 * share the stem of @name.
 */
const struct symbol *symbols_next_of_stem(struct symbols *symbols,
					  const char *name,
					  const struct symbol *previous);
#define for_each_symbol_of_stem(pos, symbols, name)                 \
	for (const struct symbol *pos =                             \
		     symbols_next_of_stem((symbols), (name), NULL); \
	     pos; pos = symbols_next_of_stem((symbols), (name), pos))

/* The @rank-th symbol in the order of addresses. */
const struct symbol *symbols_ranked(struct symbols *symbols, size_t rank);
/* How many symbols start below @address. */
size_t symbols_below(struct symbols *symbols, u64 address);

/* NAME.cold is reached by jumps from NAME and is never called. */
bool symbol_is_cold(const struct symbol *symbol);
bool symbol_is_part(const struct symbol *symbol);
/* Any piece that is only jumped to: a cold part, or one of clang's sections. */
bool symbol_is_section(const struct symbol *symbol);
/*
 * Code that has a function's name, but is not where its calls go: the resolver
 * of target_clones, or what runs or destroys a coroutine.
 */
bool symbol_is_helper(const struct symbol *symbol);

/* The body of an OpenMP region is a function of its own, called by its symbol. */
bool symbol_name_is_outlined(const char *name);

/* Whether @name labels only the bytes in front of a function. */
bool symbol_name_is_padding(const char *name);

#endif
