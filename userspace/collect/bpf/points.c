// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks a plan against the running code as the module does, and gives each site the
 * first of its places that is safe and that the kernel takes.
 */

#include <sys/stat.h>
#include <unistd.h>

#include "arch.h"
#include "collect/bpf/session.h"
#include "kmod/probes/denylist.h"
#include "util/progress.h"
#include "util/signals.h"

/* The kernel allows no more. */
#define MAX_RETURN_PROBES 4096U
#define REMOVAL_POLLS 200
#define POLL_US 10000

static const u8 words[LT_NR_REGISTERS] = WORDS_OF_REGISTERS;

/* Checking */

static int locate_code(struct session *s, struct target *t, u32 index)
{
	const struct plan_code *code = &t->plan->codes[index];
	const char *object = t->plan->object, *reason;
	const struct ksym *anchor = ksyms_find(s->ksyms, object, code->anchor),
			  *live;
	u64 end;
	u8 next;

	if (!anchor)
		return fail(
			"%s has no symbol %s: it is not loaded, or the plan is for another build",
			object, code->anchor);
	t->bases[index] = anchor->address + code->delta;
	live = ksyms_at(s->ksyms, t->bases[index]);
	if (!live || live->address != t->bases[index] ||
	    live->size < code->size || strcmp(live->object, object))
		return fail(
			"%s in the running %s is not where, or as long as, the plan says: make a new plan",
			code->symbol, object);
	reason = lt_denylist_reason(object, live->name) ?:
			 lt_denylist_reason(object, code->symbol);
	if (reason)
		return fail("%s is unsafe to probe, because %s", code->symbol,
			    reason);
	/* The next symbol may be data, beyond a hole. */
	end = min_t(u64, live->address + live->size,
		    ((live->address + code->size - 1) | (getpagesize() - 1)) +
			    1);
	if (!lt_read_code(&next, end, 1))
		return fail(
			"%s cannot be measured: it is the last code in %s, where a probe can crash this kernel",
			code->symbol, object);
	return 0;
}

static bool file_matches(int fd, u64 offset, const struct lt_plan_place *place)
{
	u8 bytes[LT_MAX_INSN_BYTES];

	if (pread(fd, bytes, place->len, offset) != place->len)
		return false;
	for (u32 i = 0; i < place->len; i++)
		if (!(place->wild & BIT(i)) && bytes[i] != place->bytes[i])
			return false;
	return true;
}

static int check_site(struct session *s, const struct target *t,
		      const struct lt_plan_site *site)
{
	for (const struct lt_plan_place *at = site->places;
	     at < site->places + site->nr_places; at++) {
		const char *symbol = t->plan->codes[at->code].symbol;
		u64 address = t->bases[at->code] + at->offset;

		if (t->plan->in_program ? !file_matches(t->fd, address, at) :
					  !lt_arch_code_matches(address, at))
			return fail(
				"the %scode at %s+%#x is not what the plan says: make a new plan",
				t->plan->in_program ? "" : "running ", symbol,
				at->offset);
		/* There the top of the stack is no return address. */
		if (!t->plan->in_program && site->flags & LT_SITE_ENTRY &&
		    strstr(ksyms_at(s->ksyms, t->bases[at->code])->name,
			   ".cold"))
			return fail("%s is a cold part and cannot be an entry",
				    symbol);
	}
	return 0;
}

static int check_target(struct session *s, struct target *t)
{
	for (u32 i = 0; i < t->plan->nr_codes; i++) {
		t->bases[i] = t->plan->codes[i].file_offset;
		if (!t->plan->in_program && locate_code(s, t, i))
			return -1;
	}
	for (u32 i = 0; i < t->plan->nr_sites; i++)
		if (check_site(s, t, &t->plan->sites[i]))
			return -1;
	return 0;
}

static bool is_hidden(u64 address, const u8 *code)
{
	return *code == LT_OPCODE_TRAP || lt_arch_under_probe_jump(address);
}

bool point_is_safe(u64 address, unsigned int len, u8 *insn)
{
	u8 code[LT_MAX_INSN_BYTES] = {};

	if (!lt_read_code(code, address, len) || is_hidden(address, code))
		return false;
	*insn = lt_arch_kprobe_insn(code);
	/* There is no self-test here, so all that any kernel gets wrong is left out. */
	return !lt_arch_kprobe_crashes(code, len) &&
	       !lt_arch_jump_is_suspect(code);
}

