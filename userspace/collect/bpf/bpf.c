// SPDX-License-Identifier: GPL-2.0-only
/* The BPF engine as a collector: a session's life, and its results. */

#include <sys/stat.h>
#include <unistd.h>

#include "collect/bpf/session.h"
#include "collect/module/policy.h"
#include "collect/objects.h"
#include "collect/stuck.h"
#include "util/progress.h"

static void create_probes(struct target *t)
{
	const struct plan_function *plan = t->plan;

	t->probes = xcalloc(plan->nr_sites, sizeof(*t->probes));
	t->bases = xcalloc(plan->nr_codes, sizeof(*t->bases));
	for (u32 i = 0; i < plan->nr_sites; i++)
		t->probes[i] = (struct probe){ .site = &t->fn.sites[i],
					       .plan = &plan->sites[i],
					       .place = plan->sites[i].places };
}

static int open_target(struct session *s, struct target *t)
{
	struct stat st;

	if (!t->plan->in_program)
		return objects_check_kernel(t->plan) ?:
			       objects_check_patches(t->plan);
	if (!s->settings.filter.nr_pids && !s->settings.has_command)
		return fail(
			"%s: with BPF, a program needs -p PID or a command, since probes for the whole system would also reach processes that only read its file. --engine=module has no such limit",
			t->plan->name);
	t->fd = objects_open_program(t->plan, s->settings.filter.pids[0]);
	if (t->fd < 0)
		return -1;
	t->file_bytes = fstat(t->fd, &st) ? 0 : st.st_size;
	return 0;
}

static int create_targets(struct session *s, u32 *blamed)
{
	hosting_begin(&s->plan, &s->settings, &replay_host_ops,
		      BIT(LT_CLOCK_SHIFT));
	session_for_each(t, s) {
		hosting_add(&t->fn);
		t->plan = &s->plan.functions[t->fn.index];
		t->fd = -1;
		create_probes(t);
		s->has_program |= t->plan->in_program;
	}
	session_for_each(t, s) {
		*blamed = t->fn.index;
		if (open_target(s, t))
			return -1;
	}
	*blamed = PROFILE_NONE;
	if (subjects_check(&s->settings.filter))
		return -1;
	return s->has_program ? subjects_check_tracers(&s->settings.filter) : 0;
}

static u64 read_variable(const struct ksyms *ksyms, const char *name,
			 u64 otherwise)
{
	const struct ksym *symbol = ksyms_find(ksyms, "kernel", name);
	u64 value;

	return symbol && lt_read_code(&value, symbol->address, sizeof(value)) ?
		       value :
		       otherwise;
}

/* Reading them takes a second, and each address that is probed is checked anyway. */
static int find_symbols(struct session *s)
{
	static struct ksyms ksyms;
	struct shared *shared = s->programs.shared;

	plan_for_each(fn, &s->plan) {
		if (!ksyms.nr ||
		    (!fn->in_program &&
		     !ksyms_find(&ksyms, fn->object, fn->codes->anchor))) {
			ksyms_release(&ksyms);
			if (!fn->in_program || s->settings.stacks)
				ksyms_read(&ksyms);
		}
		if (!ksyms.nr && !fn->in_program)
			return fail(
				"/proc/kallsyms shows no addresses: that takes root, and kernel.kptr_restrict below 2");
	}
	s->ksyms = &ksyms;
	shared->vmalloc_start = read_variable(&ksyms, VMALLOC_START_SYMBOL,
					      FIXED_VMALLOC_START);
	shared->vmalloc_end =
		read_variable(&ksyms, VMALLOC_END_SYMBOL, FIXED_VMALLOC_END);
	/* Without CONFIG_KALLSYMS_ALL, it is not known whether that range has moved. */
	if (!ksyms_find(&ksyms, "kernel", "init_task")) {
		shared->vmalloc_start = 0;
		shared->vmalloc_end = LT_FIRST_CODE_ADDRESS;
	}
	return 0;
}

static int load_programs(struct session *s)
{
	const struct lt_control_filter *filter = &s->settings.filter;

	s->programs.settings =
		(struct settings){ .tool_pid = getpid(),
				   .stacks = s->settings.stacks,
				   .by_cgroup = !!*filter->cgroup,
				   .by_own = filter->own || only_command(s) };
	points_count_chains(&s->plan, &s->programs.settings);
	return programs_load(&s->programs,
			     plan_count_sites(&s->plan) + NR_CALIBRATION_POINTS,
			     filter->cgroup_fd);
}

