// SPDX-License-Identifier: GPL-2.0-only
/*
 * A hit is an entry into a line's code. An optimiser copies, merges and moves that
 * code, and the line table tells only part of it. This file finds the signs that a
 * line may then have run more or less often than it was hit, and attaches each as a
 * doubt to an instruction. The report marks a count only if a call passed one.
 *
 * The rules are judged against gcov by selftests/soak/line_counts.py.
 */
#include "plan/placement.h"

/* The most lines before a site that jump threading is suspected of skipping. */
#define MAX_SKIPPED_ROWS 256

void counts_doubt(struct placement *p, u32 node, u32 row, u32 after)
{
	*array_add(p->doubts, p->nr_doubts) =
		(struct doubt){ row, after, p->roles[node].doubts };
	p->roles[node].doubts = p->nr_doubts;
}

static u32 count_ways(const struct edge *edges, u32 nr)
{
	u32 ways = 0;

	while (nr--)
		ways += edges[nr].kind != EDGE_DETOUR;
	return ways;
}

static bool is_fallen_into(const struct graph *graph, const struct node *node)
{
	for_each_in(edge, node)
		if (&graph->nodes[edge->node] + 1 == node)
			return !node[-1].insn.padding;
	return false;
}

/* Whether node @i runs if and only if the one before it does. */
static bool continues_block(const struct placement *p, u32 i)
{
	const struct node *node = &p->graph.nodes[i];

	return i < p->graph.nr_nodes && is_fallen_into(&p->graph, node) &&
	       count_ways(node->in, node->nr_in) == 1 &&
	       count_ways(node[-1].out, node[-1].nr_out) == 1 &&
	       p->roles[i].inside == p->roles[i - 1].inside &&
	       p->roles[i].copy == p->roles[i - 1].copy;
}

enum direction {
	BEFORE,
	AFTER
};

/* Whether one turn of a loop can pass both @node and an entry into @row. */
static bool is_entered(const struct placement *p, struct walk *walk, u32 row,
		       enum direction direction, u32 node)
{
	u32 i;

	walk_restart(walk);
	walk_add(walk, node);
	while (walk_next(walk, &i)) {
		const struct node *at = &p->graph.nodes[i];
		const struct role *role = &p->roles[i];

		if (!role->inside || role->copy != p->roles[node].copy)
			continue;
		if (i != node && role->enters == row)
			return true;
		for_each_item(struct edge, edge,
			      direction == AFTER ? at->out : at->in,
			      direction == AFTER ? at->nr_out : at->nr_in)
			if (edge->kind == EDGE_FORWARD)
				walk_add(walk, edge->node);
	}
	return false;
}

static bool is_entered_nearby(const struct placement *p, struct walk *walk,
			      u32 row, u32 node)
{
	return is_entered(p, walk, row, BEFORE, node) ||
	       is_entered(p, walk, row, AFTER, node);
}

static bool opens_function(const struct placement *p, u32 row)
{
	return row == p->function->line || row == p->opening_line;
}

/* Whether @node does the work of some line, as a prologue or padding does not. */
static bool works_for_a_line(const struct placement *p, u32 node)
{
	const struct role *role = &p->roles[node];

	return role->inside && role->marking != MARKS_UNOPTIMIZED &&
	       role->owner && !opens_function(p, role->owner) &&
	       !p->graph.nodes[node].insn.padding;
}

/* Whether the closing brace, or a last "return", has the epilogue at @node. */
static bool is_epilogue(const struct placement *p, u32 node)
{
	u32 last = node;

	while (continues_block(p, last + 1))
		last++;
	return p->graph.nodes[last].exits &&
	       p->roles[last].owner == p->roles[node].owner;
}

/* The node at which the block [@first, @last] lacks an entry, or NO_INDEX. */
static u32 unmarked_start(const struct placement *p, u32 first, u32 last)
{
	const struct node *end = &p->graph.nodes[last];
	u32 start = NO_INDEX;

	for (u32 i = last + 1; i-- > first;) {
		const struct role *role = &p->roles[i];

		if (role->enters && !opens_function(p, role->enters))
			return NO_INDEX;
		if (!role->enters && works_for_a_line(p, i) &&
		    (!end->insn.conditional ||
		     role->owner == p->roles[last].owner))
			start = i;
	}
	return start == NO_INDEX || is_epilogue(p, start) ? NO_INDEX : start;
}

/*
 * gcc loses the marks of some statements, above all of "return -EINVAL;". A block
 * that enters no line therefore enters the one that its code was compiled for.
 */
