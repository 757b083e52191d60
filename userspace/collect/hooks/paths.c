// SPDX-License-Identifier: GPL-2.0-only
/* Summing the threads' trees into one for each process, and into functions. */
#include <search.h>

#include "collect/hooks/reader.h"

struct pending {
	u32 offset;
	u32 parent; /* a path */
};

struct open_call {
	u32 offset;
	s64 start_ticks;
	bool counted; /* false if it began before a fork */
};

/* Trees can be as deep as the program's stack, so nothing here recurses. */
struct walk {
	struct pending *pending;
	size_t nr_pending;
	struct open_call *open;
	size_t nr_open;
	u32 pid;
};

static u32 path_find(struct reader *reader, u32 parent, u32 function, u32 pid)
{
	u32 *index = reader_index(&reader->paths_by_key,
				  (u64)parent << 32 | function, pid);
	u32 depth = parent == PROFILE_NONE ? 0 : reader->paths[parent].depth;

	if (*index == PROFILE_NONE) {
		*index = reader->nr_paths;
		*array_add(reader->paths, reader->nr_paths) = (struct path){
			.parent = parent,
			.function = function,
			.pid = pid,
			.depth = depth + 1,
		};
	}
	return *index;
}

static bool add_call_node(struct reader *reader, struct walk *walk,
			  const struct buffer_node *node, struct pending at,
			  u32 *index)
{
	u32 function = functions_find(reader, node);
	struct path *path;

	if (function == PROFILE_NONE)
		return false;
	*index = path_find(reader, at.parent, function, walk->pid);
	path = &reader->paths[*index];
	path->calls += node->calls;
	path->unwound += min(node->unwound, node->calls);
	path->total_ns += node->total_ticks * reader->ns_per_tick;
	path->max_ns = max(path->max_ns, node->max_ticks * reader->ns_per_tick);
	if (node->start_ticks)
		*array_add(walk->open, walk->nr_open) =
			(struct open_call){ at.offset, node->start_ticks,
					    node->calls };
	return true;
}

static bool find_catcher(struct reader *reader, const struct buffer_node *node,
			 u32 *index)
{
	/* The process died just as the node was made. */
	if (!node->catcher && !node->children)
		return true;
	if (!reader_at(reader, node->catcher, sizeof(*node)) ||
	    !reader_visit_of(reader, node->catcher)->placed)
		return false;
	*index = reader_visit_of(reader, node->catcher)->path;
	return true;
}

static void add_node(struct reader *reader, struct walk *walk,
		     struct pending at)
{
	struct buffer_node node;
	u32 index = at.parent;
	bool good = true;

	if (!reader_visit(reader, at.offset, &node, sizeof(node)))
		return;
	*array_add(walk->pending, walk->nr_pending) =
		(struct pending){ node.next, at.parent };
	if (node.kind == NODE_CATCH)
		good = find_catcher(reader, &node, &index);
	else if (node.kind != NODE_ROOT)
		good = add_call_node(reader, walk, &node, at, &index);
	if (!good) {
		reader->damaged = true;
		return;
	}
	reader_visit_of(reader, at.offset)->placed = true;
	reader_visit_of(reader, at.offset)->path = index;
	*array_add(walk->pending, walk->nr_pending) =
		(struct pending){ node.children, index };
}

/* If nobody saw the process end, its calls last until the latest one began. */
static void end_open_calls(struct reader *reader, const struct walk *walk,
			   s64 skew_ticks, const struct ending *ending)
{
	double end = ending->ticks ? (double)ending->ticks - skew_ticks : 0;

	for (size_t i = 0; i < walk->nr_open; i++)
		end = max(end, walk->open[i].start_ticks);
	for (size_t i = 0; i < walk->nr_open; i++) {
		const struct open_call *call = &walk->open[i];
		struct visit *visit = reader_visit_of(reader, call->offset);
		struct path *path = &reader->paths[visit->path];
		double ns = (end - call->start_ticks) * reader->ns_per_tick;

		visit->open_ns = reader_whole_ns(ns);
		path->total_ns += ns;
		path->max_ns = max(path->max_ns, ns);
		if (call->counted && ending->running) {
			path->calls--;
			path->in_flight++;
		} else if (call->counted) {
			path->unwound++;
		}
	}
}

