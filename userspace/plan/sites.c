// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which entries into rows get a site. This is settled before any option has its
 * say, so that every mode sees the same hits and edges.
 */
#include "plan/placement.h"

static void find_rows_before(struct placement *p)
{
	struct walk walk;
	u32 i;

	walk_init(&walk, &p->graph);
	for (i = 0; i < p->graph.nr_nodes; i++) {
		p->roles[i].before = ROW_NONE;
		if (p->roles[i].enters)
			walk_add(&walk, i);
	}
	while (walk_take(&walk, &i)) {
		u32 row = p->roles[i].enters ?: p->roles[i].before;

		for_each_out(edge, &p->graph.nodes[i]) {
			struct role *next = &p->roles[edge->node];

			if (!next->inside || next->before == row ||
			    next->before == ROW_MANY)
				continue;
			next->before = next->before ? ROW_MANY : row;
			if (!next->enters)
				walk_add(&walk, edge->node);
		}
	}
	walk_free(&walk);
}

/* Entering the row that every call is in already tells nothing new. */
static void collect(struct placement *p)
{
	find_rows_before(p);
	p->nr_sites = 0;
	for (u32 i = 0; i < p->graph.nr_nodes; i++) {
		const struct role *role = &p->roles[i];
		struct site site = { i, role->enters, .flags = role->flags,
				     .watch = role->watch };

		if (site.row == role->before && !site.watch &&
		    !(site.flags & LT_SITE_START))
			site.row = ROW_NONE;
		if (site.row || site.flags)
			*array_add(p->sites, p->nr_sites) = site;
	}
}

static const struct site *next_in_run(const struct placement *p,
				      const struct site *site)
{
	const struct node *nodes = p->graph.nodes;

	if (site + 1 == p->sites + p->nr_sites ||
	    nodes[site[1].home].run != nodes[site->home].run)
		return NULL;
	return site + 1;
}

static void refuse(struct placement *p, u32 node, u32 key, u32 payer)
{
	struct row *row = row_find(p, key);

	row->refused = true;
	if (payer != ROW_MANY)
		row->charged_to = payer;
	counts_doubt(p, node, key, ROW_NONE);
}

/*
 * A call must be timed in its own row even if no probe can go near it. So the row
 * is entered before each instruction that leads to @node, unless that is a call
 * too. Some of them may branch elsewhere, which makes too many hits.
 */
static void enter_earlier(struct placement *p, const struct node *node, u32 key)
{
	for_each_in(edge, node) {
		const struct node *before = &p->graph.nodes[edge->node];
		struct role *role = role_of(p, before);

		if (edge->kind == EDGE_DETOUR || !role->inside || role->early ||
		    role->copy != role_of(p, node)->copy || role->watch ||
		    before->calls || before->insn.repeats)
			continue;
		if (role->enters && role->enters != key)
			refuse(p, edge->node, role->enters, key);
		if (before->nr_out > 1)
			counts_doubt(p, edge->node, key, ROW_NONE);
		role->enters = key;
		role->early = true;
	}
}

static void give_up_row(struct placement *p, const struct site *site)
{
	const struct node *node = &p->graph.nodes[site->home];
	const struct site *next = next_in_run(p, site);
	struct role *role = &p->roles[site->home];

	if (role->watch) {
		role->watch = false;
		return;
	}
	/* A later call has taken the node over since the sites were collected. */
	if (role->enters != site->row)
		return;
	role->enters = ROW_NONE;
	if (next && next->row == site->row)
		return;
	refuse(p, site->home, site->row, role->before);
	if ((node->calls && !node->noreturn) || role->early)
		enter_earlier(p, node, site->row);
}

static bool in_host(const struct placement *p, const struct node *node)
{
	return p->graph.codes[node->code].unit >= p->function->nr_bodies;
}

/* Starts and ends of calls matter more than the row that is in their way. */
static int make_room(struct placement *p, const struct site *site)
{
	const struct node *node = &p->graph.nodes[site->home];
	const struct site *next = next_in_run(p, site);

	if (!site->flags || site->watch) {
		give_up_row(p, site);
	} else if (next && !next->flags) {
		give_up_row(p, next);
	} else if (in_host(p, node)) {
		copies_move_border(p, node);
	} else {
		return fail(
			"%s starts or ends at %s+%#llx, where no probe can go: measure its caller",
			p->function->name,
			p->graph.codes[node->code].piece->symbol->name,
			node->address -
				p->graph.codes[node->code].piece->start);
	}
	return 0;
}

/* The last node before @limit that can take @site, or NO_INDEX. */
static u32 last_fit(const struct placement *p, const struct site *site,
		    u32 limit)
{
	u32 first, last;

	slide_window(p, site, &first, &last);
	for (u32 i = min(last + 1, limit); i-- > first;)
		if (slide_allows(p, site, i))
			return i;
	return NO_INDEX;
}

