// SPDX-License-Identifier: GPL-2.0-only
/* Copies as a type of probe: checking, hooking and unhooking those of a session. */

#include <linux/module.h>

#include "copy/copy.h"
#include "probes/kprobe.h"

/* Bodies beyond these share a hook with their neighbours in the same object. */
#define MAX_DIRECT 32
#define MAX_LEAVERS 16

struct lt_plan lt_copy_calibration_plan;

/* Under lt_probes_lock. */
static struct {
	struct lt_stub *stub;
	struct lt_unit *unit;
	struct lt_point *points;
	const struct lt_unit_role *roles;
	const struct lt_unit_body *bodies;
	unsigned int nr_bodies; /* without that for calibration */
	struct lt_redirect **redirects; /* at the first body of each */
	bool ending, empty;
	bool stuck; /* a hook could not be taken out */
} copies;
static const struct module *loading_patch;
/* The last modules to say that they are going. Nothing says when one has gone. */
static char leavers[MAX_LEAVERS][MODULE_NAME_LEN];

/* For stacks. It stays until a grace period after it is cleared. */
static const struct lt_unit *named_unit;

unsigned long lt_copy_original(unsigned long address)
{
	const struct lt_unit *unit = READ_ONCE(named_unit);
	const struct lt_unit_mark *mark;
	unsigned long offset;
	unsigned int nr;

	if (likely(!unit))
		return address;
	offset = address - (unsigned long)unit->code;
	if (offset >= unit->code_bytes)
		return address;
	mark = lt_unit_items(unit, marks);
	for (nr = unit->marks.nr; nr > 1; nr -= nr / 2)
		if (mark[nr / 2].offset <= offset)
			mark += nr / 2;
	return mark->original ?: address;
}
NOKPROBE_SYMBOL(lt_copy_original);

void lt_copy_init(void)
{
	static struct lt_plan_site sites[LT_NR_SUBJECT_SITES];
	const struct lt_plan_place place = {
		.frame_register = LT_STACK_REGISTER,
		.frame_offset = LT_ENTRY_FRAME_OFFSET,
		.watch_register = LT_NONE,
	};
	unsigned int i;

	BUILD_BUG_ON(sizeof(struct lt_point) != sizeof(struct lt_copy_point));
	BUILD_BUG_ON(offsetof(struct lt_call, pos) != LT_CALL_POS);
	BUILD_BUG_ON(offsetof(struct lt_call, room) != LT_CALL_ROOM);
	BUILD_BUG_ON(sizeof(struct pt_regs) != LT_REGS_BYTES);
	for (i = 0; i < LT_NR_SUBJECT_SITES; i++)
		sites[i] = (struct lt_plan_site){
			{ place }, 1, i ? 0 : LT_SITE_ENTRY, i
		};
	lt_calibrate_plan(&lt_copy_calibration_plan, sites, i, LT_COPIES);
}

/* Points */

static struct lt_target *subject_of(const struct lt_session *session)
{
	return &session->targets[session->table->nr_plans];
}

static struct lt_target *target_of(const struct lt_session *session,
				   const struct lt_unit_role *role)
{
	return role->function == LT_NONE ? subject_of(session) :
					   &session->targets[role->function];
}

static void set_up_point(struct lt_session *session, unsigned int index)
{
	const struct lt_unit_role *role = &copies.roles[index];
	const struct lt_unit_body *body = &copies.bodies[role->body];
	struct lt_target *target = target_of(session, role);
	struct lt_probe *probe = lt_probe_at(target, role->site);

	copies.points[index] = (struct lt_point){
		.residents = copies.stub->residents,
		.start = (unsigned long)copies.unit->code + body->start,
		.sites = copies.points + body->first_site,
		.nr_sites = body->nr_sites,
		.role = role->role,
		.countdown = min_t(u16, body->countdown, LT_NR_COUNTDOWNS),
		.leads = role->leads,
	};
	if (role->role == LT_ROLE_FULL)
		probe->kind |= LT_KIND_POST;
	if (role->role != LT_ROLE_GATE || !body->exclusive)
		return;
	probe->site->room = LT_LOG_ROOM;
	probe->plain = lt_probe_is_plain_entry(probe);
	copies.points[index].usual = probe->plain && body->countdown == LT_NONE;
	if (body->countdown == LT_NONE)
		return;
	lt_countdown_assign(body->countdown, &target->fn);
	target->fn.sample = 0;
}

