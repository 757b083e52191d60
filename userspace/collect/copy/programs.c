// SPDX-License-Identifier: GPL-2.0-only
/* The copy engine in programs, as a collector: a session's life, and its results. */

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collect/copy/programs.h"
#include "collect/names.h"
#include "collect/preload.h"
#include "util/child.h"

#define CLOCK_WATCH_US 10000
#define POLL_NS 10000000
#define LOOK_NS (SECOND_NS / LT_LOOKS_PER_SECOND)

/* The command's environment names the memory, so each round of a drill uses the same. */
static struct {
	struct copies *shared;
	u32 generation;
	u32 next_point;
	u32 image_bytes;
	u64 clock_mult;
	bool clock_is_steady;
} engine = { .next_point = FIRST_POINT };

static int open_engine(void)
{
	struct buffer_instant start, end;
	int fd;

	if (engine.shared)
		return 0;
	engine.shared =
		preload_share(COPIES_VARIABLE, sizeof(*engine.shared), &fd);
	if (!engine.shared)
		return -1;
	memcpy(engine.shared->magic, COPIES_MAGIC,
	       sizeof(engine.shared->magic));
	engine.shared->version = COPIES_VERSION;
	hold_for_life(&engine.shared->reader);
	engine.clock_is_steady = buffer_counter_is_steady();
	start = buffer_now(BUFFER_CLOCK_COUNTER);
	usleep(CLOCK_WATCH_US);
	end = buffer_now(BUFFER_CLOCK_COUNTER);
	engine.clock_mult = ((u64)(end.monotonic_ns - start.monotonic_ns)
			     << LT_CLOCK_SHIFT) /
			    max(end.ticks - start.ticks, 1);
	return 0;
}

/* Each thread installs the first @nr programs at its next stamp, and drops the others. */
static void publish(struct copy_session *s, u32 nr)
{
	struct copies *shared = s->shared;

	__atomic_store_n(&shared->generation, ++engine.generation,
			 __ATOMIC_SEQ_CST);
	for (u32 i = 0; i < nr; i++) {
		const struct copy_image *image = s->programs[i].image;

		memcpy(shared->image_bytes + engine.image_bytes, image,
		       image->bytes);
		shared->images[i] = engine.image_bytes;
		shared->installs[i] = 0;
		shared->faults[i] = INSTALL_OK;
		engine.image_bytes += (image->bytes + BUFFER_ALIGN - 1) &
				      -BUFFER_ALIGN;
	}
	shared->nr_images = nr;
	shared->sample = s->sample;
	__atomic_store_n(&shared->reading, nr, __ATOMIC_SEQ_CST);
	__atomic_store_n(&shared->generation, ++engine.generation,
			 __ATOMIC_SEQ_CST);
	for (u32 i = 0; i < min_t(u32, shared->nr_rings, NR_RINGS); i++)
		WRITE_ONCE(shared->rings[i].limit, 0);
}

static int check_room(const struct copy_session *s)
{
	u64 bytes = engine.image_bytes;

	for (u32 i = 0; i < s->nr_programs; i++)
		bytes += s->programs[i].image->bytes + BUFFER_ALIGN;
	if (bytes > IMAGE_BYTES || s->first_point + s->nr_points > RING_BYTES)
		return fail(
			"the copies take more than %d MiB or %d stamps; measure fewer functions",
			IMAGE_BYTES >> 20, RING_BYTES);
	return 0;
}

static void set_measuring(struct copy_session *s, bool on)
{
	for (u32 i = 0; i < s->plan.nr_functions; i++) {
		struct copied *t = &s->targets[i];

		if (!t->counts_down &&
		    is_sampled(&s->plan.functions[i], s->sample))
			t->fn.sample = s->sample;
		lt_core_set_state(&t->fn, on, false);
	}
}

/* The thread */

static void lock(struct copy_session *s)
{
	__atomic_add_fetch(&s->wanted, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&s->lock);
	__atomic_sub_fetch(&s->wanted, 1, __ATOMIC_RELAXED);
}

