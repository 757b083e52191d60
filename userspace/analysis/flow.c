// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each pair takes its calls from the row of its first site, through the rows of
 * its route, to the row of its second. Since as many calls leave a site as
 * reach it, edges in = hits = edges out for every row.
 */

#include "analysis/flow.h"
#include "analysis/route.h"

#define NEARBY_ROWS 3

/* Calls that wait at a site with no row, and the row that they are in. */
struct waiting {
	u32 row;
	u64 count;
};

struct site_flow {
	u64 in, out;
	struct waiting *waiting;
	u32 nr_waiting;
	u16 clock; /* the row that gets the time after this site, or LT_NONE */
};

struct solver {
	struct profile_function *fn;
	const struct plan_function *plan;
	const struct function_counts *counts;
	struct routes *routes;
	struct site_flow *sites;
	/* For each row: */
	u64 *hits;
	u16 *charged_to;
	bool *hidden; /* a call may have entered it past a refused site */
	bool any_doubt;
};

static u32 row_of(const struct solver *s, u16 site)
{
	u16 row = s->plan->sites[site].row;

	return row == LT_NONE ? PROFILE_NONE : row;
}

static void add_edge(struct solver *s, u32 from, u32 to, u64 count)
{
	*array_add(s->fn->edges, s->fn->nr_edges) =
		(struct profile_edge){ from, to, count };
	if (to != PROFILE_NONE)
		s->hits[to] += count;
}

static void wait_at(struct solver *s, u16 site, u32 row, u64 count)
{
	struct site_flow *flow = &s->sites[site];

	*array_add(flow->waiting, flow->nr_waiting) =
		(struct waiting){ row, count };
}

/* Brings @count calls that are in @row to site @to. */
static void arrive(struct solver *s, u32 row, u16 to, u64 count)
{
	if (to == LT_NONE)
		add_edge(s, row, PROFILE_NONE, count);
	else if (row_of(s, to) == PROFILE_NONE)
		wait_at(s, to, row, count);
	else if (row_of(s, to) != row)
		add_edge(s, row, row_of(s, to), count);
}

static void follow(struct solver *s, const struct route *route, u32 row, u16 to,
		   u64 count)
{
	for (u32 i = 0; i < route->nr_rows; i++) {
		/* Only a path that left @row can enter it again. */
		if (route->rows[i] != row)
			add_edge(s, row, route->rows[i], count);
		row = route->rows[i];
	}
	arrive(s, row, to, count);
}

/* Pairs come commonest first, so a row is charged where most of its time is. */
static void charge(struct solver *s, u32 row, u16 from)
{
	if (row != PROFILE_NONE && s->charged_to[row] == LT_NONE &&
	    s->sites[from].clock != row)
		s->charged_to[row] = s->sites[from].clock;
}

static void take_pair(struct solver *s, const struct site_pair *pair)
{
	struct site_flow *from = &s->sites[pair->from];
	u64 left = pair->count;
	struct route route;

	route = routes_find(s->routes, pair->from, pair->to, s->hidden);
	s->any_doubt |= !route.certain;
	for (u32 i = 0; i < route.nr_rows; i++)
		charge(s, route.rows[i], pair->from);
	if (pair->to != LT_NONE)
		charge(s, row_of(s, pair->to), pair->from);
	for (u32 i = 0; i < route.nr_doubts; i++) {
		s->fn->lines[route.doubts[i]].hits_inexact = true;
		charge(s, route.doubts[i], pair->from);
	}
	while (left && from->nr_waiting) {
		struct waiting *last = &from->waiting[from->nr_waiting - 1];
		u64 count = min(left, last->count);
		u32 row = last->row;

		left -= count;
		last->count -= count;
		from->nr_waiting -= !last->count;
		follow(s, &route, row, pair->to, count);
	}
	if (left)
		follow(s, &route, row_of(s, pair->from), pair->to, left);
	free(route.rows);
	free(route.doubts);
}

/*
 * Calls at a site with no row are in the row that they came from, so the pairs
 * into such a site go before the pairs out of it. A split function's part is
 * reached from a row or from the entry, which makes three turns enough.
 */
static int turn_of(const struct solver *s, const struct site_pair *pair)
{
	if (row_of(s, pair->from) != PROFILE_NONE)
		return 0;
	return s->sites[pair->from].in ? 2 : 1;
}

static void take_pairs(struct solver *s)
{
	const struct function_counts *counts = s->counts;

	for (int turn = 0; turn < 3; turn++)
		for (u32 i = 0; i < counts->nr_pairs; i++)
			if (turn_of(s, &counts->pairs[i]) == turn)
				take_pair(s, &counts->pairs[i]);
}

/* What leaves a site without having reached it started there, and vice versa. */
static void start_and_end_calls(struct solver *s)
{
	for (u32 i = 0; i < s->counts->nr_pairs; i++) {
		const struct site_pair *pair = &s->counts->pairs[i];

		s->sites[pair->from].out += pair->count;
		if (pair->to != LT_NONE)
			s->sites[pair->to].in += pair->count;
	}
	for (u16 i = 0; i < s->plan->nr_sites; i++) {
		const struct site_flow *flow = &s->sites[i];
		u16 flags = s->plan->sites[i].flags;

		if (flags & LT_SITE_START && flow->out > flow->in)
			arrive(s, PROFILE_NONE, i, flow->out - flow->in);
		if (flags & LT_SITE_LEAVE && flow->in > flow->out &&
		    row_of(s, i) != PROFILE_NONE)
			arrive(s, row_of(s, i), LT_NONE, flow->in - flow->out);
	}
}

