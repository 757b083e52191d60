/* SPDX-License-Identifier: GPL-2.0-only */
/* The source names of symbols that C++, Rust and Fortran compilers have made. */
#ifndef LT_DEMANGLE_H
#define LT_DEMANGLE_H

#include "util/util.h"

/*
 * Both return NULL unless @symbol is mangled, and leave out the suffix of a
 * clone. Only C++ symbols have a signature. The caller frees the result.
 */
char *demangle_name(const char *symbol);
char *demangle_signature(const char *symbol);

/* A quick test, which is true of every symbol that can be demangled. */
bool may_be_mangled(const char *symbol);

/*
 * A C++ constructor or destructor has several variants, and each may call those
 * with a higher number. Returns that number, or 0 for any other function.
 */
unsigned int structor_variant(const char *symbol);

#endif
