/* SPDX-License-Identifier: GPL-2.0-only */
/* A function of the source, and all the machine code that was made of it. */
#ifndef LT_FUNCTION_H
#define LT_FUNCTION_H

#include "object/object.h"

/* Contiguous code, with the symbol at its start: a "code" of the plan. */
struct piece {
	const struct symbol *symbol;
	u64 start;
	u64 end;
};

/* Code that is called: a function, a clone, or a part that was split off. */
struct body {
	Dwarf_Die die; /* its DW_TAG_subprogram, if the function has_dwarf */
	struct piece *pieces; /* the first is entered, the others are cold */
	size_t nr_pieces;
	bool part; /* NAME.part.N, which goes on with a call begun elsewhere */
	bool folded; /* the linker has given another function the same code */
	unsigned int end_line; /* where that one starts, if it is later; or 0 */
	unsigned int variant; /* see structor_variant() */
};

struct inlined_copy {
	Dwarf_Die die; /* its DW_TAG_inlined_subroutine, which has code */
	size_t host; /* an index into the function's hosts */
};

struct function {
	struct object *object;
	char *name; /* as in the source; qualified, in C++ */
	const char *file; /* of the definition, as libdw spells it, or NULL */
	const char *dir; /* where it was compiled, or NULL */
	unsigned int line; /* or 0 */
	bool has_dwarf;

	struct body *bodies;
	size_t nr_bodies;

	/*
	 * Copies inside other functions. Those inside its own bodies are not
	 * listed. If it has a body that is no part, only the compilation units
	 * of its bodies were searched; otherwise all were.
	 */
	struct inlined_copy *copies;
	size_t nr_copies;
	struct body *hosts;
	size_t nr_hosts;

	char **notes; /* for the plan's "note" lines */
	size_t nr_notes;
};

void function_free(struct function *function);
/* Takes over @note. A note is kept only once. */
void function_add_note(struct function *function, char *note);

/* Whether some body is no part. */
bool function_has_whole_body(const struct function *function);

/* Drops the whole bodies, so that the inlined copies are measured instead. */
int function_keep_copies(struct function *function);

/*
 * Names for people and for targets: demangled, without parameters, and without
 * the suffix of a clone. The caller frees them.
 */
char *function_name_of_symbol(const char *symbol);
char *function_name_of_die(Dwarf_Die *die);

/* The file in which @die, or its origin, is declared, or NULL. */
const char *function_file_of_die(Dwarf_Die *die);
/* The same with the @line, or 0, and also for code that the compiler made up. */
const char *function_place_of_die(Dwarf_Die *die, unsigned int *line);
/* The directory in which the unit of @die was compiled, or NULL. */
const char *function_dir_of_die(Dwarf_Die *die);

/* @file without the directory @dir of the compilation, for the plan. */
const char *function_short_file(const char *file, const char *dir);

#endif
