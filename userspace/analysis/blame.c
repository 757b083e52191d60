// SPDX-License-Identifier: GPL-2.0-only
/*
 * The function to blame is the innermost one that still explains the time. The search
 * starts at the system call, or the program's function, that has the most. It goes into
 * the callee of the hottest line as long as that has over half of this time, and no other
 * line has a fifth. So it stops at ext4_sync_file(), which waits for both the data and the
 * journal. It never goes into helpers such as locks, whose callers say what they are for.
 * The next finding is made in the same way from the stacks that are left.
 */

#include <fnmatch.h>

#include "analysis/blame.h"
#include "analysis/source.h"
#include "format/answer.h"
#include "format/plumbing.h"
#include "profile/schema.h"
#include "util/progress.h"

/* clang-format off */
static const char *const helpers[] = {
	/* The scheduler */
	"*schedule", "schedule_*timeout*", "preempt_schedule*", "*cond_resched*",
	"*wake_up*",
	/* Locks */
	"*mutex_lock*", "down", "down_*", "__down*", "*rwsem_*", "*percpu_down_*",
	"*_raw_*lock*", "rt_*lock*", "rwbase_*", "*lock_sock*", "__sb_start_write",
	/* Waits for a page, a buffer, or whatever I/O the caller has asked for */
	"*folio_wait_*", "wait_on_page_*", "*folio_lock*", "__lock_page*",
	"*filemap_fdatawait*", "file*_write_and_wait*", "__wait_on_buffer",
	"__lock_buffer", "*sync_dirty_buffer", "submit_bio_wait", "blkdev_issue_flush",
	"msleep*", "usleep_range*", "*delay", "delay_*",
	/* Copying and clearing */
	"*memcpy*", "*memmove*", "*memset*", "*copy_user*", "rep_*_alternative",
	"*clear_user*", "clear_page_*", "_copy_*_user", "_copy_*_iter",
	/* Interrupts, which run on top of any line */
	"*sysvec_*", "*common_interrupt", "*local_bh_enable*", "*do_softirq*",
	"handle_softirqs",
	NULL
};
/* clang-format on */

/* A stack, seen from its outermost frame. */
struct trail {
	const struct profile_stack *stack;
	u32 depth; /* of the frames that may be blamed */
	u32 level; /* of the frame that is being looked at */
};

/* A run of trails. */
struct group {
	struct trail *trails;
	u32 nr;
	u64 ns;
};

static const struct profile_frame *frame_at(const struct trail *trail,
					    u32 level)
{
	const struct profile_frames *frames = &trail->stack->frames;

	return &frames->items[frames->nr - 1 - level];
}

static bool in_program(const struct profile_frame *frame)
{
	return frame->object && strchr("/[", *frame->object);
}

/* A wrapper from a header, such as inode_lock() or std::vector's operator[]. */
static bool is_wrapper(const struct profile_frame *frame)
{
	if (!frame->inlined || !frame->file)
		return false;
	if (in_program(frame))
		return !fnmatch("/usr/*include/*", frame->file, 0);
	return ends_with(frame->file, ".h");
}

static u32 blameable_depth(const struct trail *trail)
{
	u32 depth = 1, nr = stack_without_plumbing(trail->stack).nr;

	while (depth < nr &&
	       (in_program(frame_at(trail, depth)) ||
		!function_is_among(frame_at(trail, depth)->function, helpers)))
		depth++;
	while (depth > 1 && is_wrapper(frame_at(trail, depth - 1)))
		depth--;
	return depth;
}

static int function_order(const struct profile_frame *a,
			  const struct profile_frame *b)
{
	int order = strcmp(a->function, b->function);

	order = order ?: strcmp(a->object ?: "", b->object ?: "");
	return order ?: strcmp(a->file ?: "", b->file ?: "");
}

static const char *callee_of(const struct trail *trail)
{
	if (trail->level + 1 == trail->stack->frames.nr)
		return NULL;
	return frame_at(trail, trail->level + 1)->function;
}

static int by_function(const void *pa, const void *pb)
{
	const struct trail *a = pa, *b = pb;

	return function_order(frame_at(a, a->level), frame_at(b, b->level));
}

static int by_callee(const void *a, const void *b)
{
	return strcmp(callee_of(a) ?: "", callee_of(b) ?: "");
}

/* Without debug information, each callee stands for a line. */
static int by_line(const void *pa, const void *pb)
{
	const struct trail *a = pa, *b = pb;
	u32 line = frame_at(a, a->level)->line;

	return compare(line, frame_at(b, b->level)->line) ?:
		       (line ? 0 : by_callee(a, b));
}

