// SPDX-License-Identifier: GPL-2.0-only
/* Feeds the rings of a command's threads to the core. The command may have spoilt them. */

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch.h"
#include "collect/copy/programs.h"
#include "util/child.h"

/* A hit's own, and those of the hits that a signal handler has interrupted. */
#define MAX_WORDS 1024
#define BATCH_BYTES (RING_BYTES / 8)
/* Of a call that was a tail jump: its return address and the mark. */
#define TAIL_CALL_BYTES 16

struct reader {
	struct traced_task task;
	struct ring *ring;
	u64 tail;
	u64 hole,
		hole_since_ns; /* a slot that was taken, and is not written yet */
	u64 exit_ticks; /* or 0 */
	u64 signal_stack, signal_stack_bytes;
	struct {
		u64 bias, code;
	} objects[MAX_OBJECTS];
	s64 skipped[NR_COUNTDOWNS]; /* as far as they have been counted */
	s64 spent_ticks;
	bool stalled;
	u32 nr_words;
	u64 words[MAX_WORDS];
};

static struct {
	struct copy_session *session;
	struct reader *readers[NR_RINGS];

	/* Of the hit that is being replayed: */
	struct reader *reader;
	const struct point *point;
	const u64 *words;
	u32 nr_words;
	u64 return_address; /* or 0 */
	struct lt_task names;
} rings;

/* The core's host */

static u64 read_register(u16 reg)
{
	return rings.nr_words >= FULL_WORDS ? rings.words[reg] : 0;
}

static bool read_argument(const struct lt_hit *hit, unsigned int value,
			  u64 *start)
{
	return hosting_argument(hit->site, 0, value, read_register, start);
}

/* Only what the stamp has read can be read. */
static bool read_memory(const struct lt_function *fn, void *to, u64 address,
			unsigned int size)
{
	for (u64 i = FULL_WORDS; i + 2 < rings.nr_words;) {
		u64 offset = address - rings.words[i],
		    bytes = rings.words[i + 1];

		i += 2;
		if (bytes > (rings.nr_words - i) * sizeof(u64))
			break;
		if (offset < bytes && size <= bytes - offset)
			return memcpy(to, (const u8 *)&rings.words[i] + offset,
				      size);
		i += (bytes + sizeof(u64) - 1) / sizeof(u64);
	}
	return false;
}

/* Where @address, in the hit's object or in its copies, is in the file; or 0. */
static u64 file_offset(u64 address)
{
	const struct program *p = rings.point->program;
	u32 index = p - rings.session->programs;
	u64 code = rings.reader->objects[index].code;
	u64 own = image_mark_at(p->image, address - code).address ?:
			  address - rings.reader->objects[index].bias;
	const u8 *bytes = loadable_bytes(&p->file, own, 1);

	return bytes ? bytes - p->file.bytes : 0;
}

static void describe_slow(struct lt_slow_call *slow, const struct lt_call *call,
			  const struct lt_site *site)
{
	slow->kept_ns = session_real_ns(rings.session, lt_host.now);
	slow->cpu = PROFILE_NONE;
	slow->depth = site && rings.return_address;
	if (slow->depth)
		slow->stack[0] = file_offset(rings.return_address);
}

const struct lt_host_ops readers_host_ops = {
	.argument = read_argument,
	.read = read_memory,
	.describe_slow = describe_slow,
};

/* Hits */

static struct copied *target_of(const struct lt_function *fn)
{
	return (struct copied *)fn;
}

static struct lt_hit hit_at(const struct lt_site *site, u64 frame)
{
	const struct reader *r = rings.reader;

	return (struct lt_hit){ site, frame, lt_host.now,
				.on_signal_stack = frame - 1 - r->signal_stack <
						   r->signal_stack_bytes };
}