static void connect_points(struct lt_session *session, bool on)
{
	unsigned int i;

	for (i = 0; i < copies.unit->points.nr; i++) {
		const struct lt_unit_role *role = &copies.roles[i];
		struct lt_target *target = target_of(session, role);
		struct lt_point *point = &copies.points[i];

		WRITE_ONCE(point->probe,
			   on ? lt_probe_at(target, role->site) : NULL);
		WRITE_ONCE(point->fn,
			   on && copies.bodies[role->body].exclusive ?
				   &target->fn :
				   NULL);
	}
}

/* Hooks */

static struct lt_target *user_of(const struct lt_session *session,
				 unsigned int body)
{
	return target_of(session,
			 &copies.roles[copies.bodies[body].first_site]);
}

static bool is_wanted(const struct lt_session *session, unsigned int index)
{
	const struct lt_unit_body *body = &copies.bodies[index];
	const struct lt_unit_role *role = &copies.roles[body->first_site];
	unsigned int i;

	for (i = 0; i < body->nr_sites; i++, role++)
		if (!target_of(session, role)->gone &&
		    !target_of(session, role)->patch[0])
			return true;
	return false;
}

static unsigned int nr_to_share(const struct lt_session *session,
				unsigned int first)
{
	unsigned int end = first + 1;

	while (first >= MAX_DIRECT && end < copies.nr_bodies &&
	       is_wanted(session, end) &&
	       !strcmp(user_of(session, end)->plan->object,
		       user_of(session, first)->plan->object))
		end++;
	return end - first;
}

static int hook(unsigned int first, unsigned int nr)
{
	const struct lt_unit_body *body = &copies.bodies[first];
	struct lt_redirect *r = ERR_PTR(-EBUSY);

	if (first < MAX_DIRECT)
		r = lt_redirect_start(copies.unit, body, nr, true);
	if (IS_ERR(r))
		r = lt_redirect_start(copies.unit, body, nr, false);
	if (IS_ERR(r))
		return PTR_ERR(r);
	copies.redirects[first] = r;
	lt_probes_progress();
	return lt_arch_is_hooked((const u8 *)body->hook) ? 0 : -ENODEV;
}

static int hook_all(struct lt_session *session, char *message)
{
	unsigned int i, nr;
	int err;

	for (i = 0; i < copies.nr_bodies && !loading_patch; i += nr) {
		nr = 1;
		if (!is_wanted(session, i))
			continue;
		if (lt_probes_cancelled())
			return -EINTR;
		nr = nr_to_share(session, i);
		/* Halving finds the one that is to blame. */
		while ((err = hook(i, nr)) && !copies.redirects[i] && nr > 1)
			nr /= 2;
		if (err)
			return lt_fail(
				message,
				lt_session_blame(user_of(session, i), err),
				"ftrace does not lead its calls to the copy; another tool may redirect them, or /proc/sys/kernel/ftrace_enabled be 0");
	}
	return 0;
}

static void unhook(struct lt_session *session, bool all)
{
	unsigned int i;

	for (i = 0; copies.redirects && i < copies.nr_bodies; i++) {
		if (!copies.redirects[i] ||
		    (!all && !user_of(session, i)->gone))
			continue;
		if (lt_redirect_stop(copies.redirects[i]))
			copies.stuck = true;
		copies.redirects[i] = NULL;
		lt_probes_progress();
	}
}

static char *find_leaver(const char *name)
{
	unsigned int i;

	for (i = 0; i < MAX_LEAVERS; i++)
		if (!strcmp(leavers[i], name))
			return leavers[i];
	return NULL;
}

/* It takes no lock, so that arming keeps no module from loading. */
void lt_copy_module_coming(const struct module *module)
{
	char *leaver = find_leaver(module->name);

	if (leaver)
		WRITE_ONCE(*leaver, '\0');
}

/* ftrace must let go of a module's code before that is freed, and not take it again. */
void lt_copy_module_going(const struct module *module)
{
	static unsigned int next;

	lockdep_assert_held(&lt_probes_lock);
	strscpy(leavers[next++ % MAX_LEAVERS], module->name, MODULE_NAME_LEN);
	unhook(lt_session, false);
}

/*
 * A live patch cannot take a function that we redirect, and does not tell beforehand
 * which it wants. So all hooks make way while it loads.
 */