/*
 * Packs the sites backwards, so that a call, which ends its run, is served
 * first. Returns how many runs were short of room, having eased each, or -1.
 */
static int ease_crowding(struct placement *p)
{
	u32 limit = p->graph.nr_nodes, eased = NO_INDEX;
	int nr = 0;

	for (u32 i = p->nr_sites; i--;) {
		const struct site *site = &p->sites[i];
		u32 run = p->graph.nodes[site->home].run;
		u32 fit = last_fit(p, site, limit);

		if (fit != NO_INDEX) {
			limit = fit;
		} else if (run != eased) {
			if (make_room(p, site))
				return -1;
			eased = run;
			nr++;
		}
	}
	return nr;
}

/* A line that is entered just before a program's return shares its probe. */
static void merge_into_returns(struct placement *p)
{
	u32 kept = 0;

	for_each_site(site, p) {
		struct site *last = kept ? &p->sites[kept - 1] : NULL;
		const struct node *node = &p->graph.nodes[site->home];

		if (last && !last->flags && !last->watch && !site->row &&
		    site->flags & LT_SITE_LEAVE && !in_host(p, node) &&
		    p->graph.nodes[last->home].run == node->run &&
		    site->home - last->home <= MAX_SLIDE_INSNS) {
			site->row = last->row;
			kept--;
		}
		p->sites[kept++] = *site;
	}
	p->nr_sites = kept;
}

/* Whether @node starts a run that only one way of a branch leads to. */
static bool is_arm(const struct placement *p, const struct node *node)
{
	const struct role *role = role_of(p, node);

	return role->inside && node->nr_in == 1 && role->before &&
	       role->before != ROW_MANY &&
	       p->graph.nodes[node->in[0].node].nr_out > 1 &&
	       !p->graph.nodes[node->in[0].node].calls &&
	       node->insn.stepping != STEP_REFUSED && !node->risky &&
	       !node->insn.unreliable;
}

/*
 * The rare way of a branch often enters no line. A mark there tells as much as
 * one on the usual way, so a sparse plan gets both to choose from.
 */
static void offer_marks(struct placement *p)
{
	struct site *old __autofree = p->sites;
	u32 nr = p->nr_sites, next = 0;

	p->sites = NULL;
	p->nr_sites = 0;
	for (u32 i = 0; i < p->graph.nr_nodes; i++) {
		if (next < nr && old[next].home == i)
			*array_add(p->sites, p->nr_sites) = old[next++];
		else if (is_arm(p, &p->graph.nodes[i]) &&
			 (next == nr ||
			  p->graph.nodes[old[next].home].run != i) &&
			 p->nr_sites + nr - next < LT_MAX_ITEMS)
			*array_add(p->sites, p->nr_sites) = (struct site){
				.home = i,
				.row = p->roles[i].before,
				.flags = LT_SITE_MARK,
			};
	}
}

static int check_sites(const struct placement *p)
{
	const char *name = p->function->name;

	if (p->nr_sites > LT_MAX_ITEMS || p->nr_rows > LT_MAX_ITEMS)
		return fail(
			"%s needs %u probes for %u rows, and the limit is %d: narrow it with --lines",
			name, p->nr_sites, p->nr_rows, LT_MAX_ITEMS);
	if (p->options->first_line &&
	    (!p->nr_rows || p->rows[0].key == ROW_OUTSIDE))
		return fail(
			"%s has no code in lines %u-%u: it starts at line %u",
			name, p->options->first_line, p->options->last_line,
			p->function->line);
	for_each_site(site, p)
		if (site->flags & LT_SITE_START)
			return 0;
	return fail(
		"no inlined copy of %s can be probed: measure one of its callers",
		name);
}

int sites_choose(struct placement *p)
{
	int crowded;

	do {
		if (p->inlined)
			copies_mark_borders(p);
		collect(p);
		crowded = ease_crowding(p);
	} while (crowded > 0);
	if (crowded)
		return -1;
	if (p->function->has_dwarf)
		counts_find_doubts(p);
	if (p->options->no_lines || p->options->first_line) {
		rows_narrow(p);
		collect(p);
	}
	if (!p->options->no_slide)
		merge_into_returns(p);
	rows_settle(p);
	rows_note_misplaced_calls(p);
	if (p->options->sparse)
		offer_marks(p);
	return check_sites(p);
}

void sites_free(struct placement *p)
{
	for_each_site(site, p) {
		for (u32 i = 0; i < site->nr_paths; i++)
			path_free(&site->paths[i]);
		free(site->paths);
	}
	free(p->sites);
}