static void replay_site(const struct point *point, u64 base)
{
	const struct lt_plan_place *at = point->place;
	struct lt_hit hit;
	u64 callee = 0;

	if (point->routine == ROUTINE_FULL && at->frame_register != LT_NONE)
		base = read_register(at->frame_register);
	hit = hit_at(point->site, at->frame_register == LT_NONE ?
					  0 :
					  base + at->frame_offset);
	if (at->watch_register != LT_NONE)
		callee = read_register(at->watch_register);
	if (callee && at->load &&
	    !read_memory(NULL, &callee, callee + at->load_offset,
			 sizeof(callee)))
		callee = 0;
	if (callee)
		hit.callee = file_offset(callee) ?: UNNAMED_CALLEE;
	lt_core_hit(&hit);
}

/* The call of @fn that runs in @frame, if any. */
static struct lt_call *call_in(const struct lt_function *fn, u64 frame)
{
	struct lt_call *call = lt_host_top();

	while (call && call->frame == frame && call->fn != fn)
		call = call->parent;
	return call && call->frame == frame ? call : NULL;
}

/* Several calls may end at one passage, which costs only once. */
static void leave(struct lt_call *call, enum passage passage, bool *paid)
{
	struct copied *t = target_of(call->fn);
	struct lt_site site =
		t->returns[t->fn.sites[lt_tag_site(call->start.tag)].has_result];
	struct lt_hit hit = hit_at(&site, call->frame);

	if (passage == PASSAGE_CHAIN || passage == PASSAGE_TAIL)
		site = t->tail;
	else if (passage == PASSAGE_ORIGINAL)
		site = t->departure;
	if (!*paid) {
		site.before_ticks =
			rings.session->costs.before[rings.point->routine];
		site.after_ticks =
			rings.session->costs.after[rings.point->routine];
	}
	*paid = true;
	hit.returns_to_site = passage == PASSAGE_CHAIN;
	lt_core_hit(&hit);
}

/* The frame is known only where the function is on its way out. */
static void depart(const struct body_use *use, u64 sp, bool *paid)
{
	struct copied *targets = rings.session->targets;
	struct lt_hit here = hit_at(NULL, sp + 1);

	lt_core_unwind_to(here.frame, here.on_signal_stack);
	for (u32 i = 0; i < use->nr_functions; i++) {
		struct lt_function *fn = &targets[use->functions[i]].fn;
		struct lt_call *top = lt_host_top();

		fn->host.stats->counters[LT_COUNT_DEPARTED]++;
		if (top && call_in(fn, top->frame))
			leave(call_in(fn, top->frame), PASSAGE_ORIGINAL, paid);
	}
}

static void replay_passage(const struct point *point, u64 sp)
{
	const struct copy_costs *costs = &rings.session->costs;
	u64 frame = sp + LT_ENTRY_FRAME_OFFSET;
	struct lt_hit here = hit_at(NULL, frame);
	struct lt_call *call;
	bool paid = false;

	if (point->passage == PASSAGE_ORIGINAL) {
		rings.return_address = 0;
		depart(point->use, sp, &paid);
	} else {
		/* These are the calls of a chain of tail jumps, which return as one. */
		while (point->passage == PASSAGE_BACK &&
		       (call = lt_host_top()) &&
		       call->frame == frame - TAIL_CALL_BYTES &&
		       call->extra.tailed)
			leave(call, PASSAGE_RETURN, &paid);
		lt_core_unwind_to(frame, here.on_signal_stack);
	}
	for (u32 i = point->use->nr_entries;
	     point->passage != PASSAGE_ORIGINAL && i--;) {
		call = call_in(
			&rings.session->targets[point->use->entries[i].function]
				 .fn,
			frame);
		/* A part goes on with the call. */
		if (call &&
		    (!call->extra.handoff || point->passage <= PASSAGE_BACK))
			leave(call, point->passage, &paid);
	}
	if (!paid)
		lt_core_waste(costs->before[point->routine] +
			      costs->after[point->routine]);
}

static void take_words(struct reader *r, u64 nr)
{
	rings.nr_words = nr <= r->nr_words ? nr : 0;
	r->nr_words -= rings.nr_words;
	rings.words = &r->words[r->nr_words];
}

