// SPDX-License-Identifier: GPL-2.0-only
/*
 * Attaches an empty BPF fexit program to the kernel function that its argument
 * names, says so, and keeps it there until standard input ends.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_BTF_BYTES (16 << 20)

/* What follows a type of each kind: a fixed part, and one for each member. */
static const unsigned char fixed_bytes[32] = {
	[BTF_KIND_INT] = 4,
	[BTF_KIND_ARRAY] = 12,
	[BTF_KIND_VAR] = 4,
	[BTF_KIND_DECL_TAG] = 4,
};

static const unsigned char member_bytes[32] = {
	[BTF_KIND_STRUCT] = 12,	 [BTF_KIND_UNION] = 12,
	[BTF_KIND_ENUM] = 8,	 [BTF_KIND_FUNC_PROTO] = 8,
	[BTF_KIND_DATASEC] = 12, [BTF_KIND_ENUM64] = 12,
};

static unsigned int find_function(const char *name)
{
	static char btf[MAX_BTF_BYTES];
	const struct btf_header *header = (void *)btf;
	FILE *file = fopen("/sys/kernel/btf/vmlinux", "r");
	const char *at, *end, *strings;

	if (!file || !fread(btf, 1, sizeof(btf), file))
		err(1, "BTF");
	strings = btf + header->hdr_len + header->str_off;
	at = btf + header->hdr_len + header->type_off;
	end = at + header->type_len;
	for (unsigned int id = 1; at < end; id++) {
		const struct btf_type *type = (const void *)at;
		unsigned int kind = BTF_INFO_KIND(type->info);

		if (kind == BTF_KIND_FUNC &&
		    !strcmp(strings + type->name_off, name))
			return id;
		at += sizeof(*type) + fixed_bytes[kind] +
		      member_bytes[kind] * BTF_INFO_VLEN(type->info);
	}
	errx(1, "BTF has no function %s", name);
}

int main(int argc, char **argv)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load, attach;
	int program;

	load.prog_type = BPF_PROG_TYPE_TRACING;
	load.expected_attach_type = BPF_TRACE_FEXIT;
	load.attach_btf_id = find_function(argv[1]);
	load.insns = (unsigned long)code;
	load.insn_cnt = 2;
	load.license = (unsigned long)"GPL";
	program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (program < 0)
		err(1, "loading");
	attach.raw_tracepoint.prog_fd = program;
	if (syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &attach, sizeof(attach)) <
	    0)
		err(1, "attaching");
	puts("attached");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
