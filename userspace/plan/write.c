// SPDX-License-Identifier: GPL-2.0-only
/* The text of a plan. Documentation/plan-format.md. */
#include "object/livepatch.h"
#include "object/patches.h"
#include "plan/placement.h"

struct writer {
	const struct placement *p;
	struct object *object;
	FILE *out;
	u32 *code_ids; /* NO_INDEX for a code with no site */
	u32 *site_ids;
	u32 nr_codes, nr_sites, nr_steps;
};

static void write_text(FILE *out, const char *key, const char *text)
{
	if (!text)
		return;
	fprintf(out, " %s=", key);
	for (; *text; text++) {
		if (lt_fields_escaped(*text))
			fprintf(out, "%%%02X", (u8)*text);
		else
			fputc(*text, out);
	}
}

static void write_flag(FILE *out, const char *key, bool set)
{
	if (set)
		fprintf(out, " %s=1", key);
}

static u32 count_steps(const struct placement *p)
{
	u32 nr = 0;

	for_each_site(site, p)
		if (!site->dropped)
			nr += site->nr_steps;
	return nr < LT_MAX_STEPS ? nr : LT_MAX_STEPS;
}

static void write_note(FILE *out, const char *text)
{
	fputs("note", out);
	write_text(out, "text", text);
	fputc('\n', out);
}

static void write_function(const struct writer *w)
{
	const struct function *function = w->p->function;
	const struct plan_options *options = w->p->options;
	FILE *out = w->out;

	fputs("function", out);
	write_text(out, "name", function->name);
	write_text(out, "object", w->object->name);
	write_text(out, "open", w->object->open_path);
	write_text(out, "build_id", w->object->build_id);
	write_text(out, "release", w->object->release);
	write_text(out, "file",
		   function_short_file(function->file, function->dir));
	write_text(out, "dir", function->dir);
	if (function->line)
		fprintf(out, " line=%u", function->line);
	fprintf(out, " steps=%u", w->nr_steps);
	write_flag(out, "sparse", options->sparse);
	if (options->no_lines)
		fputs(" lines=none", out);
	else if (options->first_line)
		fprintf(out, " lines=%u-%u", options->first_line,
			options->last_line);
	write_flag(out, "nodebug", !function->has_dwarf);
	write_flag(out, "optimized", w->p->optimized);
	write_flag(out, "scope", options->scope);
	fputc('\n', out);
	for (size_t i = 0; i < function->nr_notes; i++)
		write_note(out, function->notes[i]);
	for (u32 i = 0; i < w->p->nr_notes; i++)
		write_note(out, w->p->notes[i]);
}

/* Whether the kernel may put other, shorter instructions at @address. */
static bool is_replaced(struct object *object, u64 start, u64 address)
{
	const struct patch *patch;
	size_t nr;

	for (patch = object_patches(object, start, address + 1, &nr); nr--;
	     patch++)
		if ((patch->kind == PATCH_ALTERNATIVE ||
		     patch->kind == PATCH_PARAVIRT) &&
		    address - patch->address < patch->size)
			return true;
	return false;
}

/* The module finds an anchor by a probe that the kernel must refuse at once. */
static int write_inside(struct writer *w, const struct symbol *anchor)
{
	struct insn insn;

	for (u64 offset = 0; offset < anchor->size; offset += insn.len) {
		u64 address = anchor->address + offset;

		insn_decode(w->object, address, anchor->size - offset, &insn);
		if (insn.len == 1 ||
		    is_replaced(w->object, anchor->address, address))
			continue;
		if (offset)
			fprintf(w->out, " inside=%llu", offset + 1);
		return 0;
	}
	if (w->object->kind == OBJECT_KERNEL)
		return 0;
	return fail("%s in %s is too short to be looked up safely",
		    anchor->name, w->object->name);
}

static int write_code(struct writer *w, const struct piece *piece)
{
	const struct symbol *anchor;

	if (w->nr_codes == LT_MAX_ITEMS)
		return fail(
			"%s lies in more than %d pieces of code: measure one of its callers",
			w->p->function->name, LT_MAX_ITEMS);
	fprintf(w->out, "code id=%u", w->nr_codes++);
	write_text(w->out, "symbol", piece->symbol->name);
	fprintf(w->out, " size=%llu", piece->end - piece->start);
	if (w->object->kind == OBJECT_PROGRAM) {
		fprintf(w->out, " file_offset=%#llx\n",
			object_file_offset(w->object, piece->start));
		return 0;
	}
	fprintf(w->out, " position=%zu",
		livepatch_position(w->object, piece->symbol));
	anchor = object_anchor(w->object, piece->symbol);
	if (!anchor || write_inside(w, anchor))
		return -1;
	if (anchor != piece->symbol) {
		write_text(w->out, "anchor", anchor->name);
		fprintf(w->out, " delta=%lld",
			(s64)(piece->start - anchor->address));
	}
	fputc('\n', w->out);
	return 0;
}