static void replay_point(struct reader *r, const struct point *point, u64 base)
{
	bool full = point->routine == ROUTINE_FULL;

	rings.point = point;
	take_words(r, full				? base / 8 :
		      point->routine == ROUTINE_PASSAGE ? 2 :
							  0);
	if (full && rings.nr_words < FULL_WORDS)
		return;
	if (point->passage == NR_PASSAGES) {
		replay_site(point, base);
		return;
	}
	if (!rings.nr_words)
		return;
	lt_host.result = rings.words[full ? RETURN_REGISTER : 0];
	rings.return_address = rings.words[full ? WORD_TOP : 1];
	replay_passage(point, full ? read_register(LT_STACK_REGISTER) : base);
	rings.return_address = 0;
}

static void drop_calls(struct reader *r)
{
	rings.session->gaps += !r->stalled;
	r->stalled = true;
	r->nr_words = 0;
	hosting_drop_calls(NULL, LT_COUNT_MISSED);
}

static noinline void replay_other(struct reader *r, u32 kind, u64 data,
				  u64 frame)
{
	const struct copy_session *s = rings.session;
	struct lt_hit here;

	if (kind - s->first_point < s->nr_points) {
		lt_host.now = data;
		replay_point(r, &s->points[kind - s->first_point], frame);
	} else if (kind == SLOT_WORD) {
		r->nr_words %= MAX_WORDS;
		r->words[r->nr_words++] = data;
	} else if (kind == SLOT_WASTE) {
		lt_core_waste(data);
	} else if (kind == SLOT_OBJECT && r->nr_words >= 2 &&
		   data < MAX_OBJECTS) {
		r->objects[data].code = r->words[--r->nr_words];
		r->objects[data].bias = r->words[--r->nr_words];
	} else if (kind == SLOT_SIGNAL_STACK && r->nr_words) {
		r->signal_stack = r->words[--r->nr_words];
		r->signal_stack_bytes = data;
	} else if (kind == SLOT_GAP) {
		drop_calls(r);
		r->stalled = false;
	} else if (kind == SLOT_EXIT) {
		here = hit_at(NULL, frame);
		lt_host.now = r->exit_ticks = data;
		lt_core_unwind_to(frame, here.on_signal_stack);
	} else if (kind >= FIRST_POINT) {
		/* It is of an earlier round's copy, whose stamps cost all the same. */
		r->nr_words = 0;
		lt_core_waste(s->costs.after[ROUTINE_QUICK]);
	}
}

static struct slot *slot_at(const struct reader *r, u64 position)
{
	return &r->ring->slots[position % RING_BYTES / SLOT_BYTES];
}

/* Returns false if it has come to a slot that is not written. */
static bool replay_batch(struct reader *r)
{
	const struct copy_session *s = rings.session;
	const struct point *points = s->points;
	const u32 first = s->first_point, nr = s->nr_points;
	u64 tail = r->tail, end = tail + BATCH_BYTES;

	for (; tail != end; tail += SLOT_BYTES) {
		const struct slot *slot = slot_at(r, tail);
		u64 what = __atomic_load_n(&slot->what, __ATOMIC_ACQUIRE);
		u64 frame = what >> FRAME_SHIFT & -8;
		u32 index = what % RING_BYTES - first;
		struct lt_call *call = NULL;

		if (unlikely(!((what ^ tail) & RING_BYTES)))
			break;
		if (likely(index < nr && points[index].tag))
			call = lt_core_quick_call(frame +
						  points[index].key_offset);
		if (likely(call))
			lt_log_push(call, points[index].tag, slot->data);
		else
			replay_other(r, what % RING_BYTES, slot->data, frame);
	}
	r->tail = tail;
	__atomic_store_n(&r->ring->tail, tail, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&r->ring->waits, __ATOMIC_SEQ_CST))
		syscall(SYS_futex, &r->ring->tail, FUTEX_WAKE, 1, NULL, NULL,
			0);
	return tail == end;
}

