/* SPDX-License-Identifier: GPL-2.0-only */
/* What the stages of place_function() share. Documentation/planner.md. */
#ifndef LT_PLACEMENT_H
#define LT_PLACEMENT_H

#include "plan/graph.h"
#include "plan/place.h"
#include "plan/values.h"

/*
 * Until the plan is written a row goes by its key, which is its line or,
 * without debug information, one more than the index of its node. The key of a
 * line that #line or #include has put in another file also numbers that file.
 */
#define ROW_NONE 0
#define ROW_OTHER_FILES (1U << 31)
#define OTHER_LINE_BITS 23
#define MAX_OTHER_FILES 255
#define ROW_OUTSIDE (UINT32_MAX - 1)
#define ROW_MANY UINT32_MAX

/* How many instructions a probe moves to become cheaper. */
#define MAX_SLIDE_INSNS 5

struct callee {
	char *name;
	const char *file; /* or NULL */
	u64 address; /* of a direct call's target, or 0 */
	bool inlined;
	bool indirect;
	bool conditional; /* a hit of the row need not call it */
};

struct row {
	u32 key;
	u32 charged_to; /* a key; counts only if the row has a @reason */
	const char *reason;
	struct callee *callees;
	u32 nr_callees;
	u32 column; /* in which gcc says that its first statement starts; or 0 */
	bool labelled; /* a goto can lead here */
	bool probed; /* some site enters it */
	bool refused; /* some entry into it cannot be probed */
	bool timed; /* in a sparse plan */
};

/* What the line table means when it says that a statement starts. */
enum marking {
	MARKS_UNOPTIMIZED,
	MARKS_STATEMENTS, /* gcc: the source's statement starts here */
	MARKS_CHANGES, /* clang: the instruction before had another line */
};

/* What a node means for the measured function. */
struct role {
	u32 owner; /* the row that its instruction was compiled for */
	u32 enters; /* the row that is entered here */
	u32 before; /* the row in which calls arrive here, or ROW_MANY */
	u32 site;
	u32 copy; /* 1 + the index of the inlined copy whose call is open */
	u32 loops_in; /* the same, for the call that outlasts its back edge */
	u32 doubts; /* 1 + the index of the first of a list; or 0 */
	u16 flags;
	enum marking marking;
	bool inside; /* a call is open here */
	bool watch;
	bool recursive; /* in a copy of the function inlined into itself */
	bool annexed; /* to a copy, since no probe here can end its call */
	bool early; /* it enters the row of a later call that takes no probe */
};

/* If a call passes some node, @row may run more or less often than it is hit. */
struct doubt {
	u32 row;
	u32 after; /* only if the call comes from this row; or ROW_NONE */
	u32 next; /* 1 + the index of the node's next doubt; or 0 */
};

/* Two sites that a call can pass one after the other. */
struct path {
	u32 to; /* NO_INDEX for the return */
	u32 *rows; /* that are entered on the way, the last site's included */
	u32 *doubts; /* the rows whose hits are inexact once a call goes this way */
	u32 nr_rows, nr_doubts;
};

struct site {
	u32 home; /* the node for which it stands */
	u32 row;
	u32 places[LT_MAX_PLACES]; /* nodes, the best first */
	u32 nr_places;
	struct path *paths;
	u32 nr_paths;
	u64 avoided; /* see slide_avoid() */
	u16 flags;
	bool watch;
	bool dropped;
};

/* A site in another function of a program, where a tail jump's call ends. */
struct return_site {
	u64 address;
	struct insn insn;
	s32 frame_offset;
	u16 flags;
};

struct placement {
	const struct function *function;
	const struct plan_options *options;
	struct graph graph;
	struct values values;
	struct role *roles; /* one for each node */
	struct row *rows; /* sorted by key */
	struct site *sites; /* sorted by node */
	struct return_site *return_sites;
	struct doubt *doubts;
	char **notes;
	const char **files; /* that hold rows, besides the function's own */
	u32 nr_rows, nr_sites, nr_return_sites, nr_doubts, nr_notes, nr_files;
	u32 opening_line; /* of the brace, which has the prologue; or 0 */
	bool inlined; /* the units are hosts, not the function's own bodies */
	bool optimized;
	bool copied; /* it is for the copy engine */
};

/* Otherwise a return probe or the copy sees where the calls of a body end. */
static inline bool ends_calls_at_sites(const struct placement *p)
{
	return graph_is_user(&p->graph) && !p->copied;
}

#define for_each_row(it, p) \
	for_each_item(struct row, it, (p)->rows, (p)->nr_rows)
#define for_each_site(it, p) \
	for_each_item(struct site, it, (p)->sites, (p)->nr_sites)

static inline struct role *role_of(const struct placement *p,
				   const struct node *node)
{
	return &p->roles[graph_index(&p->graph, node)];
}

/* Adds a warning for the report, unless it is there already. */
__printf(2, 3) void placement_note(struct placement *p, const char *fmt, ...);
/* Fails because @value cannot be read at @node, for the reason of the last failure. */
int placement_refuse_value(const struct placement *p, const struct value *value,
			   u32 node);