static int write_codes(struct writer *w)
{
	const struct placement *p = w->p;

	memset(w->code_ids, 0xff, p->graph.nr_codes * sizeof(*w->code_ids));
	for_each_site(site, p) {
		u32 code = p->graph.nodes[site->home].code;

		if (site->dropped || w->code_ids[code] != NO_INDEX)
			continue;
		w->code_ids[code] = w->nr_codes;
		if (write_code(w, p->graph.codes[code].piece))
			return -1;
	}
	return 0;
}

static u32 row_id(const struct placement *p, u32 key)
{
	return row_find(p, key) - p->rows;
}

static void write_row(const struct writer *w, const struct row *row)
{
	const struct placement *p = w->p;
	FILE *out = w->out;

	fprintf(out, "row id=%u", row_id(p, row->key));
	if (row->key == ROW_OUTSIDE) {
		fputs(" label=(other%20lines) outside=1", out);
	} else if (p->function->has_dwarf) {
		fprintf(out, " line=%u", row_line(row->key));
		write_text(out, "file", row_file(p, row->key));
	} else {
		write_text(out, "label",
			   row->nr_callees ? row->callees[0].name : "(entry)");
	}
	if (row->reason && row->charged_to)
		fprintf(out, " charged_to=%u", row_id(p, row->charged_to));
	write_text(out, "reason", row->reason);
	fputc('\n', out);
	for (u32 i = 0; i < row->nr_callees; i++) {
		const struct callee *callee = &row->callees[i];

		fputs("callee", out);
		write_text(out, "name", callee->name);
		write_flag(out, "inlined", callee->inlined);
		write_flag(out, "indirect", callee->indirect);
		write_flag(out, "conditional", callee->conditional);
		write_text(out, "file", callee->file);
		fputc('\n', out);
	}
}

/* Loading the kernel or a module may relocate any field of four bytes or more. */
static bool may_change(const struct object *object, const struct insn *insn,
		       unsigned int byte)
{
	for (size_t i = 0; i < ARRAY_SIZE(insn->fields); i++) {
		const struct insn_field *field = &insn->fields[i];

		if (byte >= field->offset && byte < field->offset + field->size)
			return object->kind != OBJECT_PROGRAM &&
			       field->size >= 4;
	}
	return false;
}

static void write_bytes(const struct writer *w, u64 address,
			const struct insn *insn, bool patched)
{
	const u8 *bytes = object_bytes(w->object, address, insn->len);

	fputs(" bytes=", w->out);
	for (unsigned int i = 0; i < insn->len; i++) {
		if (patched || may_change(w->object, insn, i))
			fputs("??", w->out);
		else
			fprintf(w->out, "%02x", bytes[i]);
	}
}

static void write_frame(const struct writer *w, u32 index)
{
	const struct graph *graph = &w->p->graph;
	const struct node *node = &graph->nodes[index];
	struct frame_rule rule = { STACK_REGISTER, RETURN_ADDRESS_BYTES };

	if (index == graph_unit_of(graph, node)->first ||
	    (object_frame_at(w->object, node->address, &rule) &&
	     rule.reg < LT_NR_REGISTERS))
		fprintf(w->out, " frame=%s%+d", lt_register_names[rule.reg],
			rule.offset);
	else
		fputs(" frame=any", w->out);
}

static void write_place(const struct writer *w, const struct site *site,
			u32 index)
{
	const struct placement *p = w->p;
	const struct node *node = &p->graph.nodes[index];

	fprintf(w->out, "at code=%u offset=%#llx", w->code_ids[node->code],
		node->address - p->graph.codes[node->code].piece->start);
	write_frame(w, index);
	write_bytes(w, node->address, &node->insn, node->patched);
	write_flag(w->out, "nojump", slide_must_trap(p, index));
	if (site->watch) {
		struct operand operand = slide_watched(p, site, index);

		if (operand.reg != LT_NONE)
			write_text(w->out, "watch",
				   lt_register_names[operand.reg]);
		if (operand.reg != LT_NONE && operand.load)
			fprintf(w->out, " load=%d", operand.offset);
	}
	fputc('\n', w->out);
}

