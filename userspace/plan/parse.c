// SPDX-License-Identifier: GPL-2.0-only
/* The plan's parser, which trusts nothing. */

#include "arch.h"
#include "plan/fields.h"
#include "plan/plan.h"

#define MAGIC "linetimes-plan"
#define MAX_LINE_NUMBER 0x7fffffff
#define MAX_DISTANCE 0x7fffffff
#define MAX_FILE_OFFSET (1ULL << 48)
#define MAX_LISTED (1 << 20) /* notes, callees or paths in one list */

struct parser {
	struct fields f;
	struct plan *plan;
	struct plan_function *fn; /* the latest */
	unsigned int nr_sites;
};

/* Adds a zeroed item to @array, or fails the parse and gives NULL. */
#define APPEND(p, array, nr, max)                                          \
	((nr) < (max) ? array_add(array, nr) :                             \
			(fields_fail(&(p)->f, "more than %u of '%s'", max, \
				     (p)->f.keyword),                      \
			 NULL))

static const char *get_text(struct parser *p, const char *key)
{
	return plan_keep(p->fn, fields_text(&p->f, key));
}

static const char *need_text(struct parser *p, const char *key)
{
	return plan_keep(p->fn, fields_need(&p->f, key));
}

static bool get_flag(struct fields *f, const char *key)
{
	return fields_number(f, key, 1, 0);
}

static u64 need_number(struct fields *f, const char *key, u64 max)
{
	return fields_to_number(f, key, fields_need(f, key), max);
}

static u16 to_index(struct fields *f, const char *key, const char *text, u32 nr)
{
	u32 index = fields_to_number(f, key, text, LT_NONE);

	if (index >= nr)
		fields_fail(f, "%s=%u is not defined", key, index);
	return index;
}

static void check_id(struct fields *f, u32 expected)
{
	if (need_number(f, "id", LT_NONE) != expected)
		fields_fail(f, "expected %s id=%u", f->keyword, expected);
}

static u16 to_choice(struct fields *f, const char *word, size_t len,
		     const char *const *names, unsigned int nr)
{
	unsigned int i;

	for (i = 0; i < nr; i++)
		if (strlen(names[i]) == len && !strncmp(names[i], word, len))
			return i;
	fields_fail(f, "unknown word '%.40s'", word);
	return 0;
}

static u16 to_register(struct fields *f, const char *word, size_t len)
{
	return to_choice(f, word, len, arch_register_names, LT_NR_REGISTERS);
}

static u16 need_choice(struct fields *f, const char *key,
		       const char *const *names, unsigned int nr)
{
	const char *word = fields_need(f, key);

	return to_choice(f, word, strlen(word), names, nr);
}

/* Sources are in order, so counting them shows whether any is missing. */
static void check_sources(struct fields *f, const struct plan_function *fn)
{
	u32 nr_arguments = 0, next = 0;

	for (u32 i = 0; i < fn->nr_values; i++)
		nr_arguments += !fn->values[i].expr.at_return;
	for (u32 i = 0; i < fn->nr_sites; i++) {
		const struct lt_plan_site *site = &fn->sites[i];
		u32 first = next;

		while (next < fn->nr_sources && fn->sources[next].site == i)
			next++;
		if (site->flags & LT_SITE_START &&
		    !(site->flags & LT_SITE_PART) &&
		    next - first != nr_arguments * site->nr_places)
			fields_fail(f, "site %u of %.80s lacks a 'source' line",
				    i, fn->name);
	}
}

/* The codes that bodies have taken so far. */
static u32 codes_in_bodies(const struct plan_function *fn)
{
	u32 nr = 0;

	for (u32 i = 0; i < fn->nr_bodies; i++)
		nr += fn->bodies[i].nr_codes;
	return nr;
}

