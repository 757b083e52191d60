// SPDX-License-Identifier: GPL-2.0-only
/* Code in the tool itself, on which an engine measures what uprobes cost. */

#include <link.h>

#include "arch.h"
#include "collect/results.h"

#define RUNS 128

/* The first object is the program itself. */
static int find_file_offset(struct dl_phdr_info *info, size_t size,
			    void *offset)
{
	uintptr_t address = (uintptr_t)calibration_code - info->dlpi_addr;
	const Elf64_Phdr *p;

	for (p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++)
		if (p->p_type == PT_LOAD && address - p->p_vaddr < p->p_filesz)
			*(u64 *)offset = address - p->p_vaddr + p->p_offset;
	return 1;
}

void calibration_plan(struct plan_function *fn)
{
	struct plan_code *code;

	*fn = (struct plan_function){ .name = "the tool's calibration code",
				      .object = "/proc/self/exe",
				      .within = LT_NONE,
				      .in_program = true,
				      .calibrates = true };
	code = array_add(fn->codes, fn->nr_codes);
	code->symbol = code->anchor = "calibration_code";
	dl_iterate_phdr(find_file_offset, &code->file_offset);
	for (const struct calibration_site *s = calibration_sites; s->len;
	     s++) {
		struct lt_plan_site *site = array_add(fn->sites, fn->nr_sites);

		site->flags = !s->offset ? LT_SITE_ENTRY :
			      !s[1].len	 ? LT_SITE_LEAVE :
					   0;
		site->row = fn->nr_rows;
		site->places[site->nr_places++] = (struct lt_plan_place){
			.offset = s->offset,
			.frame_register = LT_STACK_REGISTER,
			.frame_offset = s->frame_offset,
			.watch_register = LT_NONE,
			.len = s->len,
		};
		memcpy(site->places->bytes,
		       (const u8 *)calibration_code + s->offset, s->len);
		array_add(fn->rows, fn->nr_rows)->charged_to = LT_NONE;
		code->size = s->offset + s->len;
	}
}

void calibration_run(void)
{
	for (int i = 0; i < RUNS; i++)
		calibration_code();
}
