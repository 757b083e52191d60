/* SPDX-License-Identifier: GPL-2.0-only */
/* --follow and --interval: printing while a session goes on. */
#ifndef LT_TRAP_H
#define LT_TRAP_H

#include "cli/cli.h"
#include "collect/workload.h"

extern const struct cli_option trap_options[];

/* Whether either option is given. */
bool trap_is_set(void);
/* Fails if the other options do not go with them. */
int trap_check(void);
/* Measures until @workload is over, and prints all that there is to print. */
int trap_run(struct collector *collector, struct workload *workload);

#endif
