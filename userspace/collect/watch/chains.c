// SPDX-License-Identifier: GPL-2.0-only

#include "collect/bare-frame.h"
#include "collect/ksyms.h"
#include "collect/namer.h"
#include "collect/watch/chains.h"
#include "format/plumbing.h"

/* A place in the kernel, as %pS prints it. */
struct link {
	const char *symbol, *object;
	u64 offset, size;
	bool returns;
};

/* Innermost first. Those from @first to before @end are of interest. */
struct links {
	struct link *items;
	u32 first, end;
	char *text; /* that the names point into, or NULL */
};

struct chains {
	const struct tasks *tasks;
	struct frame_namer *namer;
	struct ksyms ksyms;
	struct intern places; /* that have been named */
	struct profile_frames *named; /* by their numbers */
	u32 nr_named;
};

static const char *const tracing[] = { "perf_trace_*", "__traceiter_*", NULL };
static const char *const entries[] = {
	"entry_*",	  "do_syscall_*", "*do_fast_syscall_*",
	"do_int80_*",	  "*_sys_call",	  "asm_*",
	"ret_from_fork*", "kthread",	  NULL
};
static const char *const interrupts[] = { "asm_sysvec_*",
					  "asm_common_interrupt",
					  "__do_softirq", "handle_softirqs",
					  NULL };

struct chains *chains_create(const struct tasks *tasks,
			     struct debug_files debug_files)
{
	struct chains *chains = xcalloc(1, sizeof(*chains));

	chains->tasks = tasks;
	chains->namer = frame_namer_create(debug_files.paths, debug_files.nr);
	if (!tasks->events->user_only)
		ksyms_read(&chains->ksyms);
	return chains;
}

void chains_destroy(struct chains *chains)
{
	while (chains->nr_named)
		profile_frames_free(&chains->named[--chains->nr_named]);
	free(chains->named);
	intern_release(&chains->places);
	frame_namer_destroy(chains->namer);
	ksyms_release(&chains->ksyms);
	free(chains);
}

bool chains_lack_symbols(const struct chains *chains)
{
	return !chains->ksyms.nr;
}

static struct link link_of_address(const struct chains *chains, u64 address,
				   bool returns)
{
	const struct ksym *symbol = ksyms_at(&chains->ksyms, address - returns);

	if (!symbol)
		return (struct link){ .symbol = "", .object = "kernel" };
	return (struct link){ symbol->name, symbol->object,
			      address - symbol->address, symbol->size,
			      returns };
}

/* "[<0>] nfsd+0xd5/0x190 [nfsd]" from a task's stack, or only a name from wchan. */
static struct link link_of_text(char *line)
{
	struct link link = { .returns = true };
	char *name;

	if (*line == '[')
		strsep(&line, " ");
	name = strsep(&line, "+");
	/* For want of a symbol, the kernel prints the address. */
	link.symbol = name && !starts_with(name, "0x") ? name : "";
	if (line && sscanf(line, "%llx/%llx", &link.offset, &link.size) != 2)
		link.offset = 0;
	link.object = ksyms_object(line ? strchr(line, '[') : NULL);
	return link;
}

static struct links links_of(const struct chains *chains, enum chain_kind kind,
			     u32 number)
{
	const struct blob *blob = blobs_get(&chains->tasks->sums.blobs, number);
	const u64 *addresses = blob->bytes;
	struct links links = {};
	char *rest, *line;

	if (kind == CHAIN_TEXT) {
		links.text = xstrdup(blob->bytes);
		for (rest = links.text; (line = strsep(&rest, "\n")) && *line;)
			*array_add(links.items, links.end) = link_of_text(line);
	} else if (chains->ksyms.nr) {
		for (u32 i = 0; i < blob->size / sizeof(*addresses); i++)
			*array_add(links.items, links.end) =
				link_of_address(chains, addresses[i],
						i || kind == CHAIN_RETURNS);
	}
	while (kind == CHAIN_RETURNS && links.first < links.end &&
	       function_is_among(links.items[links.first].symbol, tracing))
		links.first++;
	return links;
}

