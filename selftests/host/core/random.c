// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tasks take random walks through nested calls, and move between CPUs. A model
 * with no log and no probe costs says what the core must find.
 */

#include <stdlib.h>

#include "engine.h"

#define NR_FUNCTIONS 4
#define MAX_DEPTH 6

static struct model {
	struct lt_function *fn;
	s64 hits[NR_ROWS], ticks[NR_ROWS], sleep_ticks[NR_ROWS];
	s64 pairs[NR_SITES][NR_SITES + 1];
} models[NR_FUNCTIONS];

static struct task {
	int depth;
	u64 stopped; /* when it last ran */
	struct frame {
		struct model *model;
		enum site site;
		enum row row; /* that has the time */
	} frames[MAX_DEPTH];
} tasks[NR_TASKS];

/* Time goes to the current row of every open call. */
static void add_time(struct task *task, s64 ticks, s64 sleep_ticks)
{
	for (struct frame *f = task->frames; f < task->frames + task->depth;
	     f++) {
		f->model->ticks[f->row] += ticks;
		f->model->sleep_ticks[f->row] += sleep_ticks;
	}
}

static void switch_task(unsigned int next)
{
	s64 slept;

	tasks[host.task].stopped = host.now;
	host.task = next;
	host.cpu = random() % NR_HOST_CPUS;
	slept = host.now - tasks[next].stopped;
	add_time(&tasks[next], slept, slept);
	if (lt_host_top())
		lt_call_charge(lt_host_top(), LT_SUM_SLEEP, slept);
}

static void start_call(struct task *task)
{
	struct model *model = &models[random() % NR_FUNCTIONS];

	task->frames[task->depth++] = (struct frame){ model, ENTRY, ROW_ENTRY };
	model->hits[ROW_ENTRY]++;
	enter(model->fn, task->depth, 0);
}

static void go_to(struct task *task, enum site site)
{
	struct frame *f = &task->frames[task->depth - 1];
	struct lt_function *fn = f->model->fn;

	f->model->pairs[f->site][site]++;
	if (site == RETURN) {
		leave(fn, task->depth--, 0);
		return;
	}
	if (site == A_FRESH ||
	    (site != C_MARK && fn->sites[site].row != fn->sites[f->site].row)) {
		f->row = fn->sites[site].row;
		f->model->hits[f->row]++;
	}
	f->site = site;
	hit(fn, task->depth, site, 0);
}

static void compare(const struct model *model)
{
	struct lt_stats *total = stats_create(model->fn);

	for (int cpu = 0; cpu < NR_HOST_CPUS; cpu++)
		lt_stats_merge(total, model->fn->host.stats[cpu]);
	EQ(lt_row_hits(&total->whole), model->hits[ROW_ENTRY]);
	for (int row = 0; row < NR_ROWS; row++) {
		EQ(lt_row_hits(&total->rows[row]), model->hits[row]);
		EQ(total->rows[row].total_ticks, model->ticks[row]);
		EQ(total->rows[row].sum_ticks[LT_SUM_SLEEP],
		   model->sleep_ticks[row]);
	}
	for (int from = 0; from < NR_SITES; from++)
		for (int to = 0; to <= RETURN; to++)
			EQ(pair_count(total, from, to), model->pairs[from][to]);
}

void test_random_walks_match_a_model(void)
{
	srandom(1);
	for (int i = 0; i < NR_FUNCTIONS; i++)
		models[i].fn = function_create(false);
	for (int step = 0; step < 200000; step++) {
		struct task *task = &tasks[host.task];
		/* Short calls take turns with those that fill the log. */
		int choice = random() % (step / 5000 % 2 ? 300 : 8);
		s64 ticks = random() % (1 << random() % 16);

		if (!task->depth || (choice == 0 && task->depth < MAX_DEPTH))
			start_call(task);
		else if (choice <= 1)
			go_to(task, RETURN);
		else
			go_to(task, A + random() % (C_MARK - A + 1));
		work(ticks);
		add_time(task, ticks, 0);
		if (random() % 50 == 0)
			switch_task(random() % NR_TASKS);
	}
	for (int i = 0; i < NR_TASKS; i++)
		for (switch_task(i); tasks[i].depth;)
			go_to(&tasks[i], RETURN);
	for (int i = 0; i < NR_FUNCTIONS; i++)
		compare(&models[i]);
}
