// SPDX-License-Identifier: GPL-2.0-only
/* Gathers the code of a function, and leaves out what must not be probed. */

#include <dwarf.h>

#include "kmod/probes/denylist.h"
#include "object/livepatch.h"
#include "object/matches.h"
#include "object/names.h"
#include "object/private.h"
#include "object/symbols.h"
#include "util/demangle.h"

struct gathering {
	struct function *function;
	struct catalog *catalog;
	const char *inside; /* or NULL */
	/* Why the first body, and the first host, that was left out was. */
	char *body_refusal, *host_refusal;
	size_t nr_refused_copies;
	char *no_lines; /* why the function has none; or NULL */
};

void function_add_note(struct function *function, char *note)
{
	for (size_t i = 0; i < function->nr_notes; i++) {
		if (!strcmp(function->notes[i], note)) {
			free(note);
			return;
		}
	}
	*array_add(function->notes, function->nr_notes) = note;
}

static char *patch_refusal(struct catalog *catalog, struct object *object,
			   const struct symbol *symbol)
{
	__autofree char *module = livepatch_of(object, symbol);
	const char *replacement = NULL;
	struct object *patch;

	if (!module)
		return NULL;
	patch = catalog_object(catalog, module);
	if (patch)
		replacement = livepatch_replacement(patch, symbol->name);
	if (!replacement)
		return xasprintf(
			"%s is replaced by the live patch %s, so it never runs: measure its replacement in that module",
			symbol->name, module);
	return xasprintf(
		"%s is replaced by a live patch, so it never runs: measure %s:%s",
		symbol->name, module, replacement);
}

/* The denylist's reason for any of the names at the address of @symbol. */
static const char *denylist_reason(struct object *object,
				   const struct symbol *symbol)
{
	struct symbols *symbols = object->symbols;
	size_t rank = symbols_below(symbols, symbol->address);
	size_t end = symbols_below(symbols, symbol->address + 1);
	const char *reason = lt_denylist_reason(object->name, symbol->name);

	for (; !reason && rank < end; rank++)
		reason =
			lt_denylist_reason(object->name,
					   symbols_ranked(symbols, rank)->name);
	return reason;
}

/* A label in the code of @symbol that the kernel takes for a function; or NULL. */
static const char *inner_label(struct object *object,
			       const struct symbol *symbol)
{
	struct symbols *symbols = object->symbols;
	size_t rank = symbols_below(symbols, symbol->address + 1);
	size_t end = symbols_below(symbols, symbol->address + symbol->size);

	for (; rank < end; rank++)
		if (!starts_with(symbols_ranked(symbols, rank)->name, ".L"))
			return symbols_ranked(symbols, rank)->name;
	return NULL;
}

/* Why no kprobe may go into @symbol, to be freed; or NULL. */
static char *kprobes_refusal(struct object *object, const struct symbol *symbol)
{
	const char *name = symbol->name, *reason, *label;

	if (object_is_blacklisted(object, symbol->address))
		return xasprintf(
			"%s is on the kprobes blacklist (noinstr, entry code or NOKPROBE_SYMBOL)",
			name);
	reason = denylist_reason(object, symbol);
	if (reason)
		return xasprintf("%s is unsafe to probe, because %s", name,
				 reason);
	label = inner_label(object, symbol);
	if (label)
		return xasprintf(
			"%s has a label inside, %s, which the kernel takes for another function",
			name, label);
	return NULL;
}

bool object_is_forbidden(struct object *object, const struct symbol *symbol)
{
	__autofree char *why = NULL;

	if (object->kind != OBJECT_PROGRAM &&
	    !object_is_init(object, symbol->address))
		why = kprobes_refusal(object, symbol);
	return why;
}

char *symbol_refusal(struct catalog *catalog, struct object *object,
		     const struct symbol *symbol, const char *name)
{
	char *why;

	if (symbol->chooser)
		return xasprintf(
			"%s is an ifunc, which only chooses among several functions: name the one that it chooses",
			symbol->name);
	if (object->kind == OBJECT_PROGRAM)
		return NULL;
	/* Under LTO, the only symbol of a module's init function is init_module. */
	if (object_is_init(object, symbol->address))
		return xasprintf(
			"%s is init code, which was freed after it ran: there is nothing left to probe",
			name);
	why = kprobes_refusal(object, symbol);
	if (why)
		return why;
	/* With files named, the plan may be for a machine that has no patch. */
	if (!catalog->live && catalog->nr_given)
		return NULL;
	return patch_refusal(catalog, object, symbol);
}

