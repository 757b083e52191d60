// SPDX-License-Identifier: GPL-2.0-only
/*
 * Part of a probe's cost falls before it reads the clock, and part after. So
 * the time between two sites holds after(first) + before(second) of cost.
 *
 * A calibration target is code that does nothing, measured with all costs at zero.
 * The module has an outer one that calls an inner one, and the tool brings one for
 * uprobes. Each site has a row, whose least time is the cost up to the next site.
 * Site 1 is of the reference kind R, and so is every other site from site 2 on. With
 * before(R) defined as 0, a site K between two of them has
 *
 *	after(K) = time(K, R) and before(K) = time(R, K) - time(R, R).
 */

#include "hooks.h"
#include "probes/probe.h"

#define REFERENCE 1
#define MAX_SITES 20
#define RUNS 256

struct lt_plan lt_calibration_plans[LT_NR_CALIBRATION_PLANS];

/* What one of the calibration code's own instructions takes, which is no cost. */
static s64 insn_ticks;

#define for_each_calibration_target(t, s, type)      \
	for (t = (s)->targets + (s)->nr_targets;     \
	     t < (s)->targets + (s)->nr_probed; t++) \
		if ((t)->ops == (type))

/* Each site has a row. */
void lt_calibrate_plan(struct lt_plan *plan, struct lt_plan_site *sites,
		       unsigned int nr, enum lt_probe_type type)
{
	static struct lt_plan_code code = { .symbol = "lt_calibration" };

	*plan = (struct lt_plan){ .name = "the calibration code",
				  .object = KBUILD_MODNAME,
				  .codes = &code,
				  .sites = sites,
				  .nr_codes = 1,
				  .nr_rows = nr,
				  .nr_sites = nr,
				  .type = type,
				  .calibrates = true };
}

/* Only the compiler knows the frames, so the code keeps its own in a register. */
static void plan_own_code(struct lt_plan *plan, struct lt_plan_site *sites,
			  const struct lt_own_site *list)
{
	struct lt_plan_place place = { .frame_register = LT_STACK_REGISTER,
				       .frame_offset = LT_ENTRY_FRAME_OFFSET,
				       .watch_register = LT_NONE };
	unsigned int i = 0;

	do {
		sites[i] = (struct lt_plan_site){
			{ place }, 1, i ? 0 : LT_SITE_ENTRY, i
		};
		place.offset = list[i].offset;
		place.nojump = list[i].nojump;
		place.frame_register = LT_CALIBRATION_FRAME_REGISTER;
		place.frame_offset = 0;
	} while (++i < MAX_SITES && place.offset);
	lt_calibrate_plan(plan, sites, i, LT_KPROBES);
}

void lt_calibrate_init(void)
{
	static struct lt_plan_site sites[LT_NR_CALIBRATION_PLANS][MAX_SITES];

	plan_own_code(&lt_calibration_plans[0], sites[0],
		      lt_calibration_outer_sites);
	plan_own_code(&lt_calibration_plans[1], sites[1],
		      lt_calibration_inner_sites);
}

static s64 quickest_run(void (*run)(void))
{
	s64 least = S64_MAX;
	unsigned int i;

	for (i = 0; i < RUNS; i++) {
		u64 start = lt_host_clock();

		run();
		least = min_t(s64, least, lt_host_clock() - start);
		cond_resched();
	}
	return least;
}

/* Runs the module's calibration code often enough, and returns the quickest run. */
s64 lt_calibrate_run(void)
{
	return quickest_run(lt_calibration_outer);
}

/* Comes before any probe. Until calibration, the guard takes each hit for a trap. */
void lt_calibrate_prepare(struct lt_session *session, s64 trap_ticks)
{
	struct lt_target *own, *target;
	struct lt_probe *probe;
	s64 bare;

	lt_hook_ticks = quickest_run(lt_irq_idle_hook);
	if (session->only_copies)
		return;
	own = session->targets + session->nr_probed - LT_NR_CALIBRATION_PLANS;
	bare = max(lt_calibrate_run() - quickest_run(lt_calibration_idle), 0LL);
	/* There are about two instructions for each site. */
	insn_ticks = DIV_ROUND_CLOSEST(bare, own[0].plan->nr_sites +
						     own[1].plan->nr_sites) /
		     2;
	own[0].bases[0] = (unsigned long)lt_calibration_outer;
	own[1].bases[0] = (unsigned long)lt_calibration_inner;
	lt_for_each_target(target, session)
		lt_for_each_probe(probe, target)
			probe->site->after_ticks = trap_ticks *
						   target->ops->traps_per_hit;
}

/* Notes the probes whose costs no longer hold. One that is off has no hits. */
void lt_calibrate_check(struct lt_session *session)
{
	struct lt_target *target;
	struct lt_probe *probe;

	lockdep_assert_held(&lt_lock);
	if (session->paused_since_ns)
		return;
	lt_for_each_target(target, session) {
		lt_for_each_probe(probe, target) {
			u16 kind = lt_probe_is_placed(probe) && !target->gone ?
					   target->ops->kind(probe) :
					   LT_KIND_OFF;

			probe->changed |= kind != probe->kind &&
					  !(kind & LT_KIND_OFF);
		}
	}
}

/* A gap in the rows would make them say nothing. */
static bool is_readable(const struct lt_target *target)
{
	unsigned int i, nr = target->plan->nr_rows;

	for (i = 0; i < nr; i++)
		if (!lt_row_hits(&target->total->rows[i]))
			return false;
	return nr > REFERENCE + 1 && nr == target->plan->nr_sites;
}

