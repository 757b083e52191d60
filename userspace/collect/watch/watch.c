// SPDX-License-Identifier: GPL-2.0-only

#include <fts.h>
#include <glob.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "collect/watch/tasks.h"
#include "collect/watch/watch.h"
#include "format/page.h"
#include "util/progress.h"

#define MAX_LIST_BYTES (64 << 20)
#define POLL_MS 20
/* Another CPU may still be writing an event that is this old. */
#define SETTLING_NS 2000000
/* How often the filter may be replaced, and how long an ended task is remembered. */
#define REFILTER_NS (SECOND_NS / 10)
#define PRUNE_NS (5 * SECOND_NS)
/* With shorter runs on a CPU than this, taking the stacks is a notable part of them. */
#define SHORT_RUN_NS 50000
#define MANY_SWITCHES 1000

struct tids {
	u32 *items;
	size_t nr;
};

struct watch {
	struct workload *workload;
	const struct lt_control_filter *filter;
	struct events events;
	struct tasks tasks;
	u64 end_ns;
	bool ended; /* the processes did, before the time was up */
};

static bool has_name(const struct lt_control_filter *filter, const char *dir)
{
	__autofree char *path = xasprintf("%s/comm", dir);
	__autofree char *comm = file_read(path, MAX_LIST_BYTES, NULL);

	for (u32 i = 0; comm && i < filter->nr_comms; i++)
		if (starts_with(comm, filter->comms[i]) &&
		    !strcmp(comm + strlen(filter->comms[i]), "\n"))
			return true;
	return false;
}

static void list_threads(struct tids *tids,
			 const struct lt_control_filter *filter,
			 const char *pattern)
{
	glob_t dirs = {};

	glob(pattern, GLOB_NOSORT, NULL, &dirs);
	for (size_t i = 0; i < dirs.gl_pathc; i++)
		if (!filter->nr_comms || has_name(filter, dirs.gl_pathv[i]))
			*array_add(tids->items, tids->nr) =
				atoi(basename(dirs.gl_pathv[i]));
	globfree(&dirs);
}

