// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calibration knows only the cost of the usual hit, so these paths read the
 * clock first and last, and take their own time off.
 */

#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "chain.h"
#include "log.h"
#include "stray.h"
#include "visit.h"

struct visit {
	const struct lt_site *site;
	struct pt_regs *regs;
	struct lt_call *call;
	unsigned long frame;
	u64 now; /* the time of the hit */
	bool logged; /* the site is in the log, which accounts for its cost */
	bool new_frame;
};

static nokprobe_inline void pass(struct visit *v)
{
	if (v->site->row != LT_NONE) {
		lt_log_add(v->call, v->site->step, v->now);
		v->logged = true;
	}
}

/* The log's last step assumes the cost of a kretprobe. This puts it right. */
static nokprobe_inline void end(struct visit *v, s64 before_ticks)
{
	lt_call_charge(v->call, LT_SUM_COST,
		       before_ticks - v->site->fn->return_site->before_ticks);
	lt_call_end(v->call, v->site, v->regs, v->now);
	v->call = NULL;
}

static nokprobe_inline void begin(struct visit *v)
{
	v->call = lt_call_begin(v->site, v->frame);
	if (!v->call)
		return;
	lt_call_rare(v->call)->entry_cost_ticks = v->site->before_ticks +
						  v->call->start_ticks - v->now;
	if (v->site->fn->user && on_sig_stack(v->frame - 1))
		v->call->rare.on_signal_stack = true;
	v->now = v->call->start_ticks;
	v->logged = true;
	v->new_frame = true;
}

/* Whether this entry only carries on a call that has passed a handoff. */
static nokprobe_inline bool enter_part(struct visit *v)
{
	struct lt_call *call = lt_chain_newest(v->site->fn);

	if (!call || !call->rare.handoff)
		return lt_stray_enters_part(v->site->fn);
	call->rare.handoff = false;
	if (call->frame != v->frame) {
		if (call->rare.nr_parts == LT_MAX_PARTS)
			return false;
		call->rare.outer_frames[call->rare.nr_parts++] = call->frame;
		lt_call_set_frame(call, call->fn, v->frame);
		v->new_frame = true;
	}
	v->call = call;
	pass(v);
	return true;
}

/*
 * The site starts a call where one of the same function is still open. Both
 * take the hit off their own times, but only the new one tells the caller.
 */
static nokprobe_inline void end_earlier(struct visit *v)
{
	lt_call_rare(v->call)->entry_cost_ticks -= lt_site_cost(v->site);
	end(v, v->site->before_ticks);
	v->now = lt_clock();
}

/*
 * Only a tail jump brings a program's new call into a frame that is in use. One
 * return is to come there, so each function keeps only its latest call.
 */
static nokprobe_inline void clear_frame(struct visit *v)
{
	const struct lt_call *top = __this_cpu_read(lt_cpu.top);

	if (!top || !top->rare.tailed) {
		lt_chain_unwind_user(v->frame + 1);
		return;
	}
	v->call = lt_chain_find(v->site->fn, v->frame, v->now);
	if (v->call)
		end_earlier(v);
}

static nokprobe_inline void enter_function(struct visit *v)
{
	if (v->site->does & LT_DOES_PART && enter_part(v))
		return;
	if (v->site->fn->user)
		clear_frame(v);
	begin(v);
}

static nokprobe_inline void arrive(struct visit *v)
{
	const struct lt_site *site = v->site;

	if (site->place->frame_register == LT_NONE) {
		v->call = lt_chain_newest(site->fn);
	} else {
		v->frame = lt_site_frame(site, v->regs);
		if (site->fn->user)
			lt_chain_unwind_user(v->frame);
		if (site->does & LT_DOES_ENTRY) {
			enter_function(v);
			return;
		}
		v->call = lt_chain_find(site->fn, v->frame, v->now);
		if (!v->call && site->needs_call)
			v->call =
				lt_chain_follow_trampoline(site->fn, v->frame);
	}
	if (v->call && site->does & LT_DOES_ENTER)
		end_earlier(v);
	if (v->call)
		pass(v);
	else if (site->does & LT_DOES_START)
		begin(v);
}