void paths_add_thread(struct reader *reader, const struct buffer_thread *thread,
		      u32 pid, const struct ending *ending)
{
	struct walk walk = { .pid = pid };

	add_node(reader, &walk, (struct pending){ thread->root, PROFILE_NONE });
	while (walk.nr_pending)
		add_node(reader, &walk, walk.pending[--walk.nr_pending]);
	end_open_calls(reader, &walk, thread->skew_ticks, ending);
	free(walk.pending);
	free(walk.open);
}

struct sums {
	u64 children_ns;
	u64 total_ns;
	bool called; /* it, or a path below it */
	bool recursive;
	u32 first_child; /* 0 for none: a child is never the first path */
	u32 next_sibling;
	u32 node; /* in the profile's tree */
};

/* Noise in the correction must not leave a call shorter than its children. */
static void sum_children(const struct reader *reader, struct sums *sums)
{
	for (u32 i = reader->nr_paths; i--;) {
		const struct path *path = &reader->paths[i];
		struct sums *parent;

		sums[i].total_ns = max(reader_whole_ns(path->total_ns),
				       sums[i].children_ns);
		sums[i].called |= path->calls || path->in_flight;
		if (path->parent == PROFILE_NONE)
			continue;
		parent = &sums[path->parent];
		parent->children_ns += sums[i].total_ns;
		parent->called |= sums[i].called;
		sums[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}
}

/* @open counts each function's calls on the way down from @root. */
static void mark_recursion(const struct path *paths, struct sums *sums,
			   u32 root, u32 *open)
{
	u32 i = root;

	for (;;) {
		sums[i].recursive = open[paths[i].function]++;
		if (sums[i].first_child) {
			i = sums[i].first_child;
			continue;
		}
		for (;; i = paths[i].parent) {
			open[paths[i].function]--;
			if (i == root)
				return;
			if (sums[i].next_sibling)
				break;
		}
		i = sums[i].next_sibling;
	}
}

static void publish(struct profile *profile, const struct path *path,
		    const struct sums *sums, u32 parent)
{
	struct profile_function *function = &profile->functions[path->function];
	u64 self_ns = sums->total_ns - sums->children_ns;
	u64 max_ns = min(reader_whole_ns(path->max_ns), sums->total_ns);

	if (path->calls)
		max_ns = max(max_ns, sums->total_ns / path->calls);
	function->calls += path->calls;
	function->unwound += path->unwound;
	function->in_flight += path->in_flight;
	if (path->in_flight)
		function->has |= HAS_BOOKS;
	function->self_ns += self_ns;
	function->times.total_ns += sums->total_ns;
	function->times.max_ns = max(function->times.max_ns, max_ns);
	if (sums->recursive)
		function->times.recursive_ns += sums->total_ns;

	*array_add(profile->tree, profile->nr_tree) = (struct profile_node){
		.name = xstrdup(function->name),
		.object = xstrdup(function->object),
		.file = xstrdup(function->file),
		.pid = path->pid,
		.parent = parent,
		.calls = path->calls,
		.total_ns = sums->total_ns,
		.self_ns = self_ns,
	};
}

void paths_finish(struct reader *reader)
{
	__autofree struct sums *sums = NULL;
	struct profile *profile = reader->profile;
	__autofree u32 *open = NULL;

	sums = xcalloc(reader->nr_paths + 1, sizeof(*sums));
	open = xcalloc(profile->nr_functions + 1, sizeof(*open));
	tdestroy(reader->paths_by_key, free);
	sum_children(reader, sums);
	for (u32 i = 0; i < reader->nr_paths; i++) {
		const struct path *path = &reader->paths[i];
		u32 parent = PROFILE_NONE;

		if (path->parent == PROFILE_NONE) {
			mark_recursion(reader->paths, sums, i, open);
		} else {
			parent = sums[path->parent].node;
			sums[i].called = sums[path->parent].called;
		}
		/* A child that only went on to exec has no tree to show. */
		if (!sums[i].called)
			continue;
		sums[i].node = profile->nr_tree;
		publish(profile, path, &sums[i], parent);
	}
}