static s64 least(const struct lt_target *target, unsigned int site)
{
	return target->total->rows[site].min_ticks;
}

/* Gives each site of a calibration target its costs. Those of kind R are all alike. */
static void read_costs(struct lt_target *target, s64 bare_ticks)
{
	s64 frame_ticks = LT_CALIBRATION_FRAME_INSNS * bare_ticks;
	s64 reference = least(target, REFERENCE);
	struct lt_site *sites = target->fn.sites;
	unsigned int i;

	for (i = 0; i < target->plan->nr_sites; i++) {
		bool alike = lt_probe_at(target, i)->kind ==
			     lt_probe_at(target, REFERENCE)->kind;

		sites[i].after_ticks = (alike ? reference : least(target, i)) -
				       bare_ticks;
		sites[i].before_ticks =
			i && !alike ? least(target, i - 1) - reference : 0;
	}
	sites[0].after_ticks -= frame_ticks;
	sites[i].before_ticks = least(target, i - 1) - reference - frame_ticks;
}

/*
 * The outer target calls the inner one before its last site. What is left of that row
 * lies outside the inner call, before its entry or after its return; only the sum
 * matters. That call also sends the outer one's last hit down the slow path, which
 * is the same for kprobes and uprobes.
 */
static void read_call(struct lt_session *session, const struct lt_target *outer,
		      const struct lt_target *inner)
{
	struct lt_site *ret = inner->fn.return_site;
	struct lt_target *target;

	ret->after_ticks = least(outer, outer->plan->nr_rows - 2) -
			   least(outer, REFERENCE) -
			   inner->total->whole.min_ticks;
	lt_for_each_target(target, session) {
		if (target->ops == &lt_copy_ops)
			continue;
		target->fn.resume_ticks =
			max(outer->fn.return_site->before_ticks -
				    ret->before_ticks,
			    0);
		if (target->ops != inner->ops)
			continue;
		target->fn.return_site->before_ticks = ret->before_ticks;
		target->fn.return_site->after_ticks = ret->after_ticks;
	}
}

/* How far the usual hit lies above the least, in the steadier of the rows. */
static s64 read_noise(const struct lt_target *target)
{
	s64 noise = S64_MAX;
	unsigned int i;

	for (i = REFERENCE; i < target->plan->nr_rows - 1; i++) {
		const struct lt_row *row = &target->total->rows[i];

		noise = min(noise,
			    div64_s64(row->total_ticks, lt_row_hits(row)) -
				    row->min_ticks);
	}
	/* Real code also meets colder caches, and longer hash chains. */
	return noise + least(target, REFERENCE + 2) / 32;
}

static void copy_nearest(struct lt_session *session, struct lt_probe *probe)
{
	const struct lt_probe *sample, *best = NULL;
	struct lt_target *target;

	for_each_calibration_target(target, session, lt_target_of(probe)->ops)
		lt_for_each_probe(sample, target)
			/* The other samples went down the slow path. */
			if (sample->plain &&
			    (!best || (sample->kind ^ probe->kind) <
					      (best->kind ^ probe->kind)))
				best = sample;
	if (best) {
		probe->site->before_ticks = best->site->before_ticks;
		probe->site->after_ticks = best->site->after_ticks;
	}
}

static bool can_share(const struct lt_probe *probe)
{
	return lt_probe_is_placed(probe) && !(probe->kind & LT_KIND_KRETPROBE);
}

/* Probes at one address pay for one trap or jump: before the first, after the last. */
static void share_cost(struct lt_session *session, struct lt_probe *probe)
{
	const struct lt_target *target, *own = lt_target_of(probe);
	const struct lt_probe *other;

	lt_for_each_target(target, session) {
		if (target == own || target->inode != own->inode)
			continue;
		lt_for_each_probe(other, target) {
			if (other->address != probe->address ||
			    !can_share(other))
				continue;
			if (other->serial > probe->serial)
				probe->site->before_ticks = 0;
			else
				probe->site->after_ticks = 0;
		}
	}
}

/*
 * Gives the sites of one type their costs, once its calibration targets have run and
 * been collected. With no costs the guard would be blind, so a failure must end the
 * session.
 */
int lt_calibrate(struct lt_session *session, const struct lt_probe_ops *ops)
{
	struct lt_target *target, *outer = NULL, *inner = NULL;
	struct lt_probe *probe;

	lockdep_assert_held(&lt_lock);
	lt_for_each_of_type(target, session, ops)
		lt_for_each_probe(probe, target)
			probe->kind = lt_probe_is_placed(probe) ?
					      ops->kind(probe) :
					      0;
	for_each_calibration_target(target, session, ops) {
		if (!is_readable(target))
			return -ENODATA;
		read_costs(target, ops->in_program ? 0 : insn_ticks);
		outer = outer ?: target;
		inner = target;
	}
	if (!outer)
		return -ENODATA;
	if (inner != outer)
		read_call(session, outer, inner);
	lt_for_each_target(target, session) {
		if (target->ops != ops)
			continue;
		lt_for_each_probe(probe, target) {
			copy_nearest(session, probe);
			if (can_share(probe))
				share_cost(session, probe);
			cond_resched();
		}
		target->noise_ticks = read_noise(outer);
	}
	return 0;
}
