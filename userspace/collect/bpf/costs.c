// SPDX-License-Identifier: GPL-2.0-only
/*
 * What each kind of probe costs. BPF brings no code of its own into the kernel, so the
 * probes go on a short system call that the tool makes: first an entry and a return,
 * then one of each other kind. With the time before the return's clock defined as 0, a
 * new probe K between the probes P and N has
 *
 *	before(K) = time(P, K) - after(P)
 *	after(K) = time(K, N) - before(N),
 *
 * and if N is the return, the call's own work is taken off too.
 *
 * Uprobes are measured on the tool's own code, as kmod/calibrate.c describes.
 */

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch.h"
#include "collect/bpf/session.h"
#include "collect/module/policy.h"
#include "util/child.h"
#include "util/progress.h"
#include "util/signals.h"

#define RUNS 256
#define MAX_STAMPS NR_CALIBRATION_POINTS
#define MAX_BODY_BYTES 96
#define POLL_US 10000
#define SETTLE_LIMIT_NS (20 * SECOND_NS)
#define BLIND_WAIT_NS (2 * SECOND_NS)
#define KPROBES_LIST "/sys/kernel/debug/kprobes/list"

/* It reads a field, makes one short call, and has no branch. Few programs use it. */
#define SUBJECT ARCH_SYSCALL_PREFIX "sys_getegid"
#define SUBJECT_NUMBER SYS_getegid
/* This one takes the same way in and out, and does next to nothing. */
#define EMPTY_NUMBER SYS_sched_get_priority_min

static struct costs costs;

/* The least time from each stamp of a run to the next, over all runs. */
struct stage {
	u64 task; /* ours */
	u64 last_ns;
	u32 first_point, stamp, nr_stamps;
	s64 least[MAX_STAMPS], least_extra, least_whole;
	s64 sum, nr_runs; /* of the first interval */
	s64 now[MAX_STAMPS];
};

static void end_run(struct stage *stage)
{
	if (stage->stamp != stage->nr_stamps)
		return;
	for (u32 i = 0; i + 1 < stage->stamp; i++)
		stage->least[i] = stage->nr_runs ?
					  min(stage->least[i], stage->now[i]) :
					  stage->now[i];
	/* An interrupt is no noise of the probes. */
	stage->sum += min(stage->now[0], 2 * stage->least[0]);
	stage->nr_runs++;
}

static void take_stamp(struct stage *stage, const struct event *event)
{
	const struct full_event *full = (const void *)event;
	bool is_full = !EVENT_IS_HIT(event) && EVENT_KIND(event) == EVENT_FULL;

	if (is_full && event->point == stage->first_point &&
	    full->task.tid == (u32)getpid()) {
		stage->task = event->task;
		stage->stamp = 0;
		stage->least_extra = min_t(u64, stage->least_extra - 1,
					   full->end_ns - event->ns - 1) +
				     1;
	}
	if (event->task != stage->task || stage->stamp == stage->nr_stamps)
		return;
	if (stage->stamp)
		stage->now[stage->stamp - 1] = event->ns - stage->last_ns;
	stage->last_ns = is_full ? full->end_ns : event->ns;
	stage->stamp++;
	end_run(stage);
}

static const void *take_stamps(const void *at, const void *end, u64 until_ns,
			       u32 cpu, void *stage)
{
	take_stamp(stage, at);
	return at + EVENT_BYTES((const struct event *)at);
}

static s64 quickest(long number)
{
	s64 least = S64_MAX;

	for (int i = 0; i < RUNS; i++) {
		u64 start_ns = monotonic_ns();

		syscall(number, 0);
		least = min_t(s64, least, monotonic_ns() - start_ns);
	}
	return least;
}

static struct stage run_stage(struct session *s, u32 first_point, u32 nr_stamps,
			      bool in_program)
{
	struct stage stage = { .first_point = first_point,
			       .nr_stamps = nr_stamps,
			       .stamp = nr_stamps };

	if (in_program)
		calibration_run();
	else
		stage.least_whole = quickest(SUBJECT_NUMBER);
	stream_read(&s->programs, take_stamps, &stage);
	return stage;
}

static s64 noise_of(const struct stage *stage)
{
	/* Real code also meets colder caches, and longer hash chains. */
	return stage->sum / stage->nr_runs - stage->least[0] +
	       stage->least[0] / 32;
}