/* Under another tool's probe, the plan's bytes serve if the kernel never patches them. */
static bool place_is_safe(u64 address, const struct lt_plan_place *place,
			  u8 *insn)
{
	if (point_is_safe(address, place->len, insn))
		return true;
	*insn = lt_arch_kprobe_insn(place->bytes);
	return !(place->wild & 1) && *insn != LT_INSN_CALL &&
	       !lt_arch_jump_is_suspect(place->bytes);
}

enum point_kind point_kind(u64 address, u8 insn, bool is_entry)
{
	u8 first = 0;

	lt_read_code(&first, address, 1);
	if (first == LT_OPCODE_TRAP)
		return insn == LT_INSN_STEPPED ? KIND_STEPPED : KIND_EMULATED;
	if (first == LT_OPCODE_JUMP && lt_arch_under_probe_jump(address))
		return KIND_JUMP;
	return first == LT_OPCODE_CALL &&
			       (is_entry || insn == LT_INSN_STEPPED) ?
		       KIND_FTRACE :
		       KIND_OFF;
}

/* What the programs read at a point */

static bool has_load(const struct plan_function *fn)
{
	for (u32 i = 0; i < fn->nr_sites; i++)
		for (u32 j = 0; j < fn->sites[i].nr_places; j++)
			if (fn->sites[i].places[j].load)
				return true;
	return false;
}

void points_count_chains(const struct plan *plan, struct settings *settings)
{
	bool loads = false, programs = false;
	u32 nr = 0, nr_return = 0;

	plan_for_each(fn, plan) {
		loads |= has_load(fn);
		programs |= fn->in_program;
		for (u32 i = 0; i < fn->nr_values; i++) {
			const struct lt_expr *expr = &fn->values[i].expr;

			if (!expr->at_return || fn->in_program)
				nr++;
			else
				nr_return += !!expr->nr_reads;
		}
	}
	settings->max_chains =
		min_t(u32, nr + loads + programs, MAX_CHAINS / 2);
	settings->max_return_chains = min_t(u32, nr_return, MAX_CHAINS / 2);
}

/* From a register plus @start, through a load if there is one, and along @expr. */
static struct chain chain_for(u16 reg, s64 start, bool load,
			      const struct lt_expr *expr)
{
	struct chain chain = { .start = start,
			       .word = reg == LT_NONE ? NO_WORD : words[reg],
			       .nr_links = load,
			       .last_bytes = sizeof(u64) };

	if (!expr || !expr->nr_reads)
		return chain;
	memcpy(chain.offsets + load, expr->offsets,
	       expr->nr_reads * sizeof(s32));
	chain.nr_links += expr->nr_reads;
	chain.is_string = expr->type == LT_STRING;
	chain.last_bytes = expr->size + chain.is_string;
	return chain;
}

/* Beyond @most, a value is unreadable. */
static void add_chain(struct chain *chains, u32 *nr, u32 most,
		      struct chain chain)
{
	for (u32 i = 0; i < *nr; i++)
		if (!memcmp(&chains[i], &chain, sizeof(chain)))
			return;
	if (chain.nr_links && *nr < most)
		chains[(*nr)++] = chain;
}

static void add_result_chains(const struct lt_function *fn,
			      struct chain *chains, u32 *nr, u32 most)
{
	for (u32 i = 0; i < fn->layout.shape.nr_values; i++)
		if (fn->values[i].at_return)
			add_chain(chains, nr, most,
				  chain_for(0, 0, false, &fn->values[i]));
}

static void add_hit_chains(const struct probe *probe, struct chain *chains,
			   u32 *nr, u32 most)
{
	const struct lt_function *fn = probe->site->fn;
	const struct plan_function *plan = target_of(fn)->plan;
	const struct lt_plan_place *at = probe->place;

	for (u32 i = 0; i < plan->nr_sources; i++) {
		const struct lt_plan_source *from = &plan->sources[i];

		if (&plan->sites[from->site].places[from->place] == at)
			add_chain(chains, nr, most,
				  chain_for(from->base_register, from->offset,
					    from->load,
					    &fn->values[from->value]));
	}
	if (at->load)
		add_chain(chains, nr, most,
			  chain_for(at->watch_register, at->load_offset, true,
				    NULL));
	if (!fn->in_program || !(probe->site->flags & LT_SITE_LEAVE))
		return;
	add_result_chains(fn, chains, nr, most);
	if (at->frame_register != LT_NONE)
		add_chain(chains, nr, most,
			  chain_for(at->frame_register,
				    at->frame_offset - (s64)sizeof(u64), true,
				    NULL));
}

