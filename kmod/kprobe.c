// SPDX-License-Identifier: GPL-2.0-only

#include <linux/uaccess.h>

#include "call.h"
#include "denylist.h"
#include "kprobe.h"
#include "message.h"
#include "probe.h"
#include "selftest.h"
#include "symbol.h"
#include "worker.h"
#include "x86.h"

/*
 * A module's last symbol takes in the padding up to the end of the page. To
 * register a probe, kprobes decodes all that, and may read on into the next.
 */
static bool ends_the_text(unsigned long base, const struct lt_symbol *live)
{
	u8 next;

	return copy_from_kernel_nofault(&next, (void *)base + live->size, 1);
}

static int check_code(const struct lt_plan_function *plan,
		      const struct lt_plan_code *code, unsigned long base,
		      char *message)
{
	struct lt_symbol live;
	const char *reason;

	/* Its name proves nothing: of an address's names we are told only one. */
	if (!lt_symbol_at(base, &live) || live.offset ||
	    live.size < code->size || strcmp(live.object, plan->object))
		return lt_fail(
			message, -ENOEXEC,
			"%s in the running %s is not where, or as long as, the plan says: make a new plan",
			code->symbol, plan->object);
	reason = lt_denylist_reason(live.object, live.name) ?:
			 lt_denylist_reason(live.object, code->symbol);
	if (reason)
		return lt_fail(message, -EPERM,
			       "%s is unsafe to probe, because %s",
			       code->symbol, reason);
	if (ends_the_text(base, &live))
		return lt_fail(
			message, -EPERM,
			"%s cannot be measured: it is the last code in %s, where a probe can crash this kernel",
			code->symbol, plan->object);
	return 0;
}

static bool is_cold(unsigned long base)
{
	struct lt_symbol live;

	return lt_symbol_at(base, &live) && strstr(live.name, ".cold");
}

static int check_site(const struct lt_plan_function *plan,
		      const struct lt_plan_site *site,
		      const unsigned long *bases, char *message)
{
	const struct lt_plan_place *place;

	for (place = site->places; place < site->places + site->nr_places;
	     place++) {
		const char *symbol = plan->codes[place->code].symbol;

		/* There the top of the stack is no return address. */
		if (site->does & LT_DOES_ENTRY && is_cold(bases[place->code]))
			return lt_fail(
				message, -EINVAL,
				"%s is a cold part and cannot be an entry",
				symbol);
		if (!lt_arch_code_matches(bases[place->code] + place->offset,
					  place))
			return lt_fail(
				message, -ENOEXEC,
				"the running code at %s+%#x is not what the plan says: make a new plan",
				symbol, place->offset);
	}
	return 0;
}

/* Checks the plan's symbols and instructions against those at @bases. */
int lt_kprobe_check(const struct lt_plan_function *plan,
		    const unsigned long *bases, char *message)
{
	unsigned int i;
	int err = 0;

	for (i = 0; i < plan->nr_codes && !err; i++)
		err = check_code(plan, &plan->codes[i], bases[i], message);
	for (i = 0; i < plan->nr_sites && !err; i++)
		err = check_site(plan, &plan->sites[i], bases, message);
	return err;
}

/* Finds the address of each code, and checks the plan against what is there. */
int lt_kprobe_locate(const struct lt_plan_function *plan, unsigned long *bases,
		     char *message)
{
	unsigned long anchor = 0;
	unsigned int i;

	for (i = 0; i < plan->nr_codes; i++) {
		const struct lt_plan_code *code = &plan->codes[i];

		if (lt_worker_has(LT_JOB_DISARM))
			return -EINTR;
		if (!i || strcmp(code->anchor, code[-1].anchor))
			anchor = lt_symbol_find(plan->object, code->anchor,
						code->inside);
		if (!anchor)
			return lt_fail(
				message, -ENOENT,
				"%s has no symbol %s: it is not loaded, or the plan is for another build",
				plan->object, code->anchor);
		bases[i] = anchor + code->delta;
	}
	return lt_kprobe_check(plan, bases, message);
}