static int define_at(struct probe_set *set, const char *type, u64 address)
{
	__autofree char *where = xasprintf("%#llx", address);

	return probe_set_add(set, type, where);
}

/* How long to wait for the probe at @address to become a jump. */
static u64 patience_for(u64 address)
{
	__autofree char *list = file_read(KPROBES_LIST, 64 << 20, NULL);
	__autofree char *start = xasprintf("%016llx ", address);
	char *line = list ? strstr(list, start) : NULL;

	if (!line)
		return file_has("/proc/sys/debug/kprobes-optimization", "1") ?
			       BLIND_WAIT_NS :
			       0;
	*strchrnul(line, '\n') = '\0';
	return strstr(line, "[OPTIMIZED]") ? SETTLE_LIMIT_NS : 0;
}

static int await_jump(struct session *s, u64 address, bool wanted, u64 limit_ns,
		      int (*meanwhile)(struct session *s))
{
	u64 start_ns = monotonic_ns();

	while ((point_kind(address, LT_INSN_STEPPED, false) == KIND_JUMP) !=
		       wanted &&
	       monotonic_ns() - start_ns < limit_ns) {
		if (signals_pending())
			return fail(
				"interrupted while the probes were being armed");
		if (meanwhile && meanwhile(s))
			return -1;
		usleep(POLL_US);
	}
	return 0;
}

/* In the order in which they are enabled. A step must come after what keeps it a trap. */
enum {
	RETURN,
	ENTRY,
	JUMP,
	CALL,
	STEP,
	NR_SAMPLES
};

struct samples {
	struct probe_set sets[NR_SAMPLES];
	u64 addresses[NR_SAMPLES];
	u8 insns[NR_SAMPLES];
	u8 kinds[NR_SAMPLES];
};

/* The kernel refuses an address at which no instruction starts. */
static bool try_sample(struct samples *samples, u32 which, u64 address, u32 len,
		       u8 insn)
{
	if (!point_is_safe(address, len, &samples->insns[which]) ||
	    samples->insns[which] != insn ||
	    define_at(&samples->sets[which], "p", address))
		return false;
	samples->addresses[which] = address;
	return true;
}

/* Takes the instruction that ends at @end, if its length is from @least to @most. */
static bool try_before(struct samples *samples, u32 which, u64 end, u32 least,
		       u32 most)
{
	for (u32 len = least; len <= most; len++)
		if (end - len >= samples->addresses[ENTRY] + LT_JUMP_BYTES &&
		    try_sample(samples, which, end - len, len, LT_INSN_STEPPED))
			return true;
	return false;
}

static int define_samples(struct samples *samples, const struct ksym *subject)
{
	u64 entry, body, call,
		end = subject->address +
		      min_t(u64, subject->size, MAX_BODY_BYTES);
	u8 code[ARCH_ENTRY_BYTES];
	int err;

	if (!lt_read_code(code, subject->address, sizeof(code)))
		return fail("BPF cannot read the kernel's code");
	entry = subject->address + arch_endbr_size(code);
	body = entry + LT_JUMP_BYTES;
	err = define_at(&samples->sets[RETURN], "r", entry) ?:
		      define_at(&samples->sets[ENTRY], "p", entry);
	if (err)
		return fail("the kernel refuses a probe on " SUBJECT
			    ", which shows what probes cost: %s",
			    strerror(-err));
	samples->addresses[ENTRY] = entry;
	for (call = body + LT_MAX_INSN_BYTES; call < end; call++)
		if (lt_read_code(code, call, 1) && *code == LT_OPCODE_CALL &&
		    try_sample(samples, CALL, call, LT_JUMP_BYTES,
			       LT_INSN_CALL))
			break;
	/* A probe stays a trap if its jump would cover a call, or another probe. */
	if (call < end &&
	    !try_before(samples, STEP, call, 1, LT_JUMP_BYTES - 1) &&
	    try_before(samples, JUMP, call, LT_JUMP_BYTES, LT_MAX_INSN_BYTES))
		try_before(samples, STEP, samples->addresses[JUMP], 1,
			   LT_JUMP_BYTES - 1);
	else
		try_sample(samples, JUMP, body, LT_JUMP_BYTES, LT_INSN_STEPPED);
	return 0;
}

