/* SPDX-License-Identifier: GPL-2.0-only */
/* How functions and their files are spelled. The caller frees the results. */
#ifndef LT_NAMES_H
#define LT_NAMES_H

#include "object/function.h"

/* The name with its parameters, or NULL if it is not mangled. */
char *signature_of_die(Dwarf_Die *die);

/* Whether @at, which points into @name, is at the keyword "operator". */
bool name_is_operator(const char *name, const char *at);
char *name_without_templates(const char *name);

/* The kernel spells a module's name with underscores. */
char *module_name_of(const char *text, size_t len);

/* The symbol at which the kernel enters the system call that programs call @name. */
char *syscall_symbol(const char *name);
/* The reverse; or NULL. It is valid as long as @symbol is. */
const char *syscall_of_symbol(const char *symbol);

/* Whether @tail is @path, or what follows one of its slashes. */
bool path_has_tail(const char *path, const char *tail);

/* Without "." and "NAME/..", judging by the text alone. */
char *path_simplified(const char *path);

#endif
