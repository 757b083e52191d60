// SPDX-License-Identifier: GPL-2.0-only

#include "collect/copy/originals.h"
#include "collect/host/hosting.h"

static void add_facts(struct original *original, const struct plan_function *fn,
		      const struct plan_body *body, const struct located *codes)
{
	for (const struct plan_fact *f = fn->facts;
	     f < fn->facts + fn->nr_facts; f++)
		if (f->at.code - body->first_code < body->nr_codes)
			*array_add(original->facts,
				   original->nr_facts) = (struct fact){
				codes[f->at.code].address + f->at.offset,
				codes[f->to.code].address + f->to.offset,
				f->data, f->kind, f->len
			};
}

static u32 find_body(struct originals *all, const struct plan_function *fn,
		     const struct plan_body *body, const struct located *codes)
{
	struct original *original;

	for (u32 i = 0; i < all->nr; i++)
		if (all->items[i].pieces->address ==
		    codes[body->first_code].address)
			return i;
	array_add(all->uses, all->nr_uses);
	original = array_add(all->items, all->nr);
	original->countdown = NO_COUNTDOWN;
	for (u32 i = body->first_code; i < body->first_code + body->nr_codes;
	     i++)
		*array_add(original->pieces, original->nr_pieces) =
			(struct original_piece){ fn->codes[i].symbol,
						 codes[i].address,
						 codes[i].bytes,
						 fn->codes[i].size };
	add_facts(original, fn, body, codes);
	return all->nr - 1;
}

void originals_add(struct originals *all, u32 function,
		   const struct located *codes)
{
	const struct plan_function *fn = &all->plan->functions[function];

	for (const struct plan_body *b = fn->bodies;
	     b < fn->bodies + fn->nr_bodies; b++) {
		u32 index = find_body(all, fn, b, codes);
		struct original *original = &all->items[index];
		struct body_use *use = &all->uses[index];

		*array_add(use->functions, use->nr_functions) = function;
		for (u32 i = 0; i < fn->nr_sites; i++) {
			const struct lt_plan_site *site = &fn->sites[i];
			const struct lt_plan_place *at = site->places;
			struct site_ref ref = { function, i };

			if (at->code - b->first_code >= b->nr_codes)
				continue;
			/* Until they are sorted, a stamp's point is the index of its site. */
			*array_add(original->stamps, original->nr_stamps) =
				(struct stamp){ codes[at->code].address +
							at->offset,
						STAMP_FULL,
						.point = use->nr_sites };
			*array_add(use->sites, use->nr_sites) = ref;
			if (site->flags & LT_SITE_START && !site->copy)
				*array_add(use->entries, use->nr_entries) = ref;
		}
	}
}

struct sorting {
	const struct originals *all;
	const struct body_use *use;
};

static int turn_of(const struct sorting *s, const struct stamp *stamp)
{
	struct site_ref ref = s->use->sites[stamp->point];

	return hosting_turn(ref.function, originals_site(s->all, ref)->flags);
}

static int compare_stamps(const void *pa, const void *pb, void *sorting)
{
	const struct stamp *a = pa, *b = pb;

	return compare(a->address, b->address) ?:
		       compare(turn_of(sorting, a), turn_of(sorting, b));
}

static int compare_facts(const void *pa, const void *pb)
{
	const struct fact *a = pa, *b = pb;

	return compare(a->address, b->address) ?: compare(a->kind, b->kind);
}

/* A call that is handed to a part must be known there, timed or not. */
static bool has_only_plain_calls(const struct plan_function *fn)
{
	for (u32 i = 0; i < fn->nr_sites; i++)
		if (fn->sites[i].copy ||
		    fn->sites[i].flags &
			    (LT_SITE_PART | LT_SITE_HANDOFF | LT_SITE_OPEN))
			return false;
	return true;
}

static bool is_exclusive(const struct originals *all,
			 const struct body_use *use)
{
	return use->nr_functions == 1 && use->nr_entries == 1 &&
	       has_only_plain_calls(
		       &all->plan->functions[use->entries->function]);
}

void originals_finish(struct originals *all)
{
	for (u32 n = 0; n < all->nr; n++) {
		struct original *original = &all->items[n];
		struct body_use *use = &all->uses[n];
		struct site_ref *sorted =
			xcalloc(use->nr_sites, sizeof(*sorted));

		if (original->nr_facts)
			qsort(original->facts, original->nr_facts,
			      sizeof(struct fact), compare_facts);
		if (original->nr_stamps)
			qsort_r(original->stamps, original->nr_stamps,
				sizeof(struct stamp), compare_stamps,
				&(struct sorting){ all, use });
		original->first_point = all->end_point;
		all->end_point += NR_PASSAGES;
		for (u32 i = 0; i < use->nr_sites; i++) {
			sorted[i] = use->sites[original->stamps[i].point];
			original->stamps[i].point = all->end_point++;
		}
		free(use->sites);
		use->sites = sorted;
		use->exclusive = is_exclusive(all, use);
	}
}

int originals_copy(const struct originals *all, struct copy *copy, u32 *blamed)
{
	for (u32 i = 0; i < all->nr; i++) {
		*blamed = *all->uses[i].functions;
		if (copy_add(copy, &all->items[i]))
			return -1;
	}
	*blamed = PROFILE_NONE;
	return copy_check(copy, all->items);
}

void originals_release(struct originals *all)
{
	for (u32 i = 0; i < all->nr; i++) {
		free(all->items[i].pieces);
		free(all->items[i].facts);
		free(all->items[i].stamps);
		free(all->uses[i].sites);
		free(all->uses[i].entries);
		free(all->uses[i].functions);
	}
	free(all->items);
	free(all->uses);
	*all = (struct originals){};
}
