// SPDX-License-Identifier: GPL-2.0-only
/* Links copies into the stub module, with the lt_unit that describes them, and loads it. */

#include <sys/syscall.h>
#include <unistd.h>

#include "collect/copy/kernel.h"
#include "collect/module/load.h"
#include "kmod/copy/unit.h"
#include "object/linker.h"

#define NAME_TRIES 100

struct writing {
	const struct kernel_copies *copies;
	struct linker module;
	u32 section;
	struct lt_unit unit;
};

/* The items of one array must be added one after the other. */
static void add(struct writing *w, struct lt_unit_array *array,
		const void *items, size_t nr, size_t size)
{
	u64 end = w->module.sections[w->section].header.sh_size;

	if (!array->nr) {
		linker_append(&w->module, w->section, NULL, -end % sizeof(u64));
		array->offset = end + -end % sizeof(u64);
	}
	linker_append(&w->module, w->section, items, nr * size);
	array->nr += nr;
}

#define add_one(w, array, item) \
	add(w, &(w)->unit.array, &(item), 1, sizeof(item))

static bool is_subject(const struct writing *w, u32 body)
{
	return body == w->copies->originals.nr - 1;
}

static u32 count_sites(const struct writing *w, u32 body)
{
	return is_subject(w, body) ? LT_NR_SUBJECT_SITES :
				     w->copies->originals.uses[body].nr_sites;
}

static struct lt_unit_role role_at(const struct writing *w, u32 body, u32 index)
{
	const struct site_ref *sites = w->copies->originals.uses[body].sites;
	struct lt_unit_role role = { body, LT_NONE, index, .leads = !index };

	if (is_subject(w, body))
		return role;
	role.function = sites[index].function;
	role.site = sites[index].site;
	role.leads = true;
	while (index-- && role.leads)
		role.leads = sites[index].function != role.function;
	return role;
}

/* The first site that starts calls, or else the first of all. */
static u32 find_start(const struct writing *w, u32 body)
{
	const struct originals *all = &w->copies->originals;
	const struct body_use *use = &all->uses[body];

	for (u32 i = 0; i < use->nr_sites; i++)
		if (originals_site(all, use->sites[i])->flags & LT_SITE_START)
			return i;
	return 0;
}

static void add_roles(struct writing *w, u32 body)
{
	static const u8 passages[NR_PASSAGES] = {
		[PASSAGE_GATE] = LT_ROLE_GATE,
		[PASSAGE_RETURN] = LT_ROLE_RETURN,
		[PASSAGE_TAIL] = LT_ROLE_TAIL,
		[PASSAGE_ORIGINAL] = LT_ROLE_DEPARTURE,
	};
	const struct original *original = &w->copies->originals.items[body];
	struct lt_unit_role role = role_at(w, body, find_start(w, body));
	u32 next = 0;

	for (u32 i = 0; i < NR_PASSAGES; i++) {
		role.role = passages[i];
		add_one(w, roles, role);
	}
	for (u32 i = 0; i < count_sites(w, body); i++) {
		role = role_at(w, body, i);
		if (next < original->nr_stamps &&
		    original->stamps[next].point == w->unit.roles.nr)
			role.role = original->stamps[next++].kind ==
						    STAMP_QUICK ?
					    LT_ROLE_QUICK :
					    LT_ROLE_FULL;
		add_one(w, roles, role);
	}
}

static void add_body(struct writing *w, u32 index)
{
	const struct original *original = &w->copies->originals.items[index];
	const struct copy_body *from = &w->copies->copy.bodies[index];
	struct lt_unit_body body = {
		.gate = from->gate,
		.redirect = from->redirect,
		.start = from->start,
		.first_site = original->first_point + NR_PASSAGES,
		.nr_sites = count_sites(w, index),
		.countdown = from->skips ? original->countdown : LT_NONE,
		.exclusive = w->copies->own_calls[index],
	};

	for (u32 i = 0; i < original->nr_facts; i++)
		if (original->facts[i].kind == FACT_HOOK)
			body.hook = original->facts[i].address;
	add_one(w, bodies, body);
}

/* @run is at the start of a piece, and ends up at the start of the next one's bytes. */
static void add_runs(struct writing *w, const struct original *original,
		     const struct original_piece *piece,
		     struct lt_unit_run *run)
{
	u64 end = piece->address + piece->size;

	run->address = piece->address;
	for (u32 i = 0; i <= original->nr_facts; i++) {
		const struct fact *fact = &original->facts[i];
		bool last = i == original->nr_facts;

		if (!last &&
		    (!running_is_patched(fact) ||
		     fact->address - run->address >= end - run->address))
			continue;
		run->size = (last ? end : fact->address) - run->address;
		add_one(w, runs, *run);
		run->address += run->size + (last ? 0 : fact->len);
		run->first_byte += run->size + (last ? 0 : fact->len);
	}
}

