// SPDX-License-Identifier: GPL-2.0-only
/*
 * Whether a body still takes and returns what the source declares. A compiler that
 * sees all the callers of a function may change that. gcc then gives the body a new
 * name, such as NAME.isra.0. clang does not, and its DWARF need not tell either.
 */
#include <dwarf.h>

#include "object/units.h"
#include "plan/placement.h"

/* From this version on, a function that has lost its result is DW_CC_nocall. */
#define CLANG_MARKS_CHANGES 16

static const struct symbol *symbol_of(const struct body *body)
{
	return body->pieces[0].symbol;
}

bool signature_is_cloned(const struct body *body)
{
	static const char *const suffixes[] = { ".constprop", ".isra",
						".part",      ".specialized",
						".argprom",   ".argelim" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (strstr(symbol_of(body)->name, suffixes[i]))
			return true;
	return false;
}

/* Whether gcc may have made any number of parameters out of one. */
bool signature_is_split(const struct body *body)
{
	return strstr(symbol_of(body)->name, ".isra");
}

bool signature_is_variadic(const struct body *body)
{
	Dwarf_Die own = body->die, origin = die_origin(&own), die;

	for_each_child(&die, &origin)
		if (dwarf_tag(&die) == DW_TAG_unspecified_parameters)
			return true;
	return false;
}

bool signature_is_usual(const struct body *body)
{
	Dwarf_Die die = body->die;

	return die_is_c_family(&die) &&
	       die_number(&die, DW_AT_calling_convention, DW_CC_normal) ==
		       DW_CC_normal;
}

/* ThinLTO makes a static function global, as NAME.llvm.N, after optimising it. */
static bool has_unseen_callers(const struct symbol *symbol)
{
	return symbol->global && !strstr(symbol->name, ".llvm.");
}

/* Whether the compiler may have changed the body's signature and kept its name. */
bool signature_may_differ(const struct body *body)
{
	Dwarf_Die die = body->die;

	return !die_is_by_gcc(&die) && !has_unseen_callers(symbol_of(body));
}

/* The same, knowing whether it has optimised the body. */
static bool may_differ_unseen(const struct placement *p,
			      const struct unit *unit)
{
	Dwarf_Die die = unit->body->die;

	if (!signature_may_differ(unit->body))
		return false;
	/* clang lists the calls of a function only if it has optimised it. */
	return p->roles[unit->first].marking != MARKS_UNOPTIMIZED ||
	       dwarf_hasattr(&die, DW_AT_call_all_calls) ||
	       dwarf_hasattr(&die, DW_AT_GNU_all_call_sites);
}

bool signature_is_declared(const struct placement *p, const struct unit *unit)
{
	return signature_is_usual(unit->body) &&
	       !signature_is_cloned(unit->body) && !may_differ_unseen(p, unit);
}

/* Of gcc's clones, NAME.constprop.N loses only parameters. */
bool signature_keeps_result(const struct placement *p, const struct unit *unit)
{
	const struct body *body = unit->body;
	Dwarf_Die die = body->die;

	if (!signature_is_usual(body) || body->part || signature_is_split(body))
		return false;
	return !may_differ_unseen(p, unit) ||
	       die_clang_version(&die) >= CLANG_MARKS_CHANGES;
}
