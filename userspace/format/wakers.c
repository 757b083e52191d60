// SPDX-License-Identifier: GPL-2.0-only

#include "format/plumbing.h"
#include "format/wakers.h"

/* A part as large as this is spoken of as if it were the whole. */
#define NEARLY_ALL 0.95

/* One function from which one task ended sleeps. */
struct origin {
	u32 waker;
	struct profile_frames frames; /* of its longest stack */
	u64 longest_ns;
	u64 ns;
};

struct origins {
	struct origin *items;
	u32 nr;
};

/* Any worker of a pool may run a work item, so their names tell nothing. */
static bool is_kworker(const struct profile_waker *waker)
{
	return waker->comm && starts_with(waker->comm, "kworker/");
}

static bool same_task(const struct profile_waker *a,
		      const struct profile_waker *b)
{
	if (is_kworker(a) && is_kworker(b))
		return true;
	return same_text(a->comm, b->comm) && (a->comm || a->pid == b->pid);
}

static const char *innermost(const struct profile_frames *frames)
{
	return frames->nr ? frames->items->function : NULL;
}

static void add_origin(struct origins *origins, u32 waker,
		       const struct profile_stack *stack)
{
	struct profile_frames frames =
		frames_without_plumbing(&stack->waker.frames);
	struct origin *origin = NULL;

	for (u32 i = 0; !origin && i < origins->nr; i++)
		if (origins->items[i].waker == waker &&
		    same_text(innermost(&origins->items[i].frames),
			      innermost(&frames)))
			origin = &origins->items[i];
	if (!origin)
		origin = array_add(origins->items, origins->nr);
	origin->waker = waker;
	origin->ns = profile_sum(origin->ns, stack->total_ns);
	if (stack->total_ns >= origin->longest_ns) {
		origin->longest_ns = stack->total_ns;
		origin->frames = frames;
	}
}

static int longest_first(const void *pa, const void *pb)
{
	const struct waker *a = pa, *b = pb;

	return compare(b->ns, a->ns) ?: compare(a->first, b->first);
}

struct waker *wakers_of(const struct profile_stack *const *stacks,
			u32 nr_stacks, u32 *nr)
{
	struct waker *wakers = xcalloc(nr_stacks, sizeof(*wakers)), *waker;
	struct origins origins = {};

	*nr = 0;
	for (u32 i = 0; i < nr_stacks; i++) {
		const struct profile_waker *task = &stacks[i]->waker;

		if (!task->comm && !task->pid && !task->frames.nr)
			continue;
		waker = wakers;
		while (waker->first && !same_task(waker->first, task))
			waker++;
		if (!waker->first)
			wakers[(*nr)++].first = task;
		waker->several_pids |= waker->first->pid != task->pid;
		waker->several_names |=
			!same_text(waker->first->comm, task->comm);
		waker->ns = profile_sum(waker->ns, stacks[i]->total_ns);
		add_origin(&origins, waker - wakers, stacks[i]);
	}
	for (u32 i = 0; i < origins.nr; i++) {
		waker = &wakers[origins.items[i].waker];
		if (waker->nr_functions++ &&
		    origins.items[i].ns <= waker->from_ns)
			continue;
		waker->frames = origins.items[i].frames;
		waker->from_ns = origins.items[i].ns;
	}
	free(origins.items);
	qsort(wakers, *nr, sizeof(*wakers), longest_first);
	return wakers;
}

void waker_name(struct page *page, const struct waker *waker)
{
	const struct profile_waker *task = waker->first;

	if (waker->several_names)
		page_add(page, "a kworker");
	else if (profile_waker_is_interrupt(task))
		page_add(page, "%s %s", *task->comm == 'i' ? "an" : "a",
			 task->comm);
	else if (task->pid && !waker->several_pids)
		page_add(page, "%s (pid %u)", task->comm ?: "a task",
			 task->pid);
	else
		page_add(page, "%s", task->comm ?: "a task");
}

void waker_describe(struct page *page, const struct waker *waker, u64 whole_ns,
		    u32 max_frames)
{
	const struct profile_frames *frames = &waker->frames;
	u32 nr = min(frames->nr, max_frames);
	double part = fraction(waker->from_ns, waker->ns);

	if (fraction(waker->ns, whole_ns) < NEARLY_ALL)
		page_add(page, "%s of it ",
			 show_share(fraction(waker->ns, whole_ns)).text);
	page_add(page, "woken by ");
	waker_name(page, waker);
	if (nr && part < NEARLY_ALL)
		page_add(page, " from %u functions, %s", waker->nr_functions,
			 show_share(part).text);
	for (u32 i = 0; i < nr; i++) {
		page_add(page, " %s %s", i ? "<-" : "from",
			 frames->items[i].function);
		if (!i || max_frames >= PROFILE_MAX_FRAMES)
			text_place(page, &frames->items[i]);
	}
	if (nr > 1 && nr < frames->nr)
		page_add(page, " <- ...");
}