/* The programs are loaded first: without the right to that, nothing else is touched. */
static int arm(struct session *s, u32 *blamed)
{
	if (create_targets(s, blamed) || load_programs(s) || tracefs_find() ||
	    find_symbols(s))
		return -1;
	tracefs_clean();
	stuck_find(&s->plan, &s->settings.filter);
	results_announce(&s->plan);
	if (only_command(s))
		progress_say(
			"with BPF, only the command and its descendants are probed; one that maps the program to read it, as git and ld do, sees the breakpoints");
	s->spent_ns = xcalloc(s->programs.nr_cpus, sizeof(*s->spent_ns));
	traces_init(s);
	replay_init(s);
	if (hosting_make_records() || costs_measure(s) ||
	    points_define(s, blamed) || watch_attach(s))
		return -1;
	watch_measure(s, true);
	s->start_ns = s->stop_ns;
	s->cleared_lost = s->lost_events;
	s->state = LT_STATE_RUNNING;
	return watch_start(s);
}

static int bpf_stop(struct collector *collector)
{
	struct session *s = (struct session *)collector;

	progress_show("taking the probes out");
	watch_stop(s);
	points_remove(s);
	progress_clear();
	return 0;
}

static void bpf_close(struct collector *collector)
{
	struct session *s = (struct session *)collector;

	bpf_stop(collector);
	replay_uninit();
	hosting_end();
	traces_uninit();
	programs_close(&s->programs);
	for (u32 i = 0; i < s->nr_points; i++)
		free(s->points[i].probes);
	session_for_each(t, s) {
		free(t->probes);
		free(t->bases);
		free(t->patch);
		if (t->plan && t->fd >= 0)
			close(t->fd);
	}
	free(s->points);
	free(s->by_what);
	free(s->spent_ns);
	free(s->gaps.gaps);
	frame_namer_destroy(s->namer);
	plan_release(&s->plan);
	free(s);
}

static struct collector *bpf_start(const struct plan *plan,
				   const struct collect_settings *settings,
				   u32 *blamed)
{
	struct session *s = xcalloc(1, sizeof(*s));
	__autofree char *message = NULL;

	s->collector.ops = &bpf_collector;
	s->settings = *settings;
	s->settings.maxactive = settings->maxactive ?: LT_DEFAULT_ACTIVE;
	s->guard.limit = settings->max_overhead ?: LT_DEFAULT_OVERHEAD;
	s->guard.pauses = settings->pauses;
	s->wake_fd = -1;
	s->namer = frame_namer_create(settings->debug_files.paths,
				      settings->debug_files.nr);
	pthread_mutex_init(&s->lock, NULL);
	*blamed = PROFILE_NONE;
	if (!plan_duplicate(&s->plan, plan) && !arm(s, blamed))
		return &s->collector;
	message = xstrdup(error_message());
	bpf_close(&s->collector);
	fail("%s", message);
	return NULL;
}

static void bpf_adopt(void *collector, pid_t pid)
{
	struct session *s = collector;

	pthread_mutex_lock(&s->lock);
	if (s->attached)
		subjects_adopt(s, pid);
	pthread_mutex_unlock(&s->lock);
}

static enum collector_state bpf_state(struct collector *collector)
{
	struct session *s = (struct session *)collector;
	enum lt_state state = READ_ONCE(s->state);
	bool blind = true;

	if (state != LT_STATE_RUNNING)
		return state == LT_STATE_OVERLOADED ? COLLECTOR_OVERLOADED :
						      COLLECTOR_STOPPED;
	session_for_each(t, s)
		blind &= READ_ONCE(t->gone);
	if (blind)
		return COLLECTOR_BLIND;
	return READ_ONCE(s->paused) ? COLLECTOR_PAUSED : COLLECTOR_RUNNING;
}

/* The results, as kmod/control.h lays them out */

static void write_session(const struct session *s, FILE *out)
{
	struct lt_results r = {
		.state = s->state,
		.started_ns = s->start_ns + s->real_offset_ns,
		.duration_ticks = s->stop_ns - s->start_ns,
		.kprobes_off = s->kprobes_off,
		.ftrace_off = s->ftrace_off,
		.unmeasured = UNMEASURED,
	};

	if (s->state == LT_STATE_OVERLOADED) {
		r.overload_cpu = s->guard.cpu;
		r.overload_percent = s->guard.percent;
		r.overload_limit = s->guard.limit;
	}
	hosting_write_session(&r, out);
}

static enum lt_mechanism mechanism_of(const struct probe *probe)
{
	if (!probe->point || probe->dropped)
		return probe->dropped ? LT_DROPPED : LT_REFUSED;
	if (probe->point->program)
		return LT_BY_UPROBE;
	if (probe->point->kind == KIND_FTRACE)
		return LT_BY_FTRACE;
	return probe->point->kind == KIND_JUMP ? LT_BY_JUMP : LT_BY_TRAP;
}

