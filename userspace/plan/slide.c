// SPDX-License-Identifier: GPL-2.0-only
/*
 * The address of each site. Every call that passes one instruction of a run
 * passes them all, so sites that keep their order in it keep their meaning.
 */
#include <limits.h>

#include "plan/placement.h"

/* How far a site goes when there is no other way, or when it reads no time. */
#define MAX_REACH_INSNS 16
#define MAX_WINDOW (2 * MAX_REACH_INSNS + 1)

/* Roughly the instructions that a hit takes. They only rank the choices. */
enum {
	COST_JUMP = 120,
	COST_EMULATED = 360,
	COST_JUMP_ON_SOME = 420,
	COST_TRAPPED = 590,
	COST_PER_INSN_MOVED = 8,
	COST_TOO_FAR = 1000,
	COST_RISKY = 4000,
	COST_UNRELIABLE = 1 << 24, /* more than moving all its neighbours */
	COST_AVOIDED = 1 << 26,
};

#define NO_WAY UINT64_MAX

/* A site at one node, with the best places for the sites after it. */
struct choice {
	u64 cost;
	u32 next; /* the node of the next site */
};

struct window {
	u32 first, last;
	struct choice choices[MAX_WINDOW];
};

static bool is_fixed(const struct placement *p, const struct site *site)
{
	return site->flags & LT_SITE_START && !p->roles[site->home].copy;
}

void slide_window(const struct placement *p, const struct site *site,
		  u32 *first, u32 *last)
{
	const struct node *nodes = p->graph.nodes;
	u32 home = site->home, run = nodes[home].run;

	*first = *last = home;
	if (is_fixed(p, site))
		return;
	*first = home - min(home - run, (u32)MAX_REACH_INSNS);
	while (*last + 1 < p->graph.nr_nodes && nodes[*last + 1].run == run &&
	       *last - home < MAX_REACH_INSNS)
		++*last;
}

static u64 window_bit(const struct site *site, u32 node)
{
	return 1ULL << (node + MAX_REACH_INSNS - site->home);
}

void slide_avoid(struct site *site, u32 node)
{
	site->avoided |= window_bit(site, node);
}

static bool is_avoided(const struct site *site, u32 node)
{
	return site->avoided & window_bit(site, node);
}

/* Where the target of the indirect call of @site is to be found at @node. */
struct operand slide_watched(const struct placement *p, const struct site *site,
			     u32 node)
{
	struct operand operand = p->graph.nodes[site->home].insn.source;

	for (u32 i = site->home; i-- > node && operand.reg != LT_NONE;) {
		const struct insn *insn = &p->graph.nodes[i].insn;

		if (!(insn->written & BIT(operand.reg)))
			continue;
		if (!insn->copies || (operand.load && insn->source.load))
			operand.reg = LT_NONE;
		else if (operand.load)
			operand.reg = insn->source.reg;
		else
			operand = insn->source;
	}
	return operand;
}

bool slide_allows(const struct placement *p, const struct site *site, u32 node)
{
	const struct node *n = &p->graph.nodes[node];
	struct frame_rule rule;

	if (is_fixed(p, site))
		return true;
	if (n->insn.stepping == STEP_REFUSED ||
	    (p->roles[node].flags & LT_SITE_START && !p->roles[node].copy))
		return false;
	if (site->watch && slide_watched(p, site, node).reg == LT_NONE)
		return false;
	return !(site->flags & LT_SITE_START) ||
	       object_frame_at(p->graph.object, n->address, &rule);
}

/* The kernel would let a jump at @node cover a target that it does not see. */
bool slide_must_trap(const struct placement *p, u32 node)
{
	const struct node *nodes = p->graph.nodes;
	u64 end = nodes[node].address + PROBE_JUMP_BYTES;

	if (graph_is_user(&p->graph))
		return false;
	/* The kernel moves a probe from a landing mark to what follows it. */
	if (nodes[node].insn.landing)
		end += nodes[node].insn.len;
	for (u32 i = node + 1;
	     i < p->graph.codes[nodes[node].code].end && nodes[i].address < end;
	     i++)
		if (nodes[i].hidden_target)
			return true;
	return false;
}

/* Follows can_optimize(), for a probe at @node and the next at @next. */
static enum movable jump_chance(const struct placement *p, u32 node, u32 next)
{
	const struct node *nodes = p->graph.nodes;
	const struct code *code = &p->graph.codes[nodes[node].code];
	u64 end = nodes[node].address + PROBE_JUMP_BYTES;
	enum movable chance = MOVABLE_ALWAYS;
	u32 i;

	if (code->traps_only || end > code->piece->end)
		return MOVABLE_NEVER;
	for (i = node; i < code->end && nodes[i].address < end; i++) {
		if (i > node &&
		    (i == next || nodes[i].target || nodes[i].hidden_target))
			return MOVABLE_NEVER;
		chance = min(chance, nodes[i].insn.movable);
	}
	/* The kernel also minds a branch to the first byte after the jump. */
	if (i < code->end && nodes[i].address == end && nodes[i].target)
		return MOVABLE_NEVER;
	return chance;
}

