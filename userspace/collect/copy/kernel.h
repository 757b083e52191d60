/* SPDX-License-Identifier: GPL-2.0-only */
/* The tool's side of the copy engine in the kernel. kmod/copy/ is the module's. */
#ifndef LT_COPY_KERNEL_H
#define LT_COPY_KERNEL_H

#include "collect/collector.h"
#include "collect/copy/originals.h"

#define KPROBE_ENGINES "--engine=module and --engine=bpf use kprobes"
#define STUB_UNSIGNED \
	"this kernel loads only signed modules, and the copy engine makes a new one for each session; " KPROBE_ENGINES

struct running_symbol {
	char *object, *name;
	u64 address; /* 0 if there is none */
};

/* The running kernel, as far as it has been read. */
struct running {
	int fd; /* the module's device */
	struct lt_control_copying module;
	struct running_symbol *symbols;
	u32 nr_symbols;
	struct copy_kernel kernel;
	/* For each function, where its codes are; NULL unless it is to be copied. */
	struct located *codes[LT_MAX_PLANS];
};

/* running.c. A function that cannot be read as it should be is left to kprobes. */
int running_read(struct running *live, int fd, struct plan *plan);
void running_release(struct running *live);
/* Whether the kernel may change the bytes of @fact at any time. */
bool running_is_patched(const struct fact *fact);

/* All that goes into a stub module. The last body is the subject of calibration. */
struct kernel_copies {
	struct running live;
	struct originals originals;
	struct copy copy;
	bool *own_calls; /* for each body: see exclusive in struct lt_unit_body */
	u8 subject[SUBJECT_BYTES];
};

/* stub.c: loads the copies, and gives the new module's @name. */
int stub_load(const struct kernel_copies *copies, char name[LT_NAME_SIZE]);

/*
 * kernel.c: copies those functions of @plan that have bodies. The ones that cannot be
 * copied lose them, and gain a note. If none is left, @stub is empty.
 */
int kernel_copies_load(struct plan *plan, int fd, u32 sample,
		       char stub[LT_NAME_SIZE]);

#endif