/* rows.c. A pointer to a row lasts until the next is added. */
struct row *row_find(const struct placement *p, u32 key);
struct row *row_get(struct placement *p, u32 key);
void row_add_callee(struct row *row, struct callee callee);
void rows_add_callees(struct placement *p);
void rows_note_regions(struct placement *p);
/* The key of a line in another file than the function's; or ROW_NONE. */
u32 row_key(struct placement *p, const char *file, u32 line);
u32 row_line(u32 key);
const char *row_file(const struct placement *p, u32 key); /* NULL for its own */
/* The first row at or after @key, or NULL. */
struct row *row_from(const struct placement *p, u32 key);
void rows_note_misplaced_calls(struct placement *p);
void rows_narrow(struct placement *p);
void rows_settle(struct placement *p);
void rows_find_conditional_callees(struct placement *p);
void rows_free(struct placement *p);

/* lines.c: what the debug information says of each node of a unit. */
struct source_node {
	u32 owner;
	u32 enters;
	u32 scope; /* the innermost inlined call that holds it */
	bool member; /* compiled from the function that was asked about */
	bool statement; /* starts one, of whatever function */
	bool recursive;
	bool stray; /* starts a few instructions amid the host's */
};

struct source_scope {
	Dwarf_Die die;
	const char *file; /* and @line: where the callee is declared */
	u32 line;
	u32 parent;
	u32 call_line; /* of the outermost call */
	bool recursive;
};

struct source_share {
	u32 node;
	u32 line; /* starts at the node, but so does a later one */
};

struct source_start {
	u32 line;
	u32 column;
};

struct source {
	struct source_node *nodes; /* indexed from the unit's first */
	struct source_scope *scopes;
	struct source_share *shares;
	struct source_start *starts; /* of the function's own statements */
	u32 *labels; /* their lines */
	u32 nr_scopes, nr_shares, nr_starts, nr_labels;
	enum marking marking;
	u32 opening_line; /* the first row at the unit's entry */
};

/* @die is the unit's own, or that of a copy inlined into it. */
void source_read(struct source *source, struct placement *p,
		 const struct unit *unit, Dwarf_Die *die);
/* Gives rows to the nodes of @unit that are inside @copy. */
void source_apply(struct source *source, struct placement *p,
		  const struct unit *unit, u32 copy);
void source_free(struct source *source);

/* bodies.c and copies.c: where calls start and end, and the rows between. */
int bodies_mark(struct placement *p);
void bodies_find_return_sites(struct placement *p);
/* False for a part that only goes on with calls which were handed to it. */
bool bodies_starts_calls(const struct placement *p, const struct unit *unit);
void copies_mark(struct placement *p);
void copies_mark_borders(struct placement *p);
void copies_move_border(struct placement *p, const struct node *node);

/* sites.c: the sites that are needed and for which there is room. */
int sites_choose(struct placement *p);
void sites_free(struct placement *p);

/* counts.c: what the line table leaves unsaid about how often a line runs. */
void counts_doubt(struct placement *p, u32 node, u32 row, u32 after);
void counts_note_calls(struct placement *p);
void counts_enter_unmarked_lines(struct placement *p);
void counts_find_doubts(struct placement *p);

/* paths.c */
void path_free(struct path *path);
void paths_find(struct placement *p);
void paths_make_sparse(struct placement *p);

/* slide.c */
void slide_window(const struct placement *p, const struct site *site,
		  u32 *first, u32 *last);
bool slide_allows(const struct placement *p, const struct site *site, u32 node);
unsigned int slide_least_cost(const struct placement *p,
			      const struct site *site);
/* Keeps @site from a @node of its window, unless it has no other place. */
void slide_avoid(struct site *site, u32 node);
void slide_sites(struct placement *p);
bool slide_must_trap(const struct placement *p, u32 node);
struct operand slide_watched(const struct placement *p, const struct site *site,
			     u32 node);

/* signature.c */
bool signature_is_cloned(const struct body *body);
bool signature_is_split(const struct body *body);
bool signature_is_usual(const struct body *body);
bool signature_is_variadic(const struct body *body);
bool signature_may_differ(const struct body *body);
bool signature_is_declared(const struct placement *p, const struct unit *unit);
bool signature_keeps_result(const struct placement *p, const struct unit *unit);

/* arguments.c and results.c. Marking keeps sites from sliding away from values. */
void arguments_mark(struct placement *p);
/* @site is the latest that has been added to @fn. */
int arguments_add_sources(const struct placement *p, const struct site *site,
			  struct plan_function *fn);
void results_mark(struct placement *p);
/* Fails if an expression needs the result, and some calls end without one. */
int results_check(const struct placement *p);
bool results_at_site(const struct placement *p, const struct site *site);
bool results_at_return_site(const struct placement *p,
			    const struct return_site *site);

/* facts.c. The unit's codes are in @fn from @first_code on. Fails with a reason. */
int facts_add_body(const struct placement *p, const struct unit *unit,
		   u32 first_code, struct plan_function *fn);

/* build.c */
int placement_build(const struct placement *p, struct plan_function *fn);

#endif
