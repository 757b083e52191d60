// SPDX-License-Identifier: GPL-2.0-only

#include "format/plumbing.h"
#include "format/stack-tree.h"

static const struct limits {
	double least_share; /* of the whole, for a branch */
	u32 inner_frames; /* that a long row shows, after its outermost */
	u32 waker_frames;
} limits[] = {
	[STACKS_BRIEF] = { 0.2, 1, 1 },
	[STACKS_NORMAL] = { 0.04, 3, 4 },
	[STACKS_ALL] = { 0, PROFILE_MAX_FRAMES, PROFILE_MAX_FRAMES },
};

/* If most of the time is spread thinly, a few branches of half that are kept too. */
#define NR_THIN_BRANCHES 3
#define MAX_WAKERS 3
#define LEAST_WAKER_SHARE 0.1
#define LEAST_CAUSE_SHARE 0.2

struct path {
	const struct profile_stack *stack;
	struct profile_frames frames;
};

/* A run of sorted paths that share their @level outermost frames. */
struct node {
	struct path *paths;
	u32 nr;
	u32 level;
	bool ends; /* they have no further frames */
	u64 ns;
};

/* The frame at @level, counted from the outermost; or NULL. */
static struct profile_frame *frame_at(const struct path *path, u32 level)
{
	if (level >= path->frames.nr)
		return NULL;
	return &path->frames.items[path->frames.nr - 1 - level];
}

/* Orders paths that agree before @level by where they go next. */
static int branch_order(const struct path *a, const struct path *b, u32 level)
{
	const struct profile_frame *x = frame_at(a, level);
	const struct profile_frame *y = frame_at(b, level);
	int order;

	if (a->stack->other != b->stack->other)
		return compare(a->stack->other, b->stack->other);
	if (!x || !y)
		return compare(!!x, !!y);
	if (level)
		order = compare(frame_at(a, level - 1)->line,
				frame_at(b, level - 1)->line);
	else
		order = compare(a->stack->cut, b->stack->cut);
	return order ?: strcmp(x->function, y->function);
}

static int path_order(const void *pa, const void *pb)
{
	const struct path *a = pa, *b = pb;
	int order = strcmp(a->stack->state, b->stack->state);

	for (u32 level = 0; !order && level <= a->frames.nr; level++)
		order = branch_order(a, b, level);
	return order ?: compare(a->stack, b->stack);
}

static int longest_first(const void *pa, const void *pb)
{
	const struct node *a = pa, *b = pb;

	return compare(b->ns, a->ns) ?: compare(a->paths, b->paths);
}

static void node_extend(struct node *node, struct path *path)
{
	if (!node->nr++)
		node->paths = path;
	node->ns = profile_sum(node->ns, path->stack->total_ns);
}

static double least_ns(const struct stack_tree *tree)
{
	return max(limits[tree->detail].least_share * tree->ns, 1.0);
}

static bool is_kept(const struct stack_tree *tree, const struct node *parent,
		    const struct node *children, u32 i)
{
	if (children[i].ns >= least_ns(tree))
		return true;
	return i < NR_THIN_BRANCHES && parent->ns > tree->ns / 2 &&
	       children[0].ns < least_ns(tree) &&
	       children[i].ns >= least_ns(tree) / 2;
}

/* The @nr children of @node that are worth a row, the longest first; to free. */
static struct node *children_of(const struct stack_tree *tree,
				const struct node *node, u32 *nr)
{
	struct node *children = xcalloc(node->nr, sizeof(*children));
	u32 all = 0;

	for (u32 i = 0; !node->ends && i < node->nr; i++) {
		struct path *path = &node->paths[i];

		if (path->stack->other)
			break;
		if (!i || branch_order(path - 1, path, node->level)) {
			bool ends = !frame_at(path, node->level);

			children[all++] = (struct node){
				.level = node->level + !ends,
				.ends = ends,
			};
		}
		node_extend(&children[all - 1], path);
	}
	qsort(children, all, sizeof(*children), longest_first);
	*nr = 0;
	while (*nr < all && is_kept(tree, node, children, *nr))
		++*nr;
	return children;
}