static void write_function(const struct session *s, const struct target *t,
			   FILE *out)
{
	__autofree struct lt_site_results *sites =
		xcalloc(t->plan->nr_sites, sizeof(*sites));
	struct lt_function_results r = {
		.noise_ticks = t->fn.in_program ? s->costs->user_noise :
						  s->costs->noise,
		.gone = t->gone,
	};

	snprintf(r.patch, sizeof(r.patch), "%s", t->patch ?: "");
	for (u32 i = 0; i < t->plan->nr_sites; i++) {
		const struct probe *p = &t->probes[i];

		sites[i] =
			(struct lt_site_results){ mechanism_of(p),
						  p->point && p->point->changed,
						  -p->error };
	}
	hosting_write_function(&t->fn, &r, sites, s->stop_ns, out);
}

static char *write_results(struct session *s, size_t *bytes)
{
	size_t name_bytes;
	const char *names = traces_names(&name_bytes);
	char *results;
	FILE *out = xopen_memstream(&results, bytes);

	write_session(s, out);
	session_for_each(t, s)
		write_function(s, t, out);
	if (s->settings.stacks)
		fwrite(traces_table(), sizeof(struct lt_stack_table), 1, out);
	fwrite(names, 1, name_bytes, out);
	fclose(out);
	return results;
}

/* A call that is in flight counts in the next results, and a gap goes on in them. */
static void clear(struct session *s)
{
	hosting_clear();
	if (s->paused)
		*s->gaps.gaps = (struct profile_gap){
			.start_ns = s->gaps.gaps[s->gaps.nr_gaps - 1].end_ns,
			.end_ns = s->gaps.gaps[s->gaps.nr_gaps - 1].end_ns
		};
	s->gaps.nr_gaps = s->paused;
	s->start_ns = s->stop_ns;
	s->cleared_unseen = s->unseen_hits;
	s->cleared_lost = s->lost_events;
	s->kprobes_off = s->ftrace_off = false;
}

static int read_counts(struct session *s, struct counts *counts, bool clearing)
{
	__autofree struct profile_gap *gaps = NULL;
	__autofree char *results = NULL;
	const char *ended_because;
	u64 unseen, lost;
	size_t bytes;
	u32 nr_gaps = 0;

	pthread_mutex_lock(&s->lock);
	if (s->state == LT_STATE_RUNNING)
		watch_read(s);
	watch_update_gap(s);
	results = write_results(s, &bytes);
	for (u32 i = 0; i < s->gaps.nr_gaps; i++)
		*array_add(gaps, nr_gaps) = s->gaps.gaps[i];
	unseen = s->unseen_hits - s->cleared_unseen;
	lost = s->lost_events - s->cleared_lost;
	ended_because = s->ended_because;
	if (clearing)
		clear(s);
	pthread_mutex_unlock(&s->lock);

	*counts = (struct counts){};
	if (results_parse(counts, results, bytes, s->namer))
		return -1;
	for (u32 i = 0; i < nr_gaps; i++)
		profile_gap_add(counts->measured, &gaps[i]);
	counts->lost_hits = unseen;
	counts->ended_because = ended_because;
	counts->only_command = only_command(s);
	counts->loose_forks = only_command(s) &&
			      READ_ONCE(s->programs.shared->loose_forks);
	counts->lost_events = lost;
	counts->measured->engine = xstrdup("bpf");
	profile_set_host(counts->measured);
	stuck_describe(counts->measured);
	return 0;
}

static int bpf_read(struct collector *collector, struct counts *counts)
{
	return read_counts((struct session *)collector, counts, false);
}

static int bpf_read_and_clear(struct collector *collector,
			      struct counts *counts)
{
	return read_counts((struct session *)collector, counts, true);
}

static int bpf_follow(struct collector *collector, struct follower *follower)
{
	return replay_follow(follower, (struct session *)collector);
}

const struct collector_ops bpf_collector = {
	.start = bpf_start,
	.adopt = bpf_adopt,
	.state = bpf_state,
	.read = bpf_read,
	.read_and_clear = bpf_read_and_clear,
	.follow = bpf_follow,
	.stop = bpf_stop,
	.close = bpf_close,
};

int bpf_engine_check(void)
{
	if (programs_check() || tracefs_find())
		return -1;
	if (file_has("/proc/sys/kernel/kptr_restrict", "2"))
		return fail(
			"/proc/kallsyms shows no addresses; run 'sysctl kernel.kptr_restrict=1'");
	return 0;
}
