// SPDX-License-Identifier: GPL-2.0-only

#include <dlfcn.h>
#include <libgen.h>
#include <libkmod.h>
#include <limits.h>
#include <unistd.h>
#include <zlib.h>

#include "object/build-id.h"
#include "object/live.h"
#include "object/locate.h"
#include "object/process.h"
#include "util/distro.h"

#define DEBUG_ROOT "/usr/lib/debug"

static const char *const packings[] = { "", ".xz", ".zst", ".gz" };

void search_release(struct search *search)
{
	image_close(search->code);
	image_close(search->debug);
	free(search->build_id);
	free(search->stale_path);
	free(search->stale_build_id);
}

bool search_has_dwarf(const struct search *search)
{
	return search->debug || (search->code && search->code->has_dwarf);
}

static bool is_done(const struct search *search)
{
	return search->code && search_has_dwarf(search);
}

void search_offer(struct search *search, struct image *image)
{
	if (!search->build_id && !search->code && !search->debug &&
	    image->build_id)
		search->build_id = xstrdup(image->build_id);

	if (image->kind != search->kind) {
		image_close(image);
	} else if (!same_text(image->build_id, search->build_id)) {
		if (image->has_dwarf && !search->stale_path &&
		    !search->stale_is_expected) {
			search->stale_path = xstrdup(image->path);
			search->stale_build_id =
				xstrdup(image->build_id ?: "none");
		}
		image_close(image);
	} else if (image->has_code && !search->code) {
		search->code = image;
	} else if (image->has_dwarf && !search_has_dwarf(search)) {
		search->debug = image;
	} else {
		image_close(image);
	}
}

/* The name and the checksum of a separate debug file, from the stripped one. */
static const char *debug_link(struct image *image, u32 *crc)
{
	Elf_Data *data = image_data(image_find(image, ".gnu_debuglink"));

	if (!data || data->d_size <= sizeof(*crc) ||
	    !memchr(data->d_buf, 0, data->d_size - sizeof(*crc)))
		return NULL;
	memcpy(crc, (u8 *)data->d_buf + data->d_size - sizeof(*crc),
	       sizeof(*crc));
	return data->d_buf;
}

/* Of the file itself, since libelf rewrites headers in its copy. */
static u32 checksum(const struct image *image)
{
	u8 buffer[1 << 16];
	ssize_t size;
	u32 crc = 0;

	for (off_t at = 0;
	     (size = pread(image->fd, buffer, sizeof(buffer), at)) > 0;
	     at += size)
		crc = crc32_z(crc, buffer, size);
	return crc;
}

/* Without a build ID, only the checksum ties a debug file to its program. */
static bool may_belong(const struct search *search, struct image *image)
{
	u32 crc;

	if (search->build_id || search->kind != OBJECT_PROGRAM || !search->code)
		return true;
	return debug_link(search->code, &crc) && crc == checksum(image);
}

static void try_as(struct search *search, pid_t pid, const char *path)
{
	__autofree char *found = is_done(search) ? NULL :
						   process_path(pid, path);
	struct image *image = found ? image_open(found) : NULL;

	if (image && may_belong(search, image))
		search_offer(search, image);
	else
		image_close(image);
}

static __printf(2, 3) void try(struct search *search, const char *fmt, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, fmt);
	vsnprintf(path, sizeof(path), fmt, args);
	va_end(args);
	if (search->pid)
		try_as(search, search->pid, path);
	try_as(search, 0, path);
}

static void try_working_directory(struct search *search, const char *file)
{
	search->stale_is_expected = true;
	if (search->build_id)
		try(search, "./%s", file);
}

static void try_build_id(struct search *search)
{
	if (search->build_id)
		try(search, DEBUG_ROOT "/.build-id/%.2s/%s.debug",
		    search->build_id, search->build_id + 2);
}

