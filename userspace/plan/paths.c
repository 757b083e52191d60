// SPDX-License-Identifier: GPL-2.0-only
/* Which site can follow which, and which a sparse plan can do without. */
#include "plan/placement.h"

/* Dropping a site joins each path into it with each path out of it. */
#define MAX_JOINED_PATHS 128
#define MAX_PATH_ROWS 256

#define for_each_path(it, site) \
	for_each_item(struct path, it, (site)->paths, (site)->nr_paths)

static struct path *path_to(const struct site *from, u32 to)
{
	for_each_path(path, from)
		if (path->to == to)
			return path;
	return NULL;
}

static void add_doubt(struct path *path, u32 row)
{
	for (u32 i = 0; i < path->nr_doubts; i++)
		if (path->doubts[i] == row)
			return;
	*array_add(path->doubts, path->nr_doubts) = row;
}

void path_free(struct path *path)
{
	free(path->rows);
	free(path->doubts);
}

/* A search for the paths that leave a site. */
struct search {
	struct placement *p;
	struct site *from;
	struct walk walk;
	u32 *passed; /* the nodes with doubts on any of its paths */
	u32 nr_passed;
	u32 doubted; /* the node whose doubts the paths get, or NO_INDEX */
};

static void add_path(struct search *s, u32 to)
{
	const struct placement *p = s->p;
	struct site *from = s->from;
	struct path *path = path_to(from, to);
	const struct doubt *doubt;

	if (!path) {
		path = array_add(from->paths, from->nr_paths);
		path->to = to;
		if (to != NO_INDEX && p->sites[to].row != from->row)
			*array_add(path->rows, path->nr_rows) =
				p->sites[to].row;
	}
	if (s->doubted == NO_INDEX)
		return;
	for (u32 i = p->roles[s->doubted].doubts; i; i = doubt->next) {
		const struct row *row;

		doubt = &p->doubts[i - 1];
		row = row_find(p, doubt->row);
		if (row && row->probed &&
		    (!doubt->after || doubt->after == from->row))
			add_doubt(path, doubt->row);
	}
}

static void go_on(struct search *s, u32 index)
{
	const struct placement *p = s->p;
	const struct node *node = &p->graph.nodes[index];
	bool handoff = p->roles[index].flags & LT_SITE_HANDOFF;

	if ((node->exits && !handoff) ||
	    (node->noreturn && graph_is_user(&p->graph)))
		add_path(s, NO_INDEX);
	for_each_out(edge, node) {
		/* The way on from a handoff leads through the part. */
		if (!handoff || edge->kind == EDGE_DETOUR)
			walk_add(&s->walk, edge->node);
	}
}

static void search_on(struct search *s)
{
	const struct placement *p = s->p;
	u32 i;

	while (walk_next(&s->walk, &i)) {
		const struct role *role = &p->roles[i];

		if (!role->inside || role->flags & LT_SITE_ENTER) {
			add_path(s, NO_INDEX);
			continue;
		}
		if (role->doubts && s->doubted == NO_INDEX)
			*array_add(s->passed, s->nr_passed) = i;
		if (role->site != NO_INDEX && p->sites[role->site].row)
			add_path(s, role->site);
		else
			go_on(s, i);
	}
}

static void search_from_site(struct search *s, u32 doubted)
{
	s->doubted = doubted;
	walk_restart(&s->walk);
	go_on(s, s->from->home);
	search_on(s);
}

/* A second search from each node with doubts finds the paths that pass it. */
static void find_paths_from(struct search *s, struct site *from)
{
	s->from = from;
	search_from_site(s, NO_INDEX);
	while (s->nr_passed) {
		s->doubted = s->passed[--s->nr_passed];
		walk_restart(&s->walk);
		walk_add(&s->walk, s->doubted);
		search_on(s);
	}
	/* No path leads to the start of a call. */
	if (from->flags & LT_SITE_START)
		search_from_site(s, from->home);
}

void paths_find(struct placement *p)
{
	struct search s = { .p = p };

	for (u32 i = 0; i < p->graph.nr_nodes; i++)
		p->roles[i].site = NO_INDEX;
	for (u32 i = 0; i < p->nr_sites; i++)
		p->roles[p->sites[i].home].site = i;
	walk_init(&s.walk, &p->graph);
	for_each_site(site, p)
		if (site->row || site->flags & LT_SITE_START)
			find_paths_from(&s, site);
	walk_free(&s.walk);
	free(s.passed);
}

/* Whether a loop can turn, from @head to @last, without making a call. */
static bool turns_alone(const struct graph *graph, struct walk *walk, u32 head,
			const struct node *last)
{
	u32 i;

	walk_restart(walk);
	walk_add(walk, head);
	while (walk_next(walk, &i)) {
		if (graph->nodes[i].calls)
			continue;
		if (&graph->nodes[i] == last)
			return true;
		for_each_out(edge, &graph->nodes[i])
			if (edge->kind == EDGE_FORWARD)
				walk_add(walk, edge->node);
	}
	return false;
}

/* A loop that always calls is timed by the lines that make the calls. */
static bool takes_time(const struct graph *graph, struct walk *walk,
		       const struct node *node)
{
	if ((node->calls && !node->noreturn) || node->insn.repeats)
		return true;
	for_each_out(edge, node)
		if (edge->kind == EDGE_BACK &&
		    turns_alone(graph, walk, edge->node, node))
			return true;
	return false;
}