void counts_enter_unmarked_lines(struct placement *p)
{
	struct walk walk;

	walk_init(&walk, &p->graph);
	for (u32 first = 0, last; first < p->graph.nr_nodes; first = last + 1) {
		const struct row *row;
		struct role *role;
		u32 start;

		for (last = first; continues_block(p, last + 1);)
			last++;
		start = unmarked_start(p, first, last);
		if (start == NO_INDEX)
			continue;
		role = &p->roles[start];
		row = row_find(p, role->owner);
		if (row && (row->charged_to ||
			    is_entered_nearby(p, &walk, row->key, start)))
			continue;
		role->enters = row_get(p, role->owner)->key;
		counts_doubt(p, start, role->enters, ROW_NONE);
	}
	walk_free(&walk);
}

/* Whether a call can go from @site back to a loop's head and stay in the row. */
static bool ends_a_turn(const struct placement *p, struct walk *walk,
			const struct site *site)
{
	u32 i;

	walk_restart(walk);
	walk_add(walk, site->home);
	while (walk_next(walk, &i)) {
		const struct role *role = &p->roles[i];

		if (!role->inside || (role->enters ?: site->row) != site->row)
			continue;
		for_each_out(edge, &p->graph.nodes[i]) {
			if (edge->kind == EDGE_BACK)
				return true;
			if (edge->kind == EDGE_FORWARD)
				walk_add(walk, edge->node);
		}
	}
	return false;
}

/*
 * A line is entered twice for one run if other lines' code comes in its midst, as
 * in a call whose arguments span lines. The step of a "for" is rightly a new hit,
 * but clang may have unrolled the loop.
 */
static bool enters_again(const struct placement *p, struct walk *walk,
			 const struct site *site)
{
	return is_entered(p, walk, site->row, BEFORE, site->home) &&
	       (p->roles[site->home].marking == MARKS_CHANGES ||
		!ends_a_turn(p, walk, site));
}

/*
 * The mark of a statement with no code left has the address of whatever follows.
 * If a branch leads there too, it hits a line that it has jumped over.
 */
static bool is_left_at_join(const struct placement *p, const struct site *site)
{
	const struct node *node = &p->graph.nodes[site->home];
	u32 i = site->home;

	if (count_ways(node->in, node->nr_in) < 2 ||
	    !is_fallen_into(&p->graph, node))
		return false;
	do {
		if (p->roles[i].owner == site->row)
			return false;
	} while (continues_block(p, ++i) &&
		 (p->roles[i].enters ?: site->row) == site->row);
	return true;
}

static bool makes_calls(const struct row *row)
{
	for (u32 i = 0; i < row->nr_callees; i++)
		if (!row->callees[i].inlined)
			return true;
	return false;
}

/*
 * Where the compiler knows the outcome of a test, it jumps straight past it. This
 * doubts the lines that a call may skip so, from the entry at @node to @site.
 *
 * With gcc, these are the lines that are indented no deeper than both ends, since no
 * "if" can have skipped them. clang's columns do not tell, so there it is the line
 * before the site, if no branch could have led to that.
 */
static void doubt_skipped_rows(struct placement *p, struct walk *walk, u32 node,
			       const struct site *site)
{
	const struct row *from = row_find(p, p->roles[node].enters);
	const struct row *to = row_find(p, site->row), *row = to;

	if (p->roles[node].marking == MARKS_CHANGES) {
		if (to - from > 1 && !to->labelled && !makes_calls(--row) &&
		    !is_entered(p, walk, row->key, AFTER, node))
			counts_doubt(p, site->home, row->key, from->key);
		return;
	}
	while (row - from > 1 && !row->labelled && to - row < MAX_SKIPPED_ROWS)
		if ((--row)->column &&
		    row->column <= min(from->column, to->column) &&
		    (to - from <= 4 || !makes_calls(row)))
			counts_doubt(p, site->home, row->key, from->key);
}

/* Lists the entries from which a call gets to @node with no other. */
static void find_entries_before(const struct placement *p, struct walk *walk,
				u32 node, u32 **entries, u32 *nr)
{
	walk_restart(walk);
	for_each_in(edge, &p->graph.nodes[node])
		walk_add(walk, edge->node);
	while (walk_next(walk, &node)) {
		if (!p->roles[node].inside)
			continue;
		if (p->roles[node].enters)
			*array_add(*entries, *nr) = node;
		else
			for_each_in(edge, &p->graph.nodes[node])
				walk_add(walk, edge->node);
	}
}

static void doubt_site(struct placement *p, struct walk *walk,
		       const struct site *site, bool has_twin)
{
	u32 *entries __autofree = NULL;
	u32 nr = 0;

	if (is_left_at_join(p, site) ||
	    (has_twin && enters_again(p, walk, site)))
		counts_doubt(p, site->home, site->row, ROW_NONE);
	if (p->roles[site->home].marking != MARKS_UNOPTIMIZED)
		find_entries_before(p, walk, site->home, &entries, &nr);
	while (nr--)
		doubt_skipped_rows(p, walk, entries[nr], site);
}

