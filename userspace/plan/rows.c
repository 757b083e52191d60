// SPDX-License-Identifier: GPL-2.0-only
/* The rows of the report: their callees, and who takes the time of which. */
#include "object/symbols.h"
#include "plan/placement.h"

static u32 row_position(const struct placement *p, u32 key)
{
	u32 low = 0, high = p->nr_rows;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (p->rows[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct row *row_from(const struct placement *p, u32 key)
{
	u32 i = row_position(p, key);

	return i < p->nr_rows ? &p->rows[i] : NULL;
}

struct row *row_find(const struct placement *p, u32 key)
{
	struct row *row = row_from(p, key);

	return row && row->key == key ? row : NULL;
}

struct row *row_get(struct placement *p, u32 key)
{
	struct row *row = row_find(p, key);
	u32 i;

	if (row)
		return row;
	i = row_position(p, key);
	array_add(p->rows, p->nr_rows);
	row = &p->rows[i];
	memmove(row + 1, row, (p->nr_rows - 1 - i) * sizeof(*row));
	*row = (struct row){ .key = key };
	return row;
}

/* Takes over the callee's name. */
void row_add_callee(struct row *row, struct callee callee)
{
	for (u32 i = 0; i < row->nr_callees; i++) {
		if (!strcmp(row->callees[i].name, callee.name)) {
			free(callee.name);
			return;
		}
	}
	*array_add(row->callees, row->nr_callees) = callee;
}

static char *callee_name(const struct placement *p, const struct node *node)
{
	const struct symbol *symbol;

	if (node->insn.indirect)
		return xstrdup("(indirect)");
	symbol = object_symbol_at(p->graph.object, node->insn.target);
	if (!symbol)
		return xstrdup("(unknown)");
	if (starts_with(symbol->name, STATIC_CALL_PREFIX))
		return xstrdup(symbol->name + strlen(STATIC_CALL_PREFIX));
	return function_name_of_symbol(symbol->name);
}

static bool is_indirect(const struct placement *p, const struct node *node)
{
	const struct symbol *symbol;

	if (node->insn.indirect)
		return true;
	symbol = object_symbol_at(p->graph.object, node->insn.target);
	return !symbol || strstr(symbol->name, STATIC_CALL_PREFIX);
}

void rows_add_callees(struct placement *p)
{
	for_each_node(node, &p->graph) {
		struct role *role = role_of(p, node);
		struct row *row = row_find(p, role->enters);

		if (!node->calls || !row || role->flags & LT_SITE_HANDOFF)
			continue;
		row_add_callee(row,
			       (struct callee){
				       .name = callee_name(p, node),
				       .address = node->insn.indirect ?
							  0 :
							  node->insn.target,
				       .indirect = is_indirect(p, node),
			       });
		if (!p->options->watch || !node->insn.indirect)
			continue;
		/* There is no room between a kCFI check and its call. */
		if (node->checked)
			role -= CFI_CHECK_INSNS;
		role->enters = row->key;
		role->watch = true;
	}
}

void rows_note_regions(struct placement *p)
{
	struct object *object = p->graph.object;

	for_each_node(node, &p->graph) {
		u64 address = node->insn.reference;
		const struct symbol *symbol;

		if (!graph_is_user(&p->graph) || !address ||
		    !role_of(p, node)->inside)
			continue;
		symbol = object_symbol_at(object, address);
		if (symbol && symbol->address == address &&
		    symbol_name_is_outlined(symbol->name))
			placement_note(
				p,
				"the body of an OpenMP region is a function of its own; to time its lines, measure %s:%s",
				object->name, symbol->name);
	}
}

u32 row_key(struct placement *p, const char *file, u32 line)
{
	u32 i = 0;

	while (i < p->nr_files && strcmp(p->files[i], file))
		i++;
	if (!line || i == MAX_OTHER_FILES || line >= BIT(OTHER_LINE_BITS))
		return ROW_NONE;
	if (i == p->nr_files)
		*array_add(p->files, p->nr_files) = file;
	return ROW_OTHER_FILES + (i << OTHER_LINE_BITS) + line;
}

u32 row_line(u32 key)
{
	return key < ROW_OTHER_FILES ? key : key % BIT(OTHER_LINE_BITS);
}

const char *row_file(const struct placement *p, u32 key)
{
	if (key < ROW_OTHER_FILES)
		return NULL;
	return function_short_file(
		p->files[(key - ROW_OTHER_FILES) >> OTHER_LINE_BITS],
		p->function->dir);
}

static void row_free(struct row *row)
{
	for (u32 i = 0; i < row->nr_callees; i++)
		free(row->callees[i].name);
	free(row->callees);
}

static u32 narrow(const struct plan_options *options, u32 key)
{
	if (!key || options->no_lines)
		return ROW_NONE;
	if (key < options->first_line || key > options->last_line)
		return ROW_OUTSIDE;
	return key;
}

/* Applies --lines. */
void rows_narrow(struct placement *p)
{
	const struct plan_options *options = p->options;
	bool outside = false;
	u32 kept = 0;

	for (u32 i = 0; i < p->graph.nr_nodes; i++) {
		struct role *role = &p->roles[i];

		role->owner = narrow(options, role->owner);
		role->enters = narrow(options, role->enters);
		role->watch &= role->enters && role->enters != ROW_OUTSIDE;
		outside |= role->enters == ROW_OUTSIDE;
	}
	for_each_item(struct doubt, doubt, p->doubts, p->nr_doubts)
		doubt->after = narrow(options, doubt->after);
	for_each_row(row, p) {
		row->charged_to = narrow(options, row->charged_to);
		if (narrow(options, row->key) == row->key)
			p->rows[kept++] = *row;
		else
			row_free(row);
	}
	p->nr_rows = kept;
	if (outside)
		row_get(p, ROW_OUTSIDE);
}

/* The probed row that has the time of @row, which is not probed itself. */
static u32 payer_of(const struct placement *p, const struct row *row)
{
	const struct row *payer = row;

	for (u32 i = 0; payer && !payer->probed && i < p->nr_rows; i++)
		payer = row_find(p, payer->charged_to);
	if (payer && payer->probed)
		return payer->key;
	for (payer = row; payer > p->rows;)
		if ((--payer)->probed)
			return payer->key;
	for_each_row(later, p)
		if (later->probed)
			return later->key;
	return ROW_NONE;
}

/* Once the sites are known, explains the rows that have none. */
void rows_settle(struct placement *p)
{
	for_each_site(site, p)
		if (site->row)
			row_find(p, site->row)->probed = true;
	for_each_row(row, p) {
		if (row->probed)
			continue;
		row->charged_to = payer_of(p, row);
		if (!row->reason)
			row->reason = row->refused ? "unprobeable" : "shared";
	}
}

static char *describe_row(const struct placement *p, u32 key)
{
	if (!key || key >= ROW_OUTSIDE)
		return xstrdup("the line that ran before it");
	if (row_file(p, key))
		return xasprintf("line %u of %s", row_line(key),
				 row_file(p, key));
	return xasprintf("line %u", key);
}

/* Where two lines call one straight after the other, no probe may fit between. */
void rows_note_misplaced_calls(struct placement *p)
{
	for_each_node(node, &p->graph) {
		const struct role *role = role_of(p, node);
		const struct row *row = row_find(p, role->owner);
		u32 timed = role->enters ?: role->before;
		__autofree char *callee = NULL;
		__autofree char *owner = NULL;
		__autofree char *payer = NULL;

		if (!node->calls || node->noreturn || !row || !row->refused ||
		    !p->function->has_dwarf || role->flags & LT_SITE_HANDOFF ||
		    timed == row->key)
			continue;
		callee = callee_name(p, node);
		owner = describe_row(p, row->key);
		payer = describe_row(p, timed);
		placement_note(
			p,
			"no probe fits before a call of %s in %s, so that call is timed with %s",
			callee, owner, payer);
	}
}

/* Whether a call can enter @row and leave it again without calling @address. */
static bool can_skip(const struct placement *p, struct walk *walk,
		     const struct row *row, u64 address)
{
	u32 i;

	walk_restart(walk);
	for_each_site(site, p)
		if (site->row == row->key && !(site->flags & LT_SITE_MARK))
			walk_add(walk, site->home);
	while (walk_next(walk, &i)) {
		const struct node *node = &p->graph.nodes[i];
		const struct role *role = &p->roles[i];

		if (!role->inside || (role->enters && role->enters != row->key))
			return true;
		if (node->calls && node->insn.target == address &&
		    !node->insn.conditional)
			continue;
		if (node->exits)
			return true;
		for_each_out(edge, node)
			if (edge->kind != EDGE_DETOUR)
				walk_add(walk, edge->node);
	}
	return false;
}

/* Such as the _printk() of a dprintk(), which runs only with debugging on. */
void rows_find_conditional_callees(struct placement *p)
{
	struct walk walk;

	walk_init(&walk, &p->graph);
	for_each_row(row, p)
		for_each_item(struct callee, callee, row->callees,
			      row->nr_callees)
			callee->conditional =
				callee->address &&
				can_skip(p, &walk, row, callee->address);
	walk_free(&walk);
}

void rows_free(struct placement *p)
{
	for_each_row(row, p)
		row_free(row);
	free(p->rows);
}
