// SPDX-License-Identifier: GPL-2.0-only

#include "object/build-id.h"
#include "object/catalog.h"
#include "object/locate.h"
#include "object/names.h"
#include "object/private.h"
#include "object/process.h"

static char *loaded_module_with(const char *build_id)
{
	char *found = NULL;
	size_t nr;
	__autofree char **names = live_modules(&nr);

	for (size_t i = 0; i < nr; i++) {
		__autofree char *id = found ? NULL : build_id_of_live(names[i]);

		if (id && same_text(id, build_id))
			found = names[i];
		else
			free(names[i]);
	}
	return found;
}

static char *name_of_image(struct image *image)
{
	const char *name;

	if (image->kind == OBJECT_KERNEL)
		return xstrdup("kernel");
	if (image->kind == OBJECT_PROGRAM)
		return xasprintf("%s%s", strchr(image->path, '/') ? "" : "./",
				 image->path);
	name = module_info(image, "name");
	if (name)
		return module_name_of(name, strlen(name));
	/* A separate debug file has no .modinfo, and may go by its build ID. */
	name = basename(image->path);
	return loaded_module_with(image->build_id) ?:
		       module_name_of(name, strcspn(name, "."));
}

static int add_given(struct catalog *catalog, const char *path)
{
	struct image *image = image_open(path);

	if (!image)
		return -1;
	*array_add(catalog->given, catalog->nr_given) = (struct given){
		.path = xstrdup(path),
		.name = name_of_image(image),
		.build_id = xstrdup(image->build_id),
		.kind = image->kind,
		.has_code = image->has_code,
	};
	image_close(image);
	return 0;
}

/* A separate debug file goes by the name of the code that it belongs to. */
static void pair_given(struct catalog *catalog)
{
	struct given *end = catalog->given + catalog->nr_given;

	for (struct given *debug = catalog->given; debug < end; debug++) {
		for (struct given *code = catalog->given; code < end; code++) {
			if (debug->has_code || !code->has_code ||
			    !debug->build_id ||
			    !same_text(debug->build_id, code->build_id))
				continue;
			free(debug->name);
			debug->name = xstrdup(code->name);
		}
	}
}

struct catalog *catalog_create(const char *const *debug_files, size_t nr,
			       pid_t pid, bool live)
{
	struct catalog *catalog = xcalloc(1, sizeof(*catalog));

	catalog->pid = pid;
	catalog->live = live;
	for (size_t i = 0; i < nr; i++) {
		if (add_given(catalog, debug_files[i])) {
			catalog_destroy(catalog);
			return NULL;
		}
	}
	if (nr)
		pair_given(catalog);
	return catalog;
}

struct catalog *catalog_create_lenient(const char *const *debug_files,
				       size_t nr)
{
	struct catalog *catalog = catalog_create(NULL, 0, 0, true);

	catalog->lenient = true;
	for (size_t i = 0; i < nr; i++)
		add_given(catalog, debug_files[i]);
	if (catalog->nr_given)
		pair_given(catalog);
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	for (size_t i = 0; i < catalog->nr_objects; i++)
		object_destroy(catalog->objects[i]);
	for (size_t i = 0; i < catalog->nr_given; i++) {
		free(catalog->given[i].path);
		free(catalog->given[i].name);
		free(catalog->given[i].build_id);
	}
	kallsyms_free(catalog->kallsyms);
	free(catalog->objects);
	free(catalog->given);
	free(catalog);
}

/* A program's debug file does not say where the program is. */
static bool locates_object(const struct given *given)
{
	return given->has_code || given->kind != OBJECT_PROGRAM;
}

bool catalog_names_object(const struct catalog *catalog, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (locates_object(&catalog->given[i]) &&
		    !strcmp(catalog->given[i].name, catalog->given[index].name))
			return false;
	return locates_object(&catalog->given[index]);
}

const struct kallsyms *catalog_kallsyms(struct catalog *catalog)
{
	if (!catalog->kallsyms)
		catalog->kallsyms = kallsyms_read();
	return catalog->kallsyms;
}

static int fail_stale(const struct search *search, const char *name)
{
	__autofree char *remedy = debug_remedy(search->kind, NULL);

	return fail(
		"%s is of another build: its build ID is %s, but that of %s is %s; name the right file with -k, or %s",
		search->stale_path, search->stale_build_id, name,
		search->build_id ?: "none", remedy);
}

/* A file that was asked for is never passed over in silence. */
static int offer_given(struct search *search, const struct given *given,
		       const char *name)
{
	struct image *image;

	if ((search->build_id || search->code) &&
	    !same_text(search->build_id, given->build_id))
		return fail(
			"%s is of another build: its build ID is %s, but that of %s is %s; name the right file with -k",
			given->path, given->build_id ?: "none", name,
			search->build_id ?: "none");
	image = image_open(given->path);
	if (!image)
		return -1;
	search_offer(search, image);
	return 0;
}