static int set_up_point(struct session *s, struct point *point)
{
	const struct settings *settings = &s->programs.settings;
	struct point_setup *setup = &s->programs.setups[point->number];
	const struct probe *probe = point->probes[0];
	u32 nr = 0, nr_return = 0;

	for (u32 i = 0; i < point->nr_probes; i++) {
		u16 flags = point->probes[i]->site->flags;

		setup->is_entry |= !!(flags & LT_SITE_ENTRY);
		setup->starts |= !!(flags & (LT_SITE_ENTER | LT_SITE_OPEN));
		add_hit_chains(point->probes[i], setup->chains, &nr,
			       settings->max_chains);
	}
	setup->nr_chains = nr;
	setup->skips_tool = !!point->program;
	for (u32 i = 0; setup->has_return && i < point->nr_probes; i++)
		add_result_chains(point->probes[i]->site->fn,
				  setup->chains + nr, &nr_return,
				  settings->max_return_chains);
	setup->nr_return_chains = nr_return;
	if (!point->full && point->nr_probes == 1 && !probe->dropped &&
	    !(probe->site->flags & LT_SITE_SPECIAL) &&
	    probe->place->frame_register != LT_NONE) {
		point->tag = probe->site->position.tag;
		point->key_offset = lt_call_key(probe->site->fn,
						probe->place->frame_offset);
		point->bp_mask = -(s64)(probe->place->frame_register !=
					LT_STACK_REGISTER);
	}
	return point->full && !point->program ?
		       programs_put(&s->programs, "points", &point->what,
				    &point->number) :
		       0;
}

/* Placing */

static bool needs_full(const struct probe *probe,
		       const struct lt_plan_place *at)
{
	return probe->site->fn->in_program ||
	       probe->site->flags & LT_SITE_START ||
	       at->watch_register != LT_NONE ||
	       (at->frame_register != LT_NONE &&
		at->frame_register != LT_STACK_REGISTER &&
		words[at->frame_register] != WORD_BP);
}

/* The first target that is in the same file. */
static const struct target *program_of(struct session *s,
				       const struct target *t)
{
	struct stat a, b;

	session_for_each(other, s)
		if (t->fd >= 0 && other->fd >= 0 && !fstat(t->fd, &a) &&
		    !fstat(other->fd, &b) && a.st_dev == b.st_dev &&
		    a.st_ino == b.st_ino)
			return other;
	return NULL;
}

/* By an offset from _text, a probe does not come back in a module that is loaded anew. */
static int add_kprobe(struct session *s, struct probe_set *set, u64 address)
{
	const struct ksym *text;
	__autofree char *type = NULL;
	__autofree char *where = NULL;

	text = ksyms_find(s->ksyms, "kernel", "_text") ?:
		       ksyms_find(s->ksyms, "kernel", "_stext");
	if (!text)
		return -ENOENT;
	type = set == &s->returns ?
		       xasprintf("r%u", min(s->settings.maxactive +
						    2 * s->programs.nr_cpus,
					    MAX_RETURN_PROBES)) :
		       xstrdup("p");
	where = xasprintf("%s+%llu", text->name, address - text->address);
	return probe_set_add(set, type, where);
}

static int add_uprobe(struct point *point)
{
	__autofree char *where = xasprintf("/proc/self/fd/%d:%#llx",
					   point->program->fd, point->address);

	point->uprobe.in_program = true;
	return probe_set_add(&point->uprobe, "p", where);
}

/* The probe that is defined last runs first, and must see the true return address. */
static int define_point(struct session *s, struct point *point,
			const struct probe *probe)
{
	const struct lt_plan_place *at = probe->place;
	int err;

	if (point->program) {
		point->insn = lt_arch_uprobe_insn(at->bytes);
		return lt_arch_uprobe_harms(at) ? -EOPNOTSUPP :
						  add_uprobe(point);
	}
	/* An entry may have another tracer's call in place of its NOP. */
	if (!place_is_safe(point->address, at, &point->insn) &&
	    !(probe->site->flags & LT_SITE_ENTRY && at->wild & 1))
		return -EOPNOTSUPP;
	if (probe->site->flags & LT_SITE_ENTRY) {
		err = add_kprobe(s, &s->returns, point->address);
		if (err)
			return err;
		s->programs.setups[point->number].has_return = true;
	}
	return add_kprobe(s, point->full ? &s->fulls : &s->lines,
			  point->address);
}