/* @unit is NULL without debug information. */
static bool is_allowed(struct gathering *gathering, const struct cu *unit,
		       const struct body *body, bool host)
{
	const struct function *function = gathering->function;
	char **first_refusal = host ? &gathering->host_refusal :
				      &gathering->body_refusal;
	const struct symbol *symbol = body->pieces[0].symbol;
	char *why = symbol_refusal(gathering->catalog, function->object, symbol,
				   host ? symbol->name : function->name);

	/* libdw sorts the rows of all sequences into one list. */
	if (!why && unit && symbol->address < unit->dropped_end)
		why = xasprintf(
			"the lines of %s are mixed up with those of code that the linker has dropped: link without --gc-sections",
			symbol->name);
	if (!why)
		return true;
	if (*first_refusal)
		free(why);
	else
		*first_refusal = why;
	return false;
}

static void add_piece(struct body *body, const struct symbol *symbol, u64 end)
{
	struct piece piece = { symbol, symbol->address, end }, *last;

	last = array_add(body->pieces, body->nr_pieces);
	*last = piece;
	if (symbol_is_section(body->pieces[0].symbol) &&
	    !symbol_is_section(symbol)) {
		*last = body->pieces[0];
		body->pieces[0] = piece;
	}
	body->part = symbol_is_part(body->pieces[0].symbol);
	body->variant = structor_variant(body->pieces[0].symbol->name);
}

/* Of the aliases at @address, the one that was asked for. */
static const struct symbol *symbol_starting(const struct match *match,
					    u64 address)
{
	const struct symbol *symbol = object_symbol_at(match->object, address);

	for (size_t i = 0; i < match->nr_symbols; i++)
		if (match->symbols[i]->address == address)
			return match->symbols[i];
	return symbol && (symbol->function || symbol_is_section(symbol)) &&
			       !symbol->imported && symbol->address == address ?
		       symbol :
		       NULL;
}

/* Code that the linker has dropped or overridden has no symbol. */
static bool read_body(const struct match *match, const struct scope *scope,
		      struct body *body)
{
	Dwarf_Addr base, start, end;
	const struct symbol *symbol;
	ptrdiff_t at = 0;

	*body = (struct body){ .die = scope->die };
	while ((at = dwarf_ranges(&body->die, at, &base, &start, &end)) > 0) {
		symbol = start < end ? symbol_starting(match, start) : NULL;
		if (symbol)
			add_piece(body, symbol,
				  symbol->size ? start + symbol->size : end);
	}
	if (body->nr_pieces && !symbol_is_section(body->pieces[0].symbol))
		return true;
	free(body->pieces);
	return false;
}

static struct body *find_body(struct body *bodies, size_t nr, u64 address)
{
	while (nr--)
		if (bodies[nr].pieces[0].start == address)
			return &bodies[nr];
	return NULL;
}

/* Where the next function that shares the code of @body starts, or 0. */
static unsigned int twin_line(const struct function *function,
			      const struct cu *unit, const struct body *body)
{
	unsigned int first = 0, line;

	for (size_t i = 0; i < unit->nr_scopes; i++) {
		Dwarf_Die die = unit->scopes[i].die;

		if (!unit->scopes[i].inlined &&
		    dwarf_haspc(&die, body->pieces[0].start) > 0 &&
		    same_text(function_place_of_die(&die, &line),
			      function->file) &&
		    line > function->line && (!first || line < first))
			first = line;
	}
	return first;
}

static void check_folding(struct function *function, const struct cu *unit,
			  struct body *body)
{
	__autofree char *twin =
		folded_twin(function->object, body->pieces[0].symbol);
	__autofree char *described = NULL;

	if (!twin)
		return;
	if (unit) {
		described = function_name_of_die(&body->die);
		body->end_line = twin_line(function, unit, body);
	}
	body->folded = true;
	function_add_note(
		function,
		xasprintf(
			"%s and %s share their code, as aliases and folded functions do, so the calls of both are counted%s%s",
			function->name, twin,
			same_text(described, twin) ?
				"; the lines are those of " :
				"",
			same_text(described, twin) ? twin : ""));
}

/* Takes over the pieces of @body. */
static void add_body(struct gathering *gathering, const struct cu *unit,
		     struct body *body)
{
	struct function *function = gathering->function;

	if (find_body(function->bodies, function->nr_bodies,
		      body->pieces[0].start) ||
	    !is_allowed(gathering, unit, body, false)) {
		free(body->pieces);
		return;
	}
	check_folding(function, unit, body);
	*array_add(function->bodies, function->nr_bodies) = *body;
}

/* The function that gcc makes of the body of the coroutine @ramp, or NULL. */
static const struct scope *actor_of(struct object *object,
				    const struct cu *unit,
				    const struct symbol *ramp)
{
	__autofree char *tail = xasprintf("%s.Frame.actor", ramp->name);
	const struct symbols *symbols = object->symbols;
	const struct scope *actor = NULL;

	if (!starts_with(ramp->name, "_Z"))
		return NULL;
	for (size_t i = 0; !actor && i < symbols->nr; i++)
		if (ends_with(symbols->items[i].name, tail))
			actor = unit_function_at(unit,
						 symbols->items[i].address);
	return actor;
}