/* Gives each site that has no clock row that of a neighbour. */
static bool spread_clocks(struct solver *s, bool forwards)
{
	bool changed = false;

	for (u32 i = 0; i < s->counts->nr_pairs; i++) {
		const struct site_pair *pair = &s->counts->pairs[i];
		struct site_flow *source, *sink;

		if (pair->to == LT_NONE)
			continue;
		source = &s->sites[forwards ? pair->from : pair->to];
		sink = &s->sites[forwards ? pair->to : pair->from];
		if (sink->clock == LT_NONE && source->clock != LT_NONE) {
			sink->clock = source->clock;
			changed = true;
		}
	}
	return changed;
}

/* A mark leaves the clock alone; time before the first row goes to that row. */
static void find_clocks(struct solver *s)
{
	for (u32 i = 0; i < s->plan->nr_sites; i++) {
		const struct lt_plan_site *site = &s->plan->sites[i];

		s->sites[i].clock = site->flags & LT_SITE_MARK ? LT_NONE :
								 site->row;
	}
	while (spread_clocks(s, true))
		;
	while (spread_clocks(s, false))
		;
}

/* Whether the clock would run for @row if the kernel had taken all its sites. */
static bool lost_a_site(const struct solver *s, u32 row)
{
	for (u32 i = 0; i < s->plan->nr_sites; i++)
		if (s->counts->site_errors[i] && s->plan->sites[i].row == row &&
		    !(s->plan->sites[i].flags & LT_SITE_MARK))
			return true;
	return false;
}

/* Whether a refused site may hide that @row ran. */
static bool may_be_hidden(const struct solver *s, u32 row)
{
	if (routes_are_all_listed(s->plan))
		return s->hidden[row];
	return s->any_doubt &&
	       (s->plan->rows[row].reason || lost_a_site(s, row));
}

/* Why a row that the clock never saw has no time; NULL if it never ran. */
static const char *reason_for(const struct solver *s, u32 row)
{
	const char *planned = s->plan->rows[row].reason;

	if (planned && strcmp(planned, "sparse"))
		return planned;
	if (!s->hits[row] && may_be_hidden(s, row))
		return "unprobeable";
	if (!s->hits[row])
		return s->fn->lines[row].hits_inexact ? "merged" : NULL;
	if (lost_a_site(s, row))
		return "unprobeable";
	return s->plan->sparse ? "sparse" : NULL;
}

static void settle_line(struct solver *s, u32 row)
{
	struct profile_line *line = &s->fn->lines[row];
	const char *reason = line->hits ? NULL : reason_for(s, row);
	u16 to = s->plan->rows[row].charged_to;

	/* The clock has more only if the module lost pairs. */
	line->hits = s->hits[row] ?: line->hits;
	line->hits_inexact |= line->hits && may_be_hidden(s, row);
	if (!reason)
		return;
	if (to == LT_NONE)
		to = s->charged_to[row];
	line->reason = xstrdup(reason);
	line->charged_to = to == LT_NONE || to == row ? PROFILE_NONE : to;
}

static bool always_calls(const struct plan_row *row)
{
	for (u32 i = 0; i < row->nr_callees; i++)
		if (!row->callees[i].inlined && !row->callees[i].conditional)
			return true;
	return false;
}

/*
 * An optimiser can do the work of plain lines inside their neighbours and leave no
 * sign of it. This marks the zeros of the plain lines next to one that was hit, or
 * to an end of the function. It goes through the rows in @direction, 1 or -1.
 */
static void doubt_zeros(struct solver *s, int direction)
{
	u32 nr = s->plan->nr_rows, left = s->fn->calls ? NEARBY_ROWS : 0;

	for (u32 i = direction > 0 ? 0 : nr - 1; i < nr; i += direction) {
		struct profile_line *line = &s->fn->lines[i];

		if (line->hits) {
			left = NEARBY_ROWS;
		} else if (line->reason || line->outside) {
			continue;
		} else if (always_calls(&s->plan->rows[i])) {
			left = 0;
		} else if (left) {
			line->hits_inexact = true;
			left--;
		}
	}
}

static int compare_pairs(const void *a, const void *b)
{
	const struct site_pair *x = a, *y = b;

	if (x->count != y->count)
		return compare(y->count, x->count);
	return x->from - y->from ?: x->to - y->to;
}

void flow_solve(struct profile_function *function,
		const struct plan_function *plan,
		struct function_counts *counts)
{
	struct solver s = {
		.fn = function,
		.plan = plan,
		.counts = counts,
		.routes = routes_create(plan, counts->site_errors),
		.sites = xcalloc(plan->nr_sites, sizeof(*s.sites)),
		.hits = xcalloc(plan->nr_rows, sizeof(*s.hits)),
		.charged_to = xcalloc(plan->nr_rows, sizeof(*s.charged_to)),
		.hidden = xcalloc(plan->nr_rows, sizeof(*s.hidden)),
	};

	for (u32 i = 0; i < plan->nr_rows; i++)
		s.charged_to[i] = LT_NONE;
	if (counts->nr_pairs)
		qsort(counts->pairs, counts->nr_pairs, sizeof(*counts->pairs),
		      compare_pairs);
	find_clocks(&s);
	start_and_end_calls(&s);
	take_pairs(&s);
	for (u32 i = 0; i < plan->nr_rows; i++)
		settle_line(&s, i);
	if (plan->optimized) {
		doubt_zeros(&s, 1);
		doubt_zeros(&s, -1);
	}
	if (s.any_doubt)
		profile_strings_addf(
			&function->warnings,
			"Hits and edges next to a refused probe may be too low: the way that calls took there is not known.");

	for (u32 i = 0; i < plan->nr_sites; i++)
		free(s.sites[i].waiting);
	free(s.sites);
	free(s.hits);
	free(s.charged_to);
	free(s.hidden);
	routes_destroy(s.routes);
}
