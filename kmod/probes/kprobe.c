// SPDX-License-Identifier: GPL-2.0-only
/* A kprobe on each line, and a kretprobe on each entry. */

#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/sort.h>

#include "probes/kprobe.h"

#define POLL_MS 10
#define SETTLE_LIMIT (20 * HZ)
#define REMOVAL_LIMIT (2 * HZ)

struct lt_kprobe {
	struct lt_probe probe;
	union {
		struct kprobe kp;
		struct kretprobe rp;
	};
};

/* What a kretprobe's instance carries from the entry to the return. */
struct entry_data {
	struct lt_function *fn;
	unsigned long frame;
};

struct lt_switches lt_switches __read_mostly;

/* Has room for every probe, so that removal cannot fail. Under lt_probes_lock. */
static struct kprobe **batch;

#define kprobe_of(p) container_of(p, struct lt_kprobe, probe)
#define probe_of(k) (&container_of(k, struct lt_kprobe, kp)->probe)

static bool is_kretprobe(const struct lt_probe *probe)
{
	return probe->site->flags & LT_SITE_ENTRY;
}

/* The handlers. kprobes never nests them, and they take no lock. */

static noinline int on_special(struct kprobe *kp, struct pt_regs *regs)
{
	lt_probe_hit(probe_of(kp), regs);
	return 0;
}
NOKPROBE_SYMBOL(on_special);

/* Calls nothing on its usual path, so it needs no stack frame. */
static int on_line(struct kprobe *kp, struct pt_regs *regs)
{
	if (lt_probe_quick_hit(probe_of(kp), regs, lt_arch_cycles))
		return 0;
	return on_special(kp, regs);
}
NOKPROBE_SYMBOL(on_line);

static int on_line_slow_clock(struct kprobe *kp, struct pt_regs *regs)
{
	if (lt_probe_quick_hit(probe_of(kp), regs, lt_host_clock))
		return 0;
	return on_special(kp, regs);
}
NOKPROBE_SYMBOL(on_line_slow_clock);

/* A kprobe that has a post-handler is never turned into a jump. */
static void stay_trap(struct kprobe *kp, struct pt_regs *regs,
		      unsigned long flags)
{
}
NOKPROBE_SYMBOL(stay_trap);

/* Returns 0 if the return is to be caught. */
static int on_entry(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	struct kretprobe *rp = get_kretprobe(ri);
	struct lt_probe *probe = probe_of(&rp->kp);
	struct entry_data *data = (void *)ri->data;

	/* Without rethooks, unregistering clears it before the grace period. */
	if (!IS_ENABLED(CONFIG_KRETPROBE_ON_RETHOOK) && !rp)
		return 1;
	data->fn = probe->site->fn;
	data->frame = lt_probe_frame(probe, regs);
	if (unlikely(!probe->plain))
		return !lt_probe_hit(probe, regs);
	return lt_core_enter(probe->site, data->frame);
}
NOKPROBE_SYMBOL(on_entry);

static int on_return(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	u64 now = lt_host_clock();
	const struct entry_data *data = (void *)ri->data;

	lt_compat_set_return_address(ri, regs);
	return lt_core_leave(data->fn, data->frame, now, regs);
}
NOKPROBE_SYMBOL(on_return);

/* A call that began before its kretprobe was disabled still returns through it. */
static int on_paused_return(struct kretprobe_instance *ri, struct pt_regs *regs)
{
	return 0;
}
NOKPROBE_SYMBOL(on_paused_return);

void lt_kprobe_describe_hit(const struct lt_probe *probe, struct lt_hit *hit)
{
	void *slot = (void *)hit->callee + probe->place->load_offset;

	if (probe->place->load &&
	    copy_from_kernel_nofault(&hit->callee, slot, sizeof(hit->callee)))
		hit->callee = 0;
}
NOKPROBE_SYMBOL(lt_kprobe_describe_hit);

static unsigned int save_stack(const struct lt_call *call,
			       const struct lt_probe *probe,
			       struct pt_regs *regs, u64 *stack)
{
	if (probe)
		return lt_arch_stack(regs, probe->address,
				     kernel_stack_pointer(regs), stack);
	return lt_arch_stack(regs, instruction_pointer(regs), call->frame,
			     stack);
}
NOKPROBE_SYMBOL(save_stack);

/* Arming */

/*
 * kprobes counts its own misses racily, so it gets enough instances that the
 * pool always runs out first: each CPU may hold one that it is about to give up.
 */
static unsigned int nr_instances(const struct lt_plan *plan,
				 unsigned int maxactive)
{
	return (plan->calibrates ? 1 : maxactive) + 2 * num_possible_cpus() + 1;
}

