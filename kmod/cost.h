/* SPDX-License-Identifier: GPL-2.0-only */
/* What each kind of probe costs on this machine. */
#ifndef _LT_COST_H
#define _LT_COST_H

#include "session.h"

/*
 * A site's kind: all that bears on its cost. Where the ruler has no site of the
 * same kind, the one that agrees in the most high bits stands in.
 */
enum lt_kind {
	LT_KIND_SHARED = BIT(0), /* behind an aggregate kprobe */
	LT_KIND_POST = BIT(1), /* has a post-handler */
	LT_KIND_INSN_SHIFT = 2, /* three bits of enum lt_insn */
	LT_KIND_BOOSTED = BIT(5), /* stepped without a second trap */
	LT_KIND_EMULATED = BIT(6),
	LT_KIND_JUMP = BIT(7),
	LT_KIND_FTRACE = BIT(8),
	LT_KIND_KRETPROBE = BIT(9),
	LT_KIND_UPROBE = BIT(10),
	LT_KIND_OFF = BIT(11), /* somebody has disabled all kprobes */
};

int lt_cost_calibrate(struct lt_session *session, bool user);
void lt_cost_guess(struct lt_session *session, s64 trap_ticks);
void lt_cost_check(struct lt_session *session);
const char *lt_cost_kind_name(const struct lt_site *site);

#endif
