// SPDX-License-Identifier: GPL-2.0-only
/* What is the same for every type of probe: choosing its place, and a slow hit. */

#include "probes/probe.h"

const struct lt_probe_ops *const lt_probe_types[LT_NR_PROBE_TYPES] = {
	[LT_KPROBES] = &lt_kprobe_ops,
	/* A uprobe fires once it is registered, so it must not wait for kprobes. */
	[LT_UPROBES] = &lt_uprobe_ops,
	[LT_COPIES] = &lt_copy_ops,
};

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

static nokprobe_inline unsigned long read_register(struct pt_regs *regs,
						   unsigned int dwarf_number)
{
	return lt_arch_register(regs, lt_arch_register_offset(dwarf_number));
}

/* Interrupts are off. Returns true if a call has started, or has moved into a new frame. */
bool lt_probe_take_hit(const struct lt_probe *probe, struct pt_regs *regs,
		       u64 ticks)
{
	struct lt_hit hit = { probe->site, .ticks = ticks, .context = regs };

	/* A uprobe cannot be disabled, so a dropped one still fires. */
	if (!lt_probe_is_placed(probe)) {
		lt_host_spend(lt_site_cost(hit.site));
		return false;
	}
	if (probe->place->frame_register != LT_NONE)
		hit.frame = lt_probe_frame(probe, regs);
	if (probe->place->watch_register != LT_NONE)
		hit.callee = read_register(regs, probe->place->watch_register);
	lt_target_of(probe)->ops->describe_hit(probe, &hit);
	return lt_core_hit(&hit);
}
NOKPROBE_SYMBOL(lt_probe_take_hit);

bool lt_probe_hit(const struct lt_probe *probe, struct pt_regs *regs)
{
	unsigned long flags = lt_host_block_interrupts();
	bool new_frame = lt_probe_take_hit(probe, regs, lt_host_clock());

	lt_host_allow_interrupts(flags);
	return new_frame;
}
NOKPROBE_SYMBOL(lt_probe_hit);

/* Where a @value starts, for the call that @hit begins. */
bool lt_host_argument(const struct lt_hit *hit, unsigned int value, u64 *start)
{
	const struct lt_function *fn = hit->site->fn;
	const struct lt_probe *probe =
		lt_probe_at(container_of(fn, struct lt_target, fn),
			    lt_site_id(hit->site));
	const struct lt_plan_source *s;

	for (s = probe->sources; s < probe->sources + probe->nr_sources; s++) {
		if (s->value != value)
			continue;
		*start = s->offset;
		if (s->base_register != LT_NONE)
			*start += read_register(hit->context, s->base_register);
		return !s->load ||
		       lt_host_read(fn, start, *start, sizeof(*start));
	}
	return false;
}
NOKPROBE_SYMBOL(lt_host_argument);

/* A call that was unwound has no @site, and one that has left its copy no callers. */
void lt_host_describe_slow(struct lt_slow_call *slow,
			   const struct lt_call *call,
			   const struct lt_site *site, void *context)
{
	struct lt_target *target = container_of(call->fn, struct lt_target, fn);
	const struct lt_probe *probe = NULL;

	if (site && lt_site_id(site) < target->plan->nr_sites)
		probe = lt_probe_at(target, lt_site_id(site));
	slow->kept_ns = ktime_get_real_fast_ns();
	slow->cpu = raw_smp_processor_id();
	slow->depth = probe || site == call->fn->return_site ?
			      target->ops->save_stack(call, probe, context,
						      slow->stack) :
			      0;
}
NOKPROBE_SYMBOL(lt_host_describe_slow);

enum lt_mechanism lt_probe_mechanism(const struct lt_probe *probe)
{
	if (!lt_probe_is_placed(probe))
		return probe->dropped ? LT_DROPPED : LT_REFUSED;
	if (probe->kind & LT_KIND_STAMP)
		return LT_BY_STAMP;
	if (probe->kind & LT_KIND_UPROBE)
		return LT_BY_UPROBE;
	if (probe->kind & LT_KIND_FTRACE)
		return LT_BY_FTRACE;
	return probe->kind & LT_KIND_JUMP ? LT_BY_JUMP : LT_BY_TRAP;
}

static const struct lt_plan_site *plan_of(const struct lt_probe *probe)
{
	return &lt_target_of(probe)->plan->sites[lt_site_id(probe->site)];
}

/* Whether lt_core_enter() can start its calls. */
bool lt_probe_is_plain_entry(const struct lt_probe *probe)
{
	const struct lt_plan *plan = lt_target_of(probe)->plan;

	return probe->site->flags == LT_SITE_ENTRY &&
	       (probe->site->row != LT_NONE || !plan->nr_rows) &&
	       !plan->nr_values;
}

static void find_sources(struct lt_probe *probe)
{
	const struct lt_plan *plan = lt_target_of(probe)->plan;
	const struct lt_plan_source *s;

	probe->nr_sources = 0;
	if (!(probe->site->flags & LT_SITE_START))
		return;
	for (s = plan->sources; s < plan->sources + plan->nr_sources; s++) {
		if (&plan->sites[s->site].places[s->place] == probe->place) {
			if (!probe->nr_sources++)
				probe->sources = s;
		} else if (probe->nr_sources) {
			break;
		}
	}
}