/* An instance, and a slot for it on each CPU as the newer kernels keep. */
static size_t kernel_bytes(const struct lt_plan *plan, unsigned int maxactive)
{
	unsigned int i, nr = nr_instances(plan, maxactive);
	size_t bytes = 0;

	for (i = 0; i < plan->nr_sites; i++)
		if (plan->sites[i].flags & LT_SITE_ENTRY)
			bytes += nr * 2 * L1_CACHE_BYTES +
				 roundup_pow_of_two(nr) * sizeof(void *) *
					 num_possible_cpus();
	return bytes;
}

static int add_entry(struct lt_probe *probe, struct kretprobe *rp)
{
	const struct lt_plan *plan = lt_target_of(probe)->plan;

	/* A kretprobe has no post-handler to keep it a trap. */
	if (probe->place->nojump)
		return -EOPNOTSUPP;
	probe->plain = lt_probe_is_plain_entry(probe);
	rp->entry_handler = on_entry;
	rp->handler = on_return;
	rp->data_size = sizeof(struct entry_data);
	rp->maxactive = nr_instances(plan, lt_session->maxactive);
	return register_kretprobe(rp);
}

static int add_line(struct lt_probe *probe, struct kprobe *kp)
{
	if (!probe->plain)
		kp->pre_handler = on_special;
	else if (static_key_enabled(&lt_clock_is_slow))
		kp->pre_handler = on_line_slow_clock;
	else
		kp->pre_handler = on_line;
	if (probe->place->nojump)
		kp->post_handler = stay_trap;
	return register_kprobe(kp);
}

/* Registers @probe, disabled. */
static int add_kprobe(struct lt_probe *probe)
{
	struct kretprobe *rp = &kprobe_of(probe)->rp;
	u8 code[LT_MAX_INSN_BYTES] = {};
	struct kprobe *kp = &rp->kp;
	int err;

	memset(rp, 0, sizeof(*rp));
	kp->addr = (kprobe_opcode_t *)probe->address;
	kp->flags = KPROBE_FLAG_DISABLED;
	err = is_kretprobe(probe) ? add_entry(probe, rp) : add_line(probe, kp);
	if (err)
		return err;

	/* Other probes may hide the code, but not the kernel's copy of it. */
	if (!kprobe_ftrace(kp))
		lt_arch_kprobe_code(kp, code);
	probe->insn = lt_arch_kprobe_insn(code);
	/* A post-handler on an ftrace site would keep live patches off it. */
	if (!(kprobe_ftrace(kp) && kp->post_handler) &&
	    !lt_arch_kprobe_crashes(code, probe->place->len) &&
	    !lt_selftest_distrusts(code))
		return 0;
	if (is_kretprobe(probe))
		unregister_kretprobe(rp);
	else
		unregister_kprobe(kp);
	return -EOPNOTSUPP;
}

static const char *explain_refusal(int error)
{
	if (error == -EILSEQ && lt_status.selftest.stops_at_return)
		return "; this kernel takes none after a function's first return, so measure the function that it is inlined in";
	return error == -EINVAL ? "; it may be on the kprobes blacklist" : "";
}

/* Lists the registered kretprobes, or the other kprobes, in the batch. */
static unsigned int list_probes(struct lt_session *session, bool kretprobes)
{
	struct lt_target *target;
	struct lt_probe *probe;
	unsigned int nr = 0;

	lt_for_each_of_type(target, session, &lt_kprobe_ops)
		lt_for_each_probe(probe, target)
			if (probe->registered &&
			    is_kretprobe(probe) == kretprobes)
				batch[nr++] = &kprobe_of(probe)->kp;
	return nr;
}

static int by_address_downwards(const void *a, const void *b)
{
	const struct kprobe *x = *(struct kprobe *const *)a;
	const struct kprobe *y = *(struct kprobe *const *)b;

	return (x->addr < y->addr) - (x->addr > y->addr);
}

/*
 * Going down, no probe lands inside the jump of one that is enabled already,
 * which would have to be undone at great cost.
 */
static int enable(struct lt_session *session, bool kretprobes, char *message)
{
	unsigned int i, nr = list_probes(session, kretprobes);

	WRITE_ONCE(lt_status.phase, LT_PHASE_ENABLING);
	sort(batch, nr, sizeof(*batch), by_address_downwards, NULL);
	for (i = 0; i < nr && !lt_probes_cancelled(); i++) {
		const struct lt_probe *probe = probe_of(batch[i]);
		int err = probe->dropped || lt_target_of(probe)->gone ?
				  0 :
				  enable_kprobe(batch[i]);

		if (lt_session_blame(lt_target_of(probe), err))
			return lt_fail(
				message, err,
				"a probe in %s could not be enabled (error %d)",
				lt_target_of(probe)->plan->name, -err);
		lt_probes_progress();
	}
	return i < nr ? -EINTR : 0;
}

