/* SPDX-License-Identifier: GPL-2.0-only */
/* Where distributions and build trees keep code and debug information. */
#ifndef LT_LOCATE_H
#define LT_LOCATE_H

#include <sys/types.h>

#include "object/image.h"

/* A search for the files of one object. */
struct search {
	enum object_kind kind;
	pid_t pid; /* files are looked for as it sees them, and then as we do */
	char *build_id; /* NULL takes that of the first file found */

	struct image *code;
	struct image *debug; /* NULL if @code has the DWARF, or nothing does */

	/* The first debug file that was found but is of another build. */
	char *stale_path;
	char *stale_build_id;
	bool stale_is_expected; /* where the search is now, so it is not kept */
};

void search_release(struct search *search);
bool search_has_dwarf(const struct search *search);

/* Keeps @image if it is of the right build and has something new. */
void search_offer(struct search *search, struct image *image);

/* Each of these does nothing once both code and DWARF are found. */
void search_beside(struct search *search, const char *path);
void search_kernel(struct search *search);
void search_module(struct search *search, const char *name);
void search_program(struct search *search, const char *path);
void search_debuginfod(struct search *search);

/* Sets @shared if dwz has moved some of @debug into a file of its own. */
int search_shared(struct image *debug, pid_t pid, struct image **shared);

/* Where depmod has seen the module, to be freed; or NULL. */
char *installed_module(const char *name, bool *built_in);

/* "install ...": how to get the debug information. The caller frees it. */
char *debug_remedy(enum object_kind kind, const char *release);

#endif