static struct object *take_object(struct search *search, const char *name)
{
	struct object *object =
		object_create(name, search->code, search->debug, NULL);
	struct image *debug = object_debug_image(object);

	/* Left to itself, libdw would take any file of that name, or none. */
	if (debug && search_shared(debug, search->pid, &object->shared)) {
		debug->has_dwarf = false;
		object_lacks_lines(object, "%s", error_message());
	}
	search->code = NULL;
	search->debug = NULL;
	return object;
}

static void explain_no_lines(struct object *object)
{
	__autofree char *remedy = NULL;

	if (object_debug_image(object) || object->no_lines)
		return;
	if (object->kind == OBJECT_MODULE &&
	    !module_info(object->image, "intree"))
		remedy = xstrdup("name its unstripped file with -k");
	else
		remedy = debug_remedy(object->kind, object->release);
	object_lacks_lines(object, "%s has no debug information: %s",
			   object->name, remedy);
}

static int fail_not_loaded(const char *name)
{
	bool built_in;
	__autofree char *path = installed_module(name, &built_in);

	if (built_in || live_module_is_built_in(name))
		return fail(
			"%s is built into this kernel: write kernel:FUNCTION",
			name);
	if (path)
		return fail("module %s is not loaded: run modprobe %s", name,
			    name);
	return fail(
		"module %s is not loaded, and none of that name is installed; a program is named by a path with a slash",
		name);
}

static bool is_given(const struct catalog *catalog, const char *name)
{
	for (size_t i = 0; i < catalog->nr_given; i++)
		if (!strcmp(catalog->given[i].name, name))
			return true;
	return false;
}

static enum object_kind kind_of(const char *name)
{
	return strcmp(name, "kernel") ? OBJECT_MODULE : OBJECT_KERNEL;
}

static int search_system(struct catalog *catalog, struct search *search,
			 const char *name)
{
	bool kernel = search->kind == OBJECT_KERNEL;
	bool loaded = kernel || live_module_is_loaded(name);

	if (catalog->live && !loaded)
		return fail_not_loaded(name);
	if (loaded && (catalog->live || !is_given(catalog, name)))
		search->build_id = build_id_of_live(name);
	for (size_t i = 0; i < catalog->nr_given; i++)
		if (!strcmp(catalog->given[i].name, name) &&
		    offer_given(search, &catalog->given[i], name) &&
		    !catalog->lenient)
			return -1;
	for (size_t i = 0; i < catalog->nr_given; i++)
		if (!strcmp(catalog->given[i].name, name))
			search_beside(search, catalog->given[i].path);
	/* A plan for another machine owes nothing to what is installed here. */
	search->stale_is_expected = !catalog->live && is_given(catalog, name);
	if (kernel)
		search_kernel(search);
	else
		search_module(search, name);
	return 0;
}

static void fail_no_code(const struct search *search, const char *name)
{
	fail("%s holds no code: name the file of %s as well, with another -k",
	     search->debug->path, name);
}

static struct object *open_without_file(struct catalog *catalog,
					const struct search *search,
					const char *name)
{
	__autofree char *remedy = NULL;
	struct object *object;

	if (search->debug) {
		fail_no_code(search, name);
		return NULL;
	}
	if (search->kind == OBJECT_MODULE) {
		if (live_module_is_loaded(name))
			fail("the file of module %s, with build ID %s, was not found: name it with -k",
			     name, search->build_id ?: "none");
		else
			fail_not_loaded(name);
		return NULL;
	}
	object = live_kernel(catalog_kallsyms(catalog));
	if (!object) {
		__autofree char *cause = xstrdup(error_message());

		remedy = debug_remedy(OBJECT_KERNEL, NULL);
		fail("the kernel has no debug information, and its code cannot be read (%s): %s, or name its vmlinux with -k",
		     cause, remedy);
	}
	return object;
}

static struct object *open_system(struct catalog *catalog, const char *name,
				  bool needs_dwarf)
{
	struct search search = { .kind = kind_of(name) };
	struct object *object = NULL;

	if (search_system(catalog, &search, name))
		goto out;
	if (!needs_dwarf || search.kind == OBJECT_KERNEL)
		search_debuginfod(&search);
	if (!search_has_dwarf(&search) && needs_dwarf)
		goto out;
	if (!search_has_dwarf(&search) && search.stale_path)
		fail_stale(&search, name);
	else if (search.code)
		object = take_object(&search, name);
	else
		object = open_without_file(catalog, &search, name);
out:
	search_release(&search);
	return object;
}