static void try_debug_link(struct search *search, const char *path)
{
	__autofree char *copy = xstrdup(path);
	const char *dir = dirname(copy), *link;
	u32 crc;

	link = search->code ? debug_link(search->code, &crc) : NULL;
	if (!link)
		return;
	try(search, "%s/%s", dir, link);
	try(search, "%s/.debug/%s", dir, link);
	try(search, DEBUG_ROOT "%s/%s", dir, link);
	/* Packages from before /usr was merged. */
	if (starts_with(dir, "/usr/"))
		try(search, DEBUG_ROOT "%s/%s", dir + strlen("/usr"), link);
}

/* @path without the suffix of its compression, or of a debug file. */
static char *plain_path(const char *path)
{
	size_t len = strlen(path);

	for (size_t i = 1; i < ARRAY_SIZE(packings); i++)
		if (ends_with(path, packings[i]))
			return xstrndup(path, len - strlen(packings[i]));
	return xstrndup(path,
			len - (ends_with(path, ".debug") ? strlen(".debug") :
							   0));
}

/* Unpacking takes a while, so this is only for when the code is missing. */
static void try_packings(struct search *search, const char *plain)
{
	for (size_t i = 0; !search->code && i < ARRAY_SIZE(packings); i++)
		try(search, "%s%s", plain, packings[i]);
}

void search_beside(struct search *search, const char *path)
{
	__autofree char *plain = plain_path(path);

	try_packings(search, plain);
	if (starts_with(plain, DEBUG_ROOT "/"))
		try_packings(search, plain + strlen(DEBUG_ROOT));
	try_build_id(search);
	try_debug_link(search, path);
	try(search, "%s.debug", plain);
	if (*plain == '/')
		try(search, DEBUG_ROOT "%s.debug", plain);
}

/* SUSE's debug file has no code. That is in a packed vmlinux. */
static void try_split_kernel(struct search *search, const char *release)
{
	char *paths[] = {
		xasprintf("/boot/vmlinux-%s", release),
		xasprintf("/usr/lib/modules/%s/vmlinux", release),
		xasprintf("/lib/modules/%s/vmlinux", release),
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		try(search, DEBUG_ROOT "%s.debug", paths[i]);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (search->debug)
			try_packings(search, paths[i]);
		free(paths[i]);
	}
}

void search_kernel(struct search *search)
{
	const char *release = live_release();

	try(search, DEBUG_ROOT "/boot/vmlinux-%s", release);
	try(search, DEBUG_ROOT "/lib/modules/%s/vmlinux", release);
	try_build_id(search);
	try(search, "/lib/modules/%s/build/vmlinux", release);
	try(search, "/lib/modules/%s/vmlinux", release);
	try(search, "/boot/vmlinux-%s", release);
	try_split_kernel(search, release);
	try_working_directory(search, "vmlinux");
}

char *installed_module(const char *name, bool *built_in)
{
	static const char *const no_configuration[] = { NULL };
	struct kmod_ctx *context = kmod_new(NULL, no_configuration);
	struct kmod_module *module;
	char *path = NULL;

	*built_in = false;
	/* libkmod 30 overruns its stack if a name does not fit into a path. */
	if (context && strlen(name) <= NAME_MAX &&
	    !kmod_module_new_from_name(context, name, &module)) {
		if (kmod_module_get_path(module))
			path = xstrdup(kmod_module_get_path(module));
		else
			*built_in = kmod_module_get_initstate(module) ==
				    KMOD_MODULE_BUILTIN;
		kmod_module_unref(module);
	}
	kmod_unref(context);
	return path;
}

static void try_installed(struct search *search, const char *path)
{
	__autofree char *plain = plain_path(path);
	const char *old = plain + (starts_with(plain, "/usr/") ? 4 : 0);
	const char *in_tree = strstr(plain, "/kernel/");

	/* A debug file that has the code as well saves unpacking the module. */
	if (!search->build_id)
		try(search, "%s", path);
	try(search, DEBUG_ROOT "%s", old);
	try(search, DEBUG_ROOT "%s.debug", old);
	try(search, DEBUG_ROOT "/usr%s", old);
	try(search, DEBUG_ROOT "/usr%s.debug", old);
	try(search, DEBUG_ROOT "%s", path);
	if (!search->code)
		try(search, "%s", path);
	search_beside(search, path);
	if (in_tree)
		try(search, "/lib/modules/%s/build/%s", live_release(),
		    in_tree + strlen("/kernel/"));
}