static bool was_named(const struct match *match, const struct symbol *symbol)
{
	for (size_t i = 0; i < match->nr_symbols; i++)
		if (match->symbols[i] == symbol)
			return true;
	return false;
}

/* Of a coroutine, the code that runs its statements is measured. */
static void add_function(struct gathering *gathering, const struct match *match,
			 const struct cu *unit, const struct scope *scope)
{
	const struct symbol *symbol;
	const struct scope *actor;
	struct body body;

	if (!read_body(match, scope, &body))
		return;
	symbol = body.pieces[0].symbol;
	actor = actor_of(match->object, unit, symbol);
	if (actor || ends_with(symbol->name, ".resume"))
		function_add_note(
			gathering->function,
			xasprintf(
				"%s is a coroutine: each stretch from a start or a resumption to a suspension counts as a call",
				match->name));
	if (actor || (symbol_is_helper(symbol) && !was_named(match, symbol))) {
		free(body.pieces);
		if (!actor || !read_body(match, actor, &body))
			return;
	}
	add_body(gathering, unit, &body);
}

static void add_copy(struct gathering *gathering, const struct match *match,
		     const struct cu *unit, const struct scope *scope)
{
	struct function *function = gathering->function;
	struct body body, *host;

	if (!read_body(match, &unit->scopes[scope->host], &body))
		return;
	host = find_body(function->hosts, function->nr_hosts,
			 body.pieces[0].start);
	if (!host && is_allowed(gathering, unit, &body, true)) {
		host = array_add(function->hosts, function->nr_hosts);
		*host = body;
	} else {
		free(body.pieces);
	}
	/* Each unit describes a C++ inline function, but one copy is linked. */
	if (host && host->die.addr == body.die.addr)
		*array_add(function->copies, function->nr_copies) =
			(struct inlined_copy){ scope->die,
					       host - function->hosts };
	gathering->nr_refused_copies += !host;
}

static bool is_inside_itself(const struct cu *unit, const struct scope *scope)
{
	const void *origin = scope->origin.addr;

	while (scope->inlined) {
		scope = &unit->scopes[scope->parent];
		if (scope->origin.addr == origin)
			return true;
	}
	return false;
}

static bool is_inside(const struct cu *unit, const struct scope *scope,
		      const char *outer)
{
	while (scope->inlined) {
		__autofree char *generic = NULL;
		__autofree char *name = NULL;
		Dwarf_Die origin;

		scope = &unit->scopes[scope->parent];
		origin = scope->origin;
		name = function_name_of_die(&origin);
		generic = name_without_templates(name);
		/* An overload's name goes on with its parameters. */
		if (!strcmp(outer, generic) ||
		    (starts_with(outer, name) &&
		     strchr("(", outer[strlen(name)])))
			return true;
	}
	return false;
}

static void gather_sighting(struct gathering *gathering,
			    const struct match *match,
			    const struct sighting *sighting)
{
	const struct cu *unit = sighting->unit;

	for (size_t i = 0; i < unit->nr_scopes; i++) {
		const struct scope *scope = &unit->scopes[i];

		if (scope->origin.addr != sighting->origin.addr ||
		    is_inside_itself(unit, scope))
			continue;
		if (!scope->inlined)
			add_function(gathering, match, unit, scope);
		else if (!gathering->inside ||
			 is_inside(unit, scope, gathering->inside))
			add_copy(gathering, match, unit, scope);
	}
}

static bool is_cold_part_of(const struct symbol *cold,
			    const struct symbol *symbol)
{
	return starts_with(cold->name, symbol->name) &&
	       (starts_with(cold->name + strlen(symbol->name), ".cold") ||
		starts_with(cold->name + strlen(symbol->name), ".__part.")) &&
	       (symbol->global || same_text(symbol->file, cold->file));
}

static void gather_symbol(struct gathering *gathering,
			  const struct symbol *symbol)
{
	struct symbols *symbols = gathering->function->object->symbols;
	struct body body = {};

	if (symbol_is_cold(symbol) || !symbol->size)
		return;
	add_piece(&body, symbol, symbol->address + symbol->size);
	for_each_symbol_of_stem(cold, symbols, symbol->name)
		if (cold->size && is_cold_part_of(cold, symbol))
			add_piece(&body, cold, cold->address + cold->size);
	add_body(gathering, NULL, &body);
}

