// SPDX-License-Identifier: GPL-2.0-only

#include "format/follow.h"
#include "format/page.h"

static const struct profile_slow_line *
hottest_line(const struct profile_slow_call *call)
{
	const struct profile_slow_line *hottest = NULL;

	for (u32 i = 0; i < call->nr_lines; i++)
		if (call->lines[i].total_ns > (hottest ? hottest->total_ns : 0))
			hottest = &call->lines[i];
	return hottest;
}

char *follow_dropped(u64 dropped)
{
	return xasprintf(
		"%s call%s not printed, because the output fell behind; the report counts %s",
		show_count(dropped).text, dropped == 1 ? " was" : "s were",
		dropped == 1 ? "it" : "them");
}

void follow_print_dropped(u64 dropped, const struct format_options *options,
			  FILE *out)
{
	struct page page = { out, options, follow_dropped(dropped), true };

	page_line(&page, STYLE_WARM);
}

void follow_print_text(const struct profile_function *function,
		       const struct profile_slow_call *call,
		       const struct format_options *options, FILE *out)
{
	struct page page = { .out = out, .options = options, .uncut = true };
	const struct profile_slow_line *line = hottest_line(call);

	page_add(&page, "%s %8s  %s (pid %u)  %s",
		 show_time_of_day(call->start_ns).text,
		 show_time(call->times.total_ns).text, call->task.comm,
		 call->task.pid, function->name);
	if (line)
		page_add(&page, ": %s in %s%s", show_time(line->total_ns).text,
			 function->lines[line->id].line ? "line " : "",
			 show_row(function, line->id).text);
	text_cause(&page, &call->stacks, &call->times);
	for (u32 i = 0; i < call->nr_values; i++)
		page_add(&page, "%s %s = %s", i ? "," : ";",
			 call->values[i].expr, call->values[i].text);
	page_line(&page, STYLE_PLAIN);
}

void follow_print_json(const struct profile_function *function,
		       const struct profile_slow_call *call, u64 dropped,
		       FILE *out)
{
	const struct profile_slow_line *line = hottest_line(call);
	struct profile_followed followed = {
		.call = *call,
		.function = function->name,
		.object = function->object,
		.id = line ? line->id : PROFILE_NONE,
		.dropped = dropped,
	};

	if (line) {
		followed.file = function->lines[line->id].file ?:
								 function->file;
		followed.line = function->lines[line->id].line;
	}
	profile_write_call(&followed, out);
}
