// SPDX-License-Identifier: GPL-2.0-only
/* Feeds the programs' events to the core, as the module's handlers would. */

#include "collect/bpf/session.h"
#include "collect/names.h"

#define TASK_BITS 12

static struct replay {
	struct session *session;
	struct traced_task *tasks[BIT(TASK_BITS)];
	struct traced_task nobody;
	u32 nr_tasks;
	bool *losing; /* for each CPU: its ring is full */
	u64 dropped_seen; /* from the ring buffer */

	/* Of the event that is being replayed: */
	u32 cpu;
	const struct full_event *full; /* or NULL */
	const struct probe *probe;
	const struct capture *captures;
	const u64 *callers;
	u32 nr_captures, nr_callers;
} replay;

static const u8 words[LT_NR_REGISTERS] = WORDS_OF_REGISTERS;

void replay_init(struct session *s)
{
	replay = (struct replay){ .session = s };
	replay.losing = xcalloc(s->programs.nr_cpus, sizeof(bool));
	lt_host.task = &replay.nobody;
	lt_host.spent_ticks = s->spent_ns;
}

/* Tasks */

static struct traced_task *find_task(u64 address, bool create)
{
	struct traced_task **bucket =
				   &replay.tasks[hash_long(address, TASK_BITS)],
			   *task;

	for (task = *bucket; task; task = task->next)
		if (task->address == address)
			return task;
	if (!create)
		return NULL;
	task = xcalloc(1, sizeof(*task));
	task->address = address;
	task->next = *bucket;
	replay.nr_tasks++;
	return *bucket = task;
}

static void forget_idle_tasks(void)
{
	lt_host.task = &replay.nobody;
	for (u32 i = 0; i < ARRAY_SIZE(replay.tasks); i++) {
		struct traced_task **link = &replay.tasks[i], *task;

		while ((task = *link)) {
			if (task->top) {
				link = &task->next;
				continue;
			}
			*link = task->next;
			free(task);
			replay.nr_tasks--;
		}
	}
}

void replay_uninit(void)
{
	for (u32 i = 0; i < ARRAY_SIZE(replay.tasks); i++)
		for (struct traced_task *task = replay.tasks[i]; task;
		     task = task->next)
			task->top = NULL;
	forget_idle_tasks();
	free(replay.losing);
	replay = (struct replay){};
}

void replay_drop_calls(enum lt_counter counter)
{
	for (u32 i = 0; i < ARRAY_SIZE(replay.tasks); i++)
		for (lt_host.task = replay.tasks[i]; lt_host.task;
		     lt_host.task = lt_host.task->next)
			hosting_drop_calls(NULL, counter);
	forget_idle_tasks();
}

/* The rest of host.h */

