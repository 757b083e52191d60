/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The measures: parts of a line's time in which it was not doing its own work.
 *
 * To add one, add a row here and call lt_call_charge() where it is measured. The
 * statistics, the JSON key NAME_ns, merging and every format follow from the row:
 *
 *	X(ID, NAME, WHOLE, column heading, words that follow "mostly")
 *
 * Those whose WHOLE is TOTAL do not overlap. Any other is a part of that measure.
 */
#ifndef _LT_MEASURES_H
#define _LT_MEASURES_H

#define LT_MEASURES(X)                                         \
	X(SLEEP, sleep, TOTAL, "asleep", "asleep")             \
	X(RUNQ, runq, TOTAL, "run queue", "waiting for a CPU") \
	X(IRQ, irq, TOTAL, "irq", "in hard interrupts")        \
	X(SOFTIRQ, softirq, TOTAL, "softirq", "in softirqs")   \
	X(SPIN, spin, TOTAL, "spinning", "spinning on locks")  \
	X(IOWAIT, iowait, SLEEP, "for I/O", "waiting for I/O") \
	X(THROTTLED, throttled, RUNQ, "throttled",             \
	  "throttled by a cgroup's CPU quota")

#define LT_SUM_ID(id, ...) LT_SUM_##id,

/* What is added up inside a hit. A caller's line gets all but the last too. */
enum lt_sum {
	/* clang-format off */
	LT_MEASURES(LT_SUM_ID)
	LT_SUM_COST, /* of probes; it is taken off the time */
	/* clang-format on */
	LT_SUM_RECURSIVE, /* time in nested calls of the same function */
	LT_NR_SUMS,
	LT_SUM_TOTAL = LT_NR_SUMS
};

#define LT_NR_MEASURES LT_SUM_COST

#endif