static int may_join(struct session *s, const struct point *point,
		    const struct probe *probe)
{
	for (u32 i = 0; i < point->nr_probes; i++)
		if (point->probes[i]->site->fn == probe->site->fn)
			return -EADDRINUSE;
	if (needs_full(probe, probe->place) && !point->full)
		return -EADDRINUSE;
	return !point->program && probe->site->flags & LT_SITE_ENTRY &&
			       !s->programs.setups[point->number].has_return ?
		       -EADDRINUSE :
		       0;
}

/* A fall-back must not take the first choice of another site. */
static bool is_wanted_by_another(const struct probe *probe)
{
	const struct plan_function *plan = target_of(probe->site->fn)->plan;

	for (u32 i = 0;
	     probe->place != probe->plan->places && i < plan->nr_sites; i++)
		if (plan->sites[i].places->code == probe->place->code &&
		    plan->sites[i].places->offset == probe->place->offset)
			return true;
	return false;
}

/* With indirect branch tracking, the kernel moves a probe off a function's landing pad. */
static u64 address_of(const struct probe *probe)
{
	const struct target *t = target_of(probe->site->fn);
	u64 address = t->bases[probe->place->code] + probe->place->offset;
	u8 code[ARCH_ENTRY_BYTES];

	if (!t->plan->in_program && !probe->place->offset &&
	    lt_read_code(code, address, sizeof(code)))
		address += arch_endbr_size(code);
	return address;
}

static int try_place(struct session *s, struct probe *probe)
{
	const struct target *t = target_of(probe->site->fn),
			    *program = program_of(s, t);
	u64 address = address_of(probe);
	struct point *point = s->points;
	int err;

	/* Nothing here can keep a probe from becoming a jump. */
	if (probe->place->nojump && !program)
		return -EOPNOTSUPP;
	if (is_wanted_by_another(probe))
		return -EADDRINUSE;
	while (point < s->points + s->nr_points &&
	       (point->address != address || point->program != program))
		point++;
	if (point < s->points + s->nr_points) {
		err = may_join(s, point, probe);
	} else {
		*point =
			(struct point){ .what = address + KPROBE_IP_OFFSET,
					.address = address,
					.program = program,
					.number = s->nr_points,
					.full = needs_full(probe, probe->place),
					.program_fd = -1 };
		err = define_point(s, point, probe);
		s->nr_points += !err;
	}
	if (!err) {
		*array_add(point->probes, point->nr_probes) = probe;
		probe->point = point;
	}
	return err;
}

static int rank_of(const struct probe *probe)
{
	return probe->site->flags & LT_SITE_ENTRY ? 0 :
	       needs_full(probe, probe->place)	  ? 1 :
						    2;
}

static u64 first_address(const struct probe *probe)
{
	return target_of(probe->site->fn)->bases[probe->place->code] +
	       probe->place->offset;
}

/* A probe that needs less can join another. Going down, none lands inside a jump. */
static int in_order_of_placing(const void *pa, const void *pb)
{
	const struct probe *a = *(struct probe *const *)pa,
			   *b = *(struct probe *const *)pb;

	return compare(rank_of(a), rank_of(b)) ?:
		       compare(first_address(b), first_address(a));
}

static int turn_of(const struct probe *probe)
{
	return hosting_turn(probe->site->fn->index, probe->site->flags);
}

static int in_order_of_running(const void *pa, const void *pb)
{
	return compare(turn_of(*(struct probe *const *)pa),
		       turn_of(*(struct probe *const *)pb));
}

static int place_all(struct session *s)
{
	__autofree struct probe **probes = NULL;
	u32 nr = 0;

	session_for_each(t, s)
		for (u32 i = 0; i < t->plan->nr_sites; i++)
			*array_add(probes, nr) = &t->probes[i];
	qsort(probes, nr, sizeof(*probes), in_order_of_placing);
	for (u32 i = 0; i < nr; i++) {
		struct probe *probe = probes[i];

		if (signals_pending())
			return fail(
				"interrupted while the probes were being armed");
		progress_show("%u of %u armed", i, nr);
		while ((probe->error = try_place(s, probe)) &&
		       probe->place + 1 <
			       probe->plan->places + probe->plan->nr_places)
			probe->place++;
		if (probe->error == -ENOMEM)
			return fail("out of memory for probes");
		probe->site->once = probe->plan->once &&
				    probe->site->needs_call &&
				    probe->place->frame_register != LT_NONE;
	}
	progress_clear();
	return 0;
}