/* The target goes into the log, so that it counts only if its call does. */
static nokprobe_inline void watch(struct visit *v)
{
	const struct lt_site *site = v->site;
	unsigned long to = lt_arch_register(v->regs, site->watch_register);
	unsigned long slot = to + site->place->load_offset;

	if (site->place->load &&
	    (site->fn->user ?
		     copy_from_user_nofault(&to, (void __user *)slot,
					    sizeof(to)) :
		     copy_from_kernel_nofault(&to, (void *)slot, sizeof(to))))
		return;
	if (site->fn->user)
		to -= instruction_pointer(v->regs) - site->address;
	lt_log_push(v->call, LT_LOG_TARGET, to);
}

/* Whether a probe will fire when this tail jump's callee returns. */
static nokprobe_inline bool comes_back(struct visit *v)
{
	const struct lt_site *site;
	unsigned long offset;

	if (!lt_call_user_return(v->call, v->site, v->regs, &offset))
		return false;
	lt_for_each_site(site, v->site->fn)
		if (site->address == offset && site->does & LT_DOES_BACK)
			return site->state == LT_SITE_PLACED;
	return false;
}

/* Returns false if the call is still open. */
static nokprobe_inline bool leave(struct visit *v)
{
	const struct lt_site *site = v->site;
	struct lt_call *call = v->call;

	if (site->fn->user && call->rare.nr_parts) {
		lt_call_leave_part(call);
		return false;
	}
	if (site->does & LT_DOES_TAIL && comes_back(v)) {
		lt_call_rare(call)->tailed = true;
		return false;
	}
	end(v, v->logged ? -site->after_ticks : site->before_ticks);
	return true;
}

static nokprobe_inline void stray(struct visit *v)
{
	s64 ticks;

	lt_stray_hit(v->site, v->frame);
	ticks = lt_site_cost(v->site) + lt_clock() - v->now;
	if (v->site->does & LT_DOES_START)
		lt_call_skip(ticks);
	else
		lt_call_waste(ticks);
}

/* Returns true if a call has started, or has moved into a new frame. */
bool lt_visit(const struct lt_site *site, struct pt_regs *regs)
{
	struct visit v = { .site = site, .regs = regs, .now = lt_clock() };

	/* A uprobe cannot be disabled, so a dropped one still fires. */
	if (!READ_ONCE(site->fn->measuring) || site->state != LT_SITE_PLACED) {
		__this_cpu_add(lt_cpu.spent_ticks, lt_site_cost(site));
		return false;
	}
	arrive(&v);
	if (!v.call) {
		stray(&v);
		return false;
	}
	if (site->place->watch_register != LT_NONE && v.logged)
		watch(&v);
	if (site->does & LT_DOES_HANDOFF)
		lt_call_rare(v.call)->handoff = true;
	if (site->does & LT_DOES_LEAVE && leave(&v))
		return false;
	lt_log_resume(v.call, v.now - (v.logged ? 0 : lt_site_cost(site)));
	return v.new_frame;
}
NOKPROBE_SYMBOL(lt_visit);

/* A return from a part or a trampoline, or with newer calls still open. */
void lt_visit_return(struct lt_function *fn, unsigned long frame,
		     struct pt_regs *regs, u64 now)
{
	struct lt_call *call =
		lt_chain_find(fn, lt_chain_body_frame(fn, frame), now);

	if (!call)
		return;
	lt_chain_end_above(call, now);
	if (!call->rare.nr_parts) {
		lt_call_set_frame(call, fn, frame);
		lt_call_end(call, fn->return_site, regs, now);
		return;
	}
	lt_call_leave_part(call);
	lt_log_resume(call, now - lt_site_cost(fn->return_site));
}
NOKPROBE_SYMBOL(lt_visit_return);