/* clang copies the epilogue to the ends of branches, without the last line. */
static void doubt_last_line(struct placement *p, struct walk *walk, u32 exit)
{
	u32 *entries __autofree = NULL;
	u32 nr = 0;

	if (p->roles[exit].enters)
		*array_add(entries, nr) = exit;
	else
		find_entries_before(p, walk, exit, &entries, &nr);
	while (nr--) {
		u32 from = p->roles[entries[nr]].enters;
		const struct row *next = row_from(p, from + 1);

		if (next && !makes_calls(next) &&
		    !is_entered(p, walk, next->key, AFTER, entries[nr]))
			counts_doubt(p, entries[nr], next->key, ROW_NONE);
	}
}

/*
 * Some code of a line runs while the call is in another. That is mere scheduling
 * if the line is entered as well, which clang does not promise for later code.
 */
static bool runs_unseen(const struct placement *p, struct walk *walk, u32 node)
{
	const struct role *role = &p->roles[node];

	if (!works_for_a_line(p, node) || !row_find(p, role->owner) ||
	    role->owner == (role->enters ?: role->before) ||
	    (continues_block(p, node) && role[-1].owner == role->owner))
		return false;
	if (is_entered(p, walk, role->owner, BEFORE, node))
		return role->marking == MARKS_CHANGES;
	return !is_entered(p, walk, role->owner, AFTER, node);
}

/* A line whose code lies wholly amid another's has no entry, but still a row. */
static void add_merged_rows(struct placement *p)
{
	for (u32 i = 0; i < p->graph.nr_nodes; i++) {
		const struct role *role = &p->roles[i];
		u32 payer = role->enters ?: role->before;
		struct row *row;

		if (!works_for_a_line(p, i) || row_find(p, role->owner) ||
		    is_epilogue(p, i))
			continue;
		row = row_get(p, role->owner);
		row->reason = "merged";
		row->charged_to = payer == ROW_MANY ? ROW_NONE : payer;
	}
}

/* What one inlined copy keeps of a plain line, another may have folded away. */
static void doubt_missing_rows(struct placement *p, const struct site *start)
{
	bool *entered __autofree = xcalloc(p->nr_rows, sizeof(*entered));
	u32 copy = p->roles[start->home].copy;

	for_each_site(site, p)
		if (site->row && p->roles[site->home].copy == copy)
			entered[row_find(p, site->row) - p->rows] = true;
	for_each_row(row, p)
		if (!entered[row - p->rows] && !makes_calls(row))
			counts_doubt(p, start->home, row->key, ROW_NONE);
}

void counts_find_doubts(struct placement *p)
{
	u32 *nr_sites __autofree = xcalloc(p->nr_rows, sizeof(*nr_sites));
	struct walk walk;

	walk_init(&walk, &p->graph);
	for_each_site(site, p)
		if (site->row)
			nr_sites[row_find(p, site->row) - p->rows]++;
	for_each_site(site, p) {
		if (site->row)
			doubt_site(p, &walk, site,
				   nr_sites[row_find(p, site->row) - p->rows] >
					   1);
		if (p->inlined && site->flags & LT_SITE_START)
			doubt_missing_rows(p, site);
	}
	for (u32 i = 0; i < p->graph.nr_nodes; i++) {
		if (runs_unseen(p, &walk, i))
			counts_doubt(p, i, p->roles[i].owner, ROW_NONE);
		if (p->graph.nodes[i].exits &&
		    p->roles[i].marking == MARKS_CHANGES)
			doubt_last_line(p, &walk, i);
	}
	walk_free(&walk);
	add_merged_rows(p);
}

/* Whether it is inlined into itself, or may have a loop in place of a last call. */
static bool hides_recursion(const struct placement *p)
{
	bool calls_itself = false, loops = false;

	for_each_node(node, &p->graph) {
		const struct role *role = role_of(p, node);

		if (role->recursive)
			return true;
		calls_itself |= node->calls &&
				node->insn.target ==
					graph_unit_of(&p->graph, node)
						->body->pieces[0]
						.start;
		for_each_out(edge, node)
			loops |= edge->kind == EDGE_BACK;
	}
	return p->optimized && calls_itself && loops;
}

/* Says why the source may have called the function more or less often. */
void counts_note_calls(struct placement *p)
{
	const struct function *function = p->function;

	if (p->inlined)
		placement_note(
			p,
			"%s exists only inlined, where the compiler may merge, split or drop its calls, so their number may be off",
			function->name);
	else if (function->nr_copies)
		placement_note(
			p,
			"%s is also inlined into other functions, such as %s; those copies are not measured",
			function->name,
			function->hosts[0].pieces[0].symbol->name);
	else if (hides_recursion(p))
		placement_note(
			p,
			"%s is recursive; calls of itself that the compiler has inlined or made a loop are not counted as calls",
			function->name);
}