/* The cost of sample @k, which is the newest that @stage has run through. */
static struct cost cost_of(const struct samples *samples, u32 k,
			   const struct stage *stage, s64 work)
{
	const u64 *at = samples->addresses;
	u32 previous = ENTRY, next = RETURN, nr_before = 0;

	for (u32 i = JUMP; i < k; i++) {
		if (at[i] > at[k] && (next == RETURN || at[i] < at[next]))
			next = i;
		if (!at[i] || at[i] > at[k])
			continue;
		nr_before++;
		if (at[i] > at[previous])
			previous = i;
	}
	return (struct cost){
		stage->least[nr_before] -
			costs.of[samples->kinds[previous]].after,
		stage->least[nr_before + 1] -
			(next == RETURN ? work :
					  costs.of[samples->kinds[next]].before)
	};
}

/* A kind of which there was no sample costs as much as the one that is most alike. */
static void fill_gaps(u32 sampled)
{
	static const u8 alike[][2] = { { KIND_STEPPED, KIND_EMULATED },
				       { KIND_STEPPED, KIND_JUMP },
				       { KIND_STEPPED, KIND_FTRACE },
				       { KIND_EMULATED, KIND_STEPPED },
				       { KIND_JUMP, KIND_FTRACE } };

	for (size_t i = 0; i < ARRAY_SIZE(alike); i++) {
		if (sampled & BIT(alike[i][0]) || !(sampled & BIT(alike[i][1])))
			continue;
		costs.of[alike[i][0]] = costs.of[alike[i][1]];
		sampled |= BIT(alike[i][0]);
		costs.noise += costs.of[alike[i][1]].after / 4;
	}
}

static int time_samples(struct session *s, struct samples *samples, u32 point)
{
	s64 bare = quickest(SUBJECT_NUMBER),
	    work = max(bare - quickest(EMPTY_NUMBER), 0LL), after;
	const u32 what = samples->addresses[ENTRY] + KPROBE_IP_OFFSET;
	u32 nr_stamps = 2, sampled = BIT(KIND_FTRACE);
	struct programs *p = &s->programs;
	struct stage stage;

	p->setups[point] = (struct point_setup){ .slow_ns = S64_MAX,
						 .is_entry = true,
						 .has_return = true };
	if (programs_put(p, "points", &what, &point) ||
	    probe_set_enable(&samples->sets[RETURN],
			     programs_fd(p, "on_return"), NULL, 0) ||
	    probe_set_enable(&samples->sets[ENTRY], programs_fd(p, "on_full"),
			     NULL, 0))
		return -1;
	stage = run_stage(s, point, nr_stamps, false);
	if (!stage.nr_runs)
		return fail(
			"probes do not fire: see that /sys/kernel/debug/kprobes/enabled and /proc/sys/kernel/ftrace_enabled are 1");
	after = costs.of[KIND_FTRACE].after = stage.least[0] - work;
	costs.return_after = stage.least_whole - bare - after -
			     stage.least_extra;
	costs.noise = noise_of(&stage);
	samples->kinds[ENTRY] = KIND_FTRACE;
	for (u32 i = JUMP; i < NR_SAMPLES; i++) {
		u64 address = samples->addresses[i];
		enum point_kind kind;

		if (!address)
			continue;
		if (probe_set_enable(&samples->sets[i],
				     programs_fd(p, "on_line"), NULL, 0) ||
		    (i == JUMP &&
		     await_jump(s, address, true, patience_for(address), NULL)))
			return -1;
		kind = point_kind(address, samples->insns[i], false);
		stage = run_stage(s, point, ++nr_stamps, false);
		if (!stage.nr_runs || kind == KIND_OFF)
			break;
		samples->kinds[i] = kind;
		costs.of[kind] = cost_of(samples, i, &stage, work);
		costs.sentinel = kind == KIND_JUMP ? address : costs.sentinel;
		sampled |= BIT(kind);
	}
	fill_gaps(sampled);
	return 0;
}

static int measure_kprobes(struct session *s, u32 point)
{
	const struct ksym *subject = ksyms_find(s->ksyms, "kernel", SUBJECT);
	struct samples samples = {};
	int err;

	if (!subject)
		return fail("the kernel has no " SUBJECT
			    ", on which the cost of probes is measured");
	err = define_samples(&samples, subject) ?:
		      time_samples(s, &samples, point);
	for (u32 i = 0; i < NR_SAMPLES; i++)
		probe_set_remove(&samples.sets[i]);
	costs.known = !err;
	return err;
}

