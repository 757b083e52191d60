// SPDX-License-Identifier: GPL-2.0-only
/* The sites at which the return register holds the function's result. */
#include "plan/placement.h"

#define TAIL_JUMP "it ends in a tail jump, before there is a result"

static bool is_wanted(const struct placement *p)
{
	return p->values.returns.size || values_at_return(&p->values);
}

/* Whether the bodies that are no parts all keep their results, and there is one. */
static bool all_keep_results(const struct placement *p)
{
	for (u32 i = 0; i < p->graph.nr_own_units; i++)
		if (!p->graph.units[i].body->part &&
		    !signature_keeps_result(p, &p->graph.units[i]))
			return false;
	return !p->inlined;
}

/* Whether a body that keeps its result jumps to @part, which then returns for it. */
static bool returns_for_body(const struct placement *p, const struct unit *part)
{
	for_each_in(edge, &p->graph.nodes[part->first]) {
		const struct node *node = &p->graph.nodes[edge->node];
		const struct unit *from = graph_unit_of(&p->graph, node);

		if (node->exits && role_of(p, node)->flags & LT_SITE_HANDOFF &&
		    !role_of(p, node)->copy && signature_keeps_result(p, from))
			return true;
	}
	return false;
}

static bool is_jumped_to(const struct placement *p, const struct unit *part)
{
	for_each_in(edge, &p->graph.nodes[part->first])
		if (p->graph.nodes[edge->node].exits)
			return true;
	return false;
}

/* Whether the result is read at @site, or when the call that it starts returns. */
static bool is_end(const struct placement *p, const struct site *site)
{
	return site->flags & LT_SITE_LEAVE ||
	       (site->flags & LT_SITE_START && !ends_calls_at_sites(p) &&
		!p->roles[site->home].copy);
}

static bool is_ready_at(const struct placement *p, const struct site *site,
			u32 node)
{
	for (u32 i = node; i < site->home; i++)
		if (p->graph.nodes[i].insn.written & BIT(RETURN_REGISTER))
			return false;
	return true;
}

/* Why the calls that end at @site have no result, wherever it is put; or NULL. */
static const char *obstacle(const struct placement *p, const struct site *site)
{
	const struct unit *unit =
		graph_unit_of(&p->graph, &p->graph.nodes[site->home]);

	if (unit >= p->graph.units + p->graph.nr_own_units)
		return "nothing says where an inlined copy leaves its result";
	if (site->flags & LT_SITE_TAIL)
		return TAIL_JUMP;
	if (!signature_keeps_result(p, unit) && !returns_for_body(p, unit))
		return "the compiler may have dropped the result of this copy, as it does if no caller uses it";
	return NULL;
}

void results_mark(struct placement *p)
{
	for_each_site(site, p) {
		u32 first, last;

		if (!is_wanted(p) || !is_end(p, site) || obstacle(p, site))
			continue;
		slide_window(p, site, &first, &last);
		for (u32 i = first; i <= last; i++)
			if (!is_ready_at(p, site, i))
				slide_avoid(site, i);
	}
}

bool results_at_site(const struct placement *p, const struct site *site)
{
	if (!is_wanted(p) || !is_end(p, site) || obstacle(p, site))
		return false;
	for (u32 i = 0; i < site->nr_places; i++)
		if (!is_ready_at(p, site, site->places[i]))
			return false;
	return true;
}

bool results_at_return_site(const struct placement *p,
			    const struct return_site *site)
{
	return is_wanted(p) && site->flags & LT_SITE_BACK &&
	       all_keep_results(p);
}

/* A part that is only ever called from a handoff returns to that, and ends no call. */
static bool ends_calls(const struct placement *p, const struct site *site)
{
	const struct unit *unit =
		graph_unit_of(&p->graph, &p->graph.nodes[site->home]);

	if (site->dropped || !is_end(p, site))
		return false;
	return bodies_starts_calls(p, unit) ||
	       (graph_is_user(&p->graph) && is_jumped_to(p, unit));
}

int results_check(const struct placement *p)
{
	const struct value *value = values_at_return(&p->values);

	if (!value)
		return 0;
	if (p->inlined)
		return fail(
			"cannot read %s in %s: it is inlined, and nothing says where a copy leaves its result",
			value->expression->text, p->function->name);
	for_each_site(site, p) {
		if (!ends_calls(p, site) || results_at_site(p, site))
			continue;
		fail("%s", obstacle(p, site) ?:
				   "no probe can go where the result is ready");
		return placement_refuse_value(p, value, site->home);
	}
	/* These have no site of their own. */
	for_each_node(node, &p->graph) {
		if (!ends_calls_at_sites(p) || !node->reached || !node->exits ||
		    !node->insn.conditional)
			continue;
		fail(TAIL_JUMP);
		return placement_refuse_value(p, value,
					      graph_index(&p->graph, node));
	}
	return 0;
}