/*
 * A probe that waits for the optimiser costs neither what it did nor what it will.
 * The flag is not on our kprobe but on the aggregate, which is in the same list.
 */
static bool is_unsettled(const struct kprobe *kp)
{
	const struct kprobe *other;
	bool optimised = false;

	rcu_read_lock();
	list_for_each_entry_rcu(other, &kp->list, list)
		optimised |= READ_ONCE(other->flags) & KPROBE_FLAG_OPTIMIZED;
	rcu_read_unlock();
	return optimised && lt_arch_kprobe_patch(kp) == LT_PATCH_TRAP &&
	       !lt_probes_cancelled() &&
	       !READ_ONCE(lt_session->guard.wants_pause);
}

/*
 * The optimiser takes jumps out later. If a module goes with the jump of an
 * unregistered probe in it, kill_optimized_kprobe() leaves that in the kernel's
 * table for good, and the next probe at its address brings a warning.
 */
static bool has_stale_jump(const struct kprobe *kp)
{
	return kp->flags & KPROBE_FLAG_DISABLED &&
	       lt_arch_kprobe_patch(kp) == LT_PATCH_JUMP;
}

/*
 * The optimiser cannot be waited for, so this polls while a kprobe is @busy. Only
 * those in @module count, unless that is NULL.
 */
static void await_optimiser(struct lt_session *session, const char *module,
			    bool (*busy)(const struct kprobe *kp), long timeout)
{
	unsigned long limit = jiffies + timeout;
	struct lt_target *target;
	struct lt_probe *probe;

	lt_for_each_of_type(target, session, &lt_kprobe_ops)
		lt_for_each_probe(probe, target)
			while (probe->registered && !target->gone &&
			       (!module ||
				!strcmp(target->plan->object, module)) &&
			       busy(&kprobe_of(probe)->kp) &&
			       time_before(jiffies, limit))
				msleep(POLL_MS);
}

static int enable_all(struct lt_session *session, char *message)
{
	int err = enable(session, false, message) ?:
			  enable(session, true, message);

	if (!err)
		await_optimiser(session, NULL, is_unsettled, SETTLE_LIMIT);
	return err;
}

/* An entry that has not become a jump would miss every call on some kernels. */
static int check_entries(struct lt_session *session, char *message)
{
	unsigned int i, nr = list_probes(session, true);

	for (i = 0; i < nr && lt_status.selftest.traps_lose_calls; i++) {
		const struct lt_probe *probe = probe_of(batch[i]);

		if (probe->dropped || kprobe_ftrace(batch[i]) ||
		    lt_arch_kprobe_patch(batch[i]) == LT_PATCH_JUMP)
			continue;
		return lt_fail(
			message,
			lt_session_blame(lt_target_of(probe), -EOPNOTSUPP),
			"%s cannot be measured: it has no ftrace site, and this kernel then lets no return probe fire, as RHEL 8 does; measure its caller",
			lt_target_of(probe)->plan->name);
	}
	return 0;
}

/* Takes @step for each of the user's functions, until one fails. */
static int for_user_targets(struct lt_session *session, char *message,
			    int (*step)(struct lt_target *target,
					char *message))
{
	struct lt_target *target;
	int err = 0;

	lt_for_each_target(target, session)
		if (!err && target->ops == &lt_kprobe_ops)
			err = step(target, message);
	return err;
}

static int arm_kprobes(struct lt_session *session, char *message)
{
	struct lt_target *target;
	unsigned int nr = 0;
	int err;

	lockdep_assert_held(&lt_probes_lock);
	lt_for_each_probed(target, session)
		nr += target->plan->nr_sites;
	batch = lt_calloc(nr, sizeof(*batch));
	if (!batch)
		return -ENOMEM;
	/*
	 * The second check is for a module that was already going, and has made way
	 * for another. One that has accepted a probe stays while we hold the lock.
	 */
	err = for_user_targets(session, message, lt_symbol_locate);
	err = err ?: lt_probes_add(session, &lt_kprobe_ops, message);
	err = err ?: for_user_targets(session, message, lt_symbol_check);
	err = err ?: enable_all(session, message);
	if (err)
		return err;
	return lt_probes_cancelled() ? -EINTR : check_entries(session, message);
}

static void set_return_handler(struct lt_session *session,
			       kretprobe_handler_t handler)
{
	unsigned int i, nr = list_probes(session, true);

	for (i = 0; i < nr; i++)
		WRITE_ONCE(container_of(batch[i], struct kretprobe, kp)->handler,
			   handler);
}

