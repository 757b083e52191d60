// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cgroup.h>
#include <linux/sched/signal.h>

#include "session.h"

#define MAX_GENERATIONS 256

static int find_pids(struct lt_filter *filter, char *message)
{
	unsigned int i;

	for (i = 0; i < filter->asked.nr_pids; i++) {
		struct task_struct *task;

		rcu_read_lock();
		task = pid_task(find_vpid(filter->asked.pids[i]), PIDTYPE_PID);
		if (task)
			filter->pids[i] = get_task_pid(task, PIDTYPE_TGID);
		rcu_read_unlock();
		if (!filter->pids[i])
			return lt_fail(message, -ESRCH,
				       "there is no process %d",
				       filter->asked.pids[i]);
	}
	return 0;
}

static int find_cgroup(struct lt_filter *filter, char *message)
{
#ifdef CONFIG_CGROUPS
	struct cgroup *cgroup = cgroup_get_from_fd(filter->asked.cgroup_fd);

	if (!IS_ERR(cgroup)) {
		filter->cgroup = cgroup;
		return 0;
	}
#endif
	return lt_fail(message, -EINVAL, "%s is no cgroup of version 2",
		       filter->asked.cgroup);
}

/* lt_filter_uninit() must follow, even after a failure. */
int lt_filter_init(struct lt_filter *filter,
		   const struct lt_control_filter *asked, char *message)
{
	struct lt_control_filter *own = &filter->asked;
	unsigned int i;
	int err;

	if (asked->nr_pids > LT_MAX_PIDS || asked->nr_comms > LT_MAX_COMMS)
		return lt_fail(message, -EINVAL,
			       "the limit is %d processes and %d names",
			       LT_MAX_PIDS, LT_MAX_COMMS);
	*own = *asked;
	for (i = 0; i < LT_MAX_COMMS; i++)
		own->comms[i][LT_COMM_SIZE - 1] = '\0';
	own->cpus[LT_CPUS_SIZE - 1] = '\0';
	own->cgroup[LT_CGROUP_SIZE - 1] = '\0';
	filter->by_task = own->nr_pids || own->nr_comms || own->own ||
			  own->cgroup[0];

	if (!zalloc_cpumask_var(&filter->cpus, GFP_KERNEL))
		return -ENOMEM;
	if (!own->cpus[0])
		cpumask_copy(filter->cpus, cpu_possible_mask);
	else if (cpulist_parse(own->cpus, filter->cpus) ||
		 !cpumask_subset(filter->cpus, cpu_present_mask))
		return lt_fail(message, -EINVAL,
			       "CPUs %s: this machine has %*pbl", own->cpus,
			       cpumask_pr_args(cpu_present_mask));
	if (own->own)
		filter->ancestor = get_task_pid(current, PIDTYPE_TGID);
	err = find_pids(filter, message);
	if (err || !own->cgroup[0])
		return err;
	return find_cgroup(filter, message);
}

void lt_filter_uninit(struct lt_filter *filter)
{
	unsigned int i;

	for (i = 0; i < LT_MAX_PIDS; i++)
		put_pid(filter->pids[i]);
	put_pid(filter->ancestor);
#ifdef CONFIG_CGROUPS
	if (filter->cgroup)
		cgroup_put(filter->cgroup);
#endif
	free_cpumask_var(filter->cpus);
}

static nokprobe_inline bool pid_passes(const struct lt_filter *filter)
{
	unsigned int i;

	for (i = 0; i < filter->asked.nr_pids; i++)
		if (filter->pids[i] == task_tgid(current))
			return true;
	return !i;
}

/* Not strcmp(), which somebody may want to measure. */
static nokprobe_inline bool comm_is(const char *comm)
{
	unsigned int i;

	for (i = 0; comm[i] == current->comm[i]; i++)
		if (!comm[i])
			return true;
	return false;
}

static nokprobe_inline bool comm_passes(const struct lt_filter *filter)
{
	unsigned int i;

	for (i = 0; i < filter->asked.nr_comms; i++)
		if (comm_is(filter->asked.comms[i]))
			return true;
	return !i;
}

static nokprobe_inline bool descends_from(struct task_struct *task,
					  const struct pid *ancestor)
{
	unsigned int i;

	/* A task that has been reaped no longer follows its parent's fate. */
	for (i = 0; i < MAX_GENERATIONS && pid_alive(task) && task->pid; i++) {
		task = rcu_dereference_check(task->real_parent,
					     rcu_read_lock_sched_held());
		if (task_tgid(task) == ancestor)
			return true;
	}
	return false;
}

static nokprobe_inline bool is_in(struct cgroup *cgroup)
{
	bool in;

	rcu_read_lock();
	in = task_under_cgroup_hierarchy(current, cgroup);
	rcu_read_unlock();
	return in;
}

/* A call in an interrupt does not belong to the task that was interrupted. */
bool lt_filter_passes(const struct lt_filter *filter)
{
	if (!cpumask_test_cpu(raw_smp_processor_id(), filter->cpus))
		return false;
	if (!filter->by_task)
		return true;
	return !lt_context(irq_count()) && pid_passes(filter) &&
	       comm_passes(filter) &&
	       (!filter->ancestor ||
		descends_from(current, filter->ancestor)) &&
	       (!filter->cgroup || is_in(filter->cgroup));
}
NOKPROBE_SYMBOL(lt_filter_passes);

/* The leader may have exited, and has none then. */
static struct mm_struct *mm_of(struct task_struct *process)
{
	struct task_struct *thread;

	if (!process)
		return NULL;
	for_each_thread(process, thread) {
		struct mm_struct *mm = READ_ONCE(thread->mm);

		if (mm)
			return mm;
	}
	return NULL;
}

static bool is_picked(const struct lt_filter *filter, struct mm_struct *mm)
{
	unsigned int i;

	for (i = 0; i < filter->asked.nr_pids; i++)
		if (mm_of(pid_task(filter->pids[i], PIDTYPE_TGID)) == mm)
			return true;
	return !i;
}

/* Processes are listed by age, so descendants come after their ancestor. */
static bool is_own(const struct lt_filter *filter, struct mm_struct *mm)
{
	struct task_struct *task = pid_task(filter->ancestor, PIDTYPE_TGID);

	if (mm == current->mm && descends_from(current, filter->ancestor))
		return true;
	if (!task || mm_of(task) == mm)
		return false;
	while ((task = next_task(task)) != &init_task)
		if (mm_of(task) == mm && descends_from(task, filter->ancestor))
			return true;
	return false;
}

/* Whether uprobes may go into @mm. -p and --own leave others untouched. */
bool lt_filter_has_mm(const struct lt_filter *filter, struct mm_struct *mm)
{
	bool has;

	rcu_read_lock();
	has = is_picked(filter, mm) &&
	      (!filter->ancestor || is_own(filter, mm));
	rcu_read_unlock();
	return has;
}

/* A child of vfork() is not picked, but shares the breakpoints of one that is. */
bool lt_filter_shuns_current(const struct lt_filter *filter)
{
	return !pid_passes(filter) && !lt_filter_has_mm(filter, current->mm);
}