static void start_site(struct writer *w, u16 does)
{
	const char *separator = " does=";

	fprintf(w->out, "site id=%u", w->nr_sites++);
	for (unsigned int i = 0; i < LT_NR_DOES; i++) {
		if (does & BIT(i)) {
			fprintf(w->out, "%s%s", separator, lt_does_names[i]);
			separator = ",";
		}
	}
}

static bool is_passed_once(const struct placement *p, const struct site *site)
{
	for (u32 i = 0; i < site->nr_places; i++) {
		const struct node *node = &p->graph.nodes[site->places[i]];

		/* Single-stepping hits the probe again for each repetition. */
		if (node->may_repeat || node->insn.repeats)
			return false;
	}
	return !(site->does & LT_DOES_START);
}

static void write_site(struct writer *w, const struct site *site)
{
	const struct placement *p = w->p;
	u32 unit = p->graph.codes[p->graph.nodes[site->home].code].unit;

	w->site_ids[site - p->sites] = w->nr_sites;
	start_site(w, site->does);
	if (site->row)
		fprintf(w->out, " row=%u", row_id(p, site->row));
	/* A host's copies can share sites, so they stand or fall as one. */
	if (unit >= p->function->nr_bodies)
		fprintf(w->out, " copy=%zu", unit - p->function->nr_bodies + 1);
	else
		write_flag(w->out, "once", is_passed_once(p, site));
	fputc('\n', w->out);
	for (u32 i = 0; i < site->nr_places; i++)
		write_place(w, site, site->places[i]);
}

static int write_outpost(struct writer *w, const struct outpost *outpost)
{
	const struct symbol *symbol =
		object_symbol_at(w->object, outpost->address);
	struct piece piece = { symbol, symbol->address,
			       outpost->address + outpost->insn.len };

	if (write_code(w, &piece))
		return -1;
	start_site(w, outpost->does);
	fprintf(w->out, "\nat code=%u offset=%#llx frame=%s%+d",
		w->nr_codes - 1, outpost->address - piece.start,
		lt_register_names[STACK_REGISTER], outpost->frame_offset);
	write_bytes(w, outpost->address, &outpost->insn, false);
	fputc('\n', w->out);
	return 0;
}

static void write_rows(const struct writer *w, const char *name,
		       const u32 *keys, u32 nr)
{
	if (nr)
		fprintf(w->out, " %s=", name);
	for (u32 i = 0; i < nr; i++)
		fprintf(w->out, "%s%u", i ? "," : "", row_id(w->p, keys[i]));
}

static void write_path(const struct writer *w, const struct site *from,
		       const struct step *step)
{
	const struct placement *p = w->p;

	/* Paths that go without saying let the tool bridge a refused site. */
	if (w->nr_steps == LT_MAX_STEPS &&
	    step->nr_rows <= (step->to != NO_INDEX) && !step->nr_doubts)
		return;
	fprintf(w->out, "path from=%u to=", w->site_ids[from - p->sites]);
	if (step->to == NO_INDEX)
		fputs("return", w->out);
	else
		fprintf(w->out, "%u", w->site_ids[step->to]);
	write_rows(w, "rows", step->rows, step->nr_rows);
	write_rows(w, "doubts", step->doubts, step->nr_doubts);
	fputc('\n', w->out);
}

int placement_write(const struct placement *p, FILE *out)
{
	u32 *code_ids __autofree = xcalloc(p->graph.nr_codes, sizeof(u32));
	u32 *site_ids __autofree = xcalloc(p->nr_sites, sizeof(u32));
	struct writer w = {
		.p = p,
		.object = p->graph.object,
		.out = out,
		.code_ids = code_ids,
		.site_ids = site_ids,
		.nr_steps = count_steps(p),
	};

	write_function(&w);
	if (write_codes(&w))
		return -1;
	for_each_row(row, p)
		write_row(&w, row);
	for_each_site(site, p)
		if (!site->dropped)
			write_site(&w, site);
	for (u32 i = 0; i < p->nr_outposts && w.nr_sites < LT_MAX_ITEMS; i++)
		if (write_outpost(&w, &p->outposts[i]))
			return -1;
	for_each_site(site, p)
		for (u32 i = 0; !site->dropped && i < site->nr_steps; i++)
			write_path(&w, site, &site->steps[i]);
	return 0;
}
