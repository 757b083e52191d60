// SPDX-License-Identifier: GPL-2.0-only

#include <linux/delay.h>
#include <linux/sort.h>

#include "arm.h"
#include "kprobe.h"
#include "message.h"
#include "ruler.h"
#include "uprobe.h"
#include "worker.h"
#include "x86.h"

#define POLL_MS 10
#define SETTLE_LIMIT (20 * HZ)
#define REMOVAL_LIMIT (2 * HZ)

/* Without one of these, calls would be counted wrongly or never end. */
#define ESSENTIAL (LT_DOES_START | LT_DOES_LEAVE | LT_DOES_HANDOFF)

/*
 * The order of registration. Of the probes at one address the last runs first,
 * so calls end before their caller's next line, and inlined ones start after
 * it. Targets that are named first are the first to start and the last to end.
 */
enum turn {
	TURN_ENTER,
	TURN_LINE,
	TURN_ENTRY,
	TURN_LEAVE,
	NR_TURNS
};

/* The session has been stopped while it is being armed. */
static bool is_cancelled(void)
{
	return lt_worker_has(LT_JOB_DISARM);
}

static void count_step(void)
{
	WRITE_ONCE(lt_status.steps, lt_status.steps + 1);
}

static unsigned long address_of(const struct lt_function *fn,
				const struct lt_plan_place *place)
{
	return fn->bases[place->code] + place->offset;
}

static int locate(struct lt_function *fn, char *message)
{
	if (fn->user)
		return 0; /* the task that asked has done that */
	if (fn->plan->ruler)
		return lt_ruler_locate(fn, fn->bases, message);
	return lt_kprobe_locate(fn->plan, fn->bases, message);
}

/* A fall-back must not take another site's address. */
static bool is_taken(const struct lt_site *site, unsigned long address)
{
	const struct lt_site *other;

	lt_for_each_site(other, site->fn)
		if (other != site && other->address == address)
			return true;
	return false;
}

static void move_to(struct lt_site *site, const struct lt_plan_place *place)
{
	site->place = place;
	site->address = address_of(site->fn, place);
	site->frame_offset = place->frame_offset;
	site->key_offset = lt_function_key(site->fn, site->frame_offset);
	if (place->frame_register != LT_NONE)
		site->frame_register =
			lt_arch_register_offset(place->frame_register);
	if (place->watch_register != LT_NONE)
		site->watch_register =
			lt_arch_register_offset(place->watch_register);
	site->plain = !(site->does & ESSENTIAL) &&
		      place->frame_register != LT_NONE &&
		      place->watch_register == LT_NONE;
}

static const struct lt_plan_site *plan_of(const struct lt_site *site)
{
	return &site->fn->plan->sites[lt_site_id(site)];
}

/* A refusal by the kernel is routine, and no error here. */
static int register_site(struct lt_session *session, struct lt_site *site)
{
	const struct lt_plan_site *plan = plan_of(site);
	unsigned int i;

	site->error = -EADDRINUSE;
	for (i = 0; i < plan->nr_places && site->error; i++) {
		if (is_taken(site, address_of(site->fn, &plan->places[i])))
			continue;
		move_to(site, &plan->places[i]);
		if (site->fn->user)
			site->error = lt_uprobe_register(site);
		else
			site->error =
				lt_kprobe_register(site,
						   site->fn->plan->ruler ?
							   1 :
							   session->maxactive);
		if (site->error == -ENOMEM)
			return -ENOMEM;
	}
	site->registered = !site->error;
	site->state = site->error ? LT_SITE_REFUSED : LT_SITE_PLACED;
	return 0;
}

static void drop_copy(struct lt_function *fn, unsigned int copy)
{
	struct lt_site *site;

	lt_for_each_site(site, fn)
		if (plan_of(site)->copy == copy &&
		    site->state == LT_SITE_PLACED)
			site->state = LT_SITE_DROPPED;
}

static const char *explain_refusal(const struct lt_site *site)
{
	if (site->fn->user)
		return "";
	if (site->error == -EILSEQ && lt_status.selftest.stops_at_return)
		return "; this kernel takes none after a function's first return, so measure the function that it is inlined in";
	return site->error == -EINVAL ? "; it may be on the kprobes blacklist" :
					"";
}

