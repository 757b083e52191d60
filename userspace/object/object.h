/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel, a module, a program or a library, in one address space that its
 * code, symbols and debug information share. A module is laid out and relocated
 * as the kernel would do it. Whatever these functions return lives as long as
 * the object.
 */
#ifndef LT_OBJECT_H
#define LT_OBJECT_H

#include <elfutils/libdw.h>

#include "util/util.h"

enum object_kind {
	OBJECT_KERNEL,
	OBJECT_MODULE,
	OBJECT_PROGRAM, /* or library */
};

struct object {
	enum object_kind kind;
	char *name; /* "kernel", a module's name or an absolute path */
	char *open_path; /* a program's path for this process, or NULL */
	char *build_id; /* in hexadecimal, or NULL */
	char *release; /* of the kernel, or NULL */
	Dwarf *dwarf; /* or NULL */
	/*
	 * The code was read from the running kernel. It is already patched, and
	 * the only known patch sites are those whose tables outlive the boot.
	 */
	bool live_text;

	/* Private to this directory. */
	char *no_lines; /* why debug information is missing, and the remedy */
	struct image *image; /* has the code */
	struct image *debug; /* a separate debug file, or NULL */
	struct image *shared; /* the file that dwz made, or NULL */
	Dwarf *shared_dwarf;
	struct symbols *symbols;
	struct frames *frames;
	struct patches *patches;
	struct units *units;
	struct source_map *source_map;
	Dwarf_Die *definitions; /* that type_complete() has searched for */
	size_t nr_definitions;
};

struct symbol {
	const char *name; /* as the linker spells it */
	const char *file; /* of a local symbol, without directories; or NULL */
	u64 address;
	u64 size;
	bool function;
	bool chooser; /* an ifunc: it only returns the function to call */
	bool global;
	bool outdated; /* a version that a library keeps for old programs */
	/*
	 * Defined elsewhere. In a module it has an address of its own with no
	 * bytes; in a program it is a stub in the PLT or a slot in the GOT.
	 */
	bool imported;
};

/* The canonical frame address is a register plus an offset. */
struct frame_rule {
	unsigned int reg; /* DWARF's number */
	s32 offset;
};

/* The @size bytes of code or data at @address, or NULL if there are none. */
const u8 *object_bytes(struct object *object, u64 address, size_t size);

/* The bounds of the @index-th section of code; false after the last. */
bool object_code_section(struct object *object, size_t index, u64 *start,
			 u64 *end);

/* Where @address is in a program's file. */
u64 object_file_offset(struct object *object, u64 address);
/* The reverse. False if the file has no code at @offset. */
bool object_code_address(struct object *object, u64 offset, u64 *address);

/*
 * The address that the kernel prints as @name+@offset/@size. False unless exactly
 * one symbol in the code has that name and that size.
 */
bool object_kernel_address(struct object *object, const char *name, u64 offset,
			   u64 size, u64 *address);

/* The symbol that holds @address, or NULL. This names the target of a call. */
const struct symbol *object_symbol_at(struct object *object, u64 address);
const struct symbol *object_symbol_named(struct object *object,
					 const char *name);

/* The plan's anchor for a @symbol of the kernel or a module. This can fail. */
const struct symbol *object_anchor(struct object *object,
				   const struct symbol *symbol);

/* The DW_TAG_subprogram that holds @address. This loads object->dwarf. */
bool object_function_at(struct object *object, u64 address, Dwarf_Die *die);

/* From ORC or the call frame information. False if neither knows. */
bool object_frame_at(struct object *object, u64 address,
		     struct frame_rule *rule);

/* The bytes of the kernel's ORC entry for @address. False if it has no ORC. */
bool object_orc_at(struct object *object, u64 address, void *entry,
		   bool *by_sp);

bool object_section_holds(struct object *object, const char *name, u64 address);

/* Whether kprobes refuses @address as blacklisted, noinstr or entry code. */
bool object_is_blacklisted(struct object *object, u64 address);

#endif
