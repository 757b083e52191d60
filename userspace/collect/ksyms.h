/* SPDX-License-Identifier: GPL-2.0-only */
/* The symbols of the running kernel and its modules, by address. */
#ifndef LT_KSYMS_H
#define LT_KSYMS_H

#include "util/util.h"

struct ksym {
	u64 address;
	const char *name, *object;
	u64 size; /* up to the next one */
};

struct ksyms {
	struct ksym *items;
	size_t nr;
	char *text;
};

/* There are none if the kernel hides their addresses from this user. */
void ksyms_read(struct ksyms *ksyms);
void ksyms_release(struct ksyms *ksyms);

/* These give NULL if there is none. */
const struct ksym *ksyms_at(const struct ksyms *ksyms, u64 address);
const struct ksym *ksyms_find(const struct ksyms *ksyms, const char *object,
			      const char *name);

/* Cuts "[nfsd]" down to its name. NULL stands for the kernel itself. */
const char *ksyms_object(char *module);

#endif
