// SPDX-License-Identifier: GPL-2.0-only
/* The plan's parser, which trusts nothing. Also built into the tool. */

#include "plan.h"

#define MAGIC "linetimes-plan"
#define MAX_LINE_NUMBER 0x7fffffff
#define MAX_DISTANCE 0x7fffffff
#define MAX_FILE_OFFSET (1ULL << 48)
#define MAX_LISTED (1 << 20) /* notes, callees or paths in one list */

const char *const lt_register_names[LT_NR_REGISTERS] = {
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
	"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15",
};

const char *const lt_does_names[LT_NR_DOES] = {
	"entry", "part", "handoff", "enter", "open",
	"leave", "tail", "back",    "mark",  "fresh",
};

struct parser {
	struct lt_fields f;
	struct lt_plan *plan;
	struct lt_plan_function *fn; /* the latest */
	unsigned int nr_sites;
	unsigned int nr_rulers;
	bool no_memory;
};

/*
 * Adds a zeroed item to an array whose capacity is the next power of two.
 * Returns the item, or NULL after failing the parse.
 */
static void *array_append(struct parser *p, void *array_ptr, u32 *nr,
			  size_t size, u32 max)
{
	char **array = array_ptr;

	if (*nr == max) {
		lt_fields_fail(&p->f, "more than %u of '%s'", max,
			       p->f.keyword);
		return NULL;
	}
	if (!(*nr & (*nr - 1))) {
		char *larger = lt_calloc(*nr ? 2 * *nr : 1, size);

		if (!larger) {
			p->no_memory = true;
			lt_fields_fail(&p->f, "out of memory");
			return NULL;
		}
		if (*nr)
			memcpy(larger, *array, *nr * size);
		lt_free(*array);
		*array = larger;
		p->plan->bytes += (*nr ?: 1) * size;
	}
	return *array + (*nr)++ * size;
}

#define APPEND(p, array, nr, max) \
	array_append(p, &(array), &(nr), sizeof(*(array)), max)

static bool get_flag(struct lt_fields *f, const char *key)
{
	return lt_fields_number(f, key, 1, 0);
}

static u64 need_number(struct lt_fields *f, const char *key, u64 max)
{
	return lt_fields_to_number(f, key, lt_fields_need(f, key), max);
}

static u16 to_index(struct lt_fields *f, const char *key, const char *text,
		    u32 nr)
{
	u32 index = lt_fields_to_number(f, key, text, LT_NONE);

	if (index >= nr)
		lt_fields_fail(f, "%s=%u is not defined", key, index);
	return index;
}

static void check_id(struct lt_fields *f, u32 expected)
{
	if (need_number(f, "id", LT_NONE) != expected)
		lt_fields_fail(f, "expected %s id=%u", f->keyword, expected);
}

static u16 to_choice(struct lt_fields *f, const char *word, size_t len,
		     const char *const *names, unsigned int nr)
{
	unsigned int i;

	for (i = 0; i < nr; i++)
		if (strlen(names[i]) == len && !strncmp(names[i], word, len))
			return i;
	lt_fields_fail(f, "unknown word '%.40s'", word);
	return 0;
}

static u16 to_register(struct lt_fields *f, const char *word, size_t len)
{
	return to_choice(f, word, len, lt_register_names, LT_NR_REGISTERS);
}

static void check_function(struct lt_fields *f,
			   const struct lt_plan_function *fn)
{
	unsigned int i, does = 0;

	for (i = 0; i < fn->nr_sites; i++) {
		does |= fn->sites[i].does;
		if (!fn->sites[i].nr_places)
			lt_fields_fail(f, "site %u of %.80s has no 'at' line",
				       i, fn->name);
	}
	if (!(does & LT_DOES_START))
		lt_fields_fail(f, "no site of %.80s starts a call", fn->name);
	for (i = 0; i < fn->nr_rows; i++) {
		u16 to = fn->rows[i].charged_to;

		if (to != LT_NONE && (to >= fn->nr_rows || to == i))
			lt_fields_fail(f, "row %u of %.80s: bad charged_to=%u",
				       i, fn->name, to);
	}
}

