// SPDX-License-Identifier: GPL-2.0-only

#include "format/frames.h"
#include "util/intern.h"

struct frames {
	struct frame *items;
	u32 nr;
};

static void add_function(struct frames *frames,
			 const struct profile_function *fn, bool hooks)
{
	u32 root = frames->nr;
	struct frame frame = {
		.name = fn->name,
		.object = fn->object ?: "",
		.file = fn->file ?: "",
		.function = fn,
		.line_number = fn->line,
		.parent = PROFILE_NONE,
		.depth = 1,
		.count = fn->calls,
		.self_ns = hooks ? fn->self_ns : profile_outer_ns(&fn->times),
	};

	*array_add(frames->items, frames->nr) = frame;
	frame.parent = root;
	frame.depth = 2;
	for (u32 i = 0; i < fn->nr_lines; i++) {
		frame.line = &fn->lines[i];
		frame.line_number = frame.line->line;
		frame.count = frame.line->hits;
		frame.self_ns = profile_outer_ns(&frame.line->times);
		if (!frame.count && !frame.self_ns)
			continue;
		*array_add(frames->items, frames->nr) = frame;
		frames->items[root].self_ns =
			profile_less(frames->items[root].self_ns,
				     frame.self_ns);
	}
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
	bool hooks = profile_from_hooks(profile);
	struct frames frames = {};

	if (hooks && profile->nr_tree) {
		add_tree(&frames, profile, options);
		add_line_numbers(&frames, profile);
	} else {
		for (u32 i = 0; i < profile->nr_functions; i++)
			add_function(&frames, &profile->functions[i], hooks);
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
	label = xasprintf("%s %s%s", name, line->callees.items[0],
			  line->callees.nr > 1 ? ", ..." : "");
	return text_printable(label);
}