static void list_cgroup(struct tids *tids, int fd)
{
	__autofree char *top = xasprintf("/proc/self/fd/%d/", fd);
	FTS *tree = fts_open((char *[]){ top, NULL },
			     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	const FTSENT *entry;

	while (tree && (entry = fts_read(tree))) {
		__autofree char *text = NULL;
		char *rest, *line;

		if (!strcmp(entry->fts_name, "cgroup.threads"))
			text = file_read(entry->fts_path, MAX_LIST_BYTES, NULL);
		for (rest = text; (line = strsep(&rest, "\n"));)
			if (atoi(line))
				*array_add(tids->items, tids->nr) = atoi(line);
	}
	if (tree)
		fts_close(tree);
}

static bool is_repeated(const struct lt_control_filter *filter, u32 index)
{
	for (u32 i = 0; i < index; i++)
		if (filter->pids[i] == filter->pids[index])
			return true;
	return false;
}

static struct tids list_tasks(const struct lt_control_filter *filter)
{
	struct tids tids = {};

	if (filter->cgroup[0])
		list_cgroup(&tids, filter->cgroup_fd);
	if (filter->nr_comms)
		list_threads(&tids, filter, "/proc/[0-9]*/task/*");
	for (u32 i = 0; i < filter->nr_pids; i++) {
		__autofree char *pattern =
			xasprintf("/proc/%d/task/*", filter->pids[i]);

		if (!is_repeated(filter, i))
			list_threads(&tids, filter, pattern);
	}
	return tids;
}

static int add_subjects(struct watch *watch, const struct tids *tids)
{
	if (watch->workload->command)
		return events_add_command(&watch->events);
	if (watch->filter->cgroup[0])
		return events_add_cgroup(&watch->events,
					 watch->filter->cgroup_fd, tids->items,
					 tids->nr);
	return events_add_threads(&watch->events, tids->items, tids->nr);
}

static int fail_no_tasks(const struct lt_control_filter *filter)
{
	if (filter->nr_comms)
		return fail("no task is named %s%s; 'ps -eLo comm' lists them",
			    filter->comms[0],
			    filter->nr_comms > 1 ? ", or any of the others" :
						   "");
	return fail("process %d has ended already%s", filter->pids[0],
		    filter->nr_pids > 1 ? ", and so have the others" : "");
}

/* The events come first, so that no task can move unseen once its stack is read. */
static int start_events(struct watch *watch)
{
	struct tids tids = {};
	int err = events_open(&watch->events);

	if (!err)
		tids = list_tasks(watch->filter);
	err = err ?: add_subjects(watch, &tids);
	err = err ?: events_follow(&watch->events, tids.items, tids.nr);
	if (!err && !watch->workload->command)
		events_enable(&watch->events);
	watch->tasks.start_ns = monotonic_ns();
	for (size_t i = 0; !err && i < tids.nr; i++)
		tasks_add_existing(&watch->tasks, tids.items[i]);
	free(tids.items);
	if (!err && !watch->tasks.nr_alive &&
	    (watch->filter->nr_pids || watch->filter->nr_comms))
		return fail_no_tasks(watch->filter);
	return err;
}

/* The events take many descriptors, but the command must get the usual limit. */
static int start(struct watch *watch)
{
	struct rlimit usual, raised;
	int err;

	getrlimit(RLIMIT_NOFILE, &usual);
	raised = (struct rlimit){ usual.rlim_max, usual.rlim_max };
	setrlimit(RLIMIT_NOFILE, &raised);
	if (start_events(watch))
		return -1;
	setrlimit(RLIMIT_NOFILE, &usual);
	err = workload_start(watch->workload, NULL);
	setrlimit(RLIMIT_NOFILE, &raised);
	return err;
}

static int refilter(struct watch *watch)
{
	__autofree u32 *tids = tasks_alive(&watch->tasks);

	watch->tasks.outgrew_filter = false;
	return events_follow(&watch->events, tids, watch->tasks.nr_alive);
}

/* A cgroup may get new tasks, and a command is over when its first one is. */
static bool has_ended(const struct watch *watch)
{
	return !watch->tasks.nr_alive && !watch->filter->cgroup[0] &&
	       !watch->workload->command;
}

static int follow(struct watch *watch)
{
	struct tasks *tasks = &watch->tasks;
	u64 now_ns = monotonic_ns(), filtered_ns = 0, pruned_ns = now_ns;
	u64 limit_ns = watch->workload->left_ns;

	while (now_ns - tasks->start_ns < limit_ns && !has_ended(watch) &&
	       !workload_is_over(watch->workload)) {
		rings_wait(&watch->events.rings, POLL_MS);
		now_ns = monotonic_ns();
		events_read(&watch->events, now_ns - SETTLING_NS, tasks_take,
			    tasks);
		if (tasks->outgrew_filter &&
		    now_ns - filtered_ns > REFILTER_NS) {
			filtered_ns = now_ns;
			if (refilter(watch))
				return -1;
		}
		if (now_ns - pruned_ns > PRUNE_NS) {
			tasks_prune(tasks, pruned_ns);
			pruned_ns = now_ns;
		}
	}
	return 0;
}

static void finish(struct watch *watch)
{
	struct tasks *tasks = &watch->tasks;
	struct tids left;

	watch->end_ns = monotonic_ns();
	events_read(&watch->events, watch->end_ns, tasks_take, tasks);
	/* No event tells that a task was moved to another cgroup. */
	if (watch->filter->cgroup[0])
		left = list_tasks(watch->filter);
	else
		left = (struct tids){ tasks_alive(tasks), tasks->nr_alive };
	for (size_t i = 0; i < left.nr; i++)
		tasks_finish(tasks, left.items[i], watch->end_ns);
	free(left.items);
	watch->ended = has_ended(watch) ||
		       (watch->filter->nr_pids && watch->workload->over &&
			!watch->workload->signal);
	if (!tasks->nr_alive && tasks->last_exit_ns &&
	    !watch->filter->cgroup[0])
		watch->end_ns = tasks->last_exit_ns;
}

static u64 running_ns(const struct sums *sums)
{
	u64 ns = 0;

	for (u32 i = 0; i < sums->nr; i++)
		if (sums->items[i].key.state == STATE_WORK)
			ns += sums->items[i].ns;
	return ns;
}

static void add_warnings(struct profile *profile, const struct watch *watch)
{
	struct profile_answer *answer = &profile->answer;

	if (watch->ended)
		profile_strings_addf(
			&answer->warnings,
			"The %s ended after %s, so the answer covers only that time.",
			watch->filter->nr_pids == 1 ? "process" : "last task",
			show_time(profile->duration_ns).text);
	if (watch->events.misses_joiners)
		profile_strings_add(
			&answer->warnings,
			"The cgroup lacks the perf_event controller, so any task that was moved into it meanwhile is missing.");
	if (answer->lost_events)
		profile_strings_addf(
			&answer->warnings,
			"At least %s event%s came too fast and got lost, so some time is missing or in the wrong place.",
			show_count(answer->lost_events).text,
			plural(answer->lost_events));
	if (!watch->events.user_only && answer->switches > MANY_SWITCHES &&
	    running_ns(&watch->tasks.sums) / answer->switches < SHORT_RUN_NS)
		profile_strings_addf(
			&answer->warnings,
			"The tasks left the CPU %s times, so often that watching slowed them. That cost counts as work in the scheduler.",
			show_count(answer->switches).text);
}

static void describe_subjects(struct profile_answer *answer,
			      const struct lt_control_filter *filter)
{
	struct page pids = {}, comms = {};

	for (u32 i = 0; i < filter->nr_pids; i++)
		page_join(&pids, ",", "%d", filter->pids[i]);
	for (u32 i = 0; i < filter->nr_comms; i++)
		page_join(&comms, ",", "%s", filter->comms[i]);
	answer->pids = pids.words;
	answer->comms = comms.words;
	answer->cgroup = filter->cgroup[0] ? xstrdup(filter->cgroup) : NULL;
}

static struct profile *make_profile(struct watch *watch,
				    struct debug_files debug_files)
{
	struct profile *profile = profile_new();
	struct profile_answer *answer = &profile->answer;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	profile->start_ns = now.tv_sec * SECOND_NS + now.tv_nsec -
			    (monotonic_ns() - watch->tasks.start_ns);
	profile->duration_ns = watch->end_ns - watch->tasks.start_ns;
	profile->collector = xstrdup(PROFILE_OF_WHY);
	profile->cpus = sysconf(_SC_NPROCESSORS_ONLN);
	profile_set_host(profile);
	describe_subjects(answer, watch->filter);
	answer->tasks = watch->tasks.nr_seen;
	answer->switches = watch->tasks.switches;
	/* The kernel reports a loss only with the next event that fits. */
	answer->lost_events = watch->events.lost ?: watch->events.rings.filled;
	add_warnings(profile, watch);
	progress_show("naming the stacks");
	watch_add_stacks(answer, &watch->tasks, debug_files);
	progress_clear();
	profile_finish(profile);
	return profile;
}

struct profile *watch_workload(struct workload *workload,
			       struct debug_files debug_files)
{
	__autofree struct watch *watch = xcalloc(1, sizeof(*watch));
	struct profile *profile = NULL;
	int err;

	watch->workload = workload;
	watch->filter = workload->filter;
	watch->tasks.events = &watch->events;
	err = start(watch) ?: follow(watch);
	if (!err)
		finish(watch);
	events_close(&watch->events);
	if (!err)
		profile = make_profile(watch, debug_files);
	tasks_release(&watch->tasks);
	return profile;
}