static void check_function(struct fields *f, const struct plan_function *fn)
{
	unsigned int i, flags = 0;

	for (i = 0; i < fn->nr_sites; i++) {
		flags |= fn->sites[i].flags;
		if (!fn->sites[i].nr_places)
			fields_fail(f, "site %u of %.80s has no 'at' line", i,
				    fn->name);
	}
	if (!(flags & LT_SITE_START))
		fields_fail(f, "no site of %.80s starts a call", fn->name);
	check_sources(f, fn);
	if (fn->nr_bodies && codes_in_bodies(fn) != fn->nr_codes)
		fields_fail(f, "a code of %.80s is in no body", fn->name);
	for (i = 0; i < fn->nr_rows; i++) {
		u16 to = fn->rows[i].charged_to;

		if (to != LT_NONE && (to >= fn->nr_rows || to == i))
			fields_fail(f, "row %u of %.80s: bad charged_to=%u", i,
				    fn->name, to);
	}
}

/* Plans had no such key while there was only one architecture. */
static void check_arch(struct fields *f)
{
	const char *given = fields_text(f, "arch") ?: "x86_64";
	__autofree char *arch = xstrdup(given);

	for (char *dash = arch; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (strcmp(arch, ARCH_KEY))
		fields_fail(
			f,
			"the plan is for %.40s, and this linetimes runs on " ARCH_KEY,
			given);
}

static void parse_returns(struct fields *f, struct lt_expr *returns)
{
	returns->type = need_choice(f, "returns", plan_type_names, LT_NR_TYPES);
	returns->size = need_number(f, "returns_size", sizeof(u64));
	returns->at_return = true;
	if (!(returns->type == LT_SIGNED && returns->size == sizeof(u32)) &&
	    !((returns->type == LT_SIGNED || returns->type == LT_POINTER) &&
	      returns->size == sizeof(u64)))
		fields_fail(f, "this returns= cannot hold an error");
}

static void parse_function(struct parser *p)
{
	struct fields *f = &p->f;
	const char *within = fields_text(f, "within");
	u32 index = p->plan->nr_functions;
	struct plan_function *fn;

	if (p->fn)
		check_function(f, p->fn);
	if (index == LT_MAX_FUNCTIONS) {
		fields_fail(f, "more than %d functions", LT_MAX_FUNCTIONS);
		return;
	}
	p->fn = fn = &p->plan->functions[p->plan->nr_functions++];
	check_arch(f);
	fn->name = need_text(p, "name");
	fn->object = need_text(p, "object");
	fn->open = get_text(p, "open");
	fn->file = get_text(p, "file");
	fn->dir = get_text(p, "dir");
	fn->build_id = get_text(p, "build_id");
	fn->release = get_text(p, "release");
	fn->lines = get_text(p, "lines");
	fn->line = fields_number(f, "line", MAX_LINE_NUMBER, 0);
	fn->nr_pairs = fields_number(f, "steps", LT_MAX_PAIRS, 0);
	fn->within = within ? to_index(f, "within", within, index) : LT_NONE;
	fn->in_program = strchr(fn->object, '/');
	fn->sparse = get_flag(f, "sparse");
	fn->nodebug = get_flag(f, "nodebug");
	fn->optimized = get_flag(f, "optimized");
	fn->scope = get_flag(f, "scope");
	if (fields_text(f, "returns"))
		parse_returns(f, &fn->returns);
}

static void parse_note(struct parser *p)
{
	const char **note;

	note = APPEND(p, p->fn->notes, p->fn->nr_notes, MAX_LISTED);
	if (note)
		*note = need_text(p, "text");
}

static void parse_reads(struct fields *f, struct lt_expr *expr)
{
	char *list = fields_text(f, "reads");

	while (list) {
		if (expr->nr_reads == LT_MAX_READS) {
			fields_fail(f, "more than %d reads", LT_MAX_READS);
			return;
		}
		expr->offsets[expr->nr_reads++] =
			fields_to_signed(f, "reads", strsep(&list, ","),
					 MAX_DISTANCE);
	}
}

static bool expr_makes_sense(const struct lt_expr *expr)
{
	if (!expr->size || (expr->shift && !expr->bits))
		return false;
	if (expr->type == LT_STRING)
		return expr->nr_reads && !expr->bits;
	if (expr->type == LT_POINTER)
		return expr->size == sizeof(u64) && !expr->bits;
	return expr->size <= sizeof(u64) &&
	       expr->shift + expr->bits <= 8 * expr->size;
}

static void parse_value(struct parser *p)
{
	struct plan_function *fn = p->fn;
	struct fields *f = &p->f;
	struct plan_value value = { .text = need_text(p, "text") };
	struct lt_expr *expr = &value.expr;

	check_id(f, fn->nr_values);
	value.show = get_flag(f, "show");
	expr->type = need_choice(f, "type", plan_type_names, LT_NR_TYPES);
	expr->size = need_number(f, "size", LT_TEXT_SIZE);
	expr->shift = fields_number(f, "shift", 63, 0);
	expr->bits = fields_number(f, "bits", 64, 0);
	expr->at_return = get_flag(f, "return");
	expr->groups = get_flag(f, "by");
	parse_reads(f, expr);
	if (!expr_makes_sense(expr))
		fields_fail(f, "this value's type= and size= do not fit");
	for (u32 i = 0; i < fn->nr_values; i++)
		if (expr->groups && fn->values[i].expr.groups)
			fields_fail(f, "only one value can have by=1");
	if (fn->nr_values == LT_MAX_VALUES)
		fields_fail(f, "more than %d of 'value'", LT_MAX_VALUES);
	else
		fn->values[fn->nr_values++] = value;
}

static void parse_string(struct fields *f, struct lt_test *test)
{
	const char *string = fields_text(f, "string");

	if (string && strlen(string) < sizeof(test->text))
		strcpy(test->text, string);
	else
		fields_fail(f, "test needs a string= of at most %d bytes",
			    LT_TEXT_SIZE - 1);
}

static void parse_test(struct parser *p)
{
	struct plan_function *fn = p->fn;
	struct fields *f = &p->f;
	struct lt_test test = {};
	enum lt_type type;

	test.value =
		to_index(f, "value", fields_need(f, "value"), fn->nr_values);
	test.op = need_choice(f, "op", plan_op_names, LT_NR_OPS);
	if (fn->nr_tests == LT_MAX_TESTS)
		fields_fail(f, "more than %d of 'test'", LT_MAX_TESTS);
	if (f->error[0])
		return;
	type = fn->values[test.value].expr.type;
	if (type == LT_STRING)
		parse_string(f, &test);
	else
		test.number = need_number(f, "number",
					  type == LT_POINTER ? 0 : UINT64_MAX);
	if ((type == LT_STRING || type == LT_POINTER) && test.op != LT_EQ &&
	    test.op != LT_NE)
		fields_fail(f, "a %s is only equal or not",
			    plan_type_names[type]);
	fn->tests[fn->nr_tests++] =
		(struct plan_test){ need_text(p, "text"), test };
}

static void parse_code(struct parser *p)
{
	struct fields *f = &p->f;
	struct plan_code *code;

	check_id(f, p->fn->nr_codes);
	code = APPEND(p, p->fn->codes, p->fn->nr_codes, LT_MAX_ITEMS);
	if (!code)
		return;
	code->symbol = need_text(p, "symbol");
	code->size = need_number(f, "size", LT_MAX_CODE_BYTES);
	code->anchor = get_text(p, "anchor") ?: code->symbol;
	code->inside = fields_number(f, "inside", LT_MAX_CODE_BYTES, 1);
	code->position = fields_number(f, "position", LT_MAX_CODE_BYTES, 0);
	code->delta = fields_signed(f, "delta", MAX_DISTANCE);
	if (p->fn->in_program)
		code->file_offset =
			need_number(f, "file_offset", MAX_FILE_OFFSET);
}

static void parse_body(struct parser *p)
{
	struct plan_function *fn = p->fn;
	u32 first = codes_in_bodies(fn);
	u32 nr = need_number(&p->f, "codes", fn->nr_codes - first);

	if (nr)
		*array_add(fn->bodies, fn->nr_bodies) =
			(struct plan_body){ first, nr };
	else
		fields_fail(&p->f, "a body needs a code");
}

static void parse_fact(struct parser *p)
{
	struct plan_function *fn = p->fn;
	struct fields *f = &p->f;
	struct plan_fact *fact = APPEND(p, fn->facts, fn->nr_facts, MAX_LISTED);

	if (!fact)
		return;
	fact->at.code =
		to_index(f, "code", fields_need(f, "code"), fn->nr_codes);
	fact->at.offset = need_number(f, "offset", LT_MAX_CODE_BYTES);
	fact->to.code =
		fields_number(f, "to_code", fn->nr_codes - 1, fact->at.code);
	fact->to.offset = fields_number(f, "to_offset", LT_MAX_CODE_BYTES,
					fact->at.offset);
	fact->kind = need_choice(f, "is", plan_fact_names, NR_FACT_KINDS);
	fact->len = fields_number(f, "len", LT_MAX_INSN_BYTES, 0);
	fact->data = fields_number(f, "data", UINT64_MAX, 0);
	fact->name = get_text(p, "name");
	if (f->error[0])
		return;
	if (fact->at.offset + (fact->kind == FACT_PADDING ? 0 : fact->len) >
		    fn->codes[fact->at.code].size ||
	    fact->to.offset >= fn->codes[fact->to.code].size)
		fields_fail(f, "this fact lies outside its code");
	if (fact->kind == FACT_PATCHED &&
	    (fact->len > sizeof(fact->data) ||
	     (fact->name && fact->len <= sizeof(s32))))
		fields_fail(f, "this fact's len= does not fit");
}

static void parse_row(struct parser *p)
{
	struct fields *f = &p->f;
	struct plan_row *row;

	check_id(f, p->fn->nr_rows);
	row = APPEND(p, p->fn->rows, p->fn->nr_rows, LT_MAX_ITEMS);
	if (!row)
		return;
	row->line = fields_number(f, "line", MAX_LINE_NUMBER, 0);
	row->file = get_text(p, "file");
	row->label = get_text(p, "label");
	row->reason = get_text(p, "reason");
	row->outside = get_flag(f, "outside");
	row->charged_to = fields_number(f, "charged_to", LT_MAX_ITEMS, LT_NONE);
}

static void parse_callee(struct parser *p)
{
	struct fields *f = &p->f;
	struct plan_callee *callee;
	struct plan_row *row;

	if (!p->fn->nr_rows) {
		fields_fail(f, "'callee' must follow a row");
		return;
	}
	row = &p->fn->rows[p->fn->nr_rows - 1];
	callee = APPEND(p, row->callees, row->nr_callees, MAX_LISTED);
	if (!callee)
		return;
	callee->name = need_text(p, "name");
	callee->file = get_text(p, "file");
	callee->inlined = get_flag(f, "inlined");
	callee->indirect = get_flag(f, "indirect");
	callee->conditional = get_flag(f, "conditional");
}

static void parse_site(struct parser *p)
{
	struct fields *f = &p->f;
	const char *row = fields_text(f, "row");
	char *words = fields_text(f, "does");
	struct lt_plan_site *site;

	check_id(f, p->fn->nr_sites);
	if (++p->nr_sites > LT_MAX_SITES)
		fields_fail(f, "more than %d sites in all", LT_MAX_SITES);
	site = APPEND(p, p->fn->sites, p->fn->nr_sites, LT_MAX_ITEMS);
	if (!site)
		return;
	site->row = row ? to_index(f, "row", row, p->fn->nr_rows) : LT_NONE;
	site->copy = fields_number(f, "copy", LT_MAX_ITEMS, 0);
	site->once = get_flag(f, "once");
	site->result = get_flag(f, "result");
	while (words) {
		const char *word = strsep(&words, ",");

		site->flags |=
			BIT(to_choice(f, word, strlen(word), plan_flag_names,
				      LT_NR_SITE_FLAGS));
	}
	if (!lt_site_makes_sense(site, p->fn->in_program))
		fields_fail(f, "this site's does= and row= do not fit");
}

static void parse_frame(struct fields *f, struct lt_plan_place *place)
{
	const char *frame = fields_need(f, "frame");
	size_t len = strcspn(frame, "+-");

	if (!strcmp(frame, "any")) {
		place->frame_register = LT_NONE;
		return;
	}
	place->frame_register = to_register(f, frame, len);
	place->frame_offset =
		fields_to_signed(f, "frame", frame + len, MAX_DISTANCE);
}

static void parse_bytes(struct fields *f, struct lt_plan_place *place)
{
	const char *text;

	for (text = fields_need(f, "bytes"); *text; text += 2) {
		bool wild = !strncmp(text, "??", 2);
		int byte = wild ? 0 : fields_hex_byte(text);

		if (byte < 0 || place->len == LT_MAX_INSN_BYTES) {
			fields_fail(f, "bytes= is not one instruction");
			return;
		}
		place->wild |= wild << place->len;
		place->bytes[place->len++] = byte;
	}
}

static void parse_at(struct parser *p)
{
	const struct plan_function *fn = p->fn;
	struct fields *f = &p->f;
	const char *watch = fields_text(f, "watch");
	struct lt_plan_place *place;
	struct lt_plan_site *site;

	site = fn->nr_sites ? &fn->sites[fn->nr_sites - 1] : NULL;
	if (!site || site->nr_places == LT_MAX_PLACES) {
		fields_fail(f, "'at' must follow a site, at most %d times",
			    LT_MAX_PLACES);
		return;
	}
	place = &site->places[site->nr_places++];
	place->code = to_index(f, "code", fields_need(f, "code"), fn->nr_codes);
	place->offset = need_number(f, "offset", LT_MAX_CODE_BYTES);
	place->nojump = get_flag(f, "nojump");
	place->watch_register = watch ? to_register(f, watch, strlen(watch)) :
					LT_NONE;
	place->load = !!fields_text(f, "load");
	place->load_offset = fields_signed(f, "load", MAX_DISTANCE);
	parse_frame(f, place);
	parse_bytes(f, place);
	if (f->error[0])
		return;
	if (place->offset + place->len > fn->codes[place->code].size)
		fields_fail(f, "offset=%#x lies outside %.80s", place->offset,
			    fn->codes[place->code].symbol);
	if (site->flags & LT_SITE_ENTRY && place->offset)
		fields_fail(f, "an entry must be at offset=0");
	if (site->flags & LT_SITE_START && place->frame_register == LT_NONE)
		fields_fail(f, "a call cannot start with frame=any");
}

static void parse_source(struct parser *p)
{
	struct plan_function *fn = p->fn;
	struct fields *f = &p->f;
	const struct lt_plan_site *site;
	struct lt_plan_source *source;

	site = fn->nr_sites ? &fn->sites[fn->nr_sites - 1] : NULL;
	if (!site || !site->nr_places || !(site->flags & LT_SITE_START)) {
		fields_fail(
			f,
			"'source' must follow an 'at' of a site that starts calls");
		return;
	}
	source = APPEND(p, fn->sources, fn->nr_sources, LT_MAX_ITEMS);
	if (!source)
		return;
	source->site = fn->nr_sites - 1;
	source->place = site->nr_places - 1;
	source->value =
		to_index(f, "value", fields_need(f, "value"), fn->nr_values);
	if (fields_text(f, "constant")) {
		source->base_register = LT_NONE;
		source->offset = need_number(f, "constant", UINT64_MAX);
	} else {
		source->base_register = need_choice(f, "register",
						    arch_register_names,
						    LT_NR_REGISTERS);
		source->offset = fields_signed(f, "offset", INT64_MAX);
		source->load = get_flag(f, "load");
	}
	if (f->error[0])
		return;
	if (fn->values[source->value].expr.at_return)
		fields_fail(f, "a return value has no source");
	if (source > fn->sources && source[-1].site == source->site &&
	    source[-1].place == source->place &&
	    source[-1].value >= source->value)
		fields_fail(f, "sources must be in the order of their values");
}

static void parse_rows(struct parser *p, const char *key, u16 **rows, u32 *nr)
{
	char *list = fields_text(&p->f, key);

	while (list && *list) {
		u16 *row = APPEND(p, *rows, *nr, MAX_LISTED);

		if (!row)
			return;
		*row = to_index(&p->f, key, strsep(&list, ","), p->fn->nr_rows);
	}
}

static void parse_path(struct parser *p)
{
	struct plan_function *fn = p->fn;
	struct fields *f = &p->f;
	const char *to = fields_need(f, "to");
	struct plan_path *path;

	path = APPEND(p, fn->paths, fn->nr_paths, MAX_LISTED);
	if (!path)
		return;
	path->from = to_index(f, "from", fields_need(f, "from"), fn->nr_sites);
	path->to = strcmp(to, "return") ? to_index(f, "to", to, fn->nr_sites) :
					  LT_NONE;
	parse_rows(p, "rows", &path->rows, &path->nr_rows);
	parse_rows(p, "doubts", &path->doubts, &path->nr_doubts);
}

static const struct {
	const char *keyword;
	void (*parse)(struct parser *p);
} keywords[] = {
	{ "function", parse_function },
	{ "note", parse_note },
	{ "value", parse_value },
	{ "test", parse_test },
	{ "code", parse_code },
	{ "body", parse_body },
	{ "fact", parse_fact },
	{ "row", parse_row },
	{ "callee", parse_callee },
	{ "site", parse_site },
	{ "at", parse_at },
	{ "source", parse_source },
	{ "path", parse_path },
};

static void parse_line(struct parser *p)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(keywords); i++)
		if (!strcmp(p->f.keyword, keywords[i].keyword))
			break;
	if (i == ARRAY_SIZE(keywords))
		fields_fail(&p->f, "unknown keyword '%.40s'", p->f.keyword);
	else if (!p->fn && keywords[i].parse != parse_function)
		fields_fail(&p->f, "expected 'function'");
	else
		keywords[i].parse(p);
}