static int check_refusals(struct lt_function *fn, char *message)
{
	const struct lt_site *site, *refused = NULL;
	bool starts = false;

	lt_for_each_site(site, fn) {
		if (site->state != LT_SITE_REFUSED ||
		    !(site->does & ESSENTIAL) || site->does & LT_DOES_BACK)
			continue;
		refused = site;
		if (!plan_of(site)->copy)
			goto fail;
		drop_copy(fn, plan_of(site)->copy);
	}
	lt_for_each_site(site, fn)
		starts |= site->state == LT_SITE_PLACED &&
			  site->does & LT_DOES_START;
	if (starts || !refused)
		return 0;
fail:
	return lt_fail(
		message, refused->error,
		"%s cannot be measured: the kernel refuses a probe at %s+%#x (error %d)%s",
		fn->plan->name, fn->plan->codes[refused->place->code].symbol,
		refused->place->offset, -refused->error,
		explain_refusal(refused));
}

static enum turn turn_of(const struct lt_site *site)
{
	if (site->does & LT_DOES_LEAVE)
		return TURN_LEAVE;
	if (site->does & LT_DOES_ENTRY)
		return TURN_ENTRY;
	return site->does & LT_DOES_START ? TURN_ENTER : TURN_LINE;
}

static int register_turn(struct lt_session *session, struct lt_function *fn,
			 enum turn turn)
{
	struct lt_site *site;
	int err;

	lt_for_each_site(site, fn) {
		if (turn_of(site) != turn)
			continue;
		err = is_cancelled() ? -EINTR : register_site(session, site);
		if (err)
			return err;
		site->serial = session->nr_registered++;
		if (!fn->plan->ruler)
			WRITE_ONCE(lt_status.armed, lt_status.armed + 1);
		count_step();
		cond_resched();
	}
	return 0;
}

/* Registers the sites in programs, or those in the kernel. */
static int register_all(struct lt_session *session, bool user, char *message)
{
	unsigned int i, nr = 0;
	struct lt_function *fn;
	enum turn turn;
	int err = 0;

	WRITE_ONCE(lt_status.phase, LT_PHASE_REGISTERING);
	lt_for_each_function(fn, session)
		nr++;
	for (turn = 0; turn < NR_TURNS; turn++) {
		for (i = 0; i < nr && !err; i++) {
			fn = session->functions[turn == TURN_LEAVE ? i :
								     nr - 1 - i];
			if (fn->user == user)
				err = register_turn(session, fn, turn);
		}
	}
	lt_for_each_function(fn, session)
		if (!err && fn->user == user)
			err = lt_session_blame(fn, check_refusals(fn, message));
	return err;
}

/*
 * A module that was already going may have made way for another since it was
 * located. One that has accepted a probe stays while we hold the lock.
 */
static int check_again(struct lt_session *session, char *message)
{
	struct lt_function *fn;
	int err = 0;

	lt_for_each_function(fn, session)
		if (!err && !fn->user && !fn->plan->ruler)
			err = lt_session_blame(fn, lt_kprobe_check(fn->plan,
								   fn->bases,
								   message));
	return err;
}

/* Lists the registered kretprobes, or the other kprobes, in the batch. */
static unsigned int list_probes(struct lt_session *session, bool kretprobes)
{
	struct lt_function *fn;
	struct lt_site *site;
	unsigned int nr = 0;

	lt_for_each_function(fn, session) {
		lt_for_each_site(site, fn)
			if (site->registered && !fn->user &&
			    lt_site_is_kretprobe(site) == kretprobes)
				session->batch[nr++] = &site->kp;
	}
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
	int err;

	WRITE_ONCE(lt_status.phase, LT_PHASE_ENABLING);
	sort(session->batch, nr, sizeof(*session->batch), by_address_downwards,
	     NULL);
	for (i = 0; i < nr; i++) {
		struct lt_site *site =
			container_of(session->batch[i], struct lt_site, kp);

		if (site->state != LT_SITE_PLACED)
			continue;
		if (is_cancelled())
			return -EINTR;
		err = lt_session_blame(site->fn, enable_kprobe(&site->kp));
		if (err)
			return lt_fail(
				message, err,
				"a probe in %s could not be enabled (error %d)",
				site->fn->plan->name, -err);
		count_step();
	}
	return 0;
}

/* The optimiser cannot be waited for: poll while a kprobe is @busy. */
static void await_optimiser(struct lt_function *fn,
			    bool (*busy)(const struct lt_site *site),
			    unsigned long limit)
{
	struct lt_site *site;

	if (fn->user || fn->gone)
		return;
	lt_for_each_site(site, fn)
		while (site->registered && busy(site) &&
		       time_before(jiffies, limit))
			msleep(POLL_MS);
}