/* The place in the last frame of @node that has most of its time, if one has. */
static const struct profile_frame *main_place(const struct node *node)
{
	for (u32 i = 0; node->level && i < node->nr; i++) {
		const struct profile_frame *frame =
			frame_at(&node->paths[i], node->level - 1);
		double ns = 0;

		for (u32 j = i; j < node->nr; j++)
			if (profile_same_frame(frame,
					       frame_at(&node->paths[j],
							node->level - 1)))
				ns += node->paths[j].stack->total_ns;
		if (ns > node->ns / 2.0)
			return frame;
	}
	return NULL;
}

static void find_wakers(const struct stack_tree *tree, struct stack_row *row,
			const struct node *node)
{
	__autofree const struct profile_stack **stacks =
		xcalloc(node->nr, sizeof(*stacks));

	for (u32 i = 0; i < node->nr; i++)
		stacks[i] = node->paths[i].stack;
	row->wakers = wakers_of(stacks, node->nr, &row->nr_wakers);
	while (tree->detail != STACKS_ALL && row->nr_wakers > 1 &&
	       (row->nr_wakers > MAX_WAKERS ||
		row->wakers[row->nr_wakers - 1].ns <
			LEAST_WAKER_SHARE * row->ns))
		row->nr_wakers--;
}

/* For the frames of @node from level @from on. */
static void add_row(struct stack_tree *tree, const struct node *node, u32 from,
		    u32 depth, bool leaf)
{
	struct stack_row *row = array_add(tree->rows, tree->nr);
	const struct path *path = node->paths;

	*row = (struct stack_row){
		.state = profile_stack_state(path->stack),
		.depth = depth,
		.ns = node->ns,
		.place = main_place(node),
		.unlisted = !node->level && !node->ends,
		.leaf = leaf,
	};
	if (node->level > from) {
		row->frames.items = frame_at(path, node->level - 1);
		row->frames.nr = node->level - from;
		row->caller = from ? frame_at(path, from - 1) : NULL;
		row->cut = !from && path->stack->cut;
	}
	for (u32 i = 0; i < node->nr; i++) {
		row->count = profile_sum(row->count, path[i].stack->count);
		row->estimated |= path[i].stack->estimated;
	}
	if (leaf)
		find_wakers(tree, row, node);
}

static void add_rest(struct stack_tree *tree, enum row_kind kind, u32 depth,
		     u64 ns)
{
	if (ns)
		*array_add(tree->rows, tree->nr) = (struct stack_row){
			.kind = kind,
			.depth = depth,
			.ns = ns,
		};
}

/* Adds the rows of @node and of all below it. Returns the time of the first. */
static u64 add_rows(struct stack_tree *tree, struct node node, u32 from,
		    u32 depth)
{
	u32 nr;
	__autofree struct node *children = children_of(tree, &node, &nr);
	u64 whole_ns = node.ns, rest_ns;

	/* In a brief tree, what a run of frames sheds on the way can be most of it. */
	while (nr == 1 && whole_ns - children->ns < least_ns(tree)) {
		node = *children;
		if (tree->detail != STACKS_BRIEF)
			whole_ns = node.ns;
		free(children);
		children = children_of(tree, &node, &nr);
	}
	add_row(tree, &node, from, depth, !nr);
	rest_ns = nr ? node.ns : 0;
	for (u32 i = 0; i < nr; i++)
		rest_ns =
			profile_less(rest_ns, add_rows(tree, children[i],
						       node.level, depth + 1));
	add_rest(tree, ROW_OTHER, depth + 1, rest_ns);
	return node.ns;
}

void stack_tree_make(struct stack_tree *tree,
		     const struct profile_stacks *stacks,
		     const struct profile_times *times,
		     enum stack_detail detail)
{
	__autofree struct path *paths = xcalloc(stacks->nr, sizeof(*paths));
	u64 stacks_ns = profile_stacks_ns(stacks), rest_ns, irq_ns;
	struct node roots[NR_STATES] = {};

