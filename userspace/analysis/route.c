// SPDX-License-Identifier: GPL-2.0-only
/*
 * The plan's paths join neighbouring sites. When the kernel refuses a site, the
 * module sees a step from the one before it to the one after it, and the paths
 * on both sides must be joined. That is sound only if the plan lists all pairs,
 * and if every way between the two sites enters the same rows.
 */

#include "analysis/route.h"

/* Past these, a search gives up and its route is in doubt. */
#define MAX_CROSSINGS 16
#define MAX_VISITS 1024

struct routes {
	const struct plan_function *plan;
	const u32 *errors;
	struct plan_path *paths; /* sorted by their first site */
	u32 *first_path; /* for each site, and one more */
	bool any_unarmed;
};

struct search {
	const struct routes *routes;
	u16 to;
	/* The way being tried. */
	const struct plan_path *taken[MAX_CROSSINGS + 1];
	struct route found; /* certain once there is one */
	u32 visits;
	bool in_doubt;
};

/* A path to a leave site with no row is a path to the return. */
static u16 end_of(const struct plan_function *plan, u16 to)
{
	if (to != LT_NONE && plan->sites[to].row == LT_NONE &&
	    plan->sites[to].flags & LT_SITE_LEAVE)
		return LT_NONE;
	return to;
}

static int compare_paths(const void *a, const void *b)
{
	const struct plan_path *x = a, *y = b;

	return x->from - y->from ?: x->to - y->to;
}

struct routes *routes_create(const struct plan_function *plan,
			     const u32 *errors)
{
	struct routes *r = xcalloc(1, sizeof(*r));

	r->plan = plan;
	r->errors = errors;
	r->paths = xcalloc(plan->nr_paths, sizeof(*r->paths));
	r->first_path = xcalloc(plan->nr_sites + 1, sizeof(*r->first_path));
	for (u32 i = 0; i < plan->nr_paths; i++) {
		r->paths[i] = plan->paths[i];
		r->paths[i].to = end_of(plan, plan->paths[i].to);
		r->first_path[plan->paths[i].from + 1]++;
	}
	qsort(r->paths, plan->nr_paths, sizeof(*r->paths), compare_paths);
	for (u32 i = 0; i < plan->nr_sites; i++) {
		r->first_path[i + 1] += r->first_path[i];
		r->any_unarmed |= !!errors[i];
	}
	return r;
}

void routes_destroy(struct routes *routes)
{
	free(routes->paths);
	free(routes->first_path);
	free(routes);
}

static void add_rows(struct route *route, const struct plan_path *path)
{
	for (u32 i = 0; i < path->nr_rows; i++)
		*array_add(route->rows, route->nr_rows) = path->rows[i];
}

static void add_doubts(struct route *route, const struct plan_path *path)
{
	for (u32 i = 0; i < path->nr_doubts; i++)
		*array_add(route->doubts, route->nr_doubts) = path->doubts[i];
}

static bool same_rows(const struct route *a, const struct route *b)
{
	if (a->nr_rows != b->nr_rows)
		return false;
	return !a->nr_rows ||
	       !memcmp(a->rows, b->rows, a->nr_rows * sizeof(*a->rows));
}

static void arrive(struct search *s, u32 nr_paths)
{
	struct route route = {};

	for (u32 i = 0; i < nr_paths; i++) {
		add_rows(&route, s->taken[i]);
		add_doubts(&s->found, s->taken[i]);
	}
	if (!s->found.certain) {
		s->found.rows = route.rows;
		s->found.nr_rows = route.nr_rows;
		s->found.certain = true;
		return;
	}
	s->in_doubt = !same_rows(&route, &s->found);
	free(route.rows);
}

static bool is_unarmed(const struct routes *r, u16 site)
{
	return site != LT_NONE && r->errors[site];
}

static void explore(struct search *s, u16 site, u32 crossings)
{
	const struct routes *r = s->routes;

	s->in_doubt = crossings > MAX_CROSSINGS || ++s->visits > MAX_VISITS;
	for (u32 i = r->first_path[site];
	     i < r->first_path[site + 1] && !s->in_doubt; i++) {
		s->taken[crossings] = &r->paths[i];
		if (r->paths[i].to == s->to)
			arrive(s, crossings + 1);
		else if (is_unarmed(r, r->paths[i].to))
			explore(s, r->paths[i].to, crossings + 1);
	}
}

/* Marks each row that a call may enter from @site without passing a probe. */
static void find_hidden_rows(const struct search *s, u16 site, bool *seen,
			     bool *hidden)
{
	const struct routes *r = s->routes;

	seen[site] = true;
	for (u32 i = r->first_path[site]; i < r->first_path[site + 1]; i++) {
		const struct plan_path *path = &r->paths[i];

		if (path->to != s->to && !is_unarmed(r, path->to))
			continue;
		for (u32 n = 0; n < path->nr_rows; n++)
			hidden[path->rows[n]] = true;
		if (is_unarmed(r, path->to) && !seen[path->to])
			find_hidden_rows(s, path->to, seen, hidden);
	}
}

static struct route direct_route(const struct routes *r, u16 from, u16 to)
{
	const struct plan_path key = { .from = from, .to = to }, *path;
	struct route route = {};

	path = bsearch(&key, r->paths, r->plan->nr_paths, sizeof(key),
		       compare_paths);
	if (path) {
		add_rows(&route, path);
		add_doubts(&route, path);
	}
	route.certain = !r->any_unarmed;
	return route;
}

bool routes_are_all_listed(const struct plan_function *plan)
{
	return plan->nr_paths && plan->nr_paths >= plan->nr_pairs;
}

struct route routes_find(const struct routes *routes, u16 from, u16 to,
			 bool *hidden)
{
	const struct plan_function *plan = routes->plan;
	struct search s = { .routes = routes, .to = end_of(plan, to) };
	__autofree bool *seen = NULL;

	if (!routes->any_unarmed || !routes_are_all_listed(plan))
		return direct_route(routes, from, s.to);
	explore(&s, from, 0);
	if (!s.in_doubt) {
		/* An unwound call returns from anywhere, along no path. */
		s.found.certain = true;
		return s.found;
	}
	free(s.found.rows);
	free(s.found.doubts);
	seen = xcalloc(plan->nr_sites, sizeof(*seen));
	find_hidden_rows(&s, from, seen, hidden);
	return (struct route){};
}
