// SPDX-License-Identifier: GPL-2.0-only
/*
 * Part of a probe's cost falls before it reads the clock, and part after. So
 * the time between two sites holds after(first) + before(second) of cost.
 *
 * A ruler is code that does nothing, measured with all costs at zero. Each site
 * has a row, whose least time is the cost up to the next site. Site 1 is of the
 * reference kind R, and so is every other site from site 2 on. With before(R)
 * defined as 0, a site K between two of them has
 *
 *	after(K) = time(K, R) and before(K) = time(R, K) - time(R, R).
 */

#include <linux/uaccess.h>

#include "cost.h"
#include "tally.h"

#define REFERENCE 1
#define TRAPS_PER_UPROBE 2 /* roughly, by their cost */

static u16 kind_of(const struct lt_site *site)
{
	const struct kprobe *kp = &site->kp;
	u16 kind = lt_site_is_kretprobe(site) ? LT_KIND_KRETPROBE : 0;
	u16 insn = site->insn << LT_KIND_INSN_SHIFT;
	u8 first = 0;

	if (site->insn != LT_INSN_STEPPED)
		insn |= LT_KIND_EMULATED;
	if (site->fn->user)
		return LT_KIND_UPROBE | insn;
	if (!list_empty(&kp->list))
		kind |= LT_KIND_SHARED;
	if (kp->flags & KPROBE_FLAG_FTRACE)
		return kind | LT_KIND_FTRACE;
	copy_from_kernel_nofault(&first, kp->addr, 1);
	if (!lt_arch_is_trap(first))
		return kind |
		       (lt_arch_is_jump(first) ? LT_KIND_JUMP : LT_KIND_OFF);
	if (kp->post_handler)
		kind |= LT_KIND_POST;
	if (insn)
		return kind | insn;
	return kind | (kp->ainsn.boostable ? LT_KIND_BOOSTED : 0);
}

const char *lt_cost_kind_name(const struct lt_site *site)
{
	if (site->state != LT_SITE_PLACED)
		return site->state == LT_SITE_REFUSED ? "refused" : "dropped";
	if (site->kind & LT_KIND_UPROBE)
		return "uprobe";
	if (site->kind & LT_KIND_FTRACE)
		return "ftrace";
	return site->kind & LT_KIND_JUMP ? "jump" : "trap";
}

/* Notes the sites whose costs no longer hold. One that is off has no hits. */
void lt_cost_check(struct lt_session *session)
{
	struct lt_function *fn;
	struct lt_site *site;
	u16 kind;

	lt_for_each_function(fn, session) {
		lt_for_each_site(site, fn) {
			if (site->state != LT_SITE_PLACED || fn->gone)
				continue;
			kind = kind_of(site);
			if (kind != site->kind && !(kind & LT_KIND_OFF))
				site->changed = true;
		}
	}
}

/* Gives the guard something to go by until calibration: every hit is a trap. */
void lt_cost_guess(struct lt_session *session, s64 trap_ticks)
{
	struct lt_function *fn;
	struct lt_site *site;

	lt_for_each_function(fn, session) {
		if (fn->plan->ruler)
			continue;
		lt_for_each_site(site, fn)
			site->after_ticks = trap_ticks *
					    (fn->user ? TRAPS_PER_UPROBE : 1);
	}
}

static bool is_ruler(const struct lt_function *fn, bool user)
{
	return fn->plan->ruler && fn->user == user;
}

/* A ruler with a gap says nothing. */
static bool is_readable(const struct lt_function *ruler)
{
	unsigned int i;

	for (i = 0; i < ruler->nr_rows; i++)
		if (ruler->total->rows[i].max_ticks < 0)
			return false;
	return ruler->nr_rows > REFERENCE + 1 &&
	       ruler->nr_rows == lt_site_id(ruler->return_site);
}

static s64 least(const struct lt_function *ruler, unsigned int site)
{
	return ruler->total->rows[site].min_ticks;
}

/*
 * Gives each of the ruler's sites its costs. Those of kind R are all alike. One
 * of the ruler's own instructions takes @bare_ticks, which is no cost.
 */
static void read_ruler(struct lt_function *ruler, s64 bare_ticks)
{
	s64 reference = least(ruler, REFERENCE);
	struct lt_site *site;

	lt_for_each_site(site, ruler) {
		unsigned int id = lt_site_id(site);

		site->after_ticks = least(ruler, id) - bare_ticks;
		if (id)
			site->before_ticks = least(ruler, id - 1) - reference;
		if (site->kind == ruler->sites[REFERENCE].kind) {
			site->before_ticks = 0;
			site->after_ticks = reference - bare_ticks;
		}
	}
	ruler->sites[0].after_ticks -= LT_RULER_FRAME_INSNS * bare_ticks;
	ruler->return_site->before_ticks = least(ruler, ruler->nr_rows - 1) -
					   reference -
					   LT_RULER_FRAME_INSNS * bare_ticks;
}