static int check_program(struct image *image, const char *name)
{
	if (image->kind != OBJECT_PROGRAM)
		return fail(
			"%s is not a program or library: name it with -k, and write %s:FUNCTION",
			name,
			image->kind == OBJECT_KERNEL ? "kernel" : "MODULE");
	if (!image->has_code)
		return fail(
			"%s holds no code: write PROGRAM:FUNCTION, and name this file with -k",
			name);
	if (image->packed)
		return fail("%s is compressed, and cannot run: unpack it",
			    name);
	if (image_find(image, ".note.go.buildid") ||
	    image_find(image, ".go.buildinfo") ||
	    image_find(image, ".gopclntab"))
		return fail(
			"%s is a Go program, whose stacks move, so its calls cannot be followed: use Go's pprof",
			name);
	return 0;
}

/* With several programs, each has the file of -k that has its build ID. */
static int offer_program_files(struct catalog *catalog, struct search *search,
			       const char *name)
{
	const struct given *other = NULL;

	for (size_t i = 0; i < catalog->nr_given; i++) {
		const struct given *given = &catalog->given[i];

		if (given->kind != OBJECT_PROGRAM)
			continue;
		if (!same_text(given->build_id, search->build_id))
			other = given;
		else if (offer_given(search, given, name) && !catalog->lenient)
			return -1;
	}
	search_program(search, name);
	search_debuginfod(search);
	if (search_has_dwarf(search) || catalog->lenient)
		return 0;
	if (other)
		return offer_given(search, other, name);
	return search->stale_path ? fail_stale(search, name) : 0;
}

static struct object *open_program(struct catalog *catalog, const char *name,
				   const char *path)
{
	struct search search = { .kind = OBJECT_PROGRAM, .pid = catalog->pid };
	struct image *image = image_open(path);
	struct object *object = NULL;

	if (!image || check_program(image, name)) {
		image_close(image);
		return NULL;
	}
	search_offer(&search, image);
	if (!offer_program_files(catalog, &search, name)) {
		object = take_object(&search, name);
		if (strcmp(name, path) || starts_with(path, "/proc/"))
			object->open_path = xstrdup(path);
	}
	search_release(&search);
	return object;
}

static struct object *get(struct catalog *catalog, const char *where,
			  bool needs_dwarf)
{
	__autofree char *program = NULL;
	__autofree char *path = NULL;
	struct object *object;

	if (strchr(where, '/')) {
		path = process_program(catalog->pid, where, &program);
		if (!path)
			return NULL;
		where = program;
	}
	for (size_t i = 0; i < catalog->nr_objects; i++)
		if (!strcmp(catalog->objects[i]->name, where))
			return catalog->objects[i];
	object = path ? open_program(catalog, where, path) :
			open_system(catalog, where, needs_dwarf);
	if (object) {
		explain_no_lines(object);
		*array_add(catalog->objects, catalog->nr_objects) = object;
	}
	return object;
}

struct object *catalog_object(struct catalog *catalog, const char *where)
{
	return get(catalog, where, false);
}

struct object *catalog_object_with_dwarf(struct catalog *catalog,
					 const char *where)
{
	struct object *object = get(catalog, where, true);

	return object && object_debug_image(object) ? object : NULL;
}

void catalog_use(struct catalog *catalog, const struct object *object)
{
	for (size_t i = 0; i < catalog->nr_given; i++) {
		struct given *given = &catalog->given[i];

		if (given->kind != object->kind)
			continue;
		if (given->kind == OBJECT_PROGRAM)
			given->used |=
				same_text(given->build_id, object->build_id);
		else
			given->used |= !strcmp(given->name, object->name);
	}
}

int catalog_check_files(const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->nr_given; i++) {
		const struct given *given = &catalog->given[i];

		if (given->used)
			continue;
		if (given->kind == OBJECT_PROGRAM)
			return fail(
				"-k %s has build ID %s, which no target's program has: name the right file, or leave it out",
				given->path, given->build_id ?: "none");
		return fail(
			"-k %s is the file of %s%s, in which no target lies: name the right file, or leave it out",
			given->path,
			given->kind == OBJECT_KERNEL ? "the " : "module ",
			given->name);
	}
	return 0;
}

char *catalog_debug_file(struct catalog *catalog, const char *name)
{
	struct search search = { .kind = kind_of(name) };
	__autofree char *remedy = debug_remedy(search.kind, NULL);
	char *path = NULL;

	if (search_system(catalog, &search, name))
		goto out;
	if (search.debug && !search.code)
		fail_no_code(&search, name);
	else if (search_has_dwarf(&search))
		path = xstrdup((search.debug ?: search.code)->path);
	else if (search.stale_path)
		fail_stale(&search, name);
	else
		fail("%s has no debug information: %s", name, remedy);
out:
	search_release(&search);
	return path;
}
