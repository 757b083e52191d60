// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <search.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/objects.h"
#include "collect/watch/maps.h"
#include "object/build-id.h"

#define MAX_MAPS_BYTES (64 << 20)
#define MAX_AREAS 4096 /* of a process; the newest are kept */
#define MAX_OPEN_FILES 512
#define DELETED " (deleted)"
#define NO_FILE "[anonymous memory]"

struct area {
	u64 start, size, offset;
	u32 file;
};

struct process {
	u32 pid;
	struct area *areas; /* a later one hides an earlier one */
	u32 nr_areas;
};

static int by_pid(const void *a, const void *b)
{
	return compare(*(const u32 *)a, *(const u32 *)b);
}

static void free_process(void *p)
{
	struct process *process = p;

	free(process->areas);
	free(process);
}

static struct process *find_process(struct maps *maps, u32 pid)
{
	struct process **found = tfind(&pid, &maps->processes, by_pid);

	return found ? *found : NULL;
}

static void forget_process(struct maps *maps, u32 pid)
{
	struct process *process = find_process(maps, pid);

	if (!process)
		return;
	tdelete(process, &maps->processes, by_pid);
	free_process(process);
}

static struct process *new_process(struct maps *maps, u32 pid)
{
	struct process *process = xcalloc(1, sizeof(*process));

	forget_process(maps, pid);
	process->pid = pid;
	if (!tsearch(process, &maps->processes, by_pid))
		out_of_memory();
	return process;
}

static u32 file_number(struct maps *maps, const char *path, u64 inode)
{
	u32 number;

	if (!*path || !strcmp(path, "//anon"))
		path = NO_FILE;
	number = intern(&maps->keys, "%llu %s", inode, path);
	if (number == maps->nr_files)
		*array_add(maps->files, maps->nr_files) = (struct mapped_file){
			.path = xstrndup(path,
					 strlen(path) -
						 (ends_with(path, DELETED) ?
							  strlen(DELETED) :
							  0)),
			.inode = inode,
		};
	return number;
}

static void add_area(struct maps *maps, struct process *process,
		     const struct mapping *mapping)
{
	u32 kept = 0;

	for (u32 i = process->nr_areas == MAX_AREAS; i < process->nr_areas; i++)
		if (process->areas[i].start != mapping->start ||
		    process->areas[i].size > mapping->size)
			process->areas[kept++] = process->areas[i];
	process->nr_areas = kept;
	*array_add(process->areas, process->nr_areas) = (struct area){
		mapping->start, mapping->size, mapping->offset,
		file_number(maps, mapping->path, mapping->inode)
	};
}

/* A process that began before the events did is read from /proc. */
static struct process *get_process(struct maps *maps, u32 pid)
{
	struct process *process = find_process(maps, pid);
	__autofree char *path = NULL;
	__autofree char *text = NULL;
	char *rest, *line;

	if (process)
		return process;
	process = new_process(maps, pid);
	path = xasprintf("/proc/%u/maps", pid);
	text = file_read(path, MAX_MAPS_BYTES, NULL);
	for (rest = text; (line = strsep(&rest, "\n"));) {
		struct mapping mapping;
		int path_at;
		u64 end;

		if (sscanf(line, "%llx-%llx %*c%*cx%*c %llx %*s %llu %n",
			   &mapping.start, &end, &mapping.offset,
			   &mapping.inode, &path_at) != 4)
			continue;
		mapping.size = end - mapping.start;
		mapping.path = line + path_at;
		add_area(maps, process, &mapping);
	}
	return process;
}

static void copy_process(struct maps *maps, u32 pid, u32 parent_pid)
{
	const struct process *parent = get_process(maps, parent_pid);
	struct process *child = new_process(maps, pid);

	for (u32 i = 0; i < parent->nr_areas; i++)
		*array_add(child->areas, child->nr_areas) = parent->areas[i];
}

void maps_update(struct maps *maps, const struct event *event)
{
	if (event->kind == EVENT_FORK && event->pid != event->by_pid)
		copy_process(maps, event->pid, event->by_pid);
	else if (event->kind == EVENT_EXEC)
		new_process(maps, event->pid);
	else if (event->kind == EVENT_MAP)
		add_area(maps, get_process(maps, event->pid), &event->mapping);
	else if (event->kind == EVENT_EXIT && event->pid == event->tid)
		forget_process(maps, event->pid);
}

/* An overlay may add high bits to the number of an inode. */
static bool try_path(struct mapped_file *file, const char *path)
{
	struct stat st;
	Elf *elf;

	if (stat(path, &st) || !S_ISREG(st.st_mode) ||
	    (u32)st.st_ino != (u32)file->inode)
		return false;
	file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (file->fd < 0)
		return false;
	file->open_path = xasprintf("/proc/%d/fd/%d", getpid(), file->fd);
	elf = objects_read_elf(file->fd);
	file->build_id = elf ? build_id_of_elf(elf) : NULL;
	elf_end(elf);
	return true;
}

static void open_file(struct maps *maps, u32 pid, const struct area *area)
{
	struct mapped_file *file = &maps->files[area->file];
	__autofree char *inside = xasprintf("/proc/%u/root%s", pid, file->path);
	__autofree char *mapped = xasprintf("/proc/%u/map_files/%llx-%llx", pid,
					    area->start,
					    area->start + area->size);

	file->sought = true;
	if (*file->path == '/' && maps->nr_open < MAX_OPEN_FILES)
		maps->nr_open += try_path(file, mapped) ||
				 try_path(file, inside) ||
				 try_path(file, file->path);
}

struct file_place maps_find(struct maps *maps, u32 pid, u64 address)
{
	const struct process *process = get_process(maps, pid);

	for (u32 i = process->nr_areas; i--;) {
		const struct area *area = &process->areas[i];
		struct file_place place = { .file = area->file };

		if (address - area->start >= area->size)
			continue;
		if (!maps->files[area->file].sought)
			open_file(maps, pid, area);
		if (maps->files[area->file].open_path)
			place.offset = address - area->start + area->offset;
		return place;
	}
	return (struct file_place){ .file = file_number(maps, "[unknown]", 0) };
}

void maps_release(struct maps *maps)
{
	tdestroy(maps->processes, free_process);
	for (u32 i = 0; i < maps->nr_files; i++) {
		if (maps->files[i].open_path)
			close(maps->files[i].fd);
		free(maps->files[i].path);
		free(maps->files[i].open_path);
		free(maps->files[i].build_id);
	}
	free(maps->files);
	intern_release(&maps->keys);
}