static void gather_symbols(struct gathering *gathering,
			   const struct match *match)
{
	const char *no_lines = gathering->no_lines ?: match->object->no_lines;

	for (size_t i = 0; i < match->nr_symbols; i++)
		gather_symbol(gathering, match->symbols[i]);
	if (no_lines)
		function_add_note(gathering->function,
				  xasprintf("lines are missing because %s",
					    no_lines));
	else
		function_add_note(
			gathering->function,
			xasprintf(
				"lines are missing because %s is written in assembly or was compiled without -g",
				match->name));
}

/* libdw rejects a whole line table for one value that it has no room for. */
static bool has_lines(struct gathering *gathering, const struct match *match)
{
	Dwarf_Lines *lines;
	size_t nr;

	for (size_t i = 0; i < match->nr_sightings; i++) {
		Dwarf_Die unit = match->sightings[i].unit->die;

		if (!dwarf_getsrclines(&unit, &lines, &nr))
			continue;
		gathering->no_lines =
			xasprintf("a line table of %s cannot be read (%s)",
				  match->object->name, dwarf_errmsg(-1));
		return false;
	}
	return match->nr_sightings;
}

bool function_has_whole_body(const struct function *function)
{
	for (size_t i = 0; i < function->nr_bodies; i++)
		if (!function->bodies[i].part)
			return true;
	return false;
}

int function_keep_copies(struct function *function)
{
	size_t kept = 0;

	if (!function->nr_copies)
		return fail("no inlined copy of %s is known", function->name);
	for (size_t i = 0; i < function->nr_bodies; i++) {
		if (function->bodies[i].part)
			function->bodies[kept++] = function->bodies[i];
		else
			free(function->bodies[i].pieces);
	}
	function->nr_bodies = kept;
	return 0;
}

/* The compiler says that it has inlined the function, but no copy is in sight. */
static bool is_inlined_unseen(const struct function *function)
{
	for (size_t i = 0; !function->nr_copies && i < function->nr_bodies;
	     i++) {
		Dwarf_Die die = function->bodies[i].die;
		Dwarf_Attribute attr;
		Dwarf_Word how;

		if (!dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_inline,
							  &attr),
				     &how) &&
		    (how == DW_INL_inlined || how == DW_INL_declared_inlined))
			return true;
	}
	return false;
}

static int conclude(struct gathering *gathering, const struct match *match)
{
	struct function *function = gathering->function;

	if (!function_has_whole_body(function) && gathering->body_refusal)
		return fail("%s", gathering->body_refusal);
	if (gathering->no_lines && !match->nr_symbols)
		return fail("%s is inlined, and %s", function->name,
			    gathering->no_lines);
	if (!function->nr_bodies && !function->nr_copies) {
		if (gathering->host_refusal)
			return fail(
				"%s is inlined only where it cannot be measured: %s",
				function->name, gathering->host_refusal);
		return fail(
			"%s in %s has no code of its own: its symbol has no size, or the linker has dropped it",
			function->name, function->object->name);
	}
	if (gathering->body_refusal)
		function_add_note(function,
				  xasprintf("a copy is not measured: %s",
					    gathering->body_refusal));
	if (gathering->host_refusal)
		function_add_note(
			function,
			xasprintf(
				"%zu of the inlined copies cannot be measured: %s",
				gathering->nr_refused_copies,
				gathering->host_refusal));
	if (function->has_dwarf &&
	    (match_is_incomplete(match) || is_inlined_unseen(function)))
		function_add_note(
			function,
			xasprintf(
				"%s may be inlined in other places; those copies are not measured",
				function->name));
	return 0;
}

struct function *function_create(const struct match *match,
				 struct catalog *catalog, const char *inside)
{
	struct function *function = xcalloc(1, sizeof(*function));
	struct gathering gathering = { .function = function,
				       .catalog = catalog,
				       .inside = inside };

	function->object = match->object;
	function->name = xstrdup(match->name);
	function->file = match->file;
	function->dir = match->dir;
	function->line = match->line;
	function->has_dwarf = has_lines(&gathering, match);
	for (size_t i = 0; function->has_dwarf && i < match->nr_sightings; i++)
		gather_sighting(&gathering, match, &match->sightings[i]);
	if (!function->has_dwarf)
		gather_symbols(&gathering, match);
	if (conclude(&gathering, match)) {
		function_free(function);
		function = NULL;
	}
	free(gathering.no_lines);
	free(gathering.body_refusal);
	free(gathering.host_refusal);
	return function;
}

void function_free(struct function *function)
{
	if (!function)
		return;
	for (size_t i = 0; i < function->nr_bodies; i++)
		free(function->bodies[i].pieces);
	for (size_t i = 0; i < function->nr_hosts; i++)
		free(function->hosts[i].pieces);
	for (size_t i = 0; i < function->nr_notes; i++)
		free(function->notes[i]);
	free(function->notes);
	free(function->hosts);
	free(function->copies);
	free(function->bodies);
	free(function->name);
	free(function);
}
