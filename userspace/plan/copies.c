// SPDX-License-Identifier: GPL-2.0-only
/*
 * Where the calls of inlined copies start and end.
 *
 * The compiler mixes a copy's instructions with its host's, so a call cannot
 * end at the first foreign one. A call is open in the copy's region: all that
 * lies on a way from one of its statements, calls or branches to another, with
 * no call or branch by the host in between.
 */
#include "plan/placement.h"

struct region {
	struct placement *p;
	const struct unit *unit;
	struct source source;
	struct walk after, before;
	u32 copy;
};

static const struct source_node *source_of(const struct region *r, u32 node)
{
	return &r->source.nodes[node - r->unit->first];
}

static bool is_decisive(const struct node *node)
{
	return node->calls || node->insn.conditional || node->jump_label;
}

/* The host calls and decides only between the calls of the copy. */
static bool is_hosts_turn(const struct region *r, u32 node)
{
	return !source_of(r, node)->member &&
	       is_decisive(&r->p->graph.nodes[node]);
}

/* Work of the host's own, which no loop of the copy would hold. */
static bool is_hosts(const struct region *r, u32 node)
{
	const struct source_node *n = source_of(r, node);

	return is_hosts_turn(r, node) ||
	       (!n->member && n->statement && !n->enters);
}

static bool leads_to(struct region *r, u32 from, u32 to,
		     bool (*blocks)(const struct region *r, u32 node))
{
	u32 i;

	walk_restart(&r->after);
	walk_add(&r->after, from);
	while (walk_next(&r->after, &i)) {
		if (blocks(r, i))
			continue;
		if (i == to)
			return true;
		for_each_out(edge, &r->p->graph.nodes[i])
			if (edge->kind == EDGE_FORWARD)
				walk_add(&r->after, edge->node);
	}
	return false;
}

/*
 * Whether a call stays open over the back edge from @last to @head. It does in
 * a loop of the copy's. A loop of the host's may have been rotated, so its back
 * edge ends the call only if nothing else would.
 */
static bool stays_open(struct region *r, u32 head, u32 last)
{
	return leads_to(r, head, last, is_hosts) ||
	       !leads_to(r, head, last, is_hosts_turn);
}

static void judge_loops(struct region *r)
{
	struct graph *graph = &r->p->graph;

	for (u32 i = r->unit->first; i < r->unit->end; i++)
		for_each_out(edge, &graph->nodes[i])
			if (edge->kind == EDGE_BACK &&
			    stays_open(r, edge->node, i))
				r->p->roles[i].loops_in = r->copy;
}

static bool stays_in_turn(const struct placement *p, u32 from,
			  enum edge_kind kind, u32 copy)
{
	return kind == EDGE_FORWARD ||
	       (kind == EDGE_BACK && p->roles[from].loops_in == copy);
}

static void add_anchors(struct region *r, Dwarf_Die *die, struct walk *walk)
{
	const struct graph *graph = &r->p->graph;
	const struct node *entry = NULL;
	Dwarf_Addr address;

	walk_restart(walk);
	for (u32 i = r->unit->first; i < r->unit->end; i++) {
		const struct source_node *n = source_of(r, i);

		if (n->member && graph->nodes[i].ordinary &&
		    ((n->enters && !n->stray) || is_decisive(&graph->nodes[i])))
			walk_add(walk, i);
	}
	if (!dwarf_entrypc(die, &address))
		entry = graph_node_at(graph, r->unit, address);
	if (entry && entry->reached && !is_hosts(r, graph_index(graph, entry)))
		walk_add(walk, graph_index(graph, entry));
	for (u32 i = r->unit->first; !walk->nr_pending && i < r->unit->end; i++)
		if (source_of(r, i)->member && graph->nodes[i].reached)
			walk_add(walk, i);
}

/* With @members_only, stops at the first instruction that is the host's. */
static void spread_forward(struct region *r, struct walk *walk,
			   bool members_only)
{
	u32 i;

	while (walk_next(walk, &i))
		for_each_out(edge, &r->p->graph.nodes[i])
			if (stays_in_turn(r->p, i, edge->kind, r->copy) &&
			    !is_hosts_turn(r, edge->node) &&
			    (!members_only || source_of(r, edge->node)->member))
				walk_add(walk, edge->node);
}

static void spread_backward(struct region *r, struct walk *walk)
{
	u32 i;

	for (i = r->unit->first; i < r->unit->end; i++)
		if (walk_has(walk, i))
			walk->pending[walk->nr_pending++] = i;
	while (walk_next(walk, &i))
		for_each_in(edge, &r->p->graph.nodes[i])
			if (stays_in_turn(r->p, edge->node, edge->kind,
					  r->copy) &&
			    !is_hosts_turn(r, edge->node))
				walk_add(walk, edge->node);
}

