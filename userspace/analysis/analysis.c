// SPDX-License-Identifier: GPL-2.0-only

#include "analysis/analysis.h"
#include "analysis/describe.h"
#include "analysis/flow.h"
#include "analysis/source.h"
#include "collect/hooks/hooks.h"

#define NOT_PLACED (PROFILE_NONE - 1)

static int compare_nodes(const void *a, const void *b)
{
	const struct counted_node *x = a, *y = b;

	return compare(x->id, y->id);
}

/* Adds @node to the tree after its ancestors. @indexes has each node's place there. */
static u32 place_node(struct counts *counts, u32 *indexes,
		      const struct counted_node *node, u32 depth)
{
	struct profile *profile = counts->measured;
	const struct profile_function *fn = &profile->functions[node->function];
	const struct counted_node key = { .id = node->parent }, *above;
	u32 *index = &indexes[node - counts->nodes], parent = PROFILE_NONE;

	if (*index != NOT_PLACED)
		return *index;
	/* A loop of parents comes back here, and gets a root. */
	*index = PROFILE_NONE;
	above = bsearch(&key, counts->nodes, counts->nr_nodes, sizeof(key),
			compare_nodes);
	if (above && depth < PROFILE_MAX_DEPTH)
		parent = place_node(counts, indexes, above, depth + 1);
	*index = profile->nr_tree;
	*array_add(profile->tree, profile->nr_tree) = (struct profile_node){
		.name = xstrdup(fn->name),
		.object = xstrdup(fn->object),
		.file = xstrdup(fn->file),
		.parent = parent,
		.calls = node->calls,
		.total_ns = node->total_ns,
		.self_ns = node->self_ns,
	};
	return *index;
}

static void build_tree(struct counts *counts)
{
	__autofree u32 *indexes = xcalloc(counts->nr_nodes, sizeof(*indexes));

	if (counts->nr_nodes)
		qsort(counts->nodes, counts->nr_nodes, sizeof(*counts->nodes),
		      compare_nodes);
	for (u32 i = 0; i < counts->nr_nodes; i++)
		indexes[i] = NOT_PLACED;
	for (u32 i = 0; i < counts->nr_nodes; i++)
		if (counts->nodes[i].calls)
			place_node(counts, indexes, &counts->nodes[i], 1);
}

struct profile *analyse(struct counts *counts)
{
	struct profile *profile = counts->measured;

	for (u32 i = 0; i < counts->plan.nr_functions; i++) {
		const struct plan_function *plan = &counts->plan.functions[i];
		struct profile_function *fn = &profile->functions[i];

		describe_function(counts, i);
		flow_solve(fn, plan, &counts->functions[i]);
		source_from_build(fn, plan->dir);
	}
	build_tree(counts);
	describe_conditions(counts);
	profile_finish(profile);
	counts->measured = NULL;
	counts_release(counts);
	return profile;
}

struct profile *analyse_collector(struct collector *collector, bool clear)
{
	const struct collector_ops *ops = collector->ops;
	struct counts counts = {};

	if (!(clear ? ops->read_and_clear : ops->read)(collector, &counts))
		return analyse(&counts);
	counts_release(&counts);
	return NULL;
}

struct profile *analyse_file(const char *path)
{
	size_t len;
	__autofree char *text = input_read(path, PROFILE_MAX_BYTES, &len);
	struct counts counts = {};

	if (!text)
		return NULL;
	if (!hooks_recognise(text, len))
		return profile_parse(input_name(path), text, len);
	return hooks_parse(&counts, input_name(path), text, len, 0) ?
		       NULL :
		       analyse(&counts);
}