/*
 * A signal that comes in the midst of a stamp leaves a slot unwritten, for good if its
 * handler does not return. It is given up once the thread needs the room, or has ended.
 */
static bool skip_hole(struct reader *r, bool ended)
{
	u64 ahead = __atomic_load_n(&r->ring->head, __ATOMIC_ACQUIRE) - r->tail;
	bool needs_room = ahead > RING_BYTES / 2;
	uint64_t *what = &slot_at(r, r->tail)->what, seen;

	if (!ahead || ahead > RING_BYTES)
		return false;
	if (r->hole != r->tail || !r->hole_since_ns) {
		r->hole = r->tail;
		r->hole_since_ns = monotonic_ns();
	}
	if (!ended && !needs_room &&
	    (ahead <= 3 * SLOT_BYTES ||
	     monotonic_ns() - r->hole_since_ns < SECOND_NS))
		return false;
	seen = __atomic_load_n(what, __ATOMIC_ACQUIRE);
	if (!((seen ^ r->tail) & RING_BYTES))
		cmpxchg(what, seen, (~r->tail & RING_BYTES) | SLOT_NOTHING);
	return true;
}

/* The thread may be in the midst of granting more. */
static void count_skipped(struct reader *r, bool counts)
{
	const struct copy_session *s = rings.session;

	for (u32 i = 0; i < NR_COUNTDOWNS; i++) {
		struct countdown *countdown = &r->ring->countdowns[i];
		s64 granted =
			__atomic_load_n(&countdown->granted, __ATOMIC_ACQUIRE);
		s64 left = __atomic_load_n(&countdown->left, __ATOMIC_ACQUIRE);

		if (left < 0 || granted != READ_ONCE(countdown->granted))
			continue;
		if (counts && i < s->plan.nr_functions &&
		    s->targets[i].counts_down)
			s->targets[i]
				.fn.host.stats->counters[LT_COUNT_FILTERED] +=
				granted - left - r->skipped[i];
		r->skipped[i] = granted - left;
	}
}

static struct reader *reader_of(u32 index)
{
	struct ring *ring = &rings.session->shared->rings[index];

	if (!rings.readers[index]) {
		rings.readers[index] = xcalloc(1, sizeof(struct reader));
		rings.readers[index]->ring = ring;
		rings.readers[index]->tail = ring->tail & -SLOT_BYTES;
		rings.readers[index]->task.address = index + 1;
	}
	return rings.readers[index];
}

static void switch_to(struct reader *r)
{
	rings.reader = r;
	rings.names =
		(struct lt_task){ .tid = r->ring->tid, .pid = r->ring->pid };
	memcpy(rings.names.comm, r->ring->comm, sizeof(rings.names.comm) - 1);
	lt_host.task = &r->task;
	lt_host.spent_ticks = &r->spent_ticks;
}

/* Calls end at the time of exit() if it is known, and otherwise when they were last seen. */
static void end_thread(struct reader *r)
{
	if (r->exit_ticks && r->task.top &&
	    r->task.top->start_ticks < r->exit_ticks) {
		lt_host.now = r->exit_ticks;
		lt_core_end_calls(LT_END_TASK);
	}
	lt_core_unwind_to(ULONG_MAX, false);
	r->exit_ticks = 0;
	r->nr_words = 0;
	r->stalled = false;
	r->ring->stalled = false;
	r->ring->waits = 0;
	__atomic_store_n(&r->ring->state, RING_FREE, __ATOMIC_RELEASE);
}

static bool read_ring(struct reader *r)
{
	bool ended = holder_has_died(&r->ring->owner);
	bool stalled = READ_ONCE(r->ring->stalled);
	u64 start = r->tail;

	switch_to(r);
	while (r->tail - start <= RING_BYTES &&
	       (replay_batch(r) || skip_hole(r, ended)))
		continue;
	count_skipped(r, true);
	if (stalled && READ_ONCE(r->ring->stalled))
		drop_calls(r);
	if (ended)
		end_thread(r);
	return r->tail - start > RING_BYTES;
}