static int by_task(const void *pa, const void *pb)
{
	const struct trail *a = pa, *b = pb;

	return strcmp(a->stack->task.comm ?: "", b->stack->task.comm ?: "");
}

static void group_extend(struct group *group, struct trail *trail)
{
	if (!group->nr++)
		group->trails = trail;
	group->ns = profile_sum(group->ns, trail->stack->total_ns);
}

/* Moves the trails that pass @test to the front, and returns them. */
static struct group take_if(struct group *from,
			    bool (*test)(struct trail *, const void *),
			    const void *context)
{
	struct group taken = { .trails = from->trails };

	for (u32 i = 0; i < from->nr; i++) {
		struct trail trail = from->trails[i];

		if (!test(&trail, context))
			continue;
		from->trails[i] = from->trails[taken.nr];
		from->trails[taken.nr] = trail;
		group_extend(&taken, &from->trails[taken.nr]);
	}
	return taken;
}

static int longest_first(const void *pa, const void *pb)
{
	const struct group *a = pa, *b = pb;

	return compare(b->ns, a->ns) ?: compare(a->trails, b->trails);
}

/* The parts of @whole that @order tells apart: the longest first, an empty one last. */
static struct group *split(struct group whole,
			   int (*order)(const void *, const void *))
{
	struct group *parts = xcalloc(whole.nr + 2, sizeof(*parts));
	u32 nr = 0;

	qsort(whole.trails, whole.nr, sizeof(*whole.trails), order);
	for (u32 i = 0; i < whole.nr; i++) {
		nr += !i || order(&whole.trails[i - 1], &whole.trails[i]);
		group_extend(&parts[nr - 1], &whole.trails[i]);
	}
	qsort(parts, nr, sizeof(*parts), longest_first);
	return parts;
}

static struct group longest_part(struct group whole,
				 int (*order)(const void *, const void *))
{
	__autofree struct group *parts = split(whole, order);

	return parts[0];
}

static bool step_in(struct trail *trail, const void *unused)
{
	return ++trail->level < trail->depth;
}

static void add_place(struct profile_place *place, const struct trail *trail,
		      u64 ns)
{
	schema_copy(&frame_schema, &place->frame,
		    frame_at(trail, trail->level));
	place->callee = xstrdup(callee_of(trail));
	place->total_ns = ns;
}

/*
 * Goes down from @group, whose trails are at one function. Returns a trail at the function
 * to blame, and sets the time of each line on the way in @path_ns.
 */
static struct trail descend(struct group group, u64 *path_ns)
{
	u64 whole_ns = group.ns;

	for (;;) {
		__autofree struct group *lines = split(group, by_line);
		double large_ns = ANSWER_LARGE_SHARE * whole_ns;
		struct trail here = *group.trails;
		struct group callees;

		if (lines[0].ns <= whole_ns / 2 || lines[1].ns > large_ns)
			return here;
		path_ns[here.level] = lines[0].ns;
		callees = take_if(lines, step_in, NULL);
		group = longest_part(callees, by_function);
		/* A line that calls many operations by a pointer is a new start. */
		if (group.ns > large_ns && callees.ns - group.ns > large_ns)
			whole_ns = group.ns;
		if (group.ns <= whole_ns / 2)
			return here;
	}
}

/* Moves @trail to its innermost frame of the function, if it has one. */
static bool passes_through(struct trail *trail, const void *frame)
{
	for (trail->level = trail->depth; trail->level--;)
		if (!function_order(frame_at(trail, trail->level), frame))
			return true;
	return false;
}

static void add_line(struct profile_finding *finding, struct group line)
{
	struct profile_place *place =
		array_add(finding->lines, finding->nr_lines);
	struct group callee = longest_part(line, by_callee);

	add_place(place, callee.trails, line.ns);
	for (u32 i = 0; i < line.nr; i++) {
		struct profile_stack stack = *line.trails[i].stack;

		stack.frames.nr -= line.trails[i].level;
		stack.cut = false;
		profile_stacks_add(&place->stacks, &stack);
	}
}

