// SPDX-License-Identifier: GPL-2.0-only
/* Graphviz: the flow between each function's lines, and who calls whom. */

#include "format/page.h"
#include "util/intern.h"

#define MAX_LABEL_COLUMNS 72

struct sum {
	u32 from; /* a node: the index of its first place in the tree */
	u32 to;
	u64 calls;
	u64 ns; /* a node's self time, or an edge's total */
};

/* The call tree, with each function once. */
struct graph {
	struct intern node_keys;
	struct intern edge_keys;
	struct sum *nodes;
	struct sum *edges;
	u32 nr_nodes;
	u32 nr_edges;
	double total_ns;
};

/* A line of a label. Graphviz expands entities there, and \N and its like. */
static void print_text(FILE *out, const char *text)
{
	static const char *const escapes[] = { "\\\"", "\\\\", "&amp;" };
	__autofree char *fitted =
		text_fit(text, min(text_columns(text), MAX_LABEL_COLUMNS));

	text_escape(out, fitted, "\"\\&", escapes);
	fputs("\\l", out);
}

static void print_heat(FILE *out, double share)
{
	fprintf(out, "\", fillcolor=\"0.03 %.3f 1\"];\n", 0.75 * share);
}

static void print_line(FILE *out, const struct profile_function *fn, u32 n,
		       const struct profile_line *line)
{
	double share = profile_share(fn, line);
	__autofree char *charge = NULL;
	struct page label = {};

	page_add(&label, "%s  ", show_row(fn, line->id).text);
	text_describe(&label, line);
	fprintf(out, "\t\tf%u_%u [total_ns=%llu, label=\"", n, line->id,
		line->times.total_ns);
	print_text(out, label.words);
	free(label.words);
	fprintf(out, "%s hit%s, ", show_hits(line).text, plural(line->hits));
	if (profile_is_timed(line)) {
		fprintf(out, "%s, %s\\l", show_time(line->times.total_ns).text,
			show_share(share).text);
	} else {
		charge = line_charge(fn, line->id);
		print_text(out, charge);
	}
	print_heat(out, share);
}

static void print_end(FILE *out, u32 n, u32 id, const char *otherwise)
{
	if (id == PROFILE_NONE)
		fprintf(out, "f%u_%s", n, otherwise);
	else
		fprintf(out, "f%u_%u", n, id);
}

static void print_weight(FILE *out, u64 count, double share)
{
	fprintf(out, " [label=\" %llu\", penwidth=%.1f];\n", count,
		1 + 3 * share);
}

static void print_flow(FILE *out, const struct profile_function *fn, u32 n)
{
	fprintf(out, "\tsubgraph cluster_%u {\n\t\tlabel=\"", n);
	print_text(out, fn->name);
	fprintf(out, "%s call%s, %s\\l\";\n", show_count(fn->calls).text,
		plural(fn->calls),
		show_time(profile_outer_ns(&fn->times)).text);
	fprintf(out, "\t\tf%u_start [label=start, shape=oval];\n", n);
	fprintf(out, "\t\tf%u_return [label=return, shape=oval];\n", n);
	for (u32 id = 0; id < fn->nr_lines; id++)
		if (fn->lines[id].hits)
			print_line(out, fn, n, &fn->lines[id]);
	for (u32 i = 0; i < fn->nr_edges; i++) {
		const struct profile_edge *edge = &fn->edges[i];

		fputs("\t\t", out);
		print_end(out, n, edge->from, "start");
		fputs(" -> ", out);
		print_end(out, n, edge->to, "return");
		print_weight(out, edge->count,
			     fraction(edge->count, fn->calls));
	}
	fputs("\t}\n", out);
}

static void add_to(struct sum *sum, u64 calls, u64 ns)
{
	sum->calls = profile_sum(sum->calls, calls);
	sum->ns = profile_sum(sum->ns, ns);
}

static void sum_tree(struct graph *g, const struct profile *profile,
		     const struct format_options *options)
{
	__autofree u32 *numbers = xcalloc(profile->nr_tree, sizeof(*numbers));

	for (u32 i = 0; i < profile->nr_tree; i++) {
		const struct profile_node *node = &profile->tree[i];
		u32 from, to, edge;

		if (!format_shows(options, node->depth, node->total_ns)) {
			g->total_ns += node->total_ns;
			i = node->end - 1;
			continue;
		}
		to = intern(&g->node_keys, "%s\n%s\n%s", node->name,
			    node->file ?: "", node->object ?: "");
		numbers[i] = to;
		if (to == g->nr_nodes)
			array_add(g->nodes, g->nr_nodes)->from = i;
		add_to(&g->nodes[to], node->calls, node->self_ns);
		g->total_ns += node->self_ns;
		if (node->parent == PROFILE_NONE)
			continue;
		from = numbers[node->parent];
		edge = intern(&g->edge_keys, "%u %u", from, to);
		if (edge == g->nr_edges)
			*array_add(g->edges, g->nr_edges) =
				(struct sum){ .from = from, .to = to };
		add_to(&g->edges[edge], node->calls, node->total_ns);
	}
}

static void print_calls(FILE *out, const struct profile *profile,
			const struct format_options *options)
{
	struct graph g = {};

	sum_tree(&g, profile, options);
	for (u32 i = 0; i < g.nr_nodes; i++) {
		const struct sum *node = &g.nodes[i];
		double share = fraction(node->ns, g.total_ns);

		fprintf(out, "\tc%u [self_ns=%llu, label=\"", i, node->ns);
		print_text(out, profile->tree[node->from].name);
		fprintf(out, "%s call%s, self %s, %s\\l",
			show_count(node->calls).text, plural(node->calls),
			show_time(node->ns).text, show_share(share).text);
		print_heat(out, share);
	}
	for (u32 i = 0; i < g.nr_edges; i++) {
		const struct sum *edge = &g.edges[i];

		fprintf(out, "\tc%u -> c%u", edge->from, edge->to);
		print_weight(out, edge->calls, fraction(edge->ns, g.total_ns));
	}
	intern_release(&g.node_keys);
	intern_release(&g.edge_keys);
	free(g.nodes);
	free(g.edges);
}

int format_dot(const struct profile *profile,
	       const struct format_options *options, FILE *out)
{
	fputs("digraph linetimes {\n"
	      "\tgraph [fontname=monospace, ranksep=0.25];\n"
	      "\tnode [fontname=monospace, fontsize=10, shape=box, style=filled, fillcolor=white];\n"
	      "\tedge [fontname=monospace, fontsize=9];\n",
	      out);
	for (u32 i = 0; i < profile->nr_functions; i++)
		if (profile->functions[i].has & HAS_LINES)
			print_flow(out, &profile->functions[i], i);
	if (profile_has_call_tree(profile))
		print_calls(out, profile, options);
	fputs("}\n", out);
	return 0;
}