/*
 * The outer ruler calls the inner one before its last site. What is left of that
 * row lies outside the inner call, before its entry or after its return; only
 * the sum matters.
 */
static void read_call(const struct lt_function *outer,
		      struct lt_function *inner)
{
	inner->return_site->after_ticks = least(outer, outer->nr_rows - 2) -
					  least(outer, REFERENCE) -
					  inner->total->whole.min_ticks;
}

/* That call sends the outer ruler's last hit, unlike the inner's, the slow way. */
static s64 read_resume(const struct lt_function *outer,
		       const struct lt_function *inner)
{
	return max(outer->return_site->before_ticks -
			   inner->return_site->before_ticks,
		   0);
}

/* How far the usual hit lies above the least, in the steadier of the rows. */
static s64 read_noise(const struct lt_function *ruler)
{
	s64 noise = S64_MAX;
	unsigned int i;

	for (i = REFERENCE; i < ruler->nr_rows - 1; i++) {
		const struct lt_row *row = &ruler->total->rows[i];

		noise = min(noise,
			    div64_s64(row->total_ticks, lt_row_hits(row)) -
				    row->min_ticks);
	}
	/* Real code also meets colder caches, and longer hash chains. */
	return noise + least(ruler, REFERENCE + 2) / 32;
}

static void copy_nearest(struct lt_session *session, struct lt_site *site)
{
	const struct lt_site *sample, *best = NULL;
	struct lt_function *ruler;

	lt_for_each_function(ruler, session) {
		if (!is_ruler(ruler, site->fn->user))
			continue;
		lt_for_each_site(sample, ruler) {
			/* A program's ruler starts and ends on slow paths. */
			if (ruler->user && sample->does)
				continue;
			if (!best || (sample->kind ^ site->kind) <
					     (best->kind ^ site->kind))
				best = sample;
		}
	}
	if (best) {
		site->before_ticks = best->before_ticks;
		site->after_ticks = best->after_ticks;
	}
}

static bool can_share(const struct lt_site *site)
{
	return site->state == LT_SITE_PLACED && !lt_site_is_kretprobe(site);
}

/* Sites at one address pay for one trap or jump: before the first, after the last. */
static void share(struct lt_session *session, struct lt_site *site)
{
	const struct lt_site *other;
	struct lt_function *fn;

	lt_for_each_function(fn, session) {
		if (fn == site->fn || fn->inode != site->fn->inode)
			continue;
		lt_for_each_site(other, fn) {
			if (other->address != site->address ||
			    !can_share(other))
				continue;
			if (other->serial > site->serial)
				site->before_ticks = 0;
			else
				site->after_ticks = 0;
		}
	}
}

/*
 * Gives the sites in the kernel, or those in programs, their costs. The rulers
 * have run and their results have been collected. With no costs the guard
 * would be blind, so a failure must end the session.
 */
int lt_cost_calibrate(struct lt_session *session, bool user)
{
	struct lt_function *fn, *outer = NULL, *inner = NULL;
	struct lt_site *site;
	bool readable = true;

	lt_for_each_function(fn, session) {
		lt_for_each_site(site, fn)
			if (fn->user == user && site->state == LT_SITE_PLACED)
				site->kind = kind_of(site);
		if (is_ruler(fn, user)) {
			readable &= is_readable(fn);
			outer = outer ?: fn;
			inner = fn;
		}
	}
	if (!outer || !readable)
		return -ENODATA;

	if (user) {
		read_ruler(outer, 0);
	} else {
		/* The rulers have about two instructions for each site. */
		s64 bare_ticks =
			DIV_ROUND_CLOSEST(session->ruler_bare_ticks,
					  outer->nr_rows + inner->nr_rows) /
			2;

		read_ruler(outer, bare_ticks);
		read_ruler(inner, bare_ticks);
		read_call(outer, inner);
		/* Programs take the same slow path. */
		lt_for_each_function(fn, session)
			if (!fn->plan->ruler)
				fn->resume_ticks = read_resume(outer, inner);
	}
	lt_for_each_function(fn, session) {
		if (fn->user != user || fn->plan->ruler)
			continue;
		lt_for_each_site(site, fn) {
			copy_nearest(session, site);
			if (can_share(site))
				share(session, site);
			cond_resched();
		}
		if (!user) {
			fn->return_site->before_ticks =
				inner->return_site->before_ticks;
			fn->return_site->after_ticks =
				inner->return_site->after_ticks;
		}
		fn->noise_ticks = read_noise(outer);
	}
	return 0;
}
