// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ruler does nothing, with a site for each kind of uprobe between two of a
 * reference kind. kmod/cost.c says how the module reads it.
 */

#include <link.h>

#include "session/ruler.h"

#define RUNS 128

#define SITE(code, frame_offset)                              \
	"1: " code "\n2: .pushsection .rodata.ruler, \"a\"\n" \
	".byte 1b - ruler_code, 2b - 1b, " #frame_offset "\n.popsection\n"
#define STEPPED "movl %eax, %eax"

/* clang-format off */
__asm__(".pushsection .rodata.ruler, \"a\"\nruler_sites: .popsection\n"
	".pushsection .text\n"
	"ruler_callee: ret\n"
	"ruler_code:\n"
	SITE(STEPPED, 8)
	SITE(STEPPED, 8)
	SITE(STEPPED, 8)
	SITE("call ruler_callee", 8)
	SITE(STEPPED, 8)
	SITE("jc 2f", 8)
	SITE(STEPPED, 8)
	SITE("jmp 2f", 8)
	SITE(STEPPED, 8)
	SITE("nop", 8)
	SITE(STEPPED, 8)
	SITE("push %rbx", 8)
	SITE("pop %rbx", 16)
	SITE("ret", 8)
	".popsection\n"
	".pushsection .rodata.ruler, \"a\"\n.byte 0, 0, 0\n.popsection\n");
/* clang-format on */

/* The first object is the program itself. */
static int find_file_offset(struct dl_phdr_info *info, size_t size,
			    void *offset)
{
	uintptr_t address = (uintptr_t)ruler_code - info->dlpi_addr;
	const Elf64_Phdr *p;

	for (p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++)
		if (p->p_type == PT_LOAD && address - p->p_vaddr < p->p_filesz)
			*(u64 *)offset = address - p->p_vaddr + p->p_offset;
	return 1;
}

static void write_site(FILE *out, unsigned int id, bool last)
{
	const struct ruler_site *site = &ruler_sites[id];
	unsigned int i;

	fprintf(out, "site id=%u row=%u%s\n", id, id,
		last ? " does=leave" :
		id   ? "" :
		       " does=entry");
	fprintf(out, "at code=0 offset=%u frame=rsp+%u bytes=", site->offset,
		site->frame_offset);
	for (i = 0; i < site->len; i++)
		fprintf(out, "%02x",
			((const u8 *)ruler_code)[site->offset + i]);
	fputc('\n', out);
}

void ruler_write_plan(FILE *out)
{
	unsigned int id, nr = 0;
	u64 file_offset = 0;

	while (ruler_sites[nr].len)
		nr++;
	dl_iterate_phdr(find_file_offset, &file_offset);
	fputs("function name=ruler object=/proc/self/exe ruler=1\n", out);
	fprintf(out, "code id=0 symbol=ruler_code size=%u file_offset=%llu\n",
		ruler_sites[nr - 1].offset + ruler_sites[nr - 1].len,
		file_offset);
	for (id = 0; id < nr; id++)
		fprintf(out, "row id=%u\n", id);
	for (id = 0; id < nr; id++)
		write_site(out, id, id == nr - 1);
}

void ruler_run(void)
{
	unsigned int i;

	for (i = 0; i < RUNS; i++)
		ruler_code();
}
