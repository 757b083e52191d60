// SPDX-License-Identifier: GPL-2.0-only

#include "clock.h"
#include "message.h"
#include "ruler.h"

#define MAX_SITES 20
#define RUNS 256

static struct ruler {
	void (*code)(void);
	const struct lt_ruler_site *list;
	struct lt_plan_function plan;
	struct lt_plan_site sites[MAX_SITES];
} rulers[LT_NR_KERNEL_RULERS] = {
	{ lt_ruler_outer, lt_ruler_outer_sites },
	{ lt_ruler_inner, lt_ruler_inner_sites },
};

static const struct lt_plan_code code = { .symbol = "lt_ruler" };

/*
 * Each site has a row of its own. The frames at the sites are the compiler's
 * secret, so the ruler keeps its frame address in a register for them.
 */
static void add_site(struct ruler *ruler, u16 offset, bool nojump)
{
	unsigned int id = ruler->plan.nr_sites++;

	ruler->sites[id] = (struct lt_plan_site){
		.does = offset ? 0 : LT_DOES_ENTRY,
		.row = ruler->plan.nr_rows++,
		.nr_places = 1,
		.places[0] = {
			.offset = offset,
			.nojump = nojump,
			.frame_register = offset ? LT_RULER_FRAME_REGISTER :
						   LT_STACK_REGISTER,
			.frame_offset = offset ? 0 : LT_RETURN_ADDRESS_SIZE,
			.watch_register = LT_NONE,
		},
	};
}

void lt_ruler_init(void)
{
	const struct lt_ruler_site *site;
	struct ruler *ruler;

	for (ruler = rulers; ruler < rulers + ARRAY_SIZE(rulers); ruler++) {
		ruler->plan = (struct lt_plan_function){
			.name = "the calibration code",
			.object = KBUILD_MODNAME,
			.ruler = true,
			.within = LT_NONE,
			.codes = (struct lt_plan_code *)&code,
			.nr_codes = 1,
			.sites = ruler->sites,
		};
		add_site(ruler, 0, false);
		for (site = ruler->list;
		     site->offset && ruler->plan.nr_sites < MAX_SITES; site++)
			add_site(ruler, site->offset, site->nojump);
	}
}

const struct lt_plan_function *lt_ruler_plan(unsigned int i)
{
	return &rulers[i].plan;
}

int lt_ruler_locate(const struct lt_function *fn, unsigned long *bases,
		    char *message)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rulers); i++) {
		if (fn->plan == &rulers[i].plan) {
			bases[0] = (unsigned long)rulers[i].code;
			return 0;
		}
	}
	return lt_fail(message, -EINVAL, "a ruler must be in a program");
}

static s64 least_ticks(void (*run)(void))
{
	s64 least = S64_MAX;
	unsigned int i;

	for (i = 0; i < RUNS; i++) {
		u64 start = lt_clock();

		run();
		least = min_t(s64, least, lt_clock() - start);
		cond_resched();
	}
	return least;
}

/* What the ruler's own instructions take, before it has probes. */
s64 lt_ruler_bare_ticks(void)
{
	return max(least_ticks(lt_ruler_outer) - least_ticks(lt_ruler_idle),
		   0LL);
}

/* Runs it often enough for calibration, and returns the quickest run. */
s64 lt_ruler_least_ticks(void)
{
	return least_ticks(lt_ruler_outer);
}

void lt_ruler_repeat(unsigned int runs)
{
	while (runs--)
		lt_ruler_outer();
}