static void parse_function(struct parser *p)
{
	struct lt_fields *f = &p->f;
	const char *within = lt_fields_text(f, "within");
	u32 index = p->plan->nr_functions;
	bool ruler = get_flag(f, "ruler");
	struct lt_plan_function *fn;

	if (p->fn)
		check_function(f, p->fn);
	p->nr_rulers += ruler;
	if (p->nr_rulers > LT_MAX_RULERS) {
		lt_fields_fail(f, "more than one ruler");
		return;
	}
	if (index + 1 - p->nr_rulers > LT_MAX_FUNCTIONS) {
		lt_fields_fail(f, "more than %d functions", LT_MAX_FUNCTIONS);
		return;
	}
	fn = &p->plan->functions[p->plan->nr_functions++];
	fn->name = lt_fields_need(f, "name");
	fn->object = lt_fields_need(f, "object");
	fn->open = lt_fields_text(f, "open");
	fn->file = lt_fields_text(f, "file");
	fn->dir = lt_fields_text(f, "dir");
	fn->build_id = lt_fields_text(f, "build_id");
	fn->release = lt_fields_text(f, "release");
	fn->lines = lt_fields_text(f, "lines");
	fn->line = lt_fields_number(f, "line", MAX_LINE_NUMBER, 0);
	fn->steps = lt_fields_number(f, "steps", LT_MAX_STEPS, 0);
	fn->within = within ? to_index(f, "within", within, index) : LT_NONE;
	fn->user = strchr(fn->object, '/');
	fn->sparse = get_flag(f, "sparse");
	fn->nodebug = get_flag(f, "nodebug");
	fn->optimized = get_flag(f, "optimized");
	fn->scope = get_flag(f, "scope");
	fn->ruler = ruler;
	p->fn = fn;
}

static void parse_note(struct parser *p)
{
	const char **note;

	note = APPEND(p, p->fn->notes, p->fn->nr_notes, MAX_LISTED);
	if (note)
		*note = lt_fields_need(&p->f, "text");
}

static void parse_code(struct parser *p)
{
	struct lt_fields *f = &p->f;
	struct lt_plan_code *code;

	check_id(f, p->fn->nr_codes);
	code = APPEND(p, p->fn->codes, p->fn->nr_codes, LT_MAX_ITEMS);
	if (!code)
		return;
	code->symbol = lt_fields_need(f, "symbol");
	code->size = need_number(f, "size", LT_MAX_CODE_BYTES);
	code->anchor = lt_fields_text(f, "anchor") ?: code->symbol;
	code->inside = lt_fields_number(f, "inside", LT_MAX_CODE_BYTES, 1);
	code->position = lt_fields_number(f, "position", LT_MAX_CODE_BYTES, 0);
	code->delta = lt_fields_signed(f, "delta", MAX_DISTANCE);
	if (p->fn->user)
		code->file_offset =
			need_number(f, "file_offset", MAX_FILE_OFFSET);
}

static void parse_row(struct parser *p)
{
	struct lt_fields *f = &p->f;
	struct lt_plan_row *row;

	check_id(f, p->fn->nr_rows);
	row = APPEND(p, p->fn->rows, p->fn->nr_rows, LT_MAX_ITEMS);
	if (!row)
		return;
	row->line = lt_fields_number(f, "line", MAX_LINE_NUMBER, 0);
	row->file = lt_fields_text(f, "file");
	row->label = lt_fields_text(f, "label");
	row->reason = lt_fields_text(f, "reason");
	row->outside = get_flag(f, "outside");
	row->charged_to =
		lt_fields_number(f, "charged_to", LT_MAX_ITEMS, LT_NONE);
}

static void parse_callee(struct parser *p)
{
	struct lt_fields *f = &p->f;
	struct lt_plan_callee *callee;
	struct lt_plan_row *row;

	if (!p->fn->nr_rows) {
		lt_fields_fail(f, "'callee' must follow a row");
		return;
	}
	row = &p->fn->rows[p->fn->nr_rows - 1];
	callee = APPEND(p, row->callees, row->nr_callees, MAX_LISTED);
	if (!callee)
		return;
	callee->name = lt_fields_need(f, "name");
	callee->file = lt_fields_text(f, "file");
	callee->inlined = get_flag(f, "inlined");
	callee->indirect = get_flag(f, "indirect");
	callee->conditional = get_flag(f, "conditional");
}

static bool site_makes_sense(const struct lt_plan_site *site, bool user)
{
	unsigned int start = site->does & LT_DOES_START;

	if (start & (start - 1))
		return false;
	if (site->does & LT_DOES_PART && start != LT_DOES_ENTRY)
		return false;
	if (site->does & (LT_DOES_TAIL | LT_DOES_BACK))
		return user && site->does & LT_DOES_LEAVE;
	if (!user && start == LT_DOES_ENTRY && site->does & LT_DOES_LEAVE)
		return false;
	return site->row != LT_NONE ||
	       site->does & (LT_DOES_START | LT_DOES_LEAVE | LT_DOES_HANDOFF);
}