static void parse_text(struct parser *p)
{
	struct fields *f = &p->f;
	u64 version;

	if (!fields_next(f) || strcmp(f->keyword, MAGIC)) {
		snprintf(f->error, sizeof(f->error),
			 "not a plan: it does not start with '" MAGIC "'");
		return;
	}
	version = need_number(f, "version", MAX_LINE_NUMBER);
	if (version != PLAN_VERSION)
		fields_fail(f, "version %llu needs a newer linetimes", version);
	if (fields_text(f, "arch"))
		check_arch(f);

	while (fields_next(f)) {
		if (strcmp(f->keyword, "end")) {
			parse_line(p);
			continue;
		}
		if (p->fn)
			check_function(f, p->fn);
		else
			fields_fail(f, "the plan has no function");
		if (fields_next(f))
			fields_fail(f, "text after 'end'");
		return;
	}
	/* Whatever is wrong with an unfinished last line follows from this. */
	if (!f->rest)
		f->error[0] = '\0';
	fields_fail(f, "the plan is truncated: it has no 'end' line");
}

int plan_parse(struct plan *plan, const char *name, const char *text,
	       size_t len)
{
	__autofree char *copy = xstrndup(text, len);
	struct parser p = { .plan = plan };

	*plan = (struct plan){};
	if (memchr(text, '\0', len))
		return fail("%s: not a plan: it is not text", name);
	fields_init(&p.f, copy);
	parse_text(&p);
	if (!p.f.error[0])
		return 0;
	plan_release(plan);
	return fail("%s: %s", name, p.f.error);
}

int plan_read(struct plan *plan, const char *path)
{
	size_t len;
	__autofree char *text = input_read(path, PLAN_MAX_BYTES, &len);

	return text ? plan_parse(plan, input_name(path), text, len) : -1;
}