static void add_task(struct profile_finding *finding, struct group group)
{
	struct group named = longest_part(group, by_task);
	const struct profile_task *first = &named.trails->stack->task;
	u64 stuck_ns = 0;

	if (named.ns <= group.ns / 2)
		return;
	finding->task = (struct profile_task){ first->pid, first->tid,
					       .comm = xstrdup(first->comm) };
	for (u32 i = 0; i < named.nr; i++) {
		const struct profile_stack *stack = named.trails[i].stack;

		if (stack->task.pid != first->pid)
			finding->task.pid = 0;
		if (stack->task.tid != first->tid)
			finding->task.tid = 0;
		stuck_ns += stack->stuck ? stack->total_ns : 0;
	}
	finding->stuck = stuck_ns > group.ns / 2;
}

static struct group longest_root(struct group group)
{
	for (u32 i = 0; i < group.nr; i++)
		group.trails[i].level = 0;
	return longest_part(group, by_function);
}

/* Takes the stacks of one more function out of @left. False if it is too small. */
static bool add_finding(struct profile_answer *answer, struct group *left)
{
	double large_ns = ANSWER_LARGE_SHARE *
			  profile_stacks_ns(&answer->stacks);
	u64 path_ns[PROFILE_MAX_FRAMES];
	struct trail blamed = descend(longest_root(*left), path_ns);
	__autofree struct group *lines = NULL;
	struct profile_finding *finding;
	struct group group;
	u32 level = blamed.level;

	while (level && is_wrapper(frame_at(&blamed, level)))
		level--;
	group = take_if(left, passes_through, frame_at(&blamed, level));
	left->trails += group.nr;
	left->nr -= group.nr;
	if (answer->nr_findings && longest_part(group, by_line).ns <= large_ns)
		return group.ns > large_ns;

	finding = array_add(answer->findings, answer->nr_findings);
	finding->total_ns = group.ns;
	add_task(finding, group);
	for (blamed.level = 0; blamed.level < level; blamed.level++)
		add_place(array_add(finding->path, finding->nr_path), &blamed,
			  path_ns[blamed.level]);
	lines = split(group, by_line);
	for (u32 i = 0; !i || lines[i].ns > large_ns; i++)
		add_line(finding, lines[i]);
	return true;
}

void blame_find(struct profile *profile)
{
	struct profile_answer *answer = &profile->answer;
	__autofree struct trail *trails =
		xcalloc(answer->stacks.nr, sizeof(*trails));
	struct group left = { .trails = trails };

	for (u32 i = 0; i < answer->stacks.nr; i++) {
		struct trail trail = { .stack = &answer->stacks.items[i] };

		if (!trail.stack->frames.nr)
			continue;
		trail.depth = blameable_depth(&trail);
		trails[left.nr++] = trail;
	}
	if (!answer_is_slow(profile, longest_root(left).ns))
		return;
	while (left.nr && add_finding(answer, &left))
		;
	profile_finish(profile);
}

/* Where to look: in @trees, or else where the lines of @object were built. */
struct search {
	const char *const *trees;
	size_t nr_trees;
	const char *object, *dir;
};

static void add_source(struct profile_place *place, const struct search *search)
{
	struct profile_line line = { .line = place->frame.line };
	struct profile_function fn = { .file = place->frame.file,
				       .lines = &line,
				       .nr_lines = 1 };

	if (!fn.file || !line.line)
		return;
	if (search->nr_trees)
		source_from_trees(&fn, search->trees, search->nr_trees);
	else if (same_text(place->frame.object, search->object))
		source_from_build(&fn, search->dir);
	if (line.source) {
		free(place->source);
		place->source = line.source;
	}
}

static void add_sources(struct profile_answer *answer,
			const struct search *search)
{
	for (u32 i = 0; i < answer->nr_findings; i++) {
		struct profile_finding *finding = &answer->findings[i];

		for (u32 j = 0; j < finding->nr_path; j++)
			add_source(&finding->path[j], search);
		for (u32 j = 0; j < finding->nr_lines; j++)
			add_source(&finding->lines[j], search);
	}
}

void blame_add_sources(struct profile_answer *answer, const char *const *trees,
		       size_t nr)
{
	const struct profile_place *blamed;

	if (!nr || !answer->nr_findings)
		return;
	add_sources(answer, &(struct search){ .trees = trees, .nr_trees = nr });
	blamed = answer->findings->lines;
	if (blamed->frame.file && !blamed->source)
		progress_say("-s: found no %s that holds %s",
			     blamed->frame.file, blamed->frame.function);
}

void blame_add_built_sources(struct profile_answer *answer, const char *object,
			     const char *dir)
{
	add_sources(answer, &(struct search){ .object = object, .dir = dir });
}