static unsigned int hit_cost(const struct placement *p, u32 node, u32 next)
{
	if (p->graph.nodes[node].insn.stepping == STEP_EMULATED)
		return COST_EMULATED;
	switch (jump_chance(p, node, next)) {
	case MOVABLE_ALWAYS:
		return COST_JUMP;
	case MOVABLE_ON_SOME:
		return COST_JUMP_ON_SOME;
	default:
		return COST_TRAPPED;
	}
}

static unsigned int cost(const struct placement *p, const struct site *site,
			 u32 node, u32 next)
{
	u32 distance = max(node, site->home) - min(node, site->home);
	unsigned int sum = p->graph.nodes[node].risky ? COST_RISKY : 0;

	if (p->graph.nodes[node].insn.unreliable)
		sum += COST_UNRELIABLE;
	if (is_avoided(site, node))
		sum += COST_AVOIDED;
	if (p->options->no_slide)
		return sum + distance * COST_PER_INSN_MOVED;
	sum += hit_cost(p, node, next);
	if (site->flags == LT_SITE_MARK)
		return sum + distance;
	if (distance > MAX_SLIDE_INSNS)
		sum += COST_TOO_FAR;
	return sum + distance * COST_PER_INSN_MOVED;
}

/* What a hit of @site would cost if it had no neighbours. */
unsigned int slide_least_cost(const struct placement *p,
			      const struct site *site)
{
	unsigned int least = UINT_MAX;
	u32 first, last;

	slide_window(p, site, &first, &last);
	for (u32 i = first; i <= last; i++)
		if (slide_allows(p, site, i))
			least = min(least, cost(p, site, i, NO_INDEX));
	return least;
}

static struct choice choose(const struct placement *p, const struct site *site,
			    u32 node, const struct window *after)
{
	struct choice best = { NO_WAY, NO_INDEX };

	if (!slide_allows(p, site, node))
		return best;
	if (!after)
		return (struct choice){ cost(p, site, node, NO_INDEX),
					NO_INDEX };
	for (u32 i = max(after->first, node + 1); i <= after->last; i++) {
		u64 sum = after->choices[i - after->first].cost;

		if (sum == NO_WAY)
			continue;
		sum += cost(p, site, node, i);
		if (sum < best.cost)
			best = (struct choice){ sum, i };
	}
	return best;
}

static u32 cheapest(const struct window *window)
{
	u32 best = 0;

	for (u32 i = 1; i <= window->last - window->first; i++)
		if (window->choices[i].cost < window->choices[best].cost)
			best = i;
	return window->first + best;
}

static bool has_place(const struct site *site, u32 node)
{
	for (u32 i = 0; i < site->nr_places; i++)
		if (site->places[i] == node)
			return true;
	return false;
}

/* Fall-backs lie in [@first, @end), so that any choice of them keeps order. */
static void add_fallbacks(const struct placement *p, struct site *site,
			  u32 first, u32 end)
{
	/* Uprobes refuses only later, when the probe is put into a process. */
	u32 wanted = graph_is_user(&p->graph) ? 1 : LT_MAX_PLACES - 1;

	while (site->nr_places < wanted) {
		unsigned int least = UINT_MAX;
		u32 best = NO_INDEX;

		for (u32 i = first; i < end; i++) {
			unsigned int price = cost(p, site, i, NO_INDEX);

			if (price < least && !has_place(site, i) &&
			    !is_avoided(site, i) && slide_allows(p, site, i)) {
				least = price;
				best = i;
			}
		}
		if (best == NO_INDEX)
			break;
		site->places[site->nr_places++] = best;
	}
}

/*
 * A probe's cost depends on where the next one is, and on no other, so the
 * cheapest places for all follow from one pass backwards and one forwards.
 */
void slide_sites(struct placement *p)
{
	struct window *windows __autofree =
		xcalloc(p->nr_sites, sizeof(*windows));
	const struct window *after = NULL;
	u32 node, free_from = 0;

	for (u32 i = p->nr_sites; i--;) {
		struct window *w = &windows[i];

		if (p->sites[i].dropped)
			continue;
		slide_window(p, &p->sites[i], &w->first, &w->last);
		for (node = w->first; node <= w->last; node++)
			w->choices[node - w->first] =
				choose(p, &p->sites[i], node, after);
		after = w;
	}
	node = cheapest(after);
	for_each_site(site, p) {
		const struct window *w = &windows[site - p->sites];

		if (site->dropped)
			continue;
		site->places[site->nr_places++] = node;
		node = w->choices[node - w->first].next;
		add_fallbacks(p, site, max(w->first, free_from),
			      min(w->last + 1, node));
		for (u32 i = 0; i < site->nr_places; i++)
			free_from = max(free_from, site->places[i] + 1);
	}
}