void lt_copy_livepatch_event(const struct module *patch, unsigned long event)
{
	char message[LT_MESSAGE_SIZE];
	struct lt_session *session;
	struct lt_target *target;
	bool replaced = false;

	mutex_lock(&lt_probes_lock);
	if (event != MODULE_STATE_COMING && patch != loading_patch)
		goto unlock;
	loading_patch = event == MODULE_STATE_COMING ? patch : NULL;
	session = copies.stub ? lt_session : NULL;
	if (session && !session->paused) {
		WRITE_ONCE(session->gave_way, true);
		unhook(session, true);
		if (hook_all(session, message) && !lt_probes_cancelled()) {
			pr_err("stopped after %s had loaded: %s\n", patch->name,
			       message);
			mutex_lock(&lt_lock);
			lt_session_stop(session, LT_STATE_STOPPED);
			mutex_unlock(&lt_lock);
		}
	}
	if (session)
		lt_for_each_target(target, session)
			replaced |= !strcmp(target->patch, patch->name);
	if (event == MODULE_STATE_LIVE)
		lt_stubs_warn_of_patch(patch, replaced);
unlock:
	mutex_unlock(&lt_probes_lock);
}

/* Arming */

static bool still_runs(const struct lt_unit_run *run)
{
	const u8 *bytes = lt_unit_items(copies.unit, bytes) + run->first_byte;
	unsigned int at, size;
	u8 live[64];

	for (at = 0; at < run->size; at += size) {
		size = min_t(u32, run->size - at, sizeof(live));
		if (!lt_read_code(live, run->address + at, size) ||
		    memcmp(live, bytes + at, size))
			return false;
	}
	return true;
}

/* No module can go while we hold the lock. */
static int check_code(struct lt_session *session, char *message)
{
	const struct lt_unit_run *run = lt_unit_items(copies.unit, runs);
	const u64 *base = lt_unit_items(copies.unit, bases);
	struct lt_target *target;
	unsigned int i;
	int err = 0;

	lt_for_each_target(target, session) {
		if (err || target->ops != &lt_copy_ops)
			continue;
		for (i = 0; i < target->plan->nr_codes; i++)
			target->bases[i] = *base++;
		if (find_leaver(target->plan->object))
			return lt_fail(message,
				       lt_session_blame(target, -ENOENT),
				       "its module is being unloaded");
		err = lt_symbol_check(target, message);
		/* Only a search of the stacks for its own code keeps that loaded. */
		if (!err && lt_livepatch_is_patch(target->plan->object))
			err = lt_fail(
				message, lt_session_blame(target, -EPERM),
				"it is in a live patch, which could be removed while a task is in the copy");
		cond_resched();
	}
	for (i = 0; i < copies.unit->runs.nr && !err; i++, run++)
		if (!still_runs(run))
			err = lt_fail(
				message,
				lt_session_blame(
					&session->targets[run->function],
					-ENOEXEC),
				"its code changed while the copy was being made");
	return err;
}

static int claim(struct lt_session *session, char *message)
{
	if (lt_copy_obstacle())
		return lt_fail(message, -EOPNOTSUPP, "%s", lt_copy_obstacle());
	copies.stub = lt_stub_claim(session->stub_name);
	if (!copies.stub)
		return lt_fail(message, -ENOENT,
			       "the module with the copies is not loaded");
	copies.unit = copies.stub->unit;
	copies.points = lt_unit_items(copies.unit, points);
	copies.roles = lt_unit_items(copies.unit, roles);
	copies.bodies = lt_unit_items(copies.unit, bodies);
	copies.nr_bodies = copies.unit->bodies.nr - 1;
	if (copies.unit->reads_cycles && static_key_enabled(&lt_clock_is_slow))
		return lt_fail(
			message, -EAGAIN,
			"the kernel has just stopped trusting the cycle counter; try again");
	copies.redirects =
		lt_calloc(copies.nr_bodies, sizeof(*copies.redirects));
	return copies.redirects ? 0 : -ENOMEM;
}