static void parse_site(struct parser *p)
{
	struct lt_fields *f = &p->f;
	const char *row = lt_fields_text(f, "row");
	char *does = lt_fields_text(f, "does");
	struct lt_plan_site *site;

	check_id(f, p->fn->nr_sites);
	if (!p->fn->ruler && ++p->nr_sites > LT_MAX_SITES)
		lt_fields_fail(f, "more than %d sites in all", LT_MAX_SITES);
	site = APPEND(p, p->fn->sites, p->fn->nr_sites, LT_MAX_ITEMS);
	if (!site)
		return;
	site->row = row ? to_index(f, "row", row, p->fn->nr_rows) : LT_NONE;
	site->copy = lt_fields_number(f, "copy", LT_MAX_ITEMS, 0);
	site->once = get_flag(f, "once");
	while (does) {
		const char *word = strsep(&does, ",");

		site->does |= BIT(to_choice(f, word, strlen(word),
					    lt_does_names, LT_NR_DOES));
	}
	if (!site_makes_sense(site, p->fn->user))
		lt_fields_fail(f, "this site's does= and row= do not fit");
}

static void parse_frame(struct lt_fields *f, struct lt_plan_place *place)
{
	const char *frame = lt_fields_need(f, "frame");
	size_t len = strcspn(frame, "+-");

	if (!strcmp(frame, "any")) {
		place->frame_register = LT_NONE;
		return;
	}
	place->frame_register = to_register(f, frame, len);
	place->frame_offset =
		lt_fields_to_signed(f, "frame", frame + len, MAX_DISTANCE);
}

static void parse_bytes(struct lt_fields *f, struct lt_plan_place *place)
{
	const char *text;

	for (text = lt_fields_need(f, "bytes"); *text; text += 2) {
		bool wild = !strncmp(text, "??", 2);
		int byte = wild ? 0 : lt_fields_hex_byte(text);

		if (byte < 0 || place->len == LT_MAX_INSN_BYTES) {
			lt_fields_fail(f, "bytes= is not one instruction");
			return;
		}
		place->wild |= wild << place->len;
		place->bytes[place->len++] = byte;
	}
}

static void parse_at(struct parser *p)
{
	const struct lt_plan_function *fn = p->fn;
	struct lt_fields *f = &p->f;
	const char *watch = lt_fields_text(f, "watch");
	struct lt_plan_place *place;
	struct lt_plan_site *site;

	site = fn->nr_sites ? &fn->sites[fn->nr_sites - 1] : NULL;
	if (!site || site->nr_places == LT_MAX_PLACES) {
		lt_fields_fail(f, "'at' must follow a site, at most %d times",
			       LT_MAX_PLACES);
		return;
	}
	place = &site->places[site->nr_places++];
	place->code =
		to_index(f, "code", lt_fields_need(f, "code"), fn->nr_codes);
	place->offset = need_number(f, "offset", LT_MAX_CODE_BYTES);
	place->nojump = get_flag(f, "nojump");
	place->watch_register = watch ? to_register(f, watch, strlen(watch)) :
					LT_NONE;
	place->load = lt_fields_text(f, "load");
	place->load_offset = lt_fields_signed(f, "load", MAX_DISTANCE);
	parse_frame(f, place);
	parse_bytes(f, place);
	if (f->error[0])
		return;
	if (place->offset + place->len > fn->codes[place->code].size)
		lt_fields_fail(f, "offset=%#x lies outside %.80s",
			       place->offset, fn->codes[place->code].symbol);
	if (site->does & LT_DOES_ENTRY && place->offset)
		lt_fields_fail(f, "an entry must be at offset=0");
	if (site->does & LT_DOES_START && place->frame_register == LT_NONE)
		lt_fields_fail(f, "a call cannot start with frame=any");
}

static void parse_rows(struct parser *p, const char *key, u16 **rows, u32 *nr)
{
	char *list = lt_fields_text(&p->f, key);

	while (list && *list) {
		u16 *row = APPEND(p, *rows, *nr, MAX_LISTED);

		if (!row)
			return;
		*row = to_index(&p->f, key, strsep(&list, ","), p->fn->nr_rows);
	}
}

