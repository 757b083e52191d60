/* SPDX-License-Identifier: GPL-2.0-only */
/* The calling convention of C and C++, which each architecture provides. */
#ifndef LT_CONVENTION_H
#define LT_CONVENTION_H

#include "object/location.h"

/* The register of the @index-th integer argument, from 0; or LT_NONE. */
u16 convention_register(unsigned int index);

/*
 * Where a @slice of the @index-th declared parameter of @function is at its first
 * instruction. False unless that is certain, and is a general register or the stack.
 */
bool convention_locate(Dwarf_Die *function, unsigned int index,
		       struct slice slice, struct location *location);

/*
 * Whether it is certain that all the declared arguments of @function are in registers.
 * With @promoted, clang may pass what a pointer points to in its place.
 */
bool convention_needs_no_stack(Dwarf_Die *function, bool promoted);

/* Whether the first word of the result of @function is in RETURN_REGISTER. */
bool convention_returns_word(Dwarf_Die *function);

#endif
