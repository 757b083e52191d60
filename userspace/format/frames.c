// SPDX-License-Identifier: GPL-2.0-only

#include "format/frames.h"
#include "util/intern.h"

/* Of functions. A session has at most 16, but a merged profile any number. */
#define MAX_NESTED 256
/* A callee's total can have calls whose callers have not returned. */
#define FIT_SLACK 1.05

/* The line that makes all the calls of a function. */
struct caller {
	u32 function; /* or PROFILE_NONE, if there is none or it is not known */
	u32 id;
	bool added; /* the function's own frames are */
};

/* Whether each call of @callee came from @caller, or from itself. */
static bool calls_alone(const struct profile *profile,
			const struct profile_function *caller,
			const struct profile_function *callee)
{
	bool called = false;

	for (u32 i = 0; caller != callee && i < profile->nr_tree; i++) {
		const struct profile_node *node = &profile->tree[i];

		if (!profile_node_is(node, callee))
			continue;
		if (node->parent == PROFILE_NONE ||
		    (!profile_node_is(&profile->tree[node->parent], caller) &&
		     !profile_node_is(&profile->tree[node->parent], callee)))
			return false;
		called |= profile_node_is(&profile->tree[node->parent], caller);
	}
	return called;
}

/* If it has more time than its lines, it is also called by way of other code. */
static bool fits(const struct profile *profile, struct caller caller,
		 const struct profile_function *callee)
{
	const struct profile_function *fn =
		&profile->functions[caller.function];
	double ns = 0;

	for (u32 id = 0; id < fn->nr_lines; id++)
		if (id == caller.id ||
		    profile_strings_have(&fn->lines[id].callees, callee->name))
			ns += profile_outer_ns(&fn->lines[id].times);
	return profile_outer_ns(&callee->times) <= ns * FIT_SLACK;
}

static struct caller find_caller(const struct profile *profile, u32 index)
{
	const struct profile_function *callee = &profile->functions[index];
	struct caller found = { .function = PROFILE_NONE };
	u32 nr = 0;

	for (u32 i = 1; i < profile->nr_drill; i++)
		if (profile->drill[i].function == index)
			return (struct caller){
				.function = profile->drill[i - 1].function,
				.id = profile->drill[i - 1].id
			};
	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];

		if (!fn->nr_lines || !calls_alone(profile, fn, callee))
			continue;
		for (u32 id = 0; id < fn->nr_lines; id++) {
			if (!fn->lines[id].hits ||
			    !profile_strings_have(&fn->lines[id].callees,
						  callee->name))
				continue;
			found = (struct caller){ .function = i, .id = id };
			nr++;
		}
	}
	return nr == 1 ? found : (struct caller){ .function = PROFILE_NONE };
}

/* Takes @times off what is left to @frame itself. Returns the time beyond that. */
static u64 deduct(struct frame *frame, const struct profile_times *times,
		  u64 ns)
{
	u64 excess_ns = profile_less(ns, frame->self_ns);

	frame->self_ns = profile_less(frame->self_ns, ns);
	for_each_measure(m)
		frame->measure_ns[m] = min(profile_less(frame->measure_ns[m],
							times->measure_ns[m]),
					   frame->self_ns);
	return excess_ns;
}

/*
 * A callee's time comes off the line above it. A drill's callee can have more,
 * which is then that of the function's other lines that call it.
 */
static void deduct_callees(struct frames *frames, u32 root)
{
	const struct profile_times no_waits = {};
	struct frame *items = frames->items;

	for (u32 i = root + 1; i < frames->nr; i++) {
		const struct profile_function *callee = items[i].function;
		u64 ns = profile_outer_ns(&callee->times);

		if (items[i].line || items[items[i].parent].parent != root)
			continue;
		ns = deduct(&items[items[i].parent], &callee->times, ns);
		for (u32 j = root + 1; ns && j < frames->nr; j++)
			if (items[j].parent == root &&
			    profile_strings_have(&items[j].line->callees,
						 callee->name))
				ns = deduct(&items[j], &no_waits, ns);
	}
}

/* @callers is NULL if no function is to be put below another. */
static void add_function(struct frames *frames, const struct profile *profile,
			 struct caller *callers, u32 index, u32 parent)
{
	const struct profile_function *fn = &profile->functions[index];
	u32 root = frames->nr;
	struct frame frame = {
		.name = fn->name,
		.object = fn->object ?: "",
		.file = fn->file ?: "",
		.function = fn,
		.line_number = fn->line,
		.parent = parent,
		.depth = parent == PROFILE_NONE ?
				 1 :
				 frames->items[parent].depth + 1,
		.count = fn->calls,
		.self_ns = fn->has & HAS_LINES ? profile_outer_ns(&fn->times) :
						 fn->self_ns,
	};