void search_module(struct search *search, const char *name)
{
	__autofree char *file = xasprintf("%s.ko", name);
	__autofree char *path = NULL;
	bool built_in;

	try_build_id(search);
	if (is_done(search))
		return;
	path = installed_module(name, &built_in);
	if (path)
		try_installed(search, path);
	/* Somebody who has just run insmod is often still next to the file. */
	try_working_directory(search, file);
	for (char *at = file; (at = strchr(at, '_'));)
		*at = '-';
	try_working_directory(search, file);
}

void search_program(struct search *search, const char *path)
{
	try_build_id(search);
	try_debug_link(search, path);
	try(search, "%s.debug", path);
	try(search, DEBUG_ROOT "%s.debug", path);
}

/* The library brings in curl and TLS, so it is loaded only when it is wanted. */
static char *download(const char *function, const char *build_id)
{
	int (*find)(void *client, const char *id, int len, char **path);
	void (*end)(void *client);
	void *(*begin)(void);
	void *library, *client;
	char *path = NULL;
	int fd;

	library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	if (!library)
		return NULL;
	begin = dlsym(library, "debuginfod_begin");
	find = dlsym(library, function);
	end = dlsym(library, "debuginfod_end");
	client = begin && find && end ? begin() : NULL;
	if (!client)
		return NULL;
	fd = find(client, build_id, 0, &path);
	end(client);
	if (fd < 0)
		return NULL;
	close(fd);
	return path;
}

static void try_download(struct search *search, const char *function)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	__autofree char *path = NULL;

	if (servers && *servers && search->build_id)
		path = download(function, search->build_id);
	if (path)
		try_as(search, 0, path);
}

void search_debuginfod(struct search *search)
{
	if (!search_has_dwarf(search))
		try_download(search, "debuginfod_find_debuginfo");
	if (!search->code)
		try_download(search, "debuginfod_find_executable");
}

/* The section holds a path, and then a build ID. */
int search_shared(struct image *debug, pid_t pid, struct image **shared)
{
	Elf_Data *data = image_data(image_find(debug, ".gnu_debugaltlink"));
	/* dwz writes a relocatable file, as a module is. */
	struct search search = { .kind = OBJECT_MODULE, .pid = pid };
	__autofree char *real = NULL;
	const u8 *end;
	const char *path;

	end = data ? memchr(data->d_buf, 0, data->d_size - 1) : NULL;
	if (!end)
		return 0;
	path = data->d_buf;
	search.build_id =
		build_id_format(end + 1, data->d_size - strlen(path) - 1);
	if (*path == '/') {
		try(&search, "%s", path);
	} else {
		real = starts_with(debug->path, "/proc/") ?
			       xstrdup(debug->path) :
			       realpath(debug->path, NULL);
		if (real)
			try(&search, "%s/%s", dirname(real), path);
	}
	try_build_id(&search);
	if (!search.debug)
		try_download(&search, "debuginfod_find_debuginfo");
	*shared = search.debug;
	search.debug = NULL;
	search_release(&search);
	if (*shared)
		return 0;
	return fail("%s needs the file %s, which is missing or of another build",
		    debug->path, path);
}

char *debug_remedy(enum object_kind kind, const char *release)
{
	__autofree char *package = NULL;

	if (kind == OBJECT_PROGRAM) {
		enum distro_family family = distro_detect().family;
		bool deb = family == DISTRO_DEBIAN || family == DISTRO_UBUNTU;

		return xasprintf("build it with -g, or install its %s package",
				 deb ? "-dbgsym" : "-debuginfo");
	}
	package = distro_kernel_debug_package(release ?: live_release());
	return xasprintf("install %s", package);
}