/* A call must be over before its host's is, and a probe cannot wait to see. */
static bool can_be_inside(const struct node *node)
{
	return !node->exits || (node->calls && !node->insn.conditional);
}

static bool mark_region(struct region *r, Dwarf_Die *die)
{
	struct placement *p = r->p;
	bool found = false;

	judge_loops(r);
	add_anchors(r, die, &r->after);
	spread_forward(r, &r->after, false);
	add_anchors(r, die, &r->before);
	spread_forward(r, &r->before, true);
	spread_backward(r, &r->before);
	for (u32 i = r->unit->first; i < r->unit->end; i++) {
		struct role *role = &p->roles[i];

		if (!walk_has(&r->after, i) || !walk_has(&r->before, i) ||
		    !can_be_inside(&p->graph.nodes[i]))
			continue;
		if (role->inside && !source_of(r, i)->member)
			continue;
		role->inside = found = true;
		role->copy = r->copy;
	}
	return found;
}

void copies_mark(struct placement *p)
{
	const struct function *function = p->function;
	struct region r = { .p = p };
	size_t lost = 0;

	walk_init(&r.after, &p->graph);
	walk_init(&r.before, &p->graph);
	for (size_t i = 0; i < function->nr_copies; i++) {
		const struct inlined_copy *copy = &function->copies[i];
		Dwarf_Die die = copy->die;

		r.unit = &p->graph.units[function->nr_bodies + copy->host];
		r.copy = i + 1;
		source_read(&r.source, p, r.unit, &die);
		lost += !mark_region(&r, &die);
		source_apply(&r.source, p, r.unit, r.copy);
		source_free(&r.source);
	}
	walk_free(&r.after);
	walk_free(&r.before);
	if (lost)
		placement_note(
			p,
			"%zu of %zu inlined copies have no code that can be probed, and are not measured",
			lost, function->nr_copies);
}

static void mark_start(struct placement *p, const struct node *node)
{
	struct role *role = role_of(p, node);
	bool from_inside = false, from_outside = !node->nr_in;

	/* The host's own callers come this way. */
	if (graph_index(&p->graph, node) ==
	    graph_unit_of(&p->graph, node)->first)
		from_outside = true;
	for_each_in(edge, node) {
		if (p->roles[edge->node].copy == role->copy &&
		    (edge->kind == EDGE_DETOUR ||
		     stays_in_turn(p, edge->node, edge->kind, role->copy)))
			from_inside = true;
		else
			from_outside = true;
	}
	if (!from_outside)
		return;
	role->flags |= from_inside ? LT_SITE_OPEN : LT_SITE_ENTER;
	if (!role->enters)
		role->enters = role->owner ?: p->function->line ?: 1;
	row_get(p, role->enters);
}

static void mark_ends(struct placement *p, const struct node *node)
{
	struct role *role = role_of(p, node);

	if (graph_part_called(&p->graph, node) && !role->recursive) {
		role->flags |= LT_SITE_HANDOFF;
		if (node->exits)
			return;
	}
	if (node->exits)
		role->flags |= LT_SITE_LEAVE;
	for_each_out(edge, node)
		if (!p->roles[edge->node].inside &&
		    p->graph.nodes[edge->node].insn.flow != FLOW_STOP)
			p->roles[edge->node].flags |= LT_SITE_LEAVE;
}

/* Can be repeated after a region has changed. */
void copies_mark_borders(struct placement *p)
{
	u32 first = p->graph.units[p->function->nr_bodies].first;

	for (u32 i = first; i < p->graph.nr_nodes; i++)
		p->roles[i].flags = 0;
	for (u32 i = first; i < p->graph.nr_nodes; i++) {
		if (!p->roles[i].inside)
			continue;
		if (!p->roles[i].annexed)
			mark_start(p, &p->graph.nodes[i]);
		mark_ends(p, &p->graph.nodes[i]);
	}
}

static void leave_out(struct placement *p, struct role *role)
{
	if (role->enters)
		row_get(p, role->enters)->refused = true;
	*role = (struct role){};
}

/*
 * Moves a border that cannot be probed to the instructions after @node. A node
 * goes from inside to outside to annexed and no further, so this comes to an end.
 */
void copies_move_border(struct placement *p, const struct node *node)
{
	const struct unit *host = graph_unit_of(&p->graph, node);
	struct role *role = role_of(p, node);

	if (role->annexed) {
		placement_note(
			p,
			"the copies in %s end where no probe can go, and are not measured",
			host->body->pieces[0].symbol->name);
		for (u32 i = host->first; i < host->end; i++)
			p->roles[i] = (struct role){};
	} else if (role->inside) {
		leave_out(p, role);
	} else {
		for_each_in(edge, node)
			if (p->roles[edge->node].inside)
				role->copy = p->roles[edge->node].copy;
		role->inside = role->annexed = role->copy;
	}
}
