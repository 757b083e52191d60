// SPDX-License-Identifier: GPL-2.0-only

#include <libiberty/demangle.h>
#undef ARRAY_SIZE /* libiberty has one too */

#include "util/demangle.h"

#define FORTRAN_MODULE "_MOD_"

static void cut_out(char *start, const char *end)
{
	memmove(start, end, strlen(end) + 1);
}

/* The first @text that is not inside angle brackets, or NULL. */
static char *find_unnested(char *name, const char *text)
{
	for (int depth = 0; *name; name++) {
		if (!depth && starts_with(name, text))
			return name;
		if (starts_with(name, "->"))
			name++;
		else
			depth += (*name == '<') - (*name == '>');
	}
	return NULL;
}

/* Turns "<Type as Trait>::f::<u8>" into "Type::f<u8>", as C++ would spell it. */
static char *simplify_rust(char *name)
{
	char *end = *name == '<' ? find_unnested(name + 1, ">::") : NULL, *at;

	if (end) {
		at = find_unnested(name + 1, " as ");
		cut_out(at && at < end ? at : end, end + 1);
		cut_out(name, name + 1);
	}
	for (at = name; (at = strstr(at, "::<")); at++)
		if (!starts_with(at, "::<impl "))
			cut_out(at, at + strlen("::"));
	return name;
}

/* Rust's older symbols have dots inside, so only a known suffix is cut off. */
static char *demangle_rust(const char *symbol)
{
	const char *suffix = strstr(symbol, ".llvm.") ?: strchrnul(symbol, '@');
	__autofree char *stem = xstrndup(symbol, suffix - symbol);
	char *name = rust_demangle(stem, DMGL_NO_OPTS);

	return name ? simplify_rust(name) : NULL;
}

static char *demangle_cxx(const char *symbol, int options)
{
	__autofree char *stem = xstrndup(symbol, strcspn(symbol, ".@"));
	char *name, *tag, *end;

	if (!starts_with(stem, "_Z"))
		return NULL;
	name = cplus_demangle_v3(stem, DMGL_ANSI | options);
	while (name && (tag = strstr(name, "[abi:")) &&
	       (end = strchr(tag, ']')))
		cut_out(tag, end + 1);
	return name;
}

/* gfortran calls the procedure "solve" of the module "grid" __grid_MOD_solve. */
static char *demangle_fortran(const char *symbol)
{
	const char *module = symbol + strlen("__"), *end, *name;

	if (!starts_with(symbol, "__") || !islower((u8)*module))
		return NULL;
	end = strstr(module, FORTRAN_MODULE);
	if (!end)
		return NULL;
	name = end + strlen(FORTRAN_MODULE);
	return xasprintf("%.*s::%.*s", (int)(end - module), module,
			 (int)strcspn(name, ".@"), name);
}

bool may_be_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R' ||
				    strstr(symbol, FORTRAN_MODULE));
}

char *demangle_name(const char *symbol)
{
	char *name;

	if (!may_be_mangled(symbol))
		return NULL;
	/* Rust's older symbols are valid in C++ too, so Rust is tried first. */
	name = demangle_rust(symbol) ?: demangle_cxx(symbol, DMGL_NO_OPTS);
	return name ?: demangle_fortran(symbol);
}

char *demangle_signature(const char *symbol)
{
	__autofree char *rust = demangle_rust(symbol);

	return rust ? NULL : demangle_cxx(symbol, DMGL_PARAMS | DMGL_RET_DROP);
}

unsigned int structor_variant(const char *symbol)
{
	__autofree char *stem = xstrndup(symbol, strcspn(symbol, ".@"));
	unsigned int variant = is_gnu_v3_mangled_ctor(stem);

	return variant ?: (unsigned int)is_gnu_v3_mangled_dtor(stem);
}