static int arm_copies(struct lt_session *session, char *message)
{
	const u8 *subject;
	unsigned int i;
	int err;

	lockdep_assert_held(&lt_probes_lock);
	if (!session->has_copies)
		return 0;
	err = claim(session, message) ?: check_code(session, message);
	err = err ?: lt_probes_add(session, &lt_copy_ops, message);
	if (err)
		return err;
	lt_countdowns_reset(&session->sample);
	for (i = 0; i < copies.unit->points.nr; i++)
		set_up_point(session, i);
	connect_points(session, true);
	WRITE_ONCE(named_unit, copies.unit);

	subject = copies.unit->code + copies.bodies[copies.nr_bodies].redirect;
	if (lt_copy_calibrate(session, subject_of(session), (void *)subject))
		return lt_fail(message, -ENODATA, "the stamps log nothing");
	WRITE_ONCE(lt_status.phase, LT_PHASE_ENABLING);
	return hook_all(session, message);
}

/* Afterwards no call comes in, and those that are in the copies reach no target. */
static void pause_copies(struct lt_session *session)
{
	lockdep_assert_held(&lt_probes_lock);
	if (!copies.stub)
		return;
	unhook(session, true);
	connect_points(session, false);
	lt_redirect_synchronize();
}

static int resume_copies(struct lt_session *session)
{
	if (!copies.stub)
		return 0;
	connect_points(session, true);
	return hook_all(session, lt_status.message);
}

/* lt_copy_hooks_stopped() does the rest. */
static void disarm_copies(struct lt_session *session)
{
	WRITE_ONCE(named_unit, NULL);
	pause_copies(session);
	copies.ending = true;
	copies.empty = copies.stub && !lt_stub_residents(copies.stub);
}

/* Now that nothing sets a CPU's newest call, stamps can be kept from the records. */
void lt_copy_hooks_stopped(struct lt_session *session)
{
	int cpu;

	lockdep_assert_held(&lt_probes_lock);
	for_each_possible_cpu(cpu)
		WRITE_ONCE(per_cpu(lt_cpu.stamped, cpu), &lt_no_call);
	/* The stamps of an earlier session's stub look at the newest call too. */
	if (lt_stubs_exist())
		lt_redirect_synchronize();
	if (!copies.ending)
		return;
	if (copies.stuck)
		pr_err("%s stays loaded for good, since ftrace has failed\n",
		       copies.stub->module->name);
	else if (copies.stub)
		lt_stub_release(copies.stub, copies.empty);
	kvfree(copies.redirects);
	memset(&copies, 0, sizeof(copies));
}

/* Reading */

static int add_stamp(struct lt_probe *probe)
{
	probe->kind = LT_KIND_STAMP;
	return 0;
}

static u16 kind_of(const struct lt_probe *probe)
{
	return probe->kind;
}

static unsigned long missed(const struct lt_probe *probe)
{
	return atomic_long_read(
		&container_of(probe, struct lt_stamp, probe)->missed);
}

static nokprobe_inline bool is_redirect(unsigned long address)
{
	const struct lt_unit *unit = READ_ONCE(named_unit);
	const struct lt_unit_body *bodies;
	unsigned long offset;
	unsigned int i;

	if (!unit)
		return false;
	offset = address - (unsigned long)unit->code;
	if (offset >= unit->code_bytes)
		return false;
	bodies = lt_unit_items(unit, bodies);
	for (i = 0; i < unit->bodies.nr; i++)
		if (bodies[i].redirect == offset)
			return true;
	return false;
}

/* The original's frame is the copy's, so the unwinder can start there. */
static unsigned int save_stack(const struct lt_call *call,
			       const struct lt_probe *probe,
			       struct pt_regs *regs, u64 *stack)
{
	struct pt_regs caller;

	lt_arch_complete_for_stack(regs, probe ? 0 : call->frame);
	/* For a BPF fexit program, a trampoline has called the copy. */
	if (!probe &&
	    is_redirect(lt_arch_leave_trampoline(regs, call->frame, &caller)))
		return lt_arch_stack(&caller, instruction_pointer(&caller),
				     kernel_stack_pointer(&caller), stack);
	return lt_kprobe_ops.save_stack(call, probe, regs, stack);
}
NOKPROBE_SYMBOL(save_stack);

const struct lt_probe_ops lt_copy_ops = {
	.probe_bytes = sizeof(struct lt_stamp),
	.arm = arm_copies,
	.disarm = disarm_copies,
	.pause = pause_copies,
	.resume = resume_copies,
	.add = add_stamp,
	.kind = kind_of,
	.missed = missed,
	.describe_hit = lt_kprobe_describe_hit,
	.save_stack = save_stack,
	.export_address = lt_kprobe_export_address,
};
