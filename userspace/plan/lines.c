// SPDX-License-Identifier: GPL-2.0-only
/*
 * The line of each instruction, and where lines are entered.
 *
 * An instruction's scope follows from its address. That of a statement row does
 * not: gcc leaves the rows of code that it moved or deleted at the address of
 * whatever comes next. So rows are judged by their file and line as well.
 */
#include <dwarf.h>

#include "object/names.h"
#include "object/units.h"
#include "plan/placement.h"

/* Of lexical blocks and inlined calls. Anything deeper is its parent's. */
#define MAX_SCOPE_DEPTH 256

#define MAX_SCRAP_INSNS 4

struct line_row {
	u64 address;
	const char *file;
	u32 line;
	u32 column;
	bool statement;
	bool ends;
};

struct reader {
	struct source *source;
	struct placement *p;
	struct object *object;
	const struct graph *graph;
	const struct unit *unit;
	const char *file;
	u32 first_line, end_line; /* the function lies within these */
	Dwarf_Lines *rows;
	size_t nr_rows, next_row;
	u32 line; /* of the last row read, if it is the function's own */
	struct line_row previous; /* the last row that had a line */
	bool by_clang;
	bool other_files; /* can hold statements of the function */
};

static u32 attribute(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attr;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attr), &value))
		return 0;
	return value < ROW_OTHER_FILES ? value : 0;
}

/* Units spell a file with its directory, without, or from another directory. */
static bool same_file(const char *a, const char *b)
{
	__autofree char *plain_a = NULL;
	__autofree char *plain_b = NULL;

	if (!a || !b || a == b)
		return a == b;
	if (strcmp(basename(a), basename(b)))
		return false;
	plain_a = path_simplified(a);
	plain_b = path_simplified(b);
	return path_has_tail(plain_a, plain_b) ||
	       path_has_tail(plain_b, plain_a);
}