static bool cpu_is_among(const char *list, u32 cpu)
{
	char *end;

	for (; *list; list = end + !!*end) {
		u32 first = strtoul(list, &end, 10);
		u32 last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}

/* A call in an interrupt does not belong to the task that was interrupted. */
static bool accepts(void)
{
	const struct lt_control_filter *filter =
		&replay.session->settings.filter;
	const struct full_event *full = replay.full;
	bool pid = !filter->nr_pids, comm = !filter->nr_comms;

	if (*filter->cpus && !cpu_is_among(filter->cpus, replay.cpu))
		return false;
	if (pid && comm && !filter->own && !*filter->cgroup)
		return true;
	for (u32 i = 0; i < filter->nr_pids; i++)
		pid |= (u32)filter->pids[i] == full->task.pid;
	for (u32 i = 0; i < filter->nr_comms; i++)
		comm |= !strncmp(filter->comms[i], full->task.comm,
				 LT_COMM_SIZE);
	return !full->context && pid && comm &&
	       (!filter->own || full->is_own) &&
	       (!*filter->cgroup || full->in_cgroup);
}

static u64 read_register(u16 reg)
{
	return replay.full->words[words[reg]];
}

static bool read_capture(const struct capture *c, void *to, u64 address,
			 unsigned int size, bool inside)
{
	u32 nr = min_t(u32, c->nr_pointers, MAX_LINKS - 1);
	u64 offset = address - c->links[nr].address;

	for (u32 i = 0; i < nr; i++)
		if (c->links[i].address == address && size <= sizeof(u64))
			return memcpy(to, &c->links[i].pointer, size);
	return (inside || !offset) && offset < c->last_bytes &&
	       size <= c->last_bytes - offset &&
	       memcpy(to, c->last + offset, size);
}

/*
 * Only what the programs have captured can be read. A string's capture is good only up
 * to its NUL, so one that starts at @address comes first.
 */
static bool read_memory(const struct lt_function *fn, void *to, u64 address,
			unsigned int size)
{
	/* In an interrupt, that would be the memory of whichever task was running. */
	if (lt_host.task->context && !IS_KERNEL_ADDRESS(address))
		return false;
	for (int inside = 0; inside < 2; inside++)
		for (u32 i = 0; i < replay.nr_captures; i++)
			if (read_capture(&replay.captures[i], to, address, size,
					 inside))
				return true;
	return false;
}

static bool read_argument(const struct lt_hit *hit, unsigned int value,
			  u64 *start)
{
	return hosting_argument(hit->site,
				replay.probe->place -
					replay.probe->plan->places,
				value, read_register, start);
}

/* Where @address is in the file of the running probe; or 0. */
static u64 file_offset(u64 address)
{
	u64 offset = address - replay.full->ip + replay.probe->point->address;

	return address && offset < target_of(replay.probe->site->fn)
					       ->file_bytes ?
		       offset :
		       0;
}

static u64 user_return(const struct lt_function *fn, u64 frame)
{
	u64 address = 0;

	read_memory(fn, &address, frame - sizeof(address), sizeof(address));
	return file_offset(address);
}

static void describe_slow(struct lt_slow_call *slow, const struct lt_call *call,
			  const struct lt_site *site)
{
	slow->kept_ns = lt_host.now + replay.session->real_offset_ns;
	slow->cpu = replay.cpu;
	slow->depth = 0;
	if (site && call->fn->in_program)
		slow->stack[slow->depth++] = user_return(call->fn, call->frame);
	if (site != call->fn->return_site)
		return;
	/* Before Linux 5.15 a return probe hides the callers. */
	for (u32 i = 0;
	     i < replay.nr_callers && !traces_is_trampoline(replay.callers[i]);
	     i++)
		slow->stack[slow->depth++] = traces_name(replay.callers[i]);
	if (!slow->depth)
		slow->stack[slow->depth++] =
			traces_name(call->host.return_address);
}

const struct lt_host_ops replay_host_ops = {
	.accepts = accepts,
	.argument = read_argument,
	.read = read_memory,
	.describe_slow = describe_slow,
};

/* The tables of names and stacks only grow, so the calls are named without the lock. */
int replay_follow(struct follower *follower, struct session *s)
{
	struct stats_context context = { .clock_mult = BIT(LT_CLOCK_SHIFT),
					 .unmeasured = UNMEASURED };
	struct followed taken;
	const char *names;
	size_t name_bytes;

	pthread_mutex_lock(&s->lock);
	if (s->state == LT_STATE_RUNNING)
		replay_events(s);
	taken = hosting_take_followed();
	names = traces_names(&name_bytes);
	pthread_mutex_unlock(&s->lock);

	if (taken.nr) {
		names_open(&context, s->settings.stacks ? traces_table() : NULL,
			   names, name_bytes, s->namer);
		results_hand_on(follower, &s->plan, taken.slots, taken.nr,
				taken.call_bytes, s->settings.stacks, &context);
		names_close(&context);
	}
	follower->dropped += taken.dropped;
	return taken.nr;
}

/* Hits */

static bool began_at_entry(const struct lt_call *call)
{
	return call->fn->sites[lt_tag_site(call->start.tag)].flags &
	       LT_SITE_ENTRY;
}

/* A call is open in or below the frame of a new one, so its return was lost. */
static void drop_stale_calls(const struct lt_function *fn, u64 frame)
{
	struct lt_call *kept = lt_host_top();

	while (kept && !kept->fn->in_program &&
	       lt_host_is_running(&kept->host) &&
	       frame - kept->frame < KERNEL_STACK_BYTES &&
	       (kept->frame != frame ||
		(kept->fn == fn && !kept->extra.handoff)))
		kept = kept->parent;
	hosting_drop_calls(kept, LT_COUNT_MISSED);
}

static void describe_hit(const struct probe *probe, struct lt_hit *hit)
{
	const struct lt_function *fn = probe->site->fn;
	const struct target *t = target_of(fn);
	const struct lt_plan_place *at = probe->place;
	u64 callee = at->watch_register == LT_NONE ?
			     0 :
			     read_register(at->watch_register),
	    back;

	if (at->load &&
	    !read_memory(fn, &callee, callee + at->load_offset, sizeof(callee)))
		callee = 0;
	/* The results have the numbers of names, or offsets. 0 would be no callee at all. */
	if (callee)
		hit->callee =
			(fn->in_program ? file_offset(callee) : traces_name(callee)) ?:
				UNNAMED_CALLEE;
	if (!fn->in_program || !(probe->site->flags & LT_SITE_TAIL))
		return;
	back = user_return(fn, hit->frame);
	for (const struct probe *p = t->probes;
	     p < t->probes + t->plan->nr_sites; p++)
		if (p->point && p->point->address == back &&
		    p->site->flags & LT_SITE_BACK)
			hit->returns_to_site = !p->dropped;
}

static void replay_probe(const struct probe *probe, const struct event *event)
{
	struct lt_hit hit = { .site = probe->site, .ticks = lt_host.now };
	const struct full_event *full = replay.full;
	const struct lt_plan_place *at = probe->place;
	const struct lt_function *fn = probe->site->fn;
	bool started;

	replay.probe = probe;
	if (at->frame_register != LT_NONE)
		hit.frame =
			at->frame_offset +
			(full ? read_register(at->frame_register) :
				event->sp + (at->frame_register ==
							     LT_STACK_REGISTER ?
						     0 :
						     event->bp_from_sp));
	/* A program picks its own registers, and could name a kernel call's frame. */
	if (probe->dropped ||
	    (fn->in_program && IS_KERNEL_ADDRESS(hit.frame))) {
		lt_host_spend(lt_site_cost(hit.site));
		return;
	}
	if (lt_host_top() && !fn->in_program &&
	    probe->site->flags & LT_SITE_ENTRY)
		drop_stale_calls(fn, hit.frame);
	if (probe->site->flags == LT_SITE_ENTRY && !fn->in_program &&
	    !fn->values &&
	    (probe->site->row != LT_NONE || !fn->layout.shape.nr_rows)) {
		started = !lt_core_enter(probe->site, hit.frame);
	} else {
		if (full)
			describe_hit(probe, &hit);
		started = lt_core_hit(&hit) && full && lt_host_top();
	}
	if (started) {
		lt_host_top()->host.return_address = full->return_address;
		lt_host_top()->host.bias = full->ip - probe->point->address;
	}
}

/* The program's time after it first read the clock is taken off, or comes before a call. */
static void replay_full(const struct full_event *full)
{
	const struct session *s = replay.session;
	const struct point *point =
		&s->points[min(full->event.point, s->nr_points)];
	bool enters = point->nr_probes &&
		      point->probes[0]->site->flags & LT_SITE_ENTRY;

	replay.full = full;
	replay.captures = (const void *)(full + 1);
	replay.nr_captures = full->nr_captures;
	lt_host.names = (const void *)&full->task;
	lt_host.result = full->words[WORD_AX];
	lt_host.task->context = full->context;
	if (enters) {
		lt_core_waste(full->end_ns - full->event.ns);
		lt_host.now = full->end_ns;
	}
	for (u32 i = 0; i < point->nr_probes; i++)
		replay_probe(point->probes[i], &full->event);
	if (!enters)
		lt_core_waste(full->end_ns - full->event.ns);
	replay.full = NULL;
	replay.nr_captures = 0;
}

/* The newest call that a return probe in @frame can end; or NULL. */
static struct lt_call *returning_call(u64 frame)
{
	struct lt_call *call = lt_host_top();

	while (call &&
	       !((call->frame == frame || call->extra.entry_frame == frame) &&
		 (began_at_entry(call) || call->extra.nr_parts)))
		call = call->parent;
	return call;
}

static const struct point *start_of(const struct lt_call *call)
{
	return target_of(call->fn)->probes[lt_tag_site(call->start.tag)].point;
}

/* Every call returns through here, also one that has no record. */
static void replay_return(const struct return_event *event)
{
	struct lt_call *call = returning_call(event->event.sp);
	const struct point *start = call ? start_of(call) : NULL;

	replay.captures = (const void *)(event + 1);
	replay.nr_captures = event->nr_captures;
	replay.callers = (const void *)event + EVENT_BYTES(&event->event) -
			 MAX_CALLERS * sizeof(u64);
	replay.nr_callers = event->nr_callers;
	lt_host.result = event->result;
	if (!call)
		lt_core_waste(replay.session->costs->return_after);
	/* Functions that share an entry share its return. */
	for (u32 i = 0; call && i < start->nr_probes && start_of(call) == start;
	     i++) {
		lt_core_leave(call->fn, event->event.sp, lt_host.now, NULL);
		call = start->nr_probes > 1 ? returning_call(event->event.sp) :
					      NULL;
	}
	if (event->extra_ns)
		lt_core_waste(event->extra_ns);
	replay.nr_captures = 0;
}

/* Waits */

static void replay_leaving(struct traced_task *task, const struct event *event)
{
	if (event->untracked)
		hosting_drop_calls(NULL, LT_COUNT_MISSED);
	task->off_ns = event->ns;
	task->woken_ns = event->preempted ? event->ns : 0;
	task->waker = 0;
	task->waker_pid = 0;
	if (task->top && replay.session->settings.stacks)
		traces_wait_begins(task->top, (const void *)event);
}

/* A task that nobody has woken was runnable all the time. */
static void replay_arrival(struct traced_task *task, u64 now)
{
	if (replay.losing[replay.cpu] || !task->off_ns)
		hosting_drop_calls(NULL, LT_COUNT_MISSED);
	task->woken_ns = min(task->woken_ns ?: task->off_ns, now);
	if (task->top) {
		lt_call_charge(task->top, LT_SUM_SLEEP,
			       task->woken_ns - task->off_ns);
		lt_call_charge(task->top, LT_SUM_RUNQ, now - task->woken_ns);
	}
	if (task->top && replay.session->settings.stacks)
		traces_wait_ends(task, now);
	task->off_ns = 0;
}

/* A sample that a hard interrupt has held up does not stand for that time. */
static void replay_interrupt(struct traced_task *task,
			     const struct event *event)
{
	bool hard = event->changed == IN_HARD_IRQ,
	     ends = !(event->context & event->changed);

	lt_call_interrupt(task->top, hard ? LT_SUM_IRQ : LT_SUM_SOFTIRQ, ends,
			  event->ns);
	if (!hard)
		return;
	if (ends && task->irq_began_ns)
		task->irq_ns += event->ns - task->irq_began_ns;
	task->irq_began_ns = ends ? 0 : event->ns;
}

static void replay_task(struct traced_task *task, const struct event *event)
{
	const struct trace_event *trace = (const void *)event;

	switch (EVENT_KIND(event)) {
	case EVENT_LEAVES:
		replay_leaving(task, event);
		break;
	case EVENT_WAKING:
		if (task->off_ns && !task->woken_ns) {
			task->waker = traces_waker(trace);
			task->waker_pid = event->context ? 0 : trace->task.pid;
		}
		break;
	case EVENT_WOKEN:
		task->woken_ns = task->woken_ns ?: event->ns;
		break;
	case EVENT_ARRIVES:
		replay_arrival(task, event->ns);
		break;
	case EVENT_SAMPLE:
		traces_sample(task->top, trace,
			      SAMPLE_NS * event->periods - task->irq_ns);
		task->irq_ns = 0;
		break;
	case EVENT_INTERRUPT:
		replay_interrupt(task, event);
		break;
	case EVENT_EXEC:
		lt_core_end_calls(LT_END_PROGRAM);
		break;
	case EVENT_EXIT:
		lt_core_end_calls(LT_END_TASK);
		break;
	}
}

static void switch_to(u32 cpu)
{
	replay.cpu = cpu;
	lt_host.spent_ticks = &replay.session->spent_ns[cpu];
}

/* An event from the ring buffer. One of a hook costs about as much as a hit. */
static void replay_shared(const struct event *event)
{
	struct session *s = replay.session;
	bool is_hit = EVENT_KIND(event) == EVENT_FULL;
	struct traced_task *task = find_task(event->task, is_hit);

	switch_to(event->cpu % s->programs.nr_cpus);
	lt_host.now = event->ns;
	lt_host.task = task ?: &replay.nobody;
	if (is_hit) {
		replay_full((const void *)event);
		return;
	}
	lt_host_spend(s->costs->of[KIND_FTRACE].after);
	if (task && EVENT_KIND(event) == EVENT_INTERRUPT)
		task->context = event->context;
	if (task && task->top)
		replay_task(task, event);
}

/* Any event of a CPU's ring but the usual hit. */
static noinline void replay_other(const struct event *event,
				  const struct point *point)
{
	lt_host.now = event->ns;
	if (EVENT_IS_HIT(event)) {
		for (u32 i = 0; point && i < point->nr_probes; i++)
			replay_probe(point->probes[i], event);
	} else if (EVENT_KIND(event) == EVENT_FULL) {
		replay_full((const void *)event);
	} else if (EVENT_KIND(event) == EVENT_RETURN) {
		replay_return((const void *)event);
	} else {
		replay.losing[replay.cpu] = EVENT_KIND(event) == EVENT_LOSING;
		replay.session->hits--;
		hosting_drop_calls(NULL, LT_COUNT_MISSED);
	}
}

static const void *replay_some(const void *at, const void *end, u64 until_ns,
			       u32 cpu, void *session)
{
	struct session *s = session;
	const struct event *event = at;
	u64 nr = 0;

	if (cpu == UINT32_MAX) {
		replay_shared(event);
		return end;
	}
	switch_to(cpu);
	do {
		const struct point *point = NULL;
		struct lt_call *call = NULL;

		nr++;
		if (unlikely(event->task != lt_host.task->address))
			lt_host.task = find_task(event->task, true);
		if (likely(EVENT_IS_HIT(event)))
			point = *points_slot(s, event->what);
		if (likely(point && point->tag))
			call = lt_core_quick_call(
				event->sp +
				(event->bp_from_sp & point->bp_mask) +
				point->key_offset);
		if (likely(call)) {
			lt_log_push(call, point->tag, event->ns);
			event++;
		} else {
			replay_other(event, point);
			event = (const void *)event + EVENT_BYTES(event);
		}
	} while ((const void *)event < end && event->ns <= until_ns);
	s->hits += nr;
	return event;
}

/* The programs take the callers of a call that may turn out to be among the slowest. */
static void tell_floors(struct session *s)
{
	for (struct point *p = s->points; p < s->points + s->nr_points; p++) {
		struct point_setup *setup = &s->programs.setups[p->number];
		u64 dropped = READ_ONCE(setup->dropped), slow_ns = S64_MAX;

		for (u32 i = 0; p->full && i < p->nr_probes; i++) {
			const struct lt_site *site = p->probes[i]->site;
			struct lt_stats *stats = site->fn->host.stats;
			s64 floor =
				site->fn->follows ?
					0 :
					max_t(s64, stats->slow_floor_ticks, 0);

			if (site->fn->measuring &&
			    site->flags & (LT_SITE_ENTRY | LT_SITE_ENTER))
				stats->counters[LT_COUNT_MISSED] +=
					dropped - p->dropped_seen;
			if (!(site->flags & LT_SITE_ENTRY))
				continue;
			/* That floor has the probes' cost taken off, and the programs' times do not. */
			if (floor)
				floor += stats->whole.sum_ticks[LT_SUM_COST] /
					 max_t(u64, lt_row_hits(&stats->whole),
					       1);
			slow_ns =
				min_t(u64, slow_ns,
				      max(floor, site->fn->slower_than_ticks));
		}
		WRITE_ONCE(setup->slow_ns, slow_ns);
		p->dropped_seen = dropped;
	}
}

u64 replay_events(struct session *s)
{
	u64 dropped = READ_ONCE(s->programs.shared->dropped), ns;

	/* It is not known whose events those were. */
	if (dropped != replay.dropped_seen)
		replay_drop_calls(LT_COUNT_MISSED);
	ns = stream_read(&s->programs, replay_some, s);
	if (dropped != replay.dropped_seen)
		replay_drop_calls(LT_COUNT_MISSED);
	replay.dropped_seen = dropped;
	if (replay.nr_tasks > s->settings.maxactive + BIT(TASK_BITS))
		forget_idle_tasks();
	tell_floors(s);
	return ns;
}