static void time_row(struct placement *p, u32 key)
{
	struct row *row = row_find(p, key);

	if (row)
		row->timed = true;
}

static void find_timed_rows(struct placement *p)
{
	struct walk walk;

	walk_init(&walk, &p->graph);
	time_row(p, ROW_OUTSIDE);
	for_each_node(node, &p->graph) {
		const struct role *role = role_of(p, node);
		u32 key = role->enters ?: role->before;

		if (!role->inside || role->flags & LT_SITE_HANDOFF)
			continue;
		if (takes_time(&p->graph, &walk, node))
			time_row(p, key == ROW_MANY ? role->owner : key);
	}
	walk_free(&walk);
	for_each_site(site, p)
		if (site->flags & LT_SITE_START || site->watch)
			time_row(p, site->row);
}

/* Whether @path has the rows of @first and then those of @second. */
static bool is_joined(const struct path *path, const struct path *first,
		      const struct path *second)
{
	if (path->nr_rows != first->nr_rows + second->nr_rows)
		return false;
	for (u32 i = 0; i < path->nr_rows; i++)
		if (path->rows[i] != (i < first->nr_rows ?
					      first->rows[i] :
					      second->rows[i - first->nr_rows]))
			return false;
	return true;
}

/* Whether each pair of sites would still stand for one sequence of rows. */
static bool can_drop(const struct placement *p, u32 index)
{
	const struct site *site = &p->sites[index];
	const struct path *loop = path_to(site, index);
	u32 joined = 0;

	if (loop && loop->nr_rows)
		return false;
	for_each_site(from, p) {
		const struct path *in = path_to(from, index);

		if (!in || from == site || from->dropped)
			continue;
		for_each_path(out, site) {
			const struct path *known = path_to(from, out->to);

			if (out == loop)
				continue;
			if (known && !is_joined(known, in, out))
				return false;
			if (++joined > MAX_JOINED_PATHS ||
			    in->nr_rows + out->nr_rows > MAX_PATH_ROWS)
				return false;
		}
	}
	return true;
}

static struct path *join(struct site *from, const struct path *in,
			 const struct path *out)
{
	struct path *path = array_add(from->paths, from->nr_paths);

	path->to = out->to;
	for (u32 i = 0; i < in->nr_rows; i++)
		*array_add(path->rows, path->nr_rows) = in->rows[i];
	for (u32 i = 0; i < out->nr_rows; i++)
		*array_add(path->rows, path->nr_rows) = out->rows[i];
	return path;
}

static void add_doubts(struct path *path, const struct path *part)
{
	for (u32 i = 0; part && i < part->nr_doubts; i++)
		add_doubt(path, part->doubts[i]);
}

static void bypass(struct site *from, struct path *into,
		   const struct site *site)
{
	struct path in = *into;

	*into = from->paths[--from->nr_paths];
	for_each_path(out, site) {
		struct path *path = path_to(from, out->to);

		if (out->to == in.to)
			continue;
		if (!path)
			path = join(from, &in, out);
		add_doubts(path, &in);
		add_doubts(path, out);
		add_doubts(path, path_to(site, in.to));
	}
	path_free(&in);
}

static void drop(struct placement *p, u32 index)
{
	p->sites[index].dropped = true;
	for_each_site(from, p) {
		struct path *in = path_to(from, index);

		if (in && !from->dropped)
			bypass(from, in, &p->sites[index]);
	}
}

struct candidate {
	float cost;
	u32 site;
};

static int by_falling_cost(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->cost != b->cost)
		return a->cost < b->cost ? 1 : -1;
	return a->site < b->site ? -1 : 1;
}

/* No mark that is left can be dropped, and the dearest had the first chance. */
static void drop_marks(struct placement *p)
{
	struct candidate *list __autofree = xcalloc(p->nr_sites, sizeof(*list));
	u32 nr = 0;

	for_each_site(site, p)
		if (site->flags == LT_SITE_MARK)
			list[nr++] = (struct candidate){
				p->graph.nodes[site->home].frequency *
					slide_least_cost(p, site),
				site - p->sites
			};
	qsort(list, nr, sizeof(*list), by_falling_cost);
	for (u32 i = 0; i < nr; i++)
		if (can_drop(p, list[i].site))
			drop(p, list[i].site);
}

/* Whether @site can follow one of its own row, and only with others between. */
static bool is_fresh(const struct placement *p, const struct site *site)
{
	bool fresh = false;

	for_each_site(from, p) {
		const struct path *in = path_to(from, site - p->sites);

		if (!in || from->dropped || from->row != site->row)
			continue;
		if (!in->nr_rows)
			return false;
		fresh = true;
	}
	return fresh;
}

void paths_make_sparse(struct placement *p)
{
	find_timed_rows(p);
	for_each_row(row, p) {
		if (row->probed && !row->timed) {
			row->reason = "sparse";
			row->charged_to = ROW_NONE;
		}
	}
	for_each_site(site, p)
		if (site->row && !row_find(p, site->row)->timed)
			site->flags |= LT_SITE_MARK;
	drop_marks(p);
	for_each_site(site, p)
		if (site->row && !site->dropped && is_fresh(p, site))
			site->flags |= LT_SITE_FRESH;
}
