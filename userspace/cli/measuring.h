/* SPDX-License-Identifier: GPL-2.0-only */
/* What record and start share: their options, and the way to a plan. */
#ifndef LT_MEASURING_H
#define LT_MEASURING_H

#include "cli/targets.h"
#include "collect/collector.h"

struct measuring {
	struct collect_settings settings;
	const struct collector_ops *engine;
	const char *plan_path; /* --plan */
};

extern struct measuring measuring;

/* --engine, --plan, --stacks, --max-overhead, --on-overload and --maxactive */
extern const struct cli_option measuring_options[];
/* -p, --comm, -C, -G and --slower-than */
extern const struct cli_option filter_options[];

/* As targets_parse(), except that with --plan there must be none. */
int measuring_targets(struct targets *targets, const struct cli_args *args);

/* A planner for this machine, as the first process of -p sees it. */
struct planner *measuring_planner(void);

/* Reads --plan or plans @targets. Release @plan in any case. */
int measuring_plan(struct plan *plan, const struct targets *targets);

/* The same, and then starts the engine. NULL on failure. */
struct collector *measuring_begin(const struct targets *targets);

#endif