/* A probe that waits for the optimiser costs neither what it did nor will. */
static bool must_settle(const struct lt_site *site)
{
	return lt_kprobe_is_waiting(site) && !is_cancelled();
}

/* An entry that has not become a jump would miss every call on some kernels. */
static int check_entries(struct lt_session *session, char *message)
{
	struct lt_function *fn;
	struct lt_site *site;

	if (!lt_status.selftest.traps_lose_calls)
		return 0;
	lt_for_each_function(fn, session) {
		lt_for_each_site(site, fn) {
			if (site->state != LT_SITE_PLACED ||
			    !lt_site_is_kretprobe(site) ||
			    kprobe_ftrace(&site->kp) ||
			    lt_kprobe_has_jump(site))
				continue;
			return lt_fail(
				message, lt_session_blame(fn, -EOPNOTSUPP),
				"%s cannot be measured: it has no ftrace site, and this kernel then lets no return probe fire, as RHEL 8 does; measure its caller",
				fn->plan->name);
		}
	}
	return 0;
}

/* Checks every function before it arms any. After a failure, call lt_disarm(). */
int lt_arm(struct lt_session *session, char *message)
{
	struct lt_function *fn;
	struct lt_site *site;
	unsigned long limit;
	int err;

	lt_for_each_function(fn, session) {
		err = lt_session_blame(fn, locate(fn, message));
		if (err)
			return err;
		lt_for_each_site(site, fn)
			move_to(site, plan_of(site)->places);
	}
	err = register_all(session, false, message) ?:
		      check_again(session, message);
	if (err)
		return err;
	err = enable(session, false, message) ?: enable(session, true, message);
	if (err)
		return err;
	limit = jiffies + SETTLE_LIMIT;
	lt_for_each_function(fn, session)
		await_optimiser(fn, must_settle, limit);
	err = is_cancelled() ? -EINTR : check_entries(session, message);
	/* A uprobe fires once it is registered, so it must not wait for all that. */
	return err ?: register_all(session, true, message);
}

/*
 * The optimiser takes jumps out later. If a module goes with the jump of an
 * unregistered probe in it, kill_optimized_kprobe() leaves that in the kernel's
 * table for good, and the next probe at its address brings a warning.
 */
static bool must_go(const struct lt_site *site)
{
	return site->kp.flags & KPROBE_FLAG_DISABLED &&
	       lt_kprobe_has_jump(site);
}

static bool is_in_module(const struct lt_function *fn, const char *name)
{
	return !fn->user && !fn->gone && !strcmp(fn->plan->object, name);
}

/*
 * Takes the probes out of a module that is going, since the session may stop
 * before kprobes hears of that. They stay registered, so that a call which has
 * left the module by a tail call still ends.
 */
void lt_disarm_module(struct lt_session *session, const char *name)
{
	struct lt_function *fn;
	struct lt_site *site;
	unsigned long limit;

	lt_for_each_function(fn, session) {
		if (!is_in_module(fn, name))
			continue;
		lt_for_each_site(site, fn)
			if (site->registered)
				disable_kprobe(&site->kp);
	}
	/* Not before all are disabled: two functions may share a jump. */
	limit = jiffies + REMOVAL_LIMIT;
	lt_for_each_function(fn, session) {
		if (!is_in_module(fn, name))
			continue;
		await_optimiser(fn, must_go, limit);
		fn->gone = true;
	}
}

/* When this returns, no handler runs any more. */
void lt_disarm(struct lt_session *session)
{
	struct lt_function *fn;
	struct lt_site *site;
	unsigned long limit;

	/* These first, since kprobes may be waiting for a grace period. */
	lt_for_each_function(fn, session) {
		if (fn->user)
			lt_uprobe_unregister(fn);
		count_step();
	}
	/* In batches, which share one grace period. */
	BUILD_BUG_ON(offsetof(struct kretprobe, kp));
	unregister_kretprobes((struct kretprobe **)session->batch,
			      list_probes(session, true));
	unregister_kprobes(session->batch, list_probes(session, false));
	limit = jiffies + REMOVAL_LIMIT;
	lt_for_each_function(fn, session)
		await_optimiser(fn, must_go, limit);
	lt_for_each_function(fn, session) {
		lt_for_each_site(site, fn)
			site->registered = false;
	}
}