	*tree = (struct stack_tree){
		.ns = max(stacks_ns, times ? times->total_ns : 0),
		.detail = detail,
	};
	if (!stacks->nr)
		return;
	for (u32 i = 0; i < stacks->nr; i++) {
		paths[i].stack = &stacks->items[i];
		paths[i].frames = stack_without_plumbing(&stacks->items[i]);
	}
	qsort(paths, stacks->nr, sizeof(*paths), path_order);
	for (u32 i = 0; i < stacks->nr; i++)
		node_extend(&roots[profile_stack_state(paths[i].stack)],
			    &paths[i]);
	qsort(roots, NR_STATES, sizeof(*roots), longest_first);

	rest_ns = tree->ns;
	for (u32 i = 0; i < NR_STATES && roots[i].ns >= least_ns(tree); i++)
		rest_ns = profile_less(rest_ns, add_rows(tree, roots[i], 0, 0));
	irq_ns = min(times ? times->measure_ns[LT_SUM_IRQ] : 0,
		     tree->ns - stacks_ns);
	if (irq_ns < least_ns(tree))
		irq_ns = 0;
	add_rest(tree, ROW_INTERRUPTS, 0, irq_ns);
	add_rest(tree, ROW_OTHER, 0, profile_less(rest_ns, irq_ns));
}

void stack_tree_release(struct stack_tree *tree)
{
	for (u32 i = 0; i < tree->nr; i++)
		free(tree->rows[i].wakers);
	free(tree->rows);
}

/*
 * A wait is explained by where it ends. Work spreads out towards the leaves, so it is
 * explained by the innermost function that still has most of the time.
 */
const struct stack_row *stack_tree_cause(const struct stack_tree *tree)
{
	const struct stack_row *longest = NULL, *deepest = NULL;

	for (u32 i = 0; i < tree->nr; i++) {
		const struct stack_row *row = &tree->rows[i];

		if (row->kind != ROW_FRAMES ||
		    (!row->frames.nr && !row->place && !row->nr_wakers))
			continue;
		if (row->state == STATE_WORK && row->ns > tree->ns / 2)
			deepest = row;
		if (row->leaf && (!longest || row->ns > longest->ns))
			longest = row;
	}
	if (deepest)
		return deepest;
	return longest && longest->ns >= LEAST_CAUSE_SHARE * tree->ns ?
		       longest :
		       NULL;
}

const char *stack_state_words(enum stack_state state)
{
	if (state == STATE_WORK)
		return "working";
	return measures[state == STATE_SLEEP ? LT_SUM_SLEEP : LT_SUM_RUNQ].words;
}

static void add_frames(struct page *page, const struct stack_row *row,
		       enum stack_detail detail)
{
	u32 inner = limits[detail].inner_frames;
	const struct profile_frames *frames = &row->frames;

	if (row->caller && row->caller->line)
		page_add(page, "at %u: ", row->caller->line);
	if (row->cut)
		page_add(page, "... > ");
	for (u32 i = frames->nr - 1; i; i--) {
		page_add(page, "%s", frames->items[i].function);
		if (detail == STACKS_ALL)
			text_place(page, &frames->items[i]);
		page_add(page, " > ");
		if (i > inner + 1) {
			page_add(page, "... > ");
			i = inner;
		}
	}
	page_add(page, "%s", frames->items->function);
}

void stack_row_describe(struct page *page, const struct stack_tree *tree,
			const struct stack_row *row)
{
	if (row->kind != ROW_FRAMES) {
		page_add(page, "%s",
			 row->kind == ROW_OTHER ? "other" :
						  measures[LT_SUM_IRQ].words);
		return;
	}
	if (!row->depth)
		page_add(page, "%s%s%s", stack_state_words(row->state),
			 row->estimated ? " (estimate)" : "",
			 row->unlisted ? "" : " in ");
	if (row->frames.nr)
		add_frames(page, row, tree->detail);
	else if (!row->unlisted)
		page_add(page, "its own code");
	if (row->place && row->leaf)
		text_place(page, row->place);
}

void stack_row_waker(struct page *page, const struct stack_tree *tree,
		     const struct stack_row *row, u32 i)
{
	waker_describe(page, &row->wakers[i], row->ns,
		       limits[tree->detail].waker_frames);
}