/* Whatever was logged before now is in the results. */
static void catch_up(struct copy_session *s)
{
	if (s->state != LT_STATE_RUNNING)
		return;
	readers_read(s);
	s->stop_ticks = arch_ticks();
}

static void end_session(struct copy_session *s, enum lt_state state)
{
	catch_up(s);
	set_measuring(s, false);
	WRITE_ONCE(s->shared->reading, 0);
	WRITE_ONCE(s->state, state);
}

static void look(struct copy_session *s, unsigned int *permille)
{
	u64 now_ns = monotonic_ns();

	*permille = lt_guard_smooth(*permille,
				    1000 *
					    ticks_to_ns(readers_most_spent(),
							lt_scale.mult) /
					    (now_ns - s->guard.look_ns));
	if (!lt_guard_judge(&s->guard, *permille, now_ns))
		return;
	if (lt_guard_raise_sample(&s->guard, &s->sample)) {
		WRITE_ONCE(s->shared->sample, s->sample);
		set_measuring(s, true);
		*permille = 0;
		return;
	}
	s->guard.cpu = sched_getcpu();
	end_session(s, LT_STATE_OVERLOADED);
	publish(s, 0);
}

static void *watch(void *session)
{
	static const struct timespec poll = { .tv_nsec = POLL_NS };
	struct copy_session *s = session;
	unsigned int permille = 0;
	bool more;

	/* Then it takes no CPU from the command when it wakes, which would count for a line. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH,
			      &(struct sched_param){});
	while (READ_ONCE(s->state) == LT_STATE_RUNNING) {
		pthread_mutex_lock(&s->lock);
		more = s->state == LT_STATE_RUNNING && readers_read(s);
		if (s->state == LT_STATE_RUNNING &&
		    monotonic_ns() - s->guard.look_ns >= LOOK_NS)
			look(s, &permille);
		pthread_mutex_unlock(&s->lock);
		while (READ_ONCE(s->wanted))
			sched_yield();
		if (more)
			continue;
		__atomic_store_n(&s->shared->sleeping, 1, __ATOMIC_SEQ_CST);
		syscall(SYS_futex, &s->shared->sleeping, FUTEX_WAIT, 1, &poll,
			NULL, 0);
		WRITE_ONCE(s->shared->sleeping, 0);
	}
	return NULL;
}

/* A session */

static int check_settings(const struct collect_settings *settings)
{
	const struct lt_control_filter *filter = &settings->filter;
	const char *option = filter->nr_pids  ? "-p" :
			     filter->nr_comms ? "--comm" :
			     *filter->cpus    ? "-C" :
			     *filter->cgroup  ? "-G" :
			     settings->stacks ? "--stacks" :
			     settings->pauses ? "--on-overload pause" :
						NULL;

	if (option)
		return fail(
			"the copy engine cannot serve %s in a program; --engine=module and --engine=bpf can, as root",
			option);
	if (!settings->has_command)
		return fail(
			"the copy engine measures only a program that record starts: add '-- COMMAND'. --engine=module and --engine=bpf can measure one that runs already, as root");
	return 0;
}

static void add_targets(struct copy_session *s)
{
	hosting_begin(&s->plan, &s->settings, &readers_host_ops,
		      engine.clock_mult);
	for (struct copied *t = s->targets;
	     t < s->targets + s->plan.nr_functions; t++) {
		struct lt_site end = { &t->fn, .flags = LT_SITE_LEAVE,
				       .row = LT_NONE };

		hosting_add(&t->fn);
		t->departure = t->tail = t->returns[0] = t->returns[1] = end;
		t->tail.flags |= LT_SITE_TAIL;
		t->returns[1].has_result = true;
	}
}

static int arm(struct copy_session *s, u32 *blamed)
{
	struct buffer_instant now;

	s->targets = xcalloc(s->plan.nr_functions, sizeof(*s->targets));
	s->first_point = engine.next_point;
	if (images_open(s, blamed) || images_make(s, blamed) || check_room(s) ||
	    open_engine())
		return -1;
	s->shared = engine.shared;
	add_targets(s);
	if (hosting_make_records())
		return -1;
	engine.next_point += s->nr_points;
	readers_begin(s);
	set_measuring(s, true);
	now = buffer_now(BUFFER_CLOCK_COUNTER);
	s->base_real_ns = buffer_clock_ns(CLOCK_REALTIME);
	s->base_ticks = s->start_ticks = s->stop_ticks = now.ticks;
	s->guard.look_ns = s->guard.calm_ns = now.monotonic_ns;
	s->state = LT_STATE_RUNNING;
	publish(s, s->nr_programs);
	s->has_thread = !thread_start(&s->thread, watch, s);
	return s->has_thread ? 0 : -1;
}

/* The copies stay, since a drill's next round needs a stamp to be noticed. */
static int programs_stop(struct collector *collector)
{
	struct copy_session *s = (struct copy_session *)collector;

	lock(s);
	if (s->state == LT_STATE_RUNNING)
		end_session(s, LT_STATE_STOPPED);
	pthread_mutex_unlock(&s->lock);
	if (s->has_thread)
		pthread_join(s->thread, NULL);
	s->has_thread = false;
	return 0;
}

static void programs_free(struct collector *collector)
{
	struct copy_session *s = (struct copy_session *)collector;

	programs_stop(collector);
	readers_end();
	hosting_end();
	images_close(s);
	plan_release(&s->plan);
	free(s->points);
	free(s->targets);
	free(s);
}

static enum collector_state programs_state(struct collector *collector)
{
	enum lt_state state =
		READ_ONCE(((struct copy_session *)collector)->state);

	if (state == LT_STATE_RUNNING)
		return COLLECTOR_RUNNING;
	return state == LT_STATE_OVERLOADED ? COLLECTOR_OVERLOADED :
					      COLLECTOR_STOPPED;
}

/* The results */

static char *write_results(const struct copy_session *s, size_t *bytes)
{
	struct lt_results r = {
		.state = s->state,
		.started_ns = session_real_ns(s, s->start_ticks),
		.duration_ticks = s->stop_ticks - s->start_ticks,
		.clock_is_cycles = true,
		.unmeasured = BIT(LT_NR_MEASURES) - 1,
		.first_sample = s->settings.sample,
		.sample = s->sample,
	};
	char *results;
	FILE *out = xopen_memstream(&results, bytes);

	if (s->state == LT_STATE_OVERLOADED) {
		r.overload_cpu = s->guard.cpu;
		r.overload_percent = s->guard.percent;
		r.overload_limit = s->guard.limit;
	}
	hosting_write_session(&r, out);
	for (const struct copied *t = s->targets;
	     t < s->targets + s->plan.nr_functions; t++) {
		u32 nr = t->fn.layout.shape.nr_sites;
		__autofree struct lt_site_results *sites =
			xcalloc(nr, sizeof(*sites));

		while (nr--)
			sites[nr].mechanism = LT_BY_STAMP;
		hosting_write_function(&t->fn,
				       &(struct lt_function_results){
					       .noise_ticks = s->costs.noise },
				       sites, s->stop_ticks, out);
	}
	fclose(out);
	return results;
}

static void warn_of_installs(const struct copy_session *s,
			     struct profile_strings *warnings)
{
	static const char *const reasons[NR_INSTALL_FAULTS] = {
		[INSTALL_DIFFERS] =
			"its code there is not the file's, as under a debugger or with uprobes",
		[INSTALL_NO_ROOM] = "no memory was free near it",
		[INSTALL_PROTECTED] = "the process may not change its code",
		[INSTALL_BUSY] =
			"a function's first bytes were in use, and no jump could spare them",
		[INSTALL_SHADOW_STACK] = "the process has a shadow stack",
	};

	for (u32 i = 0; i < s->nr_programs; i++) {
		u32 fault = READ_ONCE(s->shared->faults[i]);

		if (fault && fault < NR_INSTALL_FAULTS)
			profile_strings_addf(
				warnings,
				"A process could not install some copies for %s, so their calls are missing: %s. --engine=module can measure it, as root.",
				s->programs[i].path, reasons[fault]);
		else if (!READ_ONCE(s->shared->installs[i]) &&
			 s->state != LT_STATE_RUNNING)
			profile_strings_addf(
				warnings,
				"No process of the command has loaded %s together with linetimes' library. The copy engine cannot reach a process that is static or set-user-ID, that has lost LD_PRELOAD from its environment, or that ran already; --engine=module and --engine=bpf can, as root.",
				s->programs[i].path);
	}
}

static void add_warnings(const struct copy_session *s,
			 struct profile_strings *warnings, u64 gaps)
{
	warn_of_installs(s, warnings);
	if (READ_ONCE(s->shared->lost_threads))
		profile_strings_addf(
			warnings,
			"More than %d living threads had run measured code. The calls of %u more are missing.",
			NR_RINGS, s->shared->lost_threads);
	if (gaps)
		profile_strings_addf(
			warnings,
			"linetimes did not read the hits for seconds, as when it is stopped, so the command went on without it. Calls that were open then count as missed, and those of that time are missing.");
	if (!engine.clock_is_steady)
		profile_strings_addf(
			warnings,
			"The kernel does not trust this machine's cycle counter, which stamps read. A line in which a thread moved to another CPU may have a wrong time.");
}

static int read_counts(struct copy_session *s, struct counts *counts,
		       bool clearing)
{
	__autofree char *results = NULL;
	size_t bytes;
	u64 gaps;

	lock(s);
	catch_up(s);
	results = write_results(s, &bytes);
	gaps = s->gaps;
	if (clearing) {
		hosting_clear();
		s->start_ticks = s->stop_ticks;
		s->gaps = 0;
	}
	pthread_mutex_unlock(&s->lock);

	memset(counts, 0, sizeof(*counts));
	if (results_parse(counts, results, bytes, NULL))
		return -1;
	add_warnings(s, &counts->measured->warnings, gaps);
	counts->measured->engine = xstrdup("copy");
	profile_set_host(counts->measured);
	return 0;
}

static int programs_read(struct collector *collector, struct counts *counts)
{
	return read_counts((struct copy_session *)collector, counts, false);
}

static int programs_read_and_clear(struct collector *collector,
				   struct counts *counts)
{
	return read_counts((struct copy_session *)collector, counts, true);
}

static int programs_follow(struct collector *collector,
			   struct follower *follower)
{
	struct copy_session *s = (struct copy_session *)collector;
	struct stats_context context = { .clock_mult = engine.clock_mult,
					 .unmeasured = BIT(LT_NR_MEASURES) -
						       1 };
	struct followed taken;

	lock(s);
	catch_up(s);
	taken = hosting_take_followed();
	pthread_mutex_unlock(&s->lock);

	names_open(&context, NULL, NULL, 0, NULL);
	results_hand_on(follower, &s->plan, taken.slots, taken.nr,
			taken.call_bytes, false, &context);
	names_close(&context);
	follower->dropped += taken.dropped;
	return taken.nr;
}

static struct collector *programs_start(const struct plan *plan,
					const struct collect_settings *settings,
					u32 *blamed)
{
	__autofree char *message = NULL;
	struct copy_session *s;

	*blamed = PROFILE_NONE;
	if (check_settings(settings))
		return NULL;
	s = xcalloc(1, sizeof(*s));
	s->collector.ops = &program_copy_collector;
	s->settings = *settings;
	s->sample = settings->sample;
	/* Only the user's own command pays, so no limit applies unless one is given. */
	s->guard.limit = settings->max_overhead ?: 100;
	pthread_mutex_init(&s->lock, NULL);
	if (!plan_duplicate(&s->plan, plan) && !arm(s, blamed))
		return &s->collector;
	message = xstrdup(error_message());
	programs_free(&s->collector);
	fail("%s", message);
	return NULL;
}

const struct collector_ops program_copy_collector = {
	.start = programs_start,
	.state = programs_state,
	.read = programs_read,
	.read_and_clear = programs_read_and_clear,
	.follow = programs_follow,
	.stop = programs_stop,
	.close = programs_free,
};