static void parse_path(struct parser *p)
{
	struct lt_plan_function *fn = p->fn;
	struct lt_fields *f = &p->f;
	const char *to = lt_fields_need(f, "to");
	struct lt_plan_path *path;
	unsigned int i;

	path = APPEND(p, fn->paths, fn->nr_paths, MAX_LISTED);
	if (!path)
		return;
	path->from =
		to_index(f, "from", lt_fields_need(f, "from"), fn->nr_sites);
	path->to = strcmp(to, "return") ? to_index(f, "to", to, fn->nr_sites) :
					  LT_NONE;
	parse_rows(p, "rows", &path->rows, &path->nr_rows);
	parse_rows(p, "doubts", &path->doubts, &path->nr_doubts);
	for (i = 0; i < path->nr_doubts && !f->error[0]; i++)
		fn->rows[path->doubts[i]].doubted = true;
}

static const struct {
	const char *keyword;
	void (*parse)(struct parser *p);
} keywords[] = {
	{ "function", parse_function },
	{ "note", parse_note },
	{ "code", parse_code },
	{ "row", parse_row },
	{ "callee", parse_callee },
	{ "site", parse_site },
	{ "at", parse_at },
	{ "path", parse_path },
};

static void parse_line(struct parser *p)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(keywords); i++)
		if (!strcmp(p->f.keyword, keywords[i].keyword))
			break;
	if (i == ARRAY_SIZE(keywords))
		lt_fields_fail(&p->f, "unknown keyword '%.40s'", p->f.keyword);
	else if (!p->fn && keywords[i].parse != parse_function)
		lt_fields_fail(&p->f, "expected 'function'");
	else
		keywords[i].parse(p);
}

static void parse_text(struct parser *p)
{
	struct lt_fields *f = &p->f;
	u64 version;

	if (!lt_fields_next(f) || strcmp(f->keyword, MAGIC)) {
		snprintf(f->error, sizeof(f->error),
			 "not a plan: it does not start with '" MAGIC "'");
		return;
	}
	version = need_number(f, "version", MAX_LINE_NUMBER);
	if (version != LT_PLAN_VERSION)
		lt_fields_fail(f, "version %llu needs a newer linetimes",
			       version);

	while (lt_fields_next(f)) {
		if (strcmp(f->keyword, "end")) {
			parse_line(p);
			continue;
		}
		if (p->fn)
			check_function(f, p->fn);
		else
			lt_fields_fail(f, "the plan has no function");
		if (lt_fields_next(f))
			lt_fields_fail(f, "text after 'end'");
		return;
	}
	/* Whatever is wrong with an unfinished last line follows from this. */
	if (!f->rest && !p->no_memory)
		f->error[0] = '\0';
	lt_fields_fail(f, "the plan is truncated: it has no 'end' line");
}

int lt_plan_parse(struct lt_plan **plan, const char *text, size_t len,
		  char error[LT_ERROR_SIZE])
{
	struct parser p = {};

	if (len > LT_MAX_PLAN_BYTES) {
		snprintf(error, LT_ERROR_SIZE,
			 "larger than the limit of %d MiB",
			 LT_MAX_PLAN_BYTES >> 20);
		return -EINVAL;
	}
	if (memchr(text, '\0', len)) {
		snprintf(error, LT_ERROR_SIZE, "not a plan: it is not text");
		return -EINVAL;
	}
	p.plan = lt_calloc(1, sizeof(*p.plan));
	if (p.plan)
		p.plan->strings = lt_calloc(len + 1, 1);
	if (!p.plan || !p.plan->strings) {
		lt_plan_free(p.plan);
		snprintf(error, LT_ERROR_SIZE, "out of memory");
		return -ENOMEM;
	}
	p.plan->bytes = sizeof(*p.plan) + len;
	memcpy(p.plan->strings, text, len);
	lt_fields_init(&p.f, p.plan->strings);
	parse_text(&p);
	if (p.f.error[0]) {
		memcpy(error, p.f.error, LT_ERROR_SIZE);
		lt_plan_free(p.plan);
		return p.no_memory ? -ENOMEM : -EINVAL;
	}
	*plan = p.plan;
	return 0;
}

static void free_function(struct lt_plan_function *fn)
{
	unsigned int i;

	for (i = 0; i < fn->nr_rows; i++)
		lt_free(fn->rows[i].callees);
	for (i = 0; i < fn->nr_paths; i++) {
		lt_free(fn->paths[i].rows);
		lt_free(fn->paths[i].doubts);
	}
	lt_free(fn->notes);
	lt_free(fn->codes);
	lt_free(fn->rows);
	lt_free(fn->sites);
	lt_free(fn->paths);
}

void lt_plan_free(struct lt_plan *plan)
{
	unsigned int i;

	if (!plan)
		return;
	for (i = 0; i < plan->nr_functions; i++)
		free_function(&plan->functions[i]);
	lt_free(plan->strings);
	lt_free(plan);
}
