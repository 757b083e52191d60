// SPDX-License-Identifier: GPL-2.0-only

#include <dwarf.h>

#include "arch.h"
#include "object/names.h"
#include "object/symbols.h"
#include "util/demangle.h"

#define MAX_LINKS 16
#define MAX_NESTING 64
#define SYSCALL_PREFIX ARCH_SYSCALL_PREFIX "sys_"

/* Where the kernel has a function of the first name too, it is for older ABIs. */
static const struct {
	const char *call, *function;
} renamed_syscalls[] = {
	{ "stat", "newstat" },	 { "fstat", "newfstat" },
	{ "lstat", "newlstat" }, { "sendfile", "sendfile64" },
	{ "uname", "newuname" }, { "umount2", "umount" },
};

char *function_name_of_symbol(const char *symbol)
{
	size_t len = strcspn(symbol, ".@");

	if (symbol_name_is_outlined(symbol))
		return xstrdup(symbol);
	return demangle_name(symbol) ?: xstrndup(symbol, len ?: strlen(symbol));
}

static const char *linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute attr;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attr) ?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attr)) ?:
		       "";
}

char *signature_of_die(Dwarf_Die *die)
{
	return demangle_signature(linkage_name(die));
}

/* The entry that sits in the function's namespace or class. */
static Dwarf_Die declaration_of(Dwarf_Die *die)
{
	Dwarf_Die declaration = *die, next;
	Dwarf_Attribute attr;

	for (int i = 0; i < MAX_LINKS; i++) {
		if ((!dwarf_attr(&declaration, DW_AT_abstract_origin, &attr) &&
		     !dwarf_attr(&declaration, DW_AT_specification, &attr)) ||
		    !dwarf_formref_die(&attr, &next))
			break;
		declaration = next;
	}
	return declaration;
}

/* Moves @scope to its child that is @die or holds it. */
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *die)
{
	Dwarf_Die next;

	if (dwarf_child(scope, scope))
		return false;
	while (!dwarf_siblingof(scope, &next) && next.addr <= die->addr)
		*scope = next;
	return true;
}

static const char *scope_name(Dwarf_Die *scope)
{
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return dwarf_diename(scope) ?: "(anonymous namespace)";
	if (dwarf_tag(scope) == DW_TAG_lexical_block)
		return NULL;
	return dwarf_diename(scope) ?: "{unnamed}";
}

static bool is_c(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C89 || language == DW_LANG_C ||
	       language == DW_LANG_C99 || language == DW_LANG_C11;
}

/* gcc gives no linkage name to what other files cannot call. */
static char *qualified_name(Dwarf_Die *die, const char *name)
{
	Dwarf_Die declaration = declaration_of(die), scope;
	__autofree char *prefix = xstrdup("");

	if (!dwarf_diecu(&declaration, &scope, NULL, NULL) || is_c(&scope))
		return xstrdup(name);
	for (int i = 0; i < MAX_NESTING && step_towards(&scope, &declaration) &&
			scope.addr != declaration.addr;
	     i++) {
		__autofree char *outer = prefix;
		const char *inner = scope_name(&scope);

		prefix = xasprintf("%s%s%s", outer, inner ?: "",
				   inner ? "::" : "");
	}
	return xasprintf("%s%s", prefix, name);
}

char *function_name_of_die(Dwarf_Die *die)
{
	return demangle_name(linkage_name(die)) ?:
		       qualified_name(die, dwarf_diename(die) ?: "?");
}

