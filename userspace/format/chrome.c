// SPDX-License-Identifier: GPL-2.0-only
/* Chrome's trace events, for Perfetto. */

#include "format/frames.h"

struct chrome {
	FILE *out;
	bool started;
};

static void print_text(FILE *out, const char *key, const char *text)
{
	static const char *const escapes[] = { "\\\"", "\\\\" };

	fprintf(out, "\"%s\": \"", key);
	text_escape(out, text, "\"\\", escapes);
	putc('"', out);
}

static void begin_event(struct chrome *c, char phase, const char *name, u32 pid,
			u32 tid)
{
	fprintf(c->out, "%s\n{\"ph\": \"%c\", \"pid\": %u, \"tid\": %u, ",
		c->started ? "," : "", phase, pid, tid);
	print_text(c->out, "name", name);
	c->started = true;
}

/* Ends with the arguments open, after the first. */
static void print_span(FILE *out, u64 start_ns, u64 ns, u64 self_ns)
{
	fprintf(out, ", \"ts\": %llu.%03llu, \"dur\": %llu.%03llu",
		start_ns / 1000, start_ns % 1000, ns / 1000, ns % 1000);
	fprintf(out, ", \"args\": {\"self_ns\": %llu", self_ns);
}

static void end_event(FILE *out, const char *file)
{
	if (file && *file) {
		fputs(", ", out);
		print_text(out, "file", file);
	}
	fputs("}}", out);
}

/* Counts from the first call: since 1970, a double would lose nanoseconds. */
static u64 print_trace(struct chrome *c, const struct profile *profile,
		       const struct format_options *options)
{
	u64 zero_ns = UINT64_MAX;

	for (u32 i = 0; i < profile->nr_trace; i++)
		zero_ns = min(zero_ns, profile->trace[i].start_ns);
	for (u32 i = 0; i < profile->nr_trace; i++) {
		const struct profile_call *call = &profile->trace[i];

		if (!format_shows(options, call->depth, profile_call_ns(call)))
			continue;
		begin_event(c, 'X', call->name, call->pid, call->tid);
		print_span(c->out, call->start_ns - zero_ns,
			   call->end_ns - call->start_ns, call->self_ns);
		fprintf(c->out, ", \"total_ns\": %llu", profile_call_ns(call));
		end_event(c->out, call->file);
	}
	return zero_ns;
}

/* Without a trace, totals are laid side by side as in a flame graph. */
static void print_totals(struct chrome *c, const struct profile *profile,
			 const struct format_options *options)
{
	u64 next_ns[PROFILE_MAX_DEPTH + 1] = {};
	u32 nr;
	__autofree struct frame *frames = frames_of(profile, options, &nr);

	begin_event(c, 'M', "thread_name", 1, 1);
	fputs(", \"args\": {\"name\": \"totals, not a timeline\"}}", c->out);
	for (u32 i = 0; i < nr; i++) {
		const struct frame *frame = &frames[i];
		__autofree char *label = frame_label(frame);
		u64 start_ns = next_ns[frame->depth - 1];

		next_ns[frame->depth - 1] += frame->total_ns;
		next_ns[frame->depth] = start_ns;
		begin_event(c, 'X', label, 1, 1);
		print_span(c->out, start_ns, frame->total_ns, frame->self_ns);
		fprintf(c->out, ", \"%s\": %llu",
			frame->line ? "hits" : "calls", frame->count);
		if (frame->line && frame->line->hits_inexact)
			fputs(", \"hits_inexact\": true", c->out);
		end_event(c->out, frame->file);
	}
}

int format_chrome(const struct profile *profile,
		  const struct format_options *options, FILE *out)
{
	struct chrome c = { .out = out };
	u64 zero_ns = profile->start_ns;

	fputs("{\"traceEvents\": [", out);
	if (profile->nr_trace)
		zero_ns = print_trace(&c, profile, options);
	else
		print_totals(&c, profile, options);
	fprintf(out, "\n], \"displayTimeUnit\": \"ns\", ");
	fprintf(out, "\"otherData\": {\"start_ns\": \"%llu\"}}\n", zero_ns);
	return 0;
}
