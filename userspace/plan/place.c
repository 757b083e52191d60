// SPDX-License-Identifier: GPL-2.0-only
#include "plan/placement.h"

/* Each copy takes a site that starts its calls and one that ends them. */
#define MAX_COPIES (LT_MAX_ITEMS / 2)

void placement_note(struct placement *p, const char *fmt, ...)
{
	va_list args;
	char *note;

	va_start(args, fmt);
	note = xvasprintf(fmt, args);
	va_end(args);
	for (u32 i = 0; i < p->nr_notes; i++) {
		if (!strcmp(p->notes[i], note)) {
			free(note);
			return;
		}
	}
	*array_add(p->notes, p->nr_notes) = note;
}

int placement_refuse_value(const struct placement *p, const struct value *value,
			   u32 node)
{
	const struct unit *unit =
		graph_unit_of(&p->graph, &p->graph.nodes[node]);
	const char *symbol = unit->body->pieces[0].symbol->name;
	const char *text = value->expression->text, *name = p->function->name;

	if (p->roles[node].copy)
		return fail(
			"cannot read %s in %s where it is inlined into %s: %s",
			text, name, symbol, error_message());
	return fail("cannot read %s in %s: %s", text,
		    signature_is_cloned(unit->body) ? symbol : name,
		    error_message());
}

static int build_graph(struct placement *p)
{
	const struct function *function = p->function;

	if (p->inlined && function->nr_copies > MAX_COPIES)
		return fail(
			"%s is inlined in %zu places, and the limit is %d: measure one of its callers",
			function->name, function->nr_copies, MAX_COPIES);
	for (size_t i = 0; i < function->nr_bodies; i++)
		if (graph_add(&p->graph, &function->bodies[i]))
			return -1;
	for (size_t i = 0; p->inlined && i < function->nr_hosts; i++)
		if (graph_add(&p->graph, &function->hosts[i]))
			return -1;
	if (!p->graph.nr_nodes)
		return fail("%s has no code: measure one of its callers",
			    function->name);
	graph_finish(&p->graph);
	if (p->copied && graph_is_user(&p->graph))
		for_each_node(node, &p->graph)
			node->insn.stepping = STEP_EMULATED;
	p->roles = xcalloc(p->graph.nr_nodes, sizeof(*p->roles));
	return 0;
}

static int place(struct placement *p, struct plan_function *fn)
{
	const struct function *function = p->function;

	if (p->options->first_line && !function->has_dwarf)
		return fail(
			"%s has no debug information, so no lines: install it, or leave --lines out",
			function->name);
	if (values_resolve(&p->values, function, p->options->request,
			   p->options->only_scope))
		return -1;
	if (build_graph(p) || bodies_mark(p))
		return -1;
	if (p->inlined)
		copies_mark(p);
	counts_note_calls(p);
	counts_enter_unmarked_lines(p);
	rows_add_callees(p);
	rows_note_regions(p);
	if (sites_choose(p))
		return -1;
	rows_find_conditional_callees(p);
	paths_find(p);
	if (p->options->sparse)
		paths_make_sparse(p);
	arguments_mark(p);
	results_mark(p);
	slide_sites(p);
	if (results_check(p))
		return -1;
	if (ends_calls_at_sites(p))
		bodies_find_return_sites(p);
	return placement_build(p, fn);
}

int place_function(const struct function *function,
		   const struct plan_options *options,
		   enum plan_copying copying, struct plan_function *fn)
{
	bool in_program = function->object->kind == OBJECT_PROGRAM;
	struct plan_options own = *options;
	struct placement p = {
		.function = function,
		.options = &own,
		.copied = copying == (in_program ? COPY_PROGRAMS : COPY_KERNEL),
		.graph.object = function->object,
		.graph.nr_own_units = function->nr_bodies,
		.inlined = function->nr_copies &&
			   !function_has_whole_body(function),
	};
	int err;

	/* A stamp costs the same wherever it is. */
	own.no_slide |= p.copied;
	err = place(&p, fn);
	sites_free(&p);
	rows_free(&p);
	graph_free(&p.graph);
	while (p.nr_notes)
		free(p.notes[--p.nr_notes]);
	free(p.notes);
	free(p.files);
	free(p.return_sites);
	free(p.doubts);
	free(p.roles);
	return err;
}
