// SPDX-License-Identifier: GPL-2.0-only
/* From the files of a plan's programs to the images that the library installs. */

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "arch.h"
#include "collect/copy/programs.h"
#include "collect/objects.h"

#define OTHER_ENGINES "--engine=module or --engine=bpf can measure it, as root"

static const Elf64_Phdr *find_segment(const struct loadable *file, u32 type)
{
	for (size_t i = 0; i < file->nr_segments; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return NULL;
}

/* A static executable that can move has a dynamic section too, but needs no library. */
static bool is_static(const struct loadable *file)
{
	const Elf64_Phdr *segment = find_segment(file, PT_DYNAMIC);
	const u8 *bytes = segment ? loadable_bytes(file, segment->p_vaddr,
						   segment->p_filesz) :
				    NULL;
	Elf64_Dyn entry;

	if (find_segment(file, PT_INTERP))
		return false;
	for (u64 at = 0; bytes && at + sizeof(entry) <= segment->p_filesz;
	     at += sizeof(entry)) {
		memcpy(&entry, bytes + at, sizeof(entry));
		if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
			return true;
	}
	return !file->moves;
}

/* The loader then ignores what it is asked to preload. */
static bool gains_privileges(int fd, const struct stat *st)
{
	return (st->st_mode & S_ISUID && st->st_uid != getuid()) ||
	       (st->st_mode & S_ISGID && st->st_mode & 0010 &&
		st->st_gid != getgid()) ||
	       (getuid() && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static int map_file(struct loadable *file, const char *path, int fd)
{
	const Elf64_Ehdr *header = MAP_FAILED;
	struct stat st;

	if (!fstat(fd, &st))
		header = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (header == MAP_FAILED)
		return fail("%s: %m", path);
	file->bytes = (const u8 *)header;
	file->size = st.st_size;
	if (file->size < sizeof(*header) || memcmp(header, ELFMAG, SELFMAG) ||
	    header->e_phoff > file->size || header->e_phoff % sizeof(u64) ||
	    header->e_phnum >
		    (file->size - header->e_phoff) / sizeof(Elf64_Phdr))
		return fail("%s is no program or library", path);
	file->segments = (const void *)(file->bytes + header->e_phoff);
	file->nr_segments = header->e_phnum;
	file->moves = header->e_type == ET_DYN;
	if (is_static(file))
		return fail(
			"%s is linked statically, so the copy engine cannot get its library into it; " OTHER_ENGINES,
			path);
	if (find_segment(file, PT_INTERP) && gains_privileges(fd, &st))
		return fail(
			"%s is set-user-ID, set-group-ID or has capabilities, so the copy engine cannot get its library into it; " OTHER_ENGINES,
			path);
	return 0;
}

static struct program *open_program(struct copy_session *s,
				    const struct plan_function *fn)
{
	struct program *program;
	int fd, ret;

	for (u32 i = 0; i < s->nr_programs; i++)
		if (!strcmp(s->programs[i].path, fn->object))
			return &s->programs[i];
	if (s->nr_programs == MAX_OBJECTS) {
		fail("the targets are in more than %d files", MAX_OBJECTS);
		return NULL;
	}
	fd = objects_open_program(fn, 0);
	if (fd < 0)
		return NULL;
	program = &s->programs[s->nr_programs++];
	program->path = fn->object;
	program->originals.plan = &s->plan;
	ret = map_file(&program->file, fn->object, fd);
	close(fd);
	return ret ? NULL : program;
}

static bool locate(const struct loadable *file, const struct plan_code *code,
		   struct located *located)
{
	for (size_t i = 0; i < file->nr_segments; i++) {
		const Elf64_Phdr *s = &file->segments[i];

		if (s->p_type != PT_LOAD || !(s->p_flags & PF_X) ||
		    code->file_offset - s->p_offset >= s->p_filesz)
			continue;
		located->address = code->file_offset - s->p_offset + s->p_vaddr;
		located->bytes =
			loadable_bytes(file, located->address,
				       max_t(u32, code->size, ARCH_JUMP_BYTES));
		return located->bytes && code->size;
	}
	return false;
}

static bool fits_sites(const struct plan_function *fn,
		       const struct located *codes)
{
	for (u32 i = 0; i < fn->nr_sites; i++) {
		const struct lt_plan_place *at = fn->sites[i].places;

		if (memcmp(codes[at->code].bytes + at->offset, at->bytes,
			   at->len))
			return false;
	}
	return true;
}

static int add_function(struct copy_session *s, u32 index)
{
	const struct plan_function *fn = &s->plan.functions[index];
	__autofree struct located *codes =
		xcalloc(fn->nr_codes, sizeof(*codes));
	struct program *program = open_program(s, fn);
	bool fits = true;

	if (!program)
		return -1;
	for (u32 i = 0; i < fn->nr_codes; i++)
		fits &= locate(&program->file, &fn->codes[i], &codes[i]);
	if (!fits || !fits_sites(fn, codes))
		return fail(
			"%s in %s is not what the plan says: make a new plan",
			fn->name, fn->object);
	s->targets[index].program = program;
	originals_add(&program->originals, index, codes);
	return 0;
}

static enum stamp_kind kind_of(const struct plan_function *fn,
			       const struct lt_plan_site *site)
{
	u16 frame = site->places->frame_register;

	if ((site->flags & LT_SITE_START && fn->nr_values) ||
	    site->places->watch_register != LT_NONE)
		return STAMP_FULL;
	if (frame == LT_STACK_REGISTER || frame == LT_NONE)
		return STAMP_QUICK;
	return frame == FRAME_REGISTER ? STAMP_FRAME : STAMP_FULL;
}

int images_open(struct copy_session *s, u32 *blamed)
{
	for (*blamed = 0; *blamed < s->plan.nr_functions; ++*blamed)
		if (add_function(s, *blamed))
			return -1;
	*blamed = PROFILE_NONE;
	for (struct program *p = s->programs; p < s->programs + s->nr_programs;
	     p++) {
		struct originals *all = &p->originals;

		all->end_point = s->first_point + s->nr_points;
		originals_finish(all);
		s->nr_points = all->end_point - s->first_point;
		for (u32 n = 0; n < all->nr; n++) {
			const struct body_use *use = &all->uses[n];

			for (u32 i = 0; i < use->nr_sites; i++)
				all->items[n].stamps[i].kind = kind_of(
					&s->plan.functions[use->sites[i]
								   .function],
					originals_site(all, use->sites[i]));
		}
	}
	return 0;
}

/* Sampling in a gate */

static void count_down(struct copy_session *s, struct program *p, u32 function,
		       bool on)
{
	s->targets[function].counts_down = on;
	for (u32 n = 0; n < p->originals.nr; n++)
		if (p->originals.uses[n].exclusive &&
		    p->originals.uses[n].entries->function == function)
			p->originals.items[n].countdown = on ? function :
							       NO_COUNTDOWN;
}

/* Either all of a function's bodies pass calls by, or the core samples them. */
static bool settle_countdowns(struct copy_session *s, struct program *p)
{
	bool settled = true;

	for (u32 n = 0; n < p->originals.nr; n++) {
		const struct body_use *use = &p->originals.uses[n];

		for (u32 i = 0;
		     i < use->nr_functions && !p->copy.bodies[n].skips; i++) {
			if (!s->targets[use->functions[i]].counts_down)
				continue;
			count_down(s, p, use->functions[i], false);
			settled = false;
		}
	}
	return settled;
}

/* The image */

struct packer {
	struct copy_image head;
	struct image_range *ranges;
	struct image_chain *chains;
	u32 nr_ranges, nr_chains;
	FILE *out;
};

static struct image_array pack(struct packer *k, const void *items, u32 nr,
			       size_t size)
{
	struct image_array array;

	while (ftell(k->out) % sizeof(u64))
		fputc(0, k->out);
	array = (struct image_array){ ftell(k->out), nr };
	if (nr)
		fwrite(items, size, nr, k->out);
	return array;
}

static void pack_range(struct packer *k, u64 address, const void *bytes,
		       u32 size)
{
	if (bytes)
		*array_add(k->ranges, k->nr_ranges) = (struct image_range){
			address, pack(k, bytes, size, 1).offset, size
		};
}

/* The notes have the build ID. The library compares each entry's first bytes itself. */
static void pack_ranges(struct packer *k, const struct program *p)
{
	const struct loadable *file = &p->file;

	pack_range(k, 0, file->segments,
		   file->nr_segments * sizeof(Elf64_Phdr));
	for (const Elf64_Phdr *s = file->segments;
	     s < file->segments + file->nr_segments; s++)
		if (s->p_type == PT_NOTE)
			pack_range(k, s->p_vaddr,
				   loadable_bytes(file, s->p_vaddr,
						  s->p_filesz),
				   s->p_filesz);
	k->head.nr_identifying = k->nr_ranges;
	for (u32 n = 0; n < p->originals.nr; n++) {
		for (u32 i = 0; i < p->originals.items[n].nr_pieces; i++) {
			const struct original_piece *piece =
				&p->originals.items[n].pieces[i];
			u32 from = i ? 0 :
				       min_t(u32, piece->size, ARCH_JUMP_BYTES);

			pack_range(k, piece->address + from,
				   piece->bytes + from, piece->size - from);
		}
	}
	k->head.ranges = pack(k, k->ranges, k->nr_ranges, sizeof(*k->ranges));
}

static void pack_entries(struct packer *k, const struct program *p)
{
	__autofree struct image_entry *entries =
		xcalloc(p->originals.nr, sizeof(*entries));

	for (u32 i = 0; i < p->originals.nr; i++) {
		const struct original_piece *piece =
			p->originals.items[i].pieces;
		const struct copy_body *body = &p->copy.bodies[i];

		entries[i] =
			(struct image_entry){ piece->address, body->gate,
					      .free_bytes = body->free_bytes,
					      .first_len = body->first_len };
		memcpy(entries[i].bytes, piece->bytes, ARCH_JUMP_BYTES);
	}
	k->head.entries = pack(k, entries, p->originals.nr, sizeof(*entries));
}

static void pack_marks(struct packer *k, const struct copy *copy)
{
	__autofree struct image_mark *marks = NULL;
	u32 nr = 0;

	for (const struct copy_mark *m = copy->marks;
	     m < copy->marks + copy->nr_marks; m++)
		if (!nr || marks[nr - 1].address != m->original ||
		    marks[nr - 1].tail != m->tail)
			*array_add(marks, nr) =
				(struct image_mark){ m->original, m->offset,
						     m->tail };
	k->head.marks = pack(k, marks, nr, sizeof(*marks));
}

/* @source's load, and then those of @expr. */
static void add_chain(struct packer *k, u32 point, struct lt_plan_source source,
		      const struct lt_expr *expr)
{
	struct image_chain chain = {
		.start = source.offset,
		.point = point,
		.reg = source.base_register == LT_NONE ? NO_REGISTER :
							 source.base_register,
		.nr_offsets = !!source.load,
		.size = expr->nr_reads ? expr->size : sizeof(u64),
	};

	for (u32 i = 0; i < expr->nr_reads; i++)
		chain.offsets[chain.nr_offsets++] = expr->offsets[i];
	if (chain.nr_offsets)
		*array_add(k->chains, k->nr_chains) = chain;
}

static void add_site_chains(struct packer *k, const struct plan_function *fn,
			    u32 site, u32 point)
{
	const struct lt_plan_place *at = fn->sites[site].places;

	for (const struct lt_plan_source *s = fn->sources;
	     s < fn->sources + fn->nr_sources; s++)
		if (s->site == site && !s->place)
			add_chain(k, point, *s, &fn->values[s->value].expr);
	if (at->watch_register != LT_NONE)
		add_chain(k, point,
			  (struct lt_plan_source){
				  at->load_offset,
				  .base_register = at->watch_register,
				  .load = at->load },
			  &(struct lt_expr){});
}

static void add_result_chains(struct packer *k, const struct plan_function *fn,
			      u32 first_point)
{
	const struct lt_plan_source result = { .base_register =
						       RETURN_REGISTER };

	for (const struct plan_value *v = fn->values;
	     v < fn->values + fn->nr_values; v++) {
		if (!v->expr.at_return || !v->expr.nr_reads)
			continue;
		add_chain(k, first_point + PASSAGE_RETURN, result, &v->expr);
		add_chain(k, first_point + PASSAGE_BACK, result, &v->expr);
		k->head.full_passages = true;
	}
}

static void pack_chains(struct packer *k, const struct originals *all)
{
	for (u32 n = 0; n < all->nr; n++) {
		const struct original *original = &all->items[n];
		const struct body_use *use = &all->uses[n];

		for (u32 i = 0; i < use->nr_sites; i++)
			if (original->stamps[i].kind == STAMP_FULL)
				add_site_chains(
					k,
					&all->plan->functions[use->sites[i]
								      .function],
					use->sites[i].site,
					original->stamps[i].point);
		for (u32 i = 0; i < use->nr_entries; i++)
			add_result_chains(
				k,
				&all->plan->functions[use->entries[i].function],
				original->first_point);
	}
	k->head.chains = pack(k, k->chains, k->nr_chains, sizeof(*k->chains));
}

static void pack_image(struct program *p, const struct copy_image *head)
{
	struct packer k = { .head = *head };
	const struct copy *copy = &p->copy;
	char *bytes;
	size_t size;

	k.out = xopen_memstream(&bytes, &size);
	while (ftell(k.out) < (long)sizeof(k.head) ||
	       ftell(k.out) % BUFFER_ALIGN)
		fputc(0, k.out);
	k.head.code = pack(&k, copy->code, copy->size, 1);
	k.head.relocations = pack(&k, copy->relocations.items,
				  copy->relocations.nr, sizeof(u32));
	pack_ranges(&k, p);
	pack_entries(&k, p);
	pack_marks(&k, copy);
	pack_chains(&k, &p->originals);
	fclose(k.out);
	k.head.bytes = size;
	p->image = memcpy(bytes, &k.head, sizeof(k.head));
	free(k.ranges);
	free(k.chains);
}

static int copy_program(struct copy_session *s, struct program *p, u32 *blamed)
{
	struct copy_image head = { .low = UINT64_MAX };

	for (const Elf64_Phdr *segment = p->file.segments;
	     segment < p->file.segments + p->file.nr_segments; segment++) {
		if (segment->p_type != PT_LOAD)
			continue;
		head.low = min(head.low, segment->p_vaddr);
		head.high = max(head.high, segment->p_vaddr + segment->p_memsz);
	}
	/* An operand may lead just past the end of the object. */
	head.address = (head.high | 0xfffff) + 1 + 0x100000;
	for (u32 i = 0; i < min_t(u32, s->plan.nr_functions, NR_COUNTDOWNS);
	     i++)
		if (s->targets[i].program == p)
			count_down(s, p, i,
				   is_sampled(&s->plan.functions[i],
					      s->sample));
	do {
		copy_release(&p->copy);
		p->copy.address = head.address;
		if (originals_copy(&p->originals, &p->copy, blamed))
			return -1;
	} while (!settle_countdowns(s, p));
	if (unwind_tables_add(&p->copy, p->originals.items, &p->file,
			      &head.unwind)) {
		*blamed = *p->originals.uses[head.unwind].functions;
		return -1;
	}
	pack_image(p, &head);
	return 0;
}

int images_make(struct copy_session *s, u32 *blamed)
{
	for (u32 i = 0; i < s->nr_programs; i++) {
		if (!copy_program(s, &s->programs[i], blamed))
			continue;
		if (*blamed != PROFILE_NONE)
			fail("%s cannot be copied: %s; " OTHER_ENGINES,
			     s->plan.functions[*blamed].name, error_message());
		return -1;
	}
	return 0;
}

void images_close(struct copy_session *s)
{
	for (struct program *p = s->programs; p < s->programs + s->nr_programs;
	     p++) {
		if (p->file.bytes)
			munmap((void *)p->file.bytes, p->file.size);
		originals_release(&p->originals);
		copy_release(&p->copy);
		free(p->image);
	}
}