	if (!fn->nr_lines)
		memcpy(frame.measure_ns, fn->times.measure_ns,
		       sizeof(frame.measure_ns));
	if (callers)
		callers[index].added = true;
	*array_add(frames->items, frames->nr) = frame;
	frame.parent = root;
	frame.depth++;
	for (u32 i = 0; i < fn->nr_lines; i++) {
		u32 own = frames->nr;

		frame.line = &fn->lines[i];
		frame.file = frame.line->file ?: fn->file ?: "";
		frame.line_number = frame.line->line;
		frame.count = frame.line->hits;
		frame.self_ns = profile_outer_ns(&frame.line->times);
		memcpy(frame.measure_ns, frame.line->times.measure_ns,
		       sizeof(frame.measure_ns));
		if (!frame.count && !frame.self_ns)
			continue;
		*array_add(frames->items, frames->nr) = frame;
		frames->items[root].self_ns =
			profile_less(frames->items[root].self_ns,
				     frame.self_ns);
		for (u32 j = 0; callers && j < profile->nr_functions; j++)
			if (callers[j].function == index &&
			    callers[j].id == i && !callers[j].added)
				add_function(frames, profile, callers, j, own);
	}
	deduct_callees(frames, root);
}

static void add_functions(struct frames *frames, const struct profile *profile)
{
	u32 nr = profile->nr_functions;
	__autofree struct caller *callers =
		nr <= MAX_NESTED ? xcalloc(nr, sizeof(*callers)) : NULL;

	for (u32 i = 0; callers && i < nr; i++) {
		callers[i] = find_caller(profile, i);
		if (callers[i].function != PROFILE_NONE &&
		    !fits(profile, callers[i], &profile->functions[i]))
			callers[i].function = PROFILE_NONE;
	}
	for (u32 i = 0; i < nr; i++)
		if (!callers || callers[i].function == PROFILE_NONE)
			add_function(frames, profile, callers, i, PROFILE_NONE);
	/* Their callers' lines have no frames. */
	for (u32 i = 0; callers && i < nr; i++)
		if (!callers[i].added)
			add_function(frames, profile, callers, i, PROFILE_NONE);
}

static void add_tree(struct frames *frames, const struct profile *profile,
		     const struct format_options *options)
{
	/* For each node, its own frame or the one that takes its time. */
	__autofree u32 *owners = xcalloc(profile->nr_tree, sizeof(*owners));

	for (u32 i = 0; i < profile->nr_tree; i++) {
		const struct profile_node *node = &profile->tree[i];
		u32 parent = node->depth > 1 ? owners[node->parent] :
					       PROFILE_NONE;

		if (parent != PROFILE_NONE &&
		    (frames->items[parent].depth + 1 != node->depth ||
		     !format_shows(options, node->depth, node->total_ns))) {
			struct frame *owner = &frames->items[parent];

			owner->self_ns =
				profile_sum(owner->self_ns, node->self_ns);
			owners[i] = parent;
			continue;
		}
		owners[i] = frames->nr;
		*array_add(frames->items, frames->nr) = (struct frame){
			.name = node->name,
			.object = node->object ?: "",
			.file = node->file ?: "",
			.parent = parent,
			.depth = node->depth,
			.pid = node->pid,
			.count = node->calls,
			.self_ns = node->self_ns,
		};
	}
}

/* A node names its function, and only the function has a line. */
static void add_line_numbers(struct frames *frames,
			     const struct profile *profile)
{
	__autofree u32 *lines =
		xcalloc(profile->nr_functions + frames->nr, sizeof(*lines));
	struct intern keys = {};

	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];

		lines[intern(&keys, "%s\n%s", fn->name, fn->file ?: "")] =
			fn->line;
	}
	for (u32 i = 0; i < frames->nr; i++) {
		struct frame *frame = &frames->items[i];

		frame->line_number =
			lines[intern(&keys, "%s\n%s", frame->name, frame->file)];
	}
	intern_release(&keys);
}

struct frame *frames_of(const struct profile *profile,
			const struct format_options *options, u32 *nr)
{
	struct frames frames = {};

	if (!profile_has_lines(profile) && profile->nr_tree) {
		add_tree(&frames, profile, options);
		add_line_numbers(&frames, profile);
	} else {
		add_functions(&frames, profile);
	}

	for (u32 i = frames.nr; i--;) {
		struct frame *frame = &frames.items[i], *parent;

		frame->total_ns = profile_sum(frame->total_ns, frame->self_ns);
		if (frame->parent == PROFILE_NONE)
			continue;
		parent = &frames.items[frame->parent];
		parent->total_ns =
			profile_sum(parent->total_ns, frame->total_ns);
	}
	*nr = frames.nr;
	return frames.items;
}

char *frame_label(const struct frame *frame)
{
	const struct profile_line *line = frame->line;
	__autofree char *label = NULL;
	__autofree char *name = NULL;

	if (!line)
		return text_printable(*frame->name ? frame->name : "?");
	name = line_name(frame->function, line->id);
	if (!line->callees.nr || strstr(name, line->callees.items[0]))
		return text_printable(name);
	label = xasprintf("%s %s%s%s", name, line->callees.items[0],
			  callee_mark(line, line->callees.items[0]),
			  line->callees.nr > 1 ? ", ..." : "");
	return text_printable(label);
}
