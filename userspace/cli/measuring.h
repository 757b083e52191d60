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

/* --engine, --sample, --plan, --stacks, --max-overhead, --on-overload and --maxactive */
extern const struct cli_option measuring_options[];
/* -p, --comm, -C, -G and --slower-than */
extern const struct cli_option filter_options[];

/* As targets_parse(), except that with --plan there must be none. */
int measuring_targets(struct targets *targets, const struct cli_args *args);

int measuring_parse_engine(const char *text, void *unused);
/* What --engine asks of the planner. */
enum plan_copying measuring_copying(const struct targets *targets);

/* Settles the engine, and gives a planner for it, as the first process of -p sees things. */
struct planner *measuring_planner(const struct targets *targets);

/* Reads --plan or plans @targets. Release @plan in any case. */
int measuring_plan(struct plan *plan, const struct targets *targets);

/* The same, and then starts the engine. NULL on failure. */
struct collector *measuring_begin(const struct targets *targets);

#endif