/*
 * kprobes counts its own misses racily, so it gets enough instances that the
 * pool always runs out first: each CPU may hold one that it is about to give up.
 */
static unsigned int nr_instances(unsigned int maxactive)
{
	return maxactive + 2 * num_possible_cpus() + 1;
}

/* An instance, and a slot for it on each CPU as the newer kernels keep. */
size_t lt_kprobe_bytes(const struct lt_plan_function *plan,
		       unsigned int maxactive)
{
	unsigned int i, nr = nr_instances(maxactive);
	size_t bytes = 0;

	for (i = 0; i < plan->nr_sites && !plan->user; i++)
		if (plan->sites[i].does & LT_DOES_ENTRY)
			bytes += nr * 2 * L1_CACHE_BYTES +
				 roundup_pow_of_two(nr) * sizeof(void *) *
					 num_possible_cpus();
	return bytes;
}

static int register_entry(struct lt_site *site, unsigned int maxactive)
{
	/* A kretprobe has no post-handler to keep it a trap. */
	if (site->place->nojump)
		return -EOPNOTSUPP;
	site->rp.entry_handler = lt_call_on_entry;
	site->rp.handler = lt_call_on_return;
	site->rp.data_size = sizeof(struct lt_call_data);
	site->rp.maxactive = nr_instances(maxactive);
	return register_kretprobe(&site->rp);
}

static int register_line(struct lt_site *site)
{
	site->kp.pre_handler = lt_probe_handler(site);
	if (site->place->nojump)
		site->kp.post_handler = lt_probe_stay_trap;
	return register_kprobe(&site->kp);
}

/* Registers @site at its place and address, disabled. */
int lt_kprobe_register(struct lt_site *site, unsigned int maxactive)
{
	struct kprobe *kp = &site->kp;
	u8 code[LT_MAX_INSN_BYTES] = {};
	int err;

	memset(&site->rp, 0, sizeof(site->rp));
	kp->addr = (kprobe_opcode_t *)site->address;
	kp->flags = KPROBE_FLAG_DISABLED;
	err = lt_site_is_kretprobe(site) ? register_entry(site, maxactive) :
					   register_line(site);
	if (err)
		return err;

	/* Other probes may hide the code, but not the kernel's copy of it. */
	if (!kprobe_ftrace(kp))
		copy_from_kernel_nofault(code, kp->ainsn.insn, sizeof(code));
	site->insn = lt_arch_kprobe_insn(code);
	/* A post-handler on an ftrace site would keep live patches off it. */
	if ((kprobe_ftrace(kp) && kp->post_handler) ||
	    lt_arch_kprobe_crashes(code, site->place->len) ||
	    lt_selftest_distrusts(code)) {
		if (lt_site_is_kretprobe(site))
			unregister_kretprobe(&site->rp);
		else
			unregister_kprobe(kp);
		return -EOPNOTSUPP;
	}
	return 0;
}

/*
 * Whether @site is queued for the optimiser. The flag is not on our kprobe but
 * on the aggregate, which is in the same list.
 */
bool lt_kprobe_is_waiting(const struct lt_site *site)
{
	const struct kprobe *kp;
	bool optimised = false;
	u8 first;

	rcu_read_lock();
	list_for_each_entry_rcu(kp, &site->kp.list, list)
		optimised |= READ_ONCE(kp->flags) & KPROBE_FLAG_OPTIMIZED;
	rcu_read_unlock();
	return optimised &&
	       !copy_from_kernel_nofault(&first, site->kp.addr, 1) &&
	       lt_arch_is_trap(first);
}

/* Whether a probe's jump, ours or another tracer's, is at @site. */
bool lt_kprobe_has_jump(const struct lt_site *site)
{
	u8 first;

	return !copy_from_kernel_nofault(&first, site->kp.addr, 1) &&
	       lt_arch_is_jump(first) && first != site->kp.opcode;
}