/* Without its special sites, a copy's calls would be miscounted or never end. */
static int check_refusals(struct target *t)
{
	struct probe *end = t->probes + t->plan->nr_sites, *refused = NULL;
	bool starts = false, fatal = false;

	for (struct probe *p = t->probes; p < end && !fatal; p++) {
		if (!p->error || !(p->site->flags & LT_SITE_SPECIAL) ||
		    p->site->flags & LT_SITE_BACK)
			continue;
		refused = p;
		fatal = !p->plan->copy;
		for (struct probe *other = t->probes; other < end; other++)
			other->dropped |= other->point &&
					  other->plan->copy == p->plan->copy;
	}
	for (struct probe *p = t->probes; p < end; p++)
		starts |= p->point && !p->dropped &&
			  p->site->flags & LT_SITE_START;
	if (!refused || (starts && !fatal))
		return 0;
	return fail(
		"%s cannot be measured: the kernel refuses a probe at %s+%#x (%s)%s",
		t->plan->name, t->plan->codes[refused->place->code].symbol,
		refused->place->offset, strerror(-refused->error),
		refused->error == -EINVAL ?
			"; BPF cannot probe a function that has no ftrace site, as --engine=module can" :
			"");
}

int points_define(struct session *s, u32 *blamed)
{
	session_for_each(t, s) {
		*blamed = t->fn.index;
		if (check_target(s, t))
			return -1;
	}
	*blamed = PROFILE_NONE;
	s->points = xcalloc(plan_count_sites(&s->plan) + 1, sizeof(*s->points));
	if (place_all(s))
		return -1;
	session_for_each(t, s) {
		*blamed = t->fn.index;
		if (check_refusals(t))
			return -1;
	}
	*blamed = PROFILE_NONE;
	for (s->what_bits = 4; BIT(s->what_bits) < 4 * s->nr_points;)
		s->what_bits++;
	s->by_what = xcalloc(BIT(s->what_bits), sizeof(*s->by_what));
	for (struct point *point = s->points; point < s->points + s->nr_points;
	     point++) {
		qsort(point->probes, point->nr_probes, sizeof(*point->probes),
		      in_order_of_running);
		if (!point->program)
			*points_slot(s, point->what) = point;
		else
			point->program_fd =
				programs_copy_for_user(&s->programs,
						       point->number);
		if ((point->program && point->program_fd < 0) ||
		    set_up_point(s, point))
			return -1;
	}
	return 0;
}

/* Entries come last, so that no call is seen with half its probes. */
int points_enable(struct session *s)
{
	const struct programs *p = &s->programs;
	__autofree struct subject *subjects = NULL;
	u32 nr = 0;

	if (probe_set_enable(&s->lines, programs_fd(p, "on_line"), NULL, 0) ||
	    probe_set_enable(&s->returns, programs_fd(p, "on_return"), NULL,
			     0) ||
	    probe_set_enable(&s->fulls, programs_fd(p, "on_full"), NULL, 0))
		return -1;
	for (struct point *point = s->points; point < s->points + s->nr_points;
	     point++) {
		if (!point->program)
			continue;
		subjects = subjects ?: subjects_of(&s->settings.filter, &nr);
		if (probe_set_enable(&point->uprobe, point->program_fd,
				     subjects, nr))
			return -1;
	}
	return 0;
}

void points_disable(struct session *s)
{
	probe_set_disable(&s->fulls);
	probe_set_disable(&s->lines);
	probe_set_disable(&s->returns);
	for (u32 i = 0; i < s->nr_points; i++)
		probe_set_disable(&s->points[i].uprobe);
}

/* The kernel takes jumps out later, and warns if their module goes before that. */
static void await_removal(const struct session *s)
{
	u32 polls = 0;

	for (const struct point *p = s->points; p < s->points + s->nr_points;
	     p++)
		while (p->kind == KIND_JUMP &&
		       lt_arch_under_probe_jump(p->address) &&
		       polls++ < REMOVAL_POLLS && !signals_pending())
			usleep(POLL_US);
}

void points_remove(struct session *s)
{
	points_disable(s);
	await_removal(s);
	probe_set_remove(&s->fulls);
	probe_set_remove(&s->lines);
	probe_set_remove(&s->returns);
	for (u32 i = 0; i < s->nr_points; i++) {
		probe_set_remove(&s->points[i].uprobe);
		if (s->points[i].program_fd >= 0)
			close(s->points[i].program_fd);
		s->points[i].program_fd = -1;
	}
}