/* Returns false for a fall-back that would take another site's address. */
static bool move_to(struct lt_probe *probe, const struct lt_plan_place *place)
{
	const struct lt_target *target = lt_target_of(probe);
	unsigned long address = target->bases[place->code] + place->offset;
	bool has_frame = place->frame_register != LT_NONE;
	const struct lt_probe *other;

	lt_for_each_probe(other, target)
		if (probe->place && !target->plan->calibrates &&
		    other != probe && other->address == address)
			return false;
	probe->place = place;
	probe->address = address;
	find_sources(probe);
	probe->tag = probe->site->position.tag;
	probe->frame_offset = place->frame_offset;
	probe->key_offset = lt_call_key(&target->fn, place->frame_offset);
	if (has_frame)
		probe->frame_register =
			lt_arch_register_offset(place->frame_register);
	probe->plain = !(probe->site->flags & LT_SITE_SPECIAL) && has_frame &&
		       place->watch_register == LT_NONE;
	probe->site->once = plan_of(probe)->once && probe->site->needs_call &&
			    has_frame;
	return true;
}

static enum turn turn_of(const struct lt_site *site)
{
	if (site->flags & LT_SITE_LEAVE)
		return TURN_LEAVE;
	if (site->flags & LT_SITE_ENTRY)
		return TURN_ENTRY;
	return site->flags & LT_SITE_START ? TURN_ENTER : TURN_LINE;
}

/* A refusal by the kernel is routine, and no error here. */
static int add_turn(struct lt_target *target, enum turn turn, u32 *serial)
{
	struct lt_probe *probe;
	unsigned int i;

	lt_for_each_probe(probe, target) {
		const struct lt_plan_site *plan = plan_of(probe);

		if (turn_of(probe->site) != turn)
			continue;
		if (lt_probes_cancelled())
			return -EINTR;
		probe->error = -EADDRINUSE;
		for (i = 0; i < plan->nr_places && probe->error; i++) {
			if (move_to(probe, &plan->places[i]))
				probe->error = target->ops->add(probe);
			if (probe->error == -ENOMEM)
				return -ENOMEM;
		}
		probe->registered = !probe->error;
		probe->serial = (*serial)++;
		WRITE_ONCE(lt_status.armed,
			   lt_status.armed + !target->plan->calibrates);
		lt_probes_progress();
		cond_resched();
	}
	return 0;
}

/* Without its special sites, a copy's calls would be miscounted or never end. */
static int check_refusals(struct lt_target *target, char *message)
{
	struct lt_probe *probe, *other, *refused = NULL;
	const struct lt_probe_ops *ops = target->ops;
	bool starts = false;

	lt_for_each_probe(probe, target) {
		if (!probe->error || !(probe->site->flags & LT_SITE_SPECIAL) ||
		    probe->site->flags & LT_SITE_BACK)
			continue;
		refused = probe;
		if (!plan_of(probe)->copy)
			goto fail;
		lt_for_each_probe(other, target)
			other->dropped |= other->registered &&
					  plan_of(other)->copy ==
						  plan_of(probe)->copy;
	}
	lt_for_each_probe(probe, target)
		starts |= lt_probe_is_placed(probe) &&
			  probe->site->flags & LT_SITE_START;
	if (starts || !refused)
		return 0;
fail:
	return lt_fail(
		message, refused->error,
		"%s cannot be measured: the kernel refuses a probe at %s+%#x (error %d)%s",
		target->plan->name,
		target->plan->codes[refused->place->code].symbol,
		refused->place->offset, -refused->error,
		ops->explain_refusal ? ops->explain_refusal(refused->error) :
				       "");
}

static int add_targets(struct lt_target *targets, unsigned int nr,
		       const struct lt_probe_ops *ops, u32 *serial)
{
	struct lt_target *target;
	enum turn turn;
	unsigned int i;
	int err = 0;

	for (turn = 0; turn < NR_TURNS; turn++) {
		for (i = 0; i < nr && !err; i++) {
			target = &targets[turn == TURN_LEAVE ? i : nr - 1 - i];
			if (target->ops == ops)
				err = add_turn(target, turn, serial);
		}
	}
	return err;
}

/* Registers the session's probes of one type, whose targets have their bases. */
int lt_probes_add(struct lt_session *session, const struct lt_probe_ops *ops,
		  char *message)
{
	struct lt_target *target;
	struct lt_probe *probe;
	u32 serial = 0;
	int err;

	lockdep_assert_held(&lt_probes_lock);
	WRITE_ONCE(lt_status.phase, LT_PHASE_REGISTERING);
	lt_for_each_of_type(target, session, ops)
		lt_for_each_probe(probe, target)
			move_to(probe, plan_of(probe)->places);
	/*
	 * The kernel finds the newest probe of a hash chain first. Calibration must see
	 * the least that a hit can cost, so its probes come last.
	 */
	err = add_targets(session->targets, session->nr_targets, ops, &serial);
	err = err   ?:
		      add_targets(session->targets + session->nr_targets,
				  session->nr_probed - session->nr_targets, ops,
				  &serial);
	lt_for_each_of_type(target, session, ops)
		err = err   ?:
			      lt_session_blame(target,
					       check_refusals(target, message));
	return err;
}
