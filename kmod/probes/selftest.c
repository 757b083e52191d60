// SPDX-License-Identifier: GPL-2.0-only
/*
 * kprobes emulates conditional jumps, and some kernels take the wrong branch:
 * RHEL 9.0 to 9.4 at JLE and JG, and most at LOOP. So each form of jump runs
 * here with and without a probe, under all flags. One that comes out differently
 * is never probed.
 */

#include "probes/kprobe.h"

struct trial {
	struct kprobe probes[LT_NR_TEST_JUMPS];
	struct kprobe *registered[LT_NR_TEST_JUMPS];
	int forms[LT_NR_TEST_JUMPS];
	u64 bare[LT_NR_TEST_JUMPS];
	u64 probed[LT_NR_TEST_JUMPS];
};

/* A bit for each lt_arch_jump_form(). Covered by lt_probes_lock. */
static u64 wrong_forms;
static u64 trap_ns;
static bool fired;

static int on_jump(struct kprobe *kp, struct pt_regs *regs)
{
	WRITE_ONCE(fired, true);
	return 0;
}
NOKPROBE_SYMBOL(on_jump);

static void *site_address(unsigned int i)
{
	return (void *)lt_test_jumps + lt_test_jumps_sites[i].offset;
}

/* Gives each jump a digest of what it did, and returns the time of a jump. */
static u64 run_jumps(u64 *digests)
{
	unsigned long outcomes[LT_NR_TEST_JUMPS];
	unsigned int test_case, i;
	u64 total_ns = 0;

	for (test_case = 0; test_case < LT_NR_JUMP_CASES; test_case++) {
		preempt_disable();
		total_ns -= ktime_get_ns();
		lt_test_jumps(test_case, outcomes);
		total_ns += ktime_get_ns();
		preempt_enable();
		for (i = 0; i < LT_NR_TEST_JUMPS; i++)
			digests[i] = rol64(digests[i] * GOLDEN_RATIO_64, 1) +
				     outcomes[i];
		cond_resched();
	}
	return div_u64(total_ns, LT_NR_JUMP_CASES * LT_NR_TEST_JUMPS);
}

static int try_jumps(struct trial *trial)
{
	unsigned int i, nr = 0;
	int err = 0;

	run_jumps(trial->bare);
	for (i = 0; i < LT_NR_TEST_JUMPS && err != -ENOMEM; i++) {
		struct kprobe *kp = &trial->probes[i];

		kp->addr = site_address(i);
		kp->pre_handler = on_jump;
		trial->forms[i] = lt_arch_jump_form(site_address(i));
		err = register_kprobe(kp);
		if (err)
			trial->bare[i]++; /* untested, so not trusted */
		else
			trial->registered[nr++] = kp;
	}
	WRITE_ONCE(fired, false);
	trap_ns = run_jumps(trial->probed);
	unregister_kprobes(trial->registered, nr);
	if (err == -ENOMEM)
		return err;
	if (!READ_ONCE(fired))
		return -ENODATA;
	for (i = 0; i < LT_NR_TEST_JUMPS; i++)
		if (trial->probed[i] != trial->bare[i])
			wrong_forms |= BIT_ULL(trial->forms[i]);
	return 0;
}

/*
 * RHEL 8.6 to 8.10 and 9.1 stop decoding a function at the INT3 that follows
 * its first return, and refuse every probe after that.
 */
static bool stops_at_return(void)
{
	struct kprobe kp = { .addr = site_address(LT_NR_TEST_JUMPS),
			     .flags = KPROBE_FLAG_DISABLED };
	int err = register_kprobe(&kp);

	if (!err)
		unregister_kprobe(&kp);
	return err == -EILSEQ;
}

static int on_return(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	WRITE_ONCE(fired, true);
	return 0;
}
NOKPROBE_SYMBOL(on_return);

/*
 * RHEL 8 takes a trap for an NMI, in which it lets no kretprobe fire. The idle
 * function has no ftrace site, and is too short for a jump.
 */
static bool traps_lose_calls(void)
{
	struct kretprobe rp = { .kp.addr = (void *)lt_calibration_idle,
				.handler = on_return,
				.maxactive = 1 };

	if (register_kretprobe(&rp))
		return false;
	WRITE_ONCE(fired, false);
	lt_calibration_idle();
	unregister_kretprobe(&rp);
	return !READ_ONCE(fired) && rp.nmissed;
}

static void name_wrong_forms(char *text, size_t size)
{
	unsigned int form, len = 0;

	for (form = 0; form < LT_NR_JUMP_FORMS; form++)
		if (wrong_forms & BIT_ULL(form))
			len += scnprintf(text + len, size - len, "%s%s%s",
					 len ? ", " : "",
					 lt_arch_jump_is_near(form) ? "near " :
								      "",
					 lt_arch_jump_name(form));
}

/* Does nothing once it has succeeded. The result goes into lt_status. */
int lt_selftest_run(char *message)
{
	struct lt_control_selftest *result = &lt_status.selftest;
	struct trial *trial;
	int err;

	lockdep_assert_held(&lt_probes_lock);
	if (result->done)
		return 0;
	trial = lt_calloc(1, sizeof(*trial));
	if (!trial)
		return -ENOMEM;
	err = try_jumps(trial);
	kvfree(trial);
	if (err == -ENODATA)
		return lt_fail(message, err, LT_PROBES_DO_NOT_FIRE);
	if (err)
		return err;
	name_wrong_forms(result->wrong_jumps, sizeof(result->wrong_jumps));
	result->stops_at_return = stops_at_return();
	result->traps_lose_calls = traps_lose_calls();
	result->done = true;
	return 0;
}

void lt_selftest_job(void)
{
	char unused[LT_MESSAGE_SIZE];

	lt_selftest_run(unused);
	lt_worker_done(LT_JOB_SELFTEST);
}

/* What a hit took on average in the test. */
u64 lt_selftest_trap_ns(void)
{
	return trap_ns;
}

bool lt_selftest_distrusts(const u8 *code)
{
	int form = lt_arch_jump_form(code);

	lockdep_assert_held(&lt_probes_lock);
	return form >= 0 && wrong_forms & BIT_ULL(form);
}