static void links_release(struct links *links)
{
	free(links->items);
	free(links->text);
}

bool chains_is_idle(struct chains *chains, const struct sum_key *key)
{
	__autofree struct profile_frame *items = NULL;
	struct profile_frames frames = {};
	bool is_kthread = false, idle;
	struct links links;

	if (key->state != STATE_SLEEP)
		return false;
	links = links_of(chains, key->chain_kind, key->chain);
	for (u32 i = links.first; i < links.end; i++) {
		array_add(items, frames.nr)->function =
			(char *)links.items[i].symbol;
		is_kthread |= !strcmp(links.items[i].symbol, "kthread") ||
			      !strcmp(links.items[i].symbol, "kthreadd");
	}
	frames.items = items;
	idle = (is_kthread && key->sleep == 'S') ||
	       idle_wait_name(&frames, key->sleep == 'D');
	links_release(&links);
	return idle;
}

/* Where the frames of place @number are kept. They are empty if it is new. */
static struct profile_frames *frames_of_place(struct chains *chains, u32 number)
{
	if (number == chains->nr_named)
		return array_add(chains->named, chains->nr_named);
	return &chains->named[number];
}

static void append(struct profile_frames *to, const struct profile_frames *from)
{
	/* Each system call has such a wrapper, which only converts its arguments. */
	for (u32 i = 0; i < from->nr; i++)
		if (!from->items[i].inlined ||
		    !starts_with(from->items[i].function, "__se_sys_"))
			*array_add(to->items, to->nr) = from->items[i];
}

/* It releases @links. */
static struct profile_frames name_links(struct chains *chains,
					struct links *links)
{
	struct profile_frames frames = {}, *named;

	while (links->end > links->first + 1 &&
	       (!*links->items[links->end - 1].symbol ||
		function_is_among(links->items[links->end - 1].symbol,
				  entries)))
		links->end--;
	for (u32 i = links->first; i < links->end; i++) {
		const struct link *link = &links->items[i];

		named = frames_of_place(chains,
					intern(&chains->places,
					       "%s %llx %llx %d %s",
					       link->symbol, link->offset,
					       link->size, link->returns,
					       link->object));
		if (!named->nr)
			frame_namer_kernel(chains->namer, link->object,
					   link->symbol, link->offset,
					   link->size, link->returns, named);
		append(&frames, named);
	}
	links_release(links);
	return frames;
}

static struct profile_frames name_program(struct chains *chains, u32 number)
{
	const struct file_place *place =
		blobs_get(&chains->tasks->sums.blobs, number)->bytes;
	const struct mapped_file *file =
		&chains->tasks->maps.files[place->file];
	const struct plan_function program = { .name = file->path,
					       .object = file->path,
					       .open = file->open_path,
					       .build_id = file->build_id };
	struct profile_frames frames = {}, *named;

	named = frames_of_place(chains, intern(&chains->places, "%u", number));
	if (!named->nr && file->open_path)
		frame_namer_program(chains->namer, &program, place->offset,
				    named);
	if (!named->nr)
		bare_frame_add(named, file->path, NULL);
	append(&frames, named);
	return frames;
}

struct profile_frames chains_frames(struct chains *chains,
				    const struct sum_key *key)
{
	struct links links;

	if (key->chain_kind == CHAIN_PROGRAM && key->chain)
		return name_program(chains, key->chain);
	links = links_of(chains, key->chain_kind, key->chain);
	return name_links(chains, &links);
}

struct profile_frames chains_waker_frames(struct chains *chains,
					  const struct sum_key *key,
					  bool is_interrupt)
{
	struct links links = links_of(chains, CHAIN_RETURNS, key->waker_chain);

	/* The code that it interrupted had no part in the wake-up. */
	for (u32 i = links.first; is_interrupt && i < links.end; i++)
		if (function_is_among(links.items[i].symbol, interrupts))
			links.end = i + 1;
	return name_links(chains, &links);
}
