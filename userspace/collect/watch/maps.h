/* SPDX-License-Identifier: GPL-2.0-only */
/* Which file each process has at an address, also once the process has ended. */
#ifndef LT_MAPS_H
#define LT_MAPS_H

#include "collect/watch/events.h"
#include "util/intern.h"

struct mapped_file {
	char *path; /* as the process knows it */
	char *open_path; /* of the tool's own descriptor; or NULL */
	char *build_id; /* or NULL */
	u64 inode;
	int fd;
	bool sought;
};

struct file_place {
	u64 file; /* an index into the files */
	u64 offset;
};

struct maps {
	void *processes;
	struct intern keys; /* of the files */
	struct mapped_file *files;
	u32 nr_files, nr_open;
};

/* Takes note of a fork, an exec, a mapping or an exit. */
void maps_update(struct maps *maps, const struct event *event);
/* Also opens the file, while it can still be found. */
struct file_place maps_find(struct maps *maps, u32 pid, u64 address);
void maps_release(struct maps *maps);

#endif