static void add_code(struct writing *w)
{
	const struct originals *all = &w->copies->originals;
	struct lt_unit_run run = {};

	for (u32 i = 0; !is_subject(w, i); i++) {
		run.function = *all->uses[i].functions;
		for (u32 n = 0; n < all->items[i].nr_pieces; n++)
			add_runs(w, &all->items[i], &all->items[i].pieces[n],
				 &run);
	}
	for (u32 i = 0; !is_subject(w, i); i++)
		for (u32 n = 0; n < all->items[i].nr_pieces; n++)
			add(w, &w->unit.bytes, all->items[i].pieces[n].bytes,
			    all->items[i].pieces[n].size, 1);
	for (u32 i = 0; i < all->plan->nr_functions; i++) {
		const struct plan_function *fn = &all->plan->functions[i];

		for (u32 n = 0; fn->nr_bodies && n < fn->nr_codes; n++)
			add_one(w, bases, w->copies->live.codes[i][n].address);
	}
}

/* What all bodies share, and the subject, stand for nothing. */
static void add_marks(struct writing *w)
{
	const struct copy *copy = &w->copies->copy;
	struct lt_unit_mark mark = { .original = UINT64_MAX };

	for (u32 i = 0; i < copy->nr_spans; i++) {
		const struct copy_span *span = &copy->spans[i];

		for (u32 n = span->first_mark; n < span->last_mark; n++) {
			u64 original = i && !is_subject(w, span->body) ?
					       copy->marks[n].original :
					       0;

			if (original == mark.original)
				continue;
			mark = (struct lt_unit_mark){ original,
						      copy->marks[n].offset };
			add_one(w, marks, mark);
		}
	}
}

static void link_copies(struct writing *w)
{
	const struct kernel_copies *k = w->copies;

	w->unit.version = LT_CONTROL_VERSION;
	w->unit.code_bytes = k->copy.size;
	w->unit.reads_cycles = k->live.module.reads_cycles;
	add(w, &w->unit.points, NULL, k->originals.end_point,
	    sizeof(struct lt_copy_point));
	for (u32 i = 0; i < k->originals.nr; i++)
		add_roles(w, i);
	for (u32 i = 0; i < k->originals.nr; i++)
		add_body(w, i);
	add_code(w);
	add_marks(w);
	memcpy(w->module.sections[w->section].bytes, &w->unit, sizeof(w->unit));
	copy_link(&k->copy, k->originals.items, &w->module, w->section,
		  w->unit.points.offset);
}

/* An earlier session's stub may still be loaded, so each has a name of its own. */
static int insert(struct linker *module, char *name)
{
	u32 index = linker_find(module, ".gnu.linkonce.this_module");
	size_t size;
	__autofree char *file = linker_write(module, &size);
	const Elf64_Shdr *this = &module->sections[index].header;
	char *own = memmem(file + this->sh_offset, this->sh_size, LT_STUB_NAME,
			   sizeof(LT_STUB_NAME));

	errno = ENOEXEC;
	for (int i = 0; own && i < NAME_TRIES; i++) {
		snprintf(name, LT_NAME_SIZE,
			 i ? LT_STUB_NAME "_%d_%d" : LT_STUB_NAME "_%d",
			 getpid(), i);
		strcpy(own, name);
		if (!syscall(SYS_init_module, file, size, ""))
			return 0;
		if (errno != EEXIST)
			break;
	}
	if (errno == ENOKEY || errno == EKEYREJECTED)
		return fail(STUB_UNSIGNED);
	return fail(
		"cannot load the module with the copies: %m; dmesg may say why. " KPROBE_ENGINES);
}

int stub_load(const struct kernel_copies *copies, char name[LT_NAME_SIZE])
{
	__autofree char *path = load_path_of(LT_STUB_NAME);
	struct writing w = { .copies = copies };
	int ret;

	if (!path)
		return fail(
			"the copy engine needs " LT_STUB_NAME
			".ko, which is not installed for this kernel; run 'make install'");
	ret = linker_open(&w.module, path);
	w.section = ret ? 0 : linker_find(&w.module, LT_UNIT_SECTION);
	if (!ret &&
	    (!w.section ||
	     w.module.sections[w.section].header.sh_size != sizeof(w.unit)))
		ret = fail("%s is not of this release; install it again", path);
	if (!ret) {
		link_copies(&w);
		ret = insert(&w.module, name);
	}
	linker_close(&w.module);
	return ret;
}
