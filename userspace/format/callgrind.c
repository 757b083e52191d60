// SPDX-License-Identifier: GPL-2.0-only
/* Callgrind's format, for KCachegrind and callgrind_annotate. */

#include "format/frames.h"
#include "util/intern.h"

struct callgrind {
	FILE *out;
	struct intern objects;
	struct intern files;
	struct intern functions;
};

/* Every name has a number, so one that starts with "(1)" is still a name. */
static void print_name(FILE *out, const char *key, struct intern *table,
		       const char *scope, const char *name)
{
	__autofree char *safe = text_printable(name);
	u32 known = table->nr;
	u32 number = intern(table, "%s\n%s", scope, safe);

	fprintf(out, "%s=(%u)", key, number + 1);
	if (number == known)
		fprintf(out, " %s", safe[strspn(safe, " ")] ? safe : "???");
	putc('\n', out);
}

/* KCachegrind ties a function's number to its file, so twins need two. */
static void print_place(struct callgrind *c, const struct frame *frame,
			bool called)
{
	__autofree char *scope =
		xasprintf("%s\n%s", frame->object, frame->file);

	print_name(c->out, called ? "cob" : "ob", &c->objects, "",
		   frame->object);
	print_name(c->out, called ? "cfi" : "fl", &c->files, "", frame->file);
	print_name(c->out, called ? "cfn" : "fn", &c->functions, scope,
		   frame->name);
}

static void print_call(struct callgrind *c, const struct frame *caller,
		       const struct frame *callee)
{
	print_place(c, caller, false);
	print_place(c, callee, true);
	/* After "calls=0", readers take the cost for the caller's own. */
	fprintf(c->out, "calls=%llu %u\n%u %llu\n", callee->count ?: 1,
		callee->line_number, caller->line_number, callee->total_ns);
}

static void print_frame(struct callgrind *c, const struct frame *frames, u32 i)
{
	struct frame frame = frames[i];
	__autofree char *label = NULL;
	u32 number = frame.line_number;

	/* A row that has no line can only be shown as a function. */
	if (frame.line && !number)
		frame.name = label = frame_label(&frame);
	if (frame.parent != PROFILE_NONE && !(frame.line && number))
		print_call(c, &frames[frame.parent], &frame);
	print_place(c, &frame, false);
	fprintf(c->out, "%u %llu\n\n", number, frame.self_ns);
}

int format_callgrind(const struct profile *profile,
		     const struct format_options *options, FILE *out)
{
	__autofree char *command = text_printable(profile->command);
	struct callgrind c = { .out = out };
	u64 total_ns = 0;
	u32 nr;
	__autofree struct frame *frames = frames_of(profile, options, &nr);

	for (u32 i = 0; i < nr; i++)
		total_ns = profile_sum(total_ns, frames[i].self_ns);
	fprintf(out, "# callgrind format\nversion: 1\ncreator: linetimes\n");
	if (*command)
		fprintf(out, "cmd: %s\n", command);
	fprintf(out, "positions: line\nevent: ns : Elapsed nanoseconds\n");
	fprintf(out, "events: ns\nsummary: %llu\n\n", total_ns);
	for (u32 i = 0; i < nr; i++)
		print_frame(&c, frames, i);
	intern_release(&c.objects);
	intern_release(&c.files);
	intern_release(&c.functions);
	return 0;
}