/* Those of the calibration code stay, since nothing else runs it. */
static void pause_kprobes(struct lt_session *session)
{
	struct lt_target *target;
	struct lt_probe *probe;

	lockdep_assert_held(&lt_probes_lock);
	set_return_handler(session, on_paused_return);
	lt_for_each_target(target, session)
		lt_for_each_probe(probe, target)
			if (target->ops == &lt_kprobe_ops && probe->registered)
				disable_kprobe(&kprobe_of(probe)->kp);
	/* RCU does not wait for handlers on a CPU that is coming or going. */
	cpus_read_lock();
	synchronize_rcu();
	cpus_read_unlock();
}

static int resume_kprobes(struct lt_session *session)
{
	set_return_handler(session, on_return);
	return enable_all(session, lt_status.message);
}

/* When this returns, no handler runs any more. Each batch takes one grace period. */
static void disarm_kprobes(struct lt_session *session)
{
	lockdep_assert_held(&lt_probes_lock);
	BUILD_BUG_ON(offsetof(struct kretprobe, kp));
	unregister_kretprobes((struct kretprobe **)batch,
			      list_probes(session, true));
	unregister_kprobes(batch, list_probes(session, false));
	await_optimiser(session, NULL, has_stale_jump, REMOVAL_LIMIT);
	kvfree(batch);
	batch = NULL;
}

/*
 * Takes the probes out of a module that is going, since the session may stop
 * before kprobes hears of that. They stay registered, so that a call which has
 * left the module by a tail call still ends.
 */
void lt_kprobe_module_going(struct lt_session *session, const char *name)
{
	struct lt_target *target;
	struct lt_probe *probe;

	lockdep_assert_held(&lt_probes_lock);
	lockdep_assert_held(&lt_lock);
	lt_for_each_of_type(target, session, &lt_kprobe_ops)
		lt_for_each_probe(probe, target)
			if (probe->registered && !target->gone &&
			    !strcmp(target->plan->object, name))
				disable_kprobe(&kprobe_of(probe)->kp);
	/* Not before all are disabled: two functions may share a jump. */
	await_optimiser(session, name, has_stale_jump, REMOVAL_LIMIT);
}

/* Reading */

void lt_switches_watch(const struct lt_target *outer,
		       const struct lt_target *inner)
{
	const struct kprobe *entry = &kprobe_of(lt_probe_at(inner, 0))->kp;
	const struct lt_probe *probe;
	const u8 *trap;

	lt_for_each_probe(probe, outer)
		if (probe->place->nojump)
			break;
	trap = (const u8 *)kprobe_of(probe)->kp.addr;
	lt_switches.hook = kprobe_ftrace((struct kprobe *)entry) ?
				   (u8 *)entry->addr :
				   trap;
	/* Whoever sees this also sees the hook. */
	smp_store_release(&lt_switches.trap, trap);
}

static u16 kind_of(const struct lt_probe *probe)
{
	const struct kprobe *kp = &kprobe_of(probe)->kp;
	enum lt_patch patch = lt_arch_kprobe_patch(kp);
	u16 kind = is_kretprobe(probe) ? LT_KIND_KRETPROBE : 0;

	if (!list_empty(&kp->list))
		kind |= LT_KIND_SHARED;
	if (kp->flags & KPROBE_FLAG_FTRACE)
		return kind | LT_KIND_FTRACE;
	if (patch != LT_PATCH_TRAP)
		return kind |
		       (patch == LT_PATCH_NONE ? LT_KIND_OFF : LT_KIND_JUMP);
	if (kp->post_handler)
		kind |= LT_KIND_POST;
	return kind | (lt_kind_of_insn(probe->insn)	     ?:
			       lt_arch_kprobe_is_boosted(kp) ? LT_KIND_BOOSTED :
							       0);
}

static unsigned long missed(const struct lt_probe *probe)
{
	const struct kretprobe *rp = &kprobe_of(probe)->rp;

	return READ_ONCE(rp->kp.nmissed) + READ_ONCE(rp->nmissed);
}

u64 lt_kprobe_export_address(const struct lt_target *target, u64 address,
			     char *names, size_t *used)
{
	return lt_symbol_export(address, names, used);
}

const struct lt_probe_ops lt_kprobe_ops = {
	.probe_bytes = sizeof(struct lt_kprobe),
	.traps_per_hit = 1,
	.kernel_bytes = kernel_bytes,
	.arm = arm_kprobes,
	.disarm = disarm_kprobes,
	.pause = pause_kprobes,
	.resume = resume_kprobes,
	.add = add_kprobe,
	.explain_refusal = explain_refusal,
	.kind = kind_of,
	.missed = missed,
	.describe_hit = lt_kprobe_describe_hit,
	.save_stack = save_stack,
	.export_address = lt_kprobe_export_address,
};
