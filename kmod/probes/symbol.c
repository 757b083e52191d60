// SPDX-License-Identifier: GPL-2.0-only
/* Finds the code that a plan describes, and checks that it is safe to probe. */

#include "probes/denylist.h"
#include "probes/kprobe.h"

/* Takes "name+0x10/0x80 [module]" apart; with no symbol it is just a number. */
bool lt_symbol_at(unsigned long address, struct lt_symbol *symbol)
{
	char *rest = symbol->text;

	/* It reads a module's name after its own look-up has let go of it. */
	rcu_read_lock();
	sprint_symbol(rest, address);
	rcu_read_unlock();
	symbol->name = strsep(&rest, "+");
	if (!rest ||
	    sscanf(rest, "%lx/%lx", &symbol->offset, &symbol->size) != 2)
		return false;
	strsep(&rest, "[");
	symbol->object = rest ? strsep(&rest, " ]") : "kernel";
	return true;
}

/*
 * Appends the name of @address as struct lt_results describes it, in up to
 * KSYM_SYMBOL_LEN bytes. An address that has no symbol gives 0: it must not be shown.
 */
u32 lt_symbol_export(unsigned long address, char *names, size_t *used)
{
	struct lt_symbol symbol;
	size_t start = *used;

	if (!lt_symbol_at(address, &symbol))
		return 0;
	*used += 1 + scnprintf(names + start, KSYM_SYMBOL_LEN,
			       "%s %s+0x%lx/0x%lx", symbol.object, symbol.name,
			       symbol.offset, symbol.size);
	return start + 1;
}

/*
 * Gives the start of the first symbol of that name, or 0; a NULL @object
 * stands for any. No look-up by name is exported,
 * but register_kprobe() fills in the address even when it then
 * refuses it. At the offset @inside an instruction, it does so before it has
 * prepared anything.
 */
unsigned long lt_symbol_find(const char *object, const char *name,
			     unsigned int inside)
{
	struct kprobe kp = { .offset = inside, .flags = KPROBE_FLAG_DISABLED };
	struct lt_symbol symbol;
	unsigned long address;
	int err;

	if (!object || !strcmp(object, "kernel"))
		kp.symbol_name = kstrdup(name, GFP_KERNEL);
	else
		kp.symbol_name = kasprintf(GFP_KERNEL, "%s:%s", object, name);
	if (!kp.symbol_name)
		return 0;
	err = register_kprobe(&kp);
	address = (unsigned long)kp.addr;
	if (!err)
		unregister_kprobe(&kp);
	kfree(kp.symbol_name);

	if (!address || !lt_symbol_at(address, &symbol) ||
	    (object && strcmp(symbol.object, object)))
		return 0;
	return address - symbol.offset;
}

/*
 * A module's last symbol takes in the padding up to the end of the page. To
 * register a probe, kprobes decodes all that, and may read on into the next.
 */
static bool ends_the_text(unsigned long base, const struct lt_symbol *live)
{
	u8 next;

	return copy_from_kernel_nofault(&next, (void *)base + live->size, 1);
}

static int check_code(const struct lt_plan *plan,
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

static int check_site(const struct lt_plan *plan,
		      const struct lt_plan_site *site,
		      const unsigned long *bases, char *message)
{
	const struct lt_plan_place *place;

	for (place = site->places; place < site->places + site->nr_places;
	     place++) {
		const char *symbol = plan->codes[place->code].symbol;

		/* There the top of the stack is no return address. */
		if (site->flags & LT_SITE_ENTRY && is_cold(bases[place->code]))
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

/* Checks the plan's symbols and instructions against those at its bases. */
int lt_symbol_check(struct lt_target *target, char *message)
{
	const struct lt_plan *plan = target->plan;
	unsigned int i;
	int err = 0;

	for (i = 0; i < plan->nr_codes && !err; i++)
		err = check_code(plan, &plan->codes[i], target->bases[i],
				 message);
	for (i = 0; i < plan->nr_sites && !err; i++)
		err = check_site(plan, &plan->sites[i], target->bases, message);
	return lt_session_blame(target, err);
}

/* Finds the address of each code, and checks the plan against what is there. */
int lt_symbol_locate(struct lt_target *target, char *message)
{
	const struct lt_plan *plan = target->plan;
	unsigned long anchor = 0;
	unsigned int i;

	for (i = 0; i < plan->nr_codes; i++) {
		const struct lt_plan_code *code = &plan->codes[i];

		if (lt_probes_cancelled())
			return -EINTR;
		if (!i || strcmp(code->anchor, code[-1].anchor))
			anchor = lt_symbol_find(plan->object, code->anchor,
						code->inside);
		if (!anchor)
			return lt_fail(
				message, lt_session_blame(target, -ENOENT),
				"%s has no symbol %s: it is not loaded, or the plan is for another build",
				plan->object, code->anchor);
		target->bases[i] = anchor + code->delta;
	}
	return lt_symbol_check(target, message);
}
