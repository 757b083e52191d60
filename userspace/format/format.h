/* SPDX-License-Identifier: GPL-2.0-only */
/* The formats of a report, and what they share. */
#ifndef LT_FORMAT_H
#define LT_FORMAT_H

#include "profile/profile.h"
#include "util/text.h"

enum trace_style {
	TRACE_TABLE, /* a row for each call */
	TRACE_LOG, /* indented entries and exits */
};

/* All zero is the default. Formats ignore what does not apply to them. */
struct format_options {
	bool color; /* see format_wants_color() */
	bool histograms; /* --histograms: draw them */
	bool all; /* --all: lines that never ran, and all the slowest calls */
	u32 depth; /* --depth: levels of the tree and the trace; or 0 */
	u64 min_time_ns; /* --min-time: leave out shorter nodes and calls */
	enum trace_style trace_style; /* --trace=table|log */
};

/* Returns 0 or fail(). The caller checks the stream for errors. */
typedef int format_fn(const struct profile *profile,
		      const struct format_options *options, FILE *out);

struct format {
	const char *name;
	format_fn *write;
	bool binary; /* not for a terminal */
	bool answers; /* it can show what "linetimes why" has found */
};

/* The first is the default, and the last has no name. */
extern const struct format formats[];

/* Fails with a message that lists the formats. */
const struct format *format_find(const char *name);
/* Fails if @format is binary and @out a terminal. Call it before measuring. */
int format_check(const struct format *format, FILE *out);
int format_check_answer(const struct format *format);
/* Checks, writes and flushes; fails if any of it could not be written. */
int format_write(const struct format *format, const struct profile *profile,
		 const struct format_options *options, FILE *out);
/* On a terminal, unless NO_COLOR is set or TERM is "dumb". */
bool format_wants_color(FILE *out);

format_fn format_text, format_stap, format_json, format_csv, format_dot,
	format_callgrind, format_folded, format_pprof, format_chrome,
	format_openmetrics, format_html;

/*
 * A saved profile is replaced only by a complete one. output_check() finds out,
 * before measuring, whether @path can be written, and leaves nothing behind.
 * output_save() writes beside it and renames. A device or a pipe is written in
 * place, and "-" is standard output.
 */
int output_check(const char *path);
int output_save(const char *path, const struct profile *profile);

/* Short texts, returned by value: printf("%s", show_time(ns).text). */
struct shown {
	char text[48];
};

struct shown show_time(double ns); /* "850 ns", "4.21 ms": 7 columns or less */
struct shown show_share(double share); /* "42.0%" for 0.42 */
#define LEAST_SHOWN_SHARE 0.0005 /* a smaller one is "0.0%" */
struct shown show_count(u64 count); /* "1,234,567" */
/* "955"; if that is inexact, "955?", or "?" in place of 0; "" with no count. */
struct shown show_hits(const struct profile_line *line);
#define INEXACT_LEGEND \
	"Hits with ? may differ from how often the line ran, because the compiler has moved or merged code."
#define REDACTED_LEGEND \
	"Redacted: the command line, values, and the names of hosts and tasks were removed."
struct shown show_date(u64 ns); /* local: "2024-05-01 14:03:07" */
struct shown show_time_of_day(u64 ns); /* local: "14:03:07.123456" */
/* "40", "grammar.y:40" in another file, "rest" outside --lines, or "#ID". */
struct shown show_row(const struct profile_function *function, u32 id);

/* "?" if the hits of @line may not have called @callee; or else "". */
const char *callee_mark(const struct profile_line *line, const char *callee);

/* The words of a measure, with "(estimate)" if it is one. */
struct shown show_measure(enum lt_sum m);
/* The measures in the order in which they are shown: each part after its whole. */
enum lt_sum measure_at(u32 position);

/* Its value, or words for the others or for an empty one. Not yet printable. */
const char *group_name(const struct profile_group *group);

/* Points into @source, which may be NULL. */
char *unindented(const char *source);

/* These three return text for the caller to make printable, and to free. */

/* What to call a row: "nfs4proc.c:563", or its label. */
char *line_name(const struct profile_function *function, u32 id);
/* Why a line with a reason has no time: "in line 12 (same address)". */
char *line_charge(const struct profile_function *function, u32 id);
/* "Errors: 15 of 100 calls failed (15.0%)" */
char *errors_title(const struct profile_function *function);

/* Whether --depth and --min-time let a node or a call through. */
bool format_shows(const struct format_options *options, u32 depth, u64 ns);

#endif