static const char *call_file(Dwarf_Die *die)
{
	Dwarf_Files *files;
	Dwarf_Die cu;

	if (!dwarf_diecu(die, &cu, NULL, NULL) ||
	    dwarf_getsrcfiles(&cu, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, attribute(die, DW_AT_call_file), NULL,
			     NULL);
}

static struct source_node *node_of(struct reader *r, const struct node *node)
{
	return &r->source->nodes[graph_index(r->graph, node) - r->unit->first];
}

static void paint(struct reader *r, Dwarf_Die *die, u32 scope)
{
	const struct node *last = &r->graph->nodes[r->unit->end - 1];
	Dwarf_Addr base, start, end;
	ptrdiff_t offset = 0;

	while ((offset = dwarf_ranges(die, offset, &base, &start, &end)) > 0) {
		const struct node *node =
			graph_node_at(r->graph, r->unit, start);

		for (; node && node <= last && node->address >= start &&
		       node->address < end;
		     node++) {
			node_of(r, node)->member = true;
			node_of(r, node)->scope = scope;
		}
	}
}

static bool is_lambda(Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	return name && starts_with(name, "operator()");
}

static u32 add_scope(struct reader *r, Dwarf_Die *die, u32 parent)
{
	struct source *source = r->source;
	struct source_scope scope = {
		.die = *die,
		.file = function_file_of_die(die),
		.line = attribute(die, DW_AT_decl_line),
		.parent = parent,
		.call_line = attribute(die, DW_AT_call_line),
	};
	bool near = same_file(scope.file, r->file);

	scope.recursive = near && scope.line == r->first_line;
	if (parent != NO_INDEX) {
		scope.call_line = source->scopes[parent].call_line;
		scope.recursive |= source->scopes[parent].recursive;
	} else if (scope.recursive && scope.call_line <= r->first_line) {
		/* A part that was split off, and then inlined back. */
		return NO_INDEX;
	} else if (!same_file(call_file(die), r->file)) {
		scope.call_line =
			r->other_files && call_file(die) ?
				row_key(r->p, call_file(die), scope.call_line) :
				0;
	}
	if (near && scope.line > r->first_line && !is_lambda(die) &&
	    scope.line != scope.call_line)
		r->end_line = min(r->end_line, scope.line);
	*array_add(source->scopes, source->nr_scopes) = scope;
	paint(r, die, source->nr_scopes - 1);
	return source->nr_scopes - 1;
}

static void read_scopes(struct reader *r, Dwarf_Die *die, u32 scope,
			unsigned int depth)
{
	struct source *source = r->source;
	Dwarf_Die child;

	if (depth == MAX_SCOPE_DEPTH || dwarf_child(die, &child))
		return;
	do {
		switch (dwarf_tag(&child)) {
		case DW_TAG_inlined_subroutine:
			read_scopes(r, &child, add_scope(r, &child, scope),
				    depth + 1);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_try_block:
		case DW_TAG_catch_block:
			read_scopes(r, &child, scope, depth + 1);
			break;
		case DW_TAG_label:
			if (scope == NO_INDEX)
				*array_add(source->labels, source->nr_labels) =
					attribute(&child, DW_AT_decl_line);
			break;
		}
	} while (!dwarf_siblingof(&child, &child));
}

static bool read_row(struct reader *r, size_t index, struct line_row *row)
{
	Dwarf_Line *line;
	int number = 0, column = 0;

	if (index >= r->nr_rows)
		return false;
	line = dwarf_onesrcline(r->rows, index);
	dwarf_lineaddr(line, (Dwarf_Addr *)&row->address);
	dwarf_lineno(line, &number);
	dwarf_linecol(line, &column);
	dwarf_linebeginstatement(line, &row->statement);
	dwarf_lineendsequence(line, &row->ends);
	row->file = dwarf_linesrc(line, NULL, NULL);
	row->line = max(number, 0);
	row->column = max(column, 0);
	return true;
}

static size_t first_row_from(struct reader *r, u64 address)
{
	size_t low = 0, high = r->nr_rows;
	struct line_row row;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (read_row(r, middle, &row) && row.address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_own(const struct reader *r, const struct line_row *row)
{
	return row->line && row->line >= r->first_line &&
	       row->line < r->end_line && same_file(row->file, r->file);
}

/* The last declaration of an inlined function that precedes @row, or 0. */
static u32 declaration_before(const struct reader *r,
			      const struct line_row *row, u32 scope,
			      bool only_callers)
{
	const struct source *source = r->source;
	u32 best = 0;

	while (scope < source->nr_scopes) {
		const struct source_scope *s = &source->scopes[scope];

		if (s->line <= row->line && s->line > best &&
		    same_file(s->file, row->file))
			best = s->line;
		scope = only_callers ? s->parent : scope + 1;
	}
	return best;
}

static bool inlines_from(const struct reader *r, const char *file)
{
	const char *name = function_short_file(file, r->p->function->dir);

	for (u32 i = 0; i < r->source->nr_scopes; i++)
		if (same_text(row_file(r->p, r->source->scopes[i].call_line),
			      name))
			return true;
	return false;
}

/*
 * The key of @row at @node, if #line or #include has put a statement of the
 * function in another file; or 0. Rows that are left over from inlined functions
 * look much the same, but have no code, or follow such a function's declaration.
 */
static u32 key_in_other_file(struct reader *r, const struct line_row *row,
			     const struct node *node)
{
	struct line_row code;

	if (!r->other_files || node_of(r, node)->scope != NO_INDEX ||
	    !row->file || same_file(row->file, r->file) ||
	    !read_row(r, first_row_from(r, node->address + 1) - 1, &code) ||
	    !same_file(code.file, row->file) ||
	    (declaration_before(r, row, 0, false) &&
	     !inlines_from(r, row->file)))
		return 0;
	return row_key(r->p, row->file, row->line);
}

/* The line that a statement row at an instruction in @scope enters, or 0. */
static u32 line_entered(const struct reader *r, const struct line_row *row,
			u32 scope, u32 entered)
{
	u32 declared = declaration_before(r, row, scope, true);
	u32 call_line;

	/* A lambda, or the function itself, has its lines among our own. */
	if (is_own(r, row) && declared < max(r->first_line, 1U))
		return row->line;
	if (!declared)
		return 0;
	/* Leftovers of an earlier call do not take a new statement back. */
	call_line = r->source->scopes[scope].call_line;
	if (call_line < entered)
		return 0;
	if (!is_own(r, row) && declared != declaration_before(r, row, 0, false))
		return 0;
	return call_line;
}

static void enter(struct reader *r, const struct node *node, u32 line)
{
	struct source *source = r->source;
	struct source_node *n = node_of(r, node);
	u32 index = graph_index(r->graph, node);

	if (!line)
		return;
	if (n->enters && n->enters != line)
		*array_add(source->shares, source->nr_shares) =
			(struct source_share){ index, n->enters };
	if (index == r->unit->first && !n->enters)
		source->opening_line = line;
	n->enters = line;
}

/* clang marks a change of line only if the number changes, whatever the file. */
static bool starts_statement(struct reader *r, const struct line_row *row)
{
	bool unmarked = r->by_clang && row->line == r->previous.line &&
			!same_file(row->file, r->previous.file);

	r->previous = *row;
	return row->statement || unmarked;
}

/* Takes the rows up to @node. Returns whether one marks the function's head. */
static bool read_rows(struct reader *r, const struct node *node)
{
	bool is_entry = graph_index(r->graph, node) == r->unit->first;
	struct source_node *n = node_of(r, node);
	struct source *source = r->source;
	struct line_row row;
	bool head = false;

	for (; read_row(r, r->next_row, &row) && row.address <= node->address;
	     r->next_row++) {
		u32 elsewhere;

		if (row.ends)
			continue;
		elsewhere = key_in_other_file(r, &row, node);
		/* The rows of folded functions are mixed. */
		if (is_own(r, &row) || !r->unit->body->folded)
			r->line = is_own(r, &row) ? row.line : elsewhere;
		if (!row.line || !starts_statement(r, &row))
			continue;
		n->statement = true;
		if (r->line && r->line == r->first_line && !is_entry)
			head = true;
		else
			enter(r, node,
			      elsewhere ?:
					  line_entered(r, &row, n->scope,
						       n->enters));
		if (source->marking == MARKS_STATEMENTS && r->line &&
		    n->enters == r->line)
			*array_add(source->starts, source->nr_starts) =
				(struct source_start){ r->line, row.column };
	}
	return head;
}

/*
 * A last statement with no code, as in BUG(), has its row where the next
 * function starts, and libdw sorts it past the end of its own sequence. Returns
 * the line from which on the rows at @address are such leftovers.
 */
static u32 first_foreign_line(const struct reader *r, u64 address)
{
	const struct cu *cu = units_at(r->object, address);
	const struct scope *before = cu ? unit_function_at(cu, address - 1) :
					  NULL;
	Dwarf_Die die;
	u32 line;

	if (!before)
		return ROW_OUTSIDE;
	die = before->die;
	line = attribute(&die, DW_AT_decl_line);
	if (line > r->first_line && !is_lambda(&die) &&
	    same_file(function_file_of_die(&die), r->file))
		return line;
	return ROW_OUTSIDE;
}

static void read_code(struct reader *r, const struct code *code, bool whole)
{
	u64 start = code->piece->start;
	u32 end_line = r->end_line;

	r->next_row = first_row_from(r, start);
	r->line = 0;
	if (whole)
		r->end_line = min(end_line, first_foreign_line(r, start));
	for_each_node_of(node, r->graph, code) {
		struct source_node *n = node_of(r, node);
		bool head = read_rows(r, node);

		r->end_line = end_line;
		n->owner = n->member ? r->line : 0;
		if (n->scope != NO_INDEX) {
			n->owner = r->source->scopes[n->scope].call_line;
			n->recursive = r->source->scopes[n->scope].recursive;
		}
		/* gcc also marks the head where an inlined part starts. */
		if (head && !n->enters && n->owner == r->first_line)
			enter(r, node, n->owner);
		/* The compiler's own call of a part has no true line. */
		if (node->calls &&
		    (n->recursive || !graph_part_called(r->graph, node)))
			enter(r, node, n->owner);
	}
}

/* If we call from past the next function's start, that one is nested in us. */
static void check_end_line(struct reader *r)
{
	for (u32 i = 0; i < r->source->nr_scopes; i++)
		if (r->source->scopes[i].call_line > r->end_line &&
		    r->source->scopes[i].call_line < ROW_OTHER_FILES)
			r->end_line = ROW_OUTSIDE;
}

/* A copy's lines end with its last instruction's, and before its host's. */
static void bound_copy(struct reader *r)
{
	Dwarf_Die host = r->unit->body->die;
	u32 host_line = attribute(&host, DW_AT_decl_line), last = r->first_line;

	if (host_line > r->first_line &&
	    same_file(function_file_of_die(&host), r->file))
		r->end_line = min(r->end_line, host_line);
	for_each_node_of(node, r->graph, r->unit) {
		const struct source_node *n = node_of(r, node);
		struct line_row row;

		if (n->scope != NO_INDEX)
			last = max(last, r->source->scopes[n->scope].call_line);
		else if (n->member &&
			 read_row(r, first_row_from(r, node->address + 1) - 1,
				  &row) &&
			 is_own(r, &row))
			last = max(last, row.line);
	}
	r->end_line = min(r->end_line, last + 1);
}

static bool is_by_clang(Dwarf_Die *cu)
{
	Dwarf_Attribute attr;
	const char *producer =
		dwarf_formstring(dwarf_attr(cu, DW_AT_producer, &attr));

	return producer && strstr(producer, "clang");
}

/*
 * Without optimisation, each variable has one place for good, mostly in the frame.
 * Returns 1 if @function is optimised, 0 if not, and -1 if its variables do not say.
 */
static int judge_variables(Dwarf_Die *function)
{
	int optimized = -1;
	Dwarf_Die die;

	for (int end = dwarf_child(function, &die); !end;
	     end = dwarf_siblingof(&die, &die)) {
		Dwarf_Attribute attr;
		Dwarf_Op *ops;
		size_t nr;

		if (dwarf_tag(&die) != DW_TAG_formal_parameter &&
		    dwarf_tag(&die) != DW_TAG_variable)
			continue;
		if (dwarf_getlocation(dwarf_attr(&die, DW_AT_location, &attr),
				      &ops, &nr) ||
		    !nr)
			return 1;
		if (ops->atom == DW_OP_fbreg)
			optimized = 0;
	}
	return optimized;
}

/* clang records no options, so this goes by the function or else its neighbours. */
static bool is_optimized(Dwarf_Die *function, Dwarf_Die *cu)
{
	int optimized = judge_variables(function);
	Dwarf_Die die;

	for (int end = dwarf_child(cu, &die); !end && optimized < 0;
	     end = dwarf_siblingof(&die, &die))
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    dwarf_hasattr(&die, DW_AT_low_pc))
			optimized = judge_variables(&die);
	return optimized;
}

/* The other line that a few plain instructions lead to from @node, or NULL. */
static const struct source_node *end_of_scrap(struct reader *r,
					      const struct node *node)
{
	u32 line = node_of(r, node)->enters;

	for (int i = 0; i < MAX_SCRAP_INSNS; i++) {
		const struct source_node *next;

		if (node->insn.barrier || node->calls || node->nr_out != 1)
			return NULL;
		node = &r->graph->nodes[node->out[0].node];
		next = node_of(r, node);
		if (!next->member || (next->enters && next->enters != line))
			return next;
	}
	return NULL;
}

/* Whether the line of @scrap makes a call, or has been entered just before. */
static bool has_more_code(struct reader *r, const struct node *scrap,
			  const u32 *calling, u32 nr_calling)
{
	u32 line = node_of(r, scrap)->enters;

	for (u32 i = 0; i < nr_calling; i++)
		if (calling[i] == line)
			return true;
	for (const struct node *node = &r->graph->nodes[scrap->run];
	     node < scrap; node++)
		if (node_of(r, node)->enters == line)
			return true;
	return false;
}

/*
 * gcc marks where each statement starts. clang marks every change of line, so
 * each instruction that it has scheduled away from its line would be a hit.
 */
static void ignore_scraps(struct reader *r)
{
	u32 *calling __autofree = NULL;
	u32 nr = 0;

	for_each_node_of(node, r->graph, r->unit)
		if (node->calls && !node->noreturn && node_of(r, node)->enters)
			*array_add(calling, nr) = node_of(r, node)->enters;
	for_each_node_of(node, r->graph, r->unit) {
		struct source_node *n = node_of(r, node);
		const struct source_node *end =
			n->enters ? end_of_scrap(r, node) : NULL;

		if (!end || node == &r->graph->nodes[r->unit->first])
			continue;
		n->stray = !end->member;
		if (has_more_code(r, node, calling, nr))
			n->enters = 0;
	}
}

void source_read(struct source *source, struct placement *p,
		 const struct unit *unit, Dwarf_Die *die)
{
	struct reader r = {
		.source = source,
		.p = p,
		.object = p->function->object,
		.graph = &p->graph,
		.unit = unit,
		.file = function_file_of_die(die),
		.first_line = attribute(die, DW_AT_decl_line),
		.end_line = unit->body->end_line ?: ROW_OUTSIDE,
	};
	bool whole = dwarf_tag(die) == DW_TAG_subprogram;
	u32 nr = unit->end - unit->first;
	struct line_row row;
	Dwarf_Die cu;

	*source =
		(struct source){ .nodes = xcalloc(nr, sizeof(*source->nodes)) };
	for (u32 i = 0; i < nr; i++) {
		source->nodes[i].scope = NO_INDEX;
		source->nodes[i].member = whole;
	}
	if (!dwarf_diecu(die, &cu, NULL, NULL) ||
	    dwarf_getsrclines(&cu, &r.rows, &r.nr_rows))
		r.nr_rows = 0;
	r.by_clang = r.nr_rows && is_by_clang(&cu);
	if (!whole || !r.nr_rows || is_optimized(die, &cu))
		source->marking = r.by_clang ? MARKS_CHANGES : MARKS_STATEMENTS;
	r.other_files = whole && !unit->body->folded;
	/* What the compiler makes up is declared nowhere. */
	if (!r.file &&
	    read_row(&r, first_row_from(&r, unit->body->pieces[0].start), &row))
		r.file = row.file;
	paint(&r, die, NO_INDEX);
	read_scopes(&r, die, NO_INDEX, 0);
	check_end_line(&r);
	if (!whole)
		bound_copy(&r);
	for (u32 i = unit->first_code; i < unit->end_code; i++)
		read_code(&r, &p->graph.codes[i], whole);
	if (r.by_clang)
		ignore_scraps(&r);
}

static bool is_inside(const struct placement *p, u32 node, u32 copy)
{
	return p->roles[node].inside && p->roles[node].copy == copy;
}

static void add_inlined_callees(struct source *source, struct placement *p)
{
	for (u32 i = 0; i < source->nr_scopes; i++) {
		struct source_scope *scope = &source->scopes[i];
		struct row *row = row_find(p, scope->call_line);
		struct callee callee = { .inlined = true };

		if (!row || scope->parent != NO_INDEX)
			continue;
		callee.name = function_name_of_die(&scope->die);
		callee.file =
			function_short_file(scope->file, p->function->dir);
		row_add_callee(row, callee);
	}
}

static void add_columns_and_labels(struct source *source, struct placement *p)
{
	struct row *row;

	for (u32 i = 0; i < source->nr_starts; i++) {
		row = row_find(p, source->starts[i].line);
		if (row &&
		    (!row->column || source->starts[i].column < row->column))
			row->column = source->starts[i].column;
	}
	for (u32 i = 0; i < source->nr_labels; i++) {
		row = row_from(p, source->labels[i]);
		if (row)
			row->labelled = true;
	}
}

void source_apply(struct source *source, struct placement *p,
		  const struct unit *unit, u32 copy)
{
	for (u32 i = unit->first; i < unit->end; i++) {
		const struct source_node *n = &source->nodes[i - unit->first];

		if (!is_inside(p, i, copy))
			continue;
		p->roles[i].owner = n->owner;
		p->roles[i].enters = n->enters;
		p->roles[i].recursive = n->recursive;
		p->roles[i].marking = source->marking;
		if (n->enters)
			row_get(p, n->enters);
	}
	for (u32 i = 0; i < source->nr_shares; i++) {
		const struct source_share *share = &source->shares[i];
		struct row *row;

		if (!is_inside(p, share->node, copy))
			continue;
		row = row_get(p, share->line);
		if (!row->charged_to)
			row->charged_to = p->roles[share->node].enters;
		if (share->line != p->roles[share->node].enters)
			counts_doubt(p, share->node, share->line, ROW_NONE);
	}
	p->optimized |= source->marking != MARKS_UNOPTIMIZED;
	add_columns_and_labels(source, p);
	add_inlined_callees(source, p);
}

void source_free(struct source *source)
{
	free(source->nodes);
	free(source->scopes);
	free(source->shares);
	free(source->starts);
	free(source->labels);
}