/* dwarf_decl_file() takes DWARF 5's file 0, which clang uses, for no file. */
const char *function_file_of_die(Dwarf_Die *die)
{
	Dwarf_Attribute attr;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Half version;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attr),
			    &index) ||
	    !dwarf_cu_die(attr.cu, &unit, &version, NULL, NULL, NULL, NULL,
			  NULL) ||
	    (!index && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

/*
 * gcc does not say where a lambda or an OpenMP region is declared. The first row
 * of its code is then taken for that place.
 */
const char *function_place_of_die(Dwarf_Die *die, unsigned int *line)
{
	const char *file = function_file_of_die(die);
	Dwarf_Addr entry, base, end, address;
	Dwarf_Lines *rows;
	Dwarf_Die unit;
	int number = 0;
	size_t nr;

	dwarf_decl_line(die, &number);
	*line = max(number, 0);
	if (file || number || dwarf_tag(die) != DW_TAG_subprogram ||
	    (dwarf_entrypc(die, &entry) &&
	     dwarf_ranges(die, 0, &base, &entry, &end) <= 0) ||
	    dwarf_getsrclines(dwarf_diecu(die, &unit, NULL, NULL), &rows, &nr))
		return file;
	for (size_t i = 0; i < nr; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		bool ends;

		dwarf_lineaddr(row, &address);
		dwarf_lineendsequence(row, &ends);
		if (address != entry || ends)
			continue;
		dwarf_lineno(row, &number);
		*line = max(number, 0);
		return dwarf_linesrc(row, NULL, NULL);
	}
	return NULL;
}

/* A split unit leaves that to its skeleton. */
const char *function_dir_of_die(Dwarf_Die *die)
{
	Dwarf_Attribute attr;
	Dwarf_Die unit;

	return dwarf_formstring(
		dwarf_attr_integrate(dwarf_diecu(die, &unit, NULL, NULL),
				     DW_AT_comp_dir, &attr));
}

const char *function_short_file(const char *file, const char *dir)
{
	if (!file)
		return NULL;
	if (dir && *dir && starts_with(file, dir) && file[strlen(dir)] == '/')
		file += strlen(dir) + 1;
	while (starts_with(file, "./"))
		file += 2;
	return file;
}

bool name_is_operator(const char *name, const char *at)
{
	const size_t len = strlen("operator");

	return starts_with(at, "operator") && (at == name || at[-1] == ':') &&
	       at[len] && !isalnum((u8)at[len]) && at[len] != '_' &&
	       at[len] != '.';
}

char *name_without_templates(const char *name)
{
	char *text = xstrdup(name), *to = text;
	unsigned int depth = 0;

	for (const char *at = name; *at;) {
		if (!depth && name_is_operator(name, at)) {
			size_t len = strlen("operator");

			len += strspn(at + len, "<>=-");
			to = mempcpy(to, at, len);
			at += len;
			continue;
		}
		/* The parameters' types keep their arguments. */
		if (!depth && *at == '(' && !strstr(at, ")::")) {
			to = stpcpy(to, at);
			break;
		}
		depth += *at == '<';
		if (!depth)
			*to++ = *at;
		depth -= *at++ == '>' && depth;
	}
	*to = '\0';
	return text;
}

char *module_name_of(const char *text, size_t len)
{
	char *name = xstrndup(text, len);

	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

char *syscall_symbol(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed_syscalls); i++)
		if (!strcmp(name, renamed_syscalls[i].call))
			name = renamed_syscalls[i].function;
	return xasprintf(SYSCALL_PREFIX "%s", name);
}

const char *syscall_of_symbol(const char *symbol)
{
	if (!starts_with(symbol, SYSCALL_PREFIX) || strchr(symbol, '.'))
		return NULL;
	symbol += strlen(SYSCALL_PREFIX);
	for (size_t i = 0; i < ARRAY_SIZE(renamed_syscalls); i++) {
		if (!strcmp(symbol, renamed_syscalls[i].function))
			return renamed_syscalls[i].call;
		if (!strcmp(symbol, renamed_syscalls[i].call))
			return NULL;
	}
	return symbol;
}

bool path_has_tail(const char *path, const char *tail)
{
	size_t len = strlen(path), n = strlen(tail);

	return ends_with(path, tail) && (len == n || path[len - n - 1] == '/');
}

char *path_simplified(const char *path)
{
	char *text = xcalloc(strlen(path) + 2, 1), *to = text;
	size_t depth = 0, len;

	if (*path == '/')
		*to++ = '/';
	for (; *path; path += len + (path[len] == '/')) {
		len = strcspn(path, "/");
		if (len == 2 && starts_with(path, "..")) {
			if (!depth)
				continue;
			for (to--, depth--; to > text && to[-1] != '/';)
				to--;
		} else if (len > 1 || (len && *path != '.')) {
			to = mempcpy(to, path, len);
			*to++ = '/';
			depth++;
		}
	}
	to[depth ? -1 : 0] = '\0';
	return text;
}