/* The first process to install a copy has measured them, before any hit. */
static void apply_costs(struct copy_session *s)
{
	if (s->costs.known ||
	    !__atomic_load_n(&s->shared->costs.known, __ATOMIC_ACQUIRE))
		return;
	s->costs = s->shared->costs;
	for (struct point *p = s->points; p < s->points + s->nr_points; p++) {
		if (!p->site)
			continue;
		p->site->before_ticks = s->costs.before[p->routine];
		p->site->after_ticks = s->costs.after[p->routine];
	}
}

bool readers_read(struct copy_session *s)
{
	u32 nr = min_t(u32, READ_ONCE(s->shared->nr_rings), NR_RINGS);
	bool more = false;

	for (u32 i = 0; i < nr; i++) {
		if (__atomic_load_n(&s->shared->rings[i].state,
				    __ATOMIC_ACQUIRE) != RING_LIVE)
			continue;
		apply_costs(s);
		more |= read_ring(reader_of(i));
	}
	return more;
}

s64 readers_most_spent(void)
{
	s64 most = 0;

	for (u32 i = 0; i < NR_RINGS; i++) {
		if (!rings.readers[i])
			continue;
		most = max(most, rings.readers[i]->spent_ticks);
		rings.readers[i]->spent_ticks = 0;
	}
	return most;
}

/* Setting up */

static void add_points(struct copy_session *s, const struct program *p,
		       u32 body)
{
	const struct original *original = &p->originals.items[body];
	const struct body_use *use = &p->originals.uses[body];
	struct point *point =
		&s->points[original->first_point - s->first_point];

	for (u32 i = 0; i < NR_PASSAGES; i++)
		*point++ = (struct point){
			.routine = p->image->full_passages ? ROUTINE_FULL :
							     ROUTINE_PASSAGE,
			.passage = i,
			.program = p,
			.use = use,
		};
	for (u32 i = 0; i < use->nr_sites; i++, point++) {
		const struct lt_plan_site *site =
			originals_site(&p->originals, use->sites[i]);
		struct lt_function *fn = &s->targets[use->sites[i].function].fn;

		*point = (struct point){
			.key_offset =
				lt_call_key(fn, site->places->frame_offset),
			.routine = (enum arch_routine)original->stamps[i].kind,
			.passage = NR_PASSAGES,
			.program = p,
			.use = use,
			.site = &fn->sites[use->sites[i].site],
			.place = site->places,
		};
		if (site->places->frame_register == LT_NONE)
			continue;
		point->site->once = site->once && point->site->needs_call;
		if (!(site->flags & LT_SITE_SPECIAL) &&
		    point->routine != ROUTINE_FULL)
			point->tag = point->site->position.tag;
	}
}

/* What threads have logged between two rounds of a drill is of no use. */
void readers_begin(struct copy_session *s)
{
	rings.session = s;
	lt_host.names = &rings.names;
	s->points = xcalloc(s->nr_points, sizeof(*s->points));
	for (u32 i = 0; i < s->nr_programs; i++)
		for (u32 body = 0; body < s->programs[i].originals.nr; body++)
			add_points(s, &s->programs[i], body);
	/* From here on, no thread runs a lap ahead. */
	__atomic_store_n(&s->shared->reading, 1, __ATOMIC_SEQ_CST);
	for (u32 i = 0; i < min_t(u32, s->shared->nr_rings, NR_RINGS); i++) {
		struct ring *ring = &s->shared->rings[i];

		WRITE_ONCE(ring->tail, READ_ONCE(ring->head));
		count_skipped(reader_of(i), false);
	}
}

void readers_end(void)
{
	for (u32 i = 0; i < NR_RINGS; i++)
		free(rings.readers[i]);
	memset(&rings, 0, sizeof(rings));
}