static int add_user_sample(struct session *s, struct probe_set *set, int fd,
			   u64 offset, u32 point)
{
	__autofree char *where =
		xasprintf("/proc/self/fd/%d:%#llx", fd, offset);
	const struct subject self = { .pid = getpid() };
	int program_fd, err;

	set->in_program = true;
	err = probe_set_add(set, "p", where);
	if (err)
		return fail(
			"the kernel refuses uprobes: %s; they need CONFIG_UPROBE_EVENTS",
			strerror(-err));
	program_fd = programs_copy_for_user(&s->programs, point);
	if (program_fd < 0)
		return -1;
	err = probe_set_enable(set, program_fd, &self, 1);
	close(program_fd);
	return err;
}

/* Site 1 is of the reference kind, and so is every other site from site 2 on. */
static void read_user_costs(const struct plan_function *fn,
			    const struct stage *stage)
{
	for (u32 i = fn->nr_sites - 2; i; i--) {
		u32 insn = lt_arch_uprobe_insn(fn->sites[i].places->bytes);

		costs.of[KIND_UPROBE + insn] = (struct cost){
			insn == LT_INSN_STEPPED ?
				0 :
				stage->least[i - 1] - stage->least[1],
			stage->least[i]
		};
	}
	costs.user_noise = noise_of(stage);
	costs.user_known = true;
}

static int measure_uprobes(struct session *s, u32 first_point)
{
	int err = 0, fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct probe_set sets[NR_CALIBRATION_POINTS] = {};
	struct plan_function fn;
	struct stage stage = {};

	if (fd < 0)
		return fail("/proc/self/exe: %m");
	calibration_plan(&fn);
	for (u32 i = 0; i < fn.nr_sites && !err; i++)
		err = add_user_sample(s, &sets[i], fd,
				      fn.codes->file_offset +
					      fn.sites[i].places->offset,
				      first_point + !!i);
	if (!err)
		stage = run_stage(s, first_point, fn.nr_sites, true);
	if (stage.nr_runs)
		read_user_costs(&fn, &stage);
	else if (!err)
		err = fail(
			"uprobes do not fire in linetimes' own file, so their cost is unknown; run it directly, not under valgrind or an emulator");
	for (u32 i = 0; i < fn.nr_sites; i++)
		probe_set_remove(&sets[i]);
	plan_function_release(&fn);
	close(fd);
	return err;
}

int costs_measure(struct session *s)
{
	u32 point = plan_count_sites(&s->plan);
	int err = 0;

	progress_show("calibrating");
	s->costs = &costs;
	plan_for_each(fn, &s->plan) {
		if (!err && !fn->in_program && !costs.known)
			err = measure_kprobes(s, point);
		if (!err && fn->in_program && !costs.user_known)
			err = measure_uprobes(s, point + 1);
	}
	progress_clear();
	return err;
}

/* The kernel turns probes into jumps in the order in which they were enabled. */
int costs_settle(struct session *s, int (*meanwhile)(struct session *s))
{
	struct probe_set set = {};
	int err;

	if (!costs.sentinel || !(s->lines.nr_events + s->fulls.nr_events))
		return 0;
	err = await_jump(s, costs.sentinel, false, BLIND_WAIT_NS, meanwhile);
	if (!err && !define_at(&set, "p", costs.sentinel))
		err = probe_set_enable(&set, programs_fd(&s->programs, "on_nothing"), NULL, 0) ?:
			      await_jump(s, costs.sentinel, true,
					 patience_for(costs.sentinel),
					 meanwhile);
	probe_set_remove(&set);
	return err;
}

/* The probes of one point pay for one hit: before the first, after the last. */
void costs_apply(struct session *s)
{
	for (struct point *p = s->points; p < s->points + s->nr_points; p++) {
		struct cost cost;

		p->kind = p->program ?
				  (enum point_kind)(KIND_UPROBE + p->insn) :
				  point_kind(p->address, p->insn,
					     s->programs.setups[p->number]
						     .is_entry);
		cost = costs.of[p->kind == KIND_OFF ? KIND_STEPPED : p->kind];
		for (u32 i = 0; i < p->nr_probes; i++) {
			p->probes[i]->site->before_ticks = i ? 0 : cost.before;
			p->probes[i]->site->after_ticks =
				i + 1 < p->nr_probes ? 0 : cost.after;
		}
	}
	session_for_each(t, s)
		t->fn.return_site->after_ticks =
			t->fn.in_program ? 0 : costs.return_after;
}
