// SPDX-License-Identifier: GPL-2.0-only
/* The layout of SystemTap's linetimes.stp, for scripts that parse it. */

#include "format/format.h"

static char *place_of(const struct profile_function *fn)
{
	if (!fn->object || !strcmp(fn->object, "kernel"))
		return xstrdup("kernel");
	return xasprintf("%s(\"%s\")",
			 strchr(fn->object, '/') ? "process" : "module",
			 fn->object);
}

/* PROFILE_NONE is the return. */
static char *region_of(const struct profile_function *fn, u32 id)
{
	__autofree char *place = place_of(fn);
	__autofree char *region = NULL;
	__autofree char *row = NULL;
	const char *file = fn->file ?: "";

	if (id == PROFILE_NONE && !fn->file) {
		region = xasprintf("%s.function(\"%s\").return", place,
				   fn->name);
	} else if (id == PROFILE_NONE) {
		region = xasprintf("%s.function(\"%s@%s:%u\").return", place,
				   fn->name, file, fn->line);
	} else if (fn->lines[id].line) {
		region = xasprintf("%s.statement(\"%s@%s:%u\")", place,
				   fn->name, fn->lines[id].file ?: file,
				   fn->lines[id].line);
	} else {
		row = line_name(fn, id);
		region = xasprintf("%s.statement(\"%s@#%u %s\")", place,
				   fn->name, id, row);
	}
	return text_printable(region);
}

static void print_times(const struct profile_function *fn, FILE *out)
{
	fprintf(out, "%-58s %10s %10s\n", "region", "avg(us)", "max(us)");
	for (u32 id = 0; id < fn->nr_lines; id++) {
		const struct profile_line *line = &fn->lines[id];
		__autofree char *region = region_of(fn, id);

		if (line->hits)
			fprintf(out, "%-58s %10llu %10llu\n", region,
				line->times.total_ns / line->hits / 1000,
				line->times.max_ns / 1000);
	}
}

static void print_graph(const struct profile_function *fn, FILE *out)
{
	fputs("control flow graph information\nfrom\n\tto\n", out);
	fputs("=======================\n", out);
	for (u32 i = 0; i < fn->nr_edges; i++) {
		const struct profile_edge *edge = &fn->edges[i];
		__autofree char *from = region_of(fn, edge->from);
		__autofree char *to = region_of(fn, edge->to);

		if (edge->from == PROFILE_NONE)
			continue;
		if (!i || edge->from != edge[-1].from)
			fprintf(out, "%s\n", from);
		fprintf(out, "\t%s %llu\n", to, edge->count);
	}
}

/* The script's tables have no room for a mark, so this follows them. */
static void print_inexact(const struct profile_function *fn, FILE *out)
{
	for (u32 id = 0; id < fn->nr_lines; id++) {
		__autofree char *region = NULL;

		if (!fn->lines[id].hits || !fn->lines[id].hits_inexact)
			continue;
		region = region_of(fn, id);
		fprintf(out, "# inexact counts: %s\n", region);
	}
}

int format_stap(const struct profile *profile,
		const struct format_options *options, FILE *out)
{
	for (u32 i = 0; i < profile->nr_functions; i++) {
		const struct profile_function *fn = &profile->functions[i];
		__autofree char *place = place_of(fn);
		__autofree char *title = xasprintf("%s %s", place, fn->name);
		__autofree char *safe = text_printable(title);

		fprintf(out, "\n%s call count: %llu\n\n", safe, fn->calls);
		print_times(fn, out);
		fputs("\n\n", out);
		print_graph(fn, out);
		print_inexact(fn, out);
	}
	return 0;
}
