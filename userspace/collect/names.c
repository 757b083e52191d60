// SPDX-License-Identifier: GPL-2.0-only

#include "arch.h"
#include "collect/bare-frame.h"
#include "collect/names.h"
#include "collect/namer.h"
#include "collect/offsets.h"
#include "profile/stacks.h"

#define LOST_FUNCTION "(name lost)"

struct names {
	const char *text;
	size_t bytes;
	const struct lt_stack_table *table;
	struct frame_namer *namer;
	/* Each is looked up once: an address, and a stack for one function. */
	struct profile_frames addresses[LT_NR_ADDRESSES];
	struct named_stack {
		struct numbered_stack stack; /* borrows its frames' strings */
		struct profile_frames program;
		const struct plan_function *fn;
		bool known;
	} stacks[LT_NR_STACKS];
};

/* A name like "ext4 ext4_sync_file+0x1c/0x3a0", in pieces. */
struct symbol_name {
	char *object; /* the others point into it */
	char *symbol;
	u64 offset, size;
};

/* Free @name->object in any case. */
static bool find_name(const struct names *names, u64 number,
		      struct symbol_name *name)
{
	char *rest;

	*name = (struct symbol_name){};
	if (!number || number > names->bytes || names->text[names->bytes - 1])
		return false;
	rest = xstrdup(names->text + number - 1);
	name->object = strsep(&rest, " ");
	name->symbol = strsep(&rest, "+");
	if (rest)
		sscanf(rest, "%llx/%llx", &name->offset, &name->size);
	return name->symbol;
}

static char *name_address(const struct stats_context *context,
			  const struct plan_function *fn, u64 address,
			  char **object)
{
	struct symbol_name name;

	if (fn->in_program)
		return offset_name(fn, address) ?:
			       xasprintf("%s+%#llx", basename(fn->object),
					 address);
	if (!find_name(context->data, address, &name)) {
		free(name.object);
		return NULL;
	}
	*object = name.object;
	return xasprintf("%s+0x%llx", name.symbol, name.offset);
}

static const struct profile_frames *frames_at(struct names *names, u32 index)
{
	struct profile_frames *frames = &names->addresses[index];
	u32 number = names->table->names[index];
	struct symbol_name name;

	if (frames->nr)
		return frames;
	if (find_name(names, number, &name))
		frame_namer_kernel(names->namer, name.object, name.symbol,
				   name.offset, name.size, false, frames);
	else
		bare_frame_add(frames, NULL, number ? LOST_FUNCTION : NULL);
	free(name.object);
	return frames;
}

static void append(struct profile_frames *to, const struct profile_frames *from)
{
	for (u32 i = 0; i < from->nr; i++)
		*array_add(to->items, to->nr) = from->items[i];
}

/* The frames of a tracepoint, which are all that is left of the module's hook. */
static bool is_tracepoint(const char *function)
{
	return starts_with(function, "trace_sched_") ||
	       starts_with(function, "__do_trace_sched_") ||
	       starts_with(function, "__traceiter_sched_");
}

/* The kernel's own trampolines have no names. */
static bool is_probe(const struct profile_frame *frame)
{
	static const char *const functions[] = { ARCH_PROBE_FUNCTIONS };

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (!strcmp(frame->function, functions[i]))
			return true;
	return !strcmp(frame->function, UNKNOWN_FUNCTION);
}

static bool is_own_code(const struct plan_function *fn, const char *function)
{
	for (u32 i = 0; i < fn->nr_codes; i++) {
		const char *symbol = fn->codes[i].symbol;
		size_t len = strlen(function);

		if (!strncmp(symbol, function, len) &&
		    (!symbol[len] || symbol[len] == '.'))
			return true;
	}
	return false;
}

/*
 * How many of the frames of an address lie below a line of @fn. If that address is in
 * the frame of its call, then it is @fn's own, or that of the function into which @fn
 * is inlined, or that of a function to which @fn has jumped.
 */
static u32 frames_below(const struct profile_frames *frames,
			const struct plan_function *fn)
{
	for (u32 i = frames->nr; i--;)
		if (!strcmp(frames->items[i].function, fn->name))
			return i;
	return frames->nr -
	       is_own_code(fn, frames->items[frames->nr - 1].function);
}

/* The kernel cannot unwind a program, so all is cut but the line's own code. */
static void add_program(struct names *names, struct named_stack *named,
			const struct lt_stack *from)
{
	struct profile_frames below;

	if (from->program_offset)
		frame_namer_program(names->namer, named->fn,
				    from->program_offset, &named->program);
	else
		bare_frame_add(&named->program, NULL, ANOTHER_FILE);
	below = named->program;
	below.nr = frames_below(&below, named->fn);
	named->stack.cut = from->cut || below.nr == named->program.nr;
	if (!from->cut)
		append(&named->stack.frames, &below);
}

static void forget_stack(struct named_stack *named)
{
	free(named->stack.frames.items);
	free(named->stack.comm);
	profile_frames_free(&named->program);
	*named = (struct named_stack){};
}

static void name_stack(struct names *names, struct named_stack *named,
		       const struct lt_stack *from)
{
	u32 nr = min_t(u16, from->nr_frames, LT_MAX_FRAMES);
	struct numbered_stack *stack = &named->stack;
	bool in_program = named->fn && named->fn->in_program;

	for (u32 i = 0; i < nr; i++) {
		struct profile_frames frames =
			*frames_at(names, from->frames[i] % LT_NR_ADDRESSES);

		stack->in_probe |= is_probe(&frames.items[frames.nr - 1]);
		if (named->fn && !in_program && !from->cut && i == nr - 1)
			frames.nr = frames_below(&frames, named->fn);
		while (!stack->frames.nr && frames.nr &&
		       is_tracepoint(frames.items->function)) {
			frames.items++;
			frames.nr--;
		}
		append(&stack->frames, &frames);
	}
	stack->cut = from->cut;
	if (in_program)
		add_program(names, named, from);
	if (!named->fn)
		stack->comm = xstrndup(from->comm, sizeof(from->comm));
}

static const struct numbered_stack *
find_stack(const struct stats_context *context, const struct plan_function *fn,
	   u32 number)
{
	struct names *names = context->data;
	struct named_stack *named;

	if (!number || number > LT_NR_STACKS)
		return NULL;
	named = &names->stacks[number - 1];
	if (!fn != !!names->table->stacks[number - 1].is_waker)
		return NULL;
	if (!named->known || named->fn != fn) {
		forget_stack(named);
		named->fn = fn;
		named->known = true;
		name_stack(names, named, &names->table->stacks[number - 1]);
	}
	return &named->stack;
}

void names_open(struct stats_context *context,
		const struct lt_stack_table *table, const char *text,
		size_t bytes, struct frame_namer *namer)
{
	struct names *names = xcalloc(1, sizeof(*names));

	names->text = text;
	names->bytes = bytes;
	names->table = table;
	names->namer = namer;
	context->name = name_address;
	context->stack = find_stack;
	context->data = names;
}

void names_close(struct stats_context *context)
{
	struct names *names = context->data;

	if (names->table) {
		for (u32 i = 0; i < LT_NR_STACKS; i++)
			forget_stack(&names->stacks[i]);
		for (u32 i = 0; i < LT_NR_ADDRESSES; i++)
			profile_frames_free(&names->addresses[i]);
	}
	free(names);
}
