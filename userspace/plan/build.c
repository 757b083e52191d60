// SPDX-License-Identifier: GPL-2.0-only
/* Turns the planner's own structures into a plan. */
#include "object/livepatch.h"
#include "object/patches.h"
#include "plan/placement.h"

struct builder {
	const struct placement *p;
	struct object *object;
	struct plan_function *fn;
	u32 *code_ids; /* NO_INDEX for a code with no site */
	u32 *site_ids;
};

static void describe_function(const struct builder *b)
{
	const struct function *function = b->p->function;
	const struct plan_options *options = b->p->options;
	__autofree char *range =
		xasprintf("%u-%u", options->first_line, options->last_line);
	struct plan_function *fn = b->fn;

	fn->name = plan_keep(fn, function->name);
	fn->object = plan_keep(fn, b->object->name);
	fn->open = plan_keep(fn, b->object->open_path);
	fn->build_id = plan_keep(fn, b->object->build_id);
	fn->release = plan_keep(fn, b->object->release);
	fn->file = plan_keep(fn, function_short_file(function->file,
						     function->dir));
	fn->dir = plan_keep(fn, function->dir);
	if (options->no_lines || options->first_line)
		fn->lines = options->no_lines ? "none" : plan_keep(fn, range);
	fn->line = function->line;
	fn->within = LT_NONE;
	fn->in_program = b->object->kind == OBJECT_PROGRAM;
	fn->sparse = options->sparse;
	fn->nodebug = !function->has_dwarf;
	fn->optimized = b->p->optimized;
	fn->scope = options->scope;
	for_each_site(site, b->p)
		if (!site->dropped)
			fn->nr_pairs = min(fn->nr_pairs + site->nr_paths,
					   (u32)LT_MAX_PAIRS);
	for (size_t i = 0; i < function->nr_notes; i++)
		*array_add(fn->notes, fn->nr_notes) =
			plan_keep(fn, function->notes[i]);
	for (u32 i = 0; i < b->p->nr_notes; i++)
		*array_add(fn->notes, fn->nr_notes) =
			plan_keep(fn, b->p->notes[i]);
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
static int find_inside(struct object *object, const struct symbol *anchor,
		       u32 *inside)
{
	struct insn insn;

	for (u64 offset = 0; offset < anchor->size; offset += insn.len) {
		u64 address = anchor->address + offset;

		insn_decode(object, address, anchor->size - offset, &insn);
		if (insn.len > 1 &&
		    !is_replaced(object, anchor->address, address)) {
			*inside = offset + 1;
			return 0;
		}
	}
	if (object->kind == OBJECT_KERNEL)
		return 0;
	return fail("%s in %s is too short to be looked up safely",
		    anchor->name, object->name);
}

static int add_code(const struct builder *b, const struct piece *piece)
{
	struct plan_function *fn = b->fn;
	const struct symbol *anchor;
	struct plan_code *code;

	if (fn->nr_codes == LT_MAX_ITEMS)
		return fail(
			"%s lies in more than %d pieces of code: measure one of its callers",
			fn->name, LT_MAX_ITEMS);
	code = array_add(fn->codes, fn->nr_codes);
	code->symbol = code->anchor = plan_keep(fn, piece->symbol->name);
	code->size = piece->end - piece->start;
	code->inside = 1;
	if (fn->in_program) {
		code->file_offset = object_file_offset(b->object, piece->start);
		return 0;
	}
	code->position = livepatch_position(b->object, piece->symbol);
	anchor = object_anchor(b->object, piece->symbol);
	if (!anchor)
		return -1;
	code->anchor = plan_keep(fn, anchor->name);
	code->delta = piece->start - anchor->address;
	return find_inside(b->object, anchor, &code->inside);
}

/* A copy needs all the codes of a body, with sites or without. */
static int add_codes(const struct builder *b)
{
	const struct placement *p = b->p;

	memset(b->code_ids, 0xff, p->graph.nr_codes * sizeof(*b->code_ids));
	for_each_site(site, p) {
		const struct node *node = &p->graph.nodes[site->home];
		const struct unit *unit = graph_unit_of(&p->graph, node);
		u32 code = p->copied ? unit->first_code : node->code;
		u32 end = p->copied ? unit->end_code : code + 1;

		if (site->dropped || b->code_ids[code] != NO_INDEX)
			continue;
		for (; code < end; code++) {
			b->code_ids[code] = b->fn->nr_codes;
			if (add_code(b, p->graph.codes[code].piece))
				return -1;
		}
	}
	return 0;
}

static int add_bodies(const struct builder *b)
{
	const struct graph *graph = &b->p->graph;

	for_each_item(struct unit, unit, graph->units, graph->nr_units) {
		u32 code = b->code_ids[unit->first_code];

		if (code == NO_INDEX ||
		    !facts_add_body(b->p, unit, code, b->fn))
			continue;
		if (graph_is_user(graph))
			return fail(
				"%s cannot be copied: %s; use --engine=module",
				b->fn->name, error_message());
		plan_forgo_copy(b->fn, error_message());
		break;
	}
	return 0;
}

static u16 row_id(const struct placement *p, u32 key)
{
	return key ? row_find(p, key) - p->rows : LT_NONE;
}

static void add_row(const struct builder *b, const struct row *from)
{
	struct plan_function *fn = b->fn;
	struct plan_row *row = array_add(fn->rows, fn->nr_rows);

	row->outside = from->key == ROW_OUTSIDE;
	if (row->outside) {
		row->label = "(other lines)";
	} else if (!fn->nodebug) {
		row->line = row_line(from->key);
		row->file = plan_keep(fn, row_file(b->p, from->key));
	} else {
		row->label = plan_keep(fn, from->nr_callees ?
						   from->callees[0].name :
						   "(entry)");
	}
	row->reason = from->reason;
	row->charged_to =
		row_id(b->p, from->reason ? from->charged_to : ROW_NONE);
	for_each_item(struct callee, callee, from->callees, from->nr_callees)
		*array_add(row->callees, row->nr_callees) =
			(struct plan_callee){
				.name = plan_keep(fn, callee->name),
				.file = plan_keep(fn, callee->file),
				.inlined = callee->inlined,
				.indirect = callee->indirect,
				.conditional = callee->conditional,
			};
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

static struct lt_plan_place *add_place(const struct builder *b,
				       struct lt_plan_site *site, u64 address,
				       const struct insn *insn, bool patched)
{
	struct lt_plan_place *place = &site->places[site->nr_places++];
	const u8 *bytes = object_bytes(b->object, address, insn->len);

	place->frame_register = LT_STACK_REGISTER;
	place->watch_register = LT_NONE;
	place->len = insn->len;
	for (unsigned int i = 0; i < insn->len; i++) {
		if (patched || may_change(b->object, insn, i))
			place->wild |= BIT(i);
		else
			place->bytes[i] = bytes[i];
	}
	return place;
}

static void add_node(const struct builder *b, struct lt_plan_site *site,
		     const struct site *from, u32 index)
{
	const struct graph *graph = &b->p->graph;
	const struct node *node = &graph->nodes[index];
	struct lt_plan_place *place =
		add_place(b, site, node->address, &node->insn, node->patched);
	struct frame_rule rule = { LT_STACK_REGISTER, LT_ENTRY_FRAME_OFFSET };
	struct operand watched = { .reg = LT_NONE };

	if (index != graph_unit_of(graph, node)->first &&
	    (!object_frame_at(b->object, node->address, &rule) ||
	     rule.reg >= LT_NR_REGISTERS))
		rule = (struct frame_rule){ .reg = LT_NONE };
	if (from->watch)
		watched = slide_watched(b->p, from, index);
	place->code = b->code_ids[node->code];
	place->offset = node->address - graph->codes[node->code].piece->start;
	place->frame_register = rule.reg;
	place->frame_offset = rule.offset;
	place->nojump = slide_must_trap(b->p, index);
	place->watch_register = watched.reg;
	place->load = watched.reg != LT_NONE && watched.load;
	place->load_offset = place->load ? watched.offset : 0;
}

static bool is_passed_once(const struct placement *p, const struct site *site)
{
	for (u32 i = 0; i < site->nr_places; i++) {
		const struct node *node = &p->graph.nodes[site->places[i]];

		/* Single-stepping hits the probe again for each repetition. */
		if (node->may_repeat || node->insn.repeats)
			return false;
	}
	return !(site->flags & LT_SITE_START);
}

static int add_site(const struct builder *b, const struct site *from)
{
	const struct placement *p = b->p;
	u32 unit = p->graph.codes[p->graph.nodes[from->home].code].unit;
	struct lt_plan_site *site;

	b->site_ids[from - p->sites] = b->fn->nr_sites;
	site = array_add(b->fn->sites, b->fn->nr_sites);
	site->flags = from->flags;
	site->row = row_id(p, from->row);
	/* A host's copies can share sites, so they stand or fall as one. */
	if (unit >= p->function->nr_bodies)
		site->copy = unit - p->function->nr_bodies + 1;
	else
		site->once = is_passed_once(p, from);
	site->result = results_at_site(p, from);
	for (u32 i = 0; i < from->nr_places; i++)
		add_node(b, site, from, from->places[i]);
	return arguments_add_sources(p, from, b->fn);
}

static int add_return_site(const struct builder *b,
			   const struct return_site *from)
{
	const struct symbol *symbol =
		object_symbol_at(b->object, from->address);
	struct piece piece = { symbol, symbol->address,
			       from->address + from->insn.len };
	struct lt_plan_place *place;
	struct lt_plan_site *site;

	if (add_code(b, &piece))
		return -1;
	site = array_add(b->fn->sites, b->fn->nr_sites);
	site->flags = from->flags;
	site->row = LT_NONE;
	site->result = results_at_return_site(b->p, from);
	place = add_place(b, site, from->address, &from->insn, false);
	place->code = b->fn->nr_codes - 1;
	place->offset = from->address - piece.start;
	place->frame_offset = from->frame_offset;
	return 0;
}

static void add_path(const struct builder *b, const struct site *site,
		     const struct path *from)
{
	struct plan_function *fn = b->fn;
	struct plan_path *path;

	/* Paths that go without saying let the tool bridge a refused site. */
	if (fn->nr_pairs == LT_MAX_PAIRS && !from->nr_doubts &&
	    from->nr_rows <= (from->to != NO_INDEX))
		return;
	path = array_add(fn->paths, fn->nr_paths);
	path->from = b->site_ids[site - b->p->sites];
	path->to = from->to == NO_INDEX ? LT_NONE : b->site_ids[from->to];
	for (u32 i = 0; i < from->nr_rows; i++)
		*array_add(path->rows, path->nr_rows) =
			row_id(b->p, from->rows[i]);
	for (u32 i = 0; i < from->nr_doubts; i++)
		*array_add(path->doubts, path->nr_doubts) =
			row_id(b->p, from->doubts[i]);
}

int placement_build(const struct placement *p, struct plan_function *fn)
{
	u32 *code_ids __autofree = xcalloc(p->graph.nr_codes, sizeof(u32));
	u32 *site_ids __autofree = xcalloc(p->nr_sites, sizeof(u32));
	const struct builder b = { p, p->graph.object, fn, code_ids, site_ids };
	int ret;

	*fn = (struct plan_function){};
	describe_function(&b);
	values_add_to_plan(&p->values, fn);
	ret = add_codes(&b);
	if (!ret && p->copied)
		ret = add_bodies(&b);
	for_each_row(row, p)
		add_row(&b, row);
	for_each_site(site, p)
		if (!ret && !site->dropped)
			ret = add_site(&b, site);
	for (u32 i = 0;
	     !ret && i < p->nr_return_sites && fn->nr_sites < LT_MAX_ITEMS; i++)
		ret = add_return_site(&b, &p->return_sites[i]);
	for_each_site(site, p)
		for (u32 i = 0; !site->dropped && i < site->nr_paths; i++)
			add_path(&b, site, &site->paths[i]);
	if (ret)
		plan_function_release(fn);
	return ret;
}
