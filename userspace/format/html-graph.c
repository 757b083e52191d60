// SPDX-License-Identifier: GPL-2.0-only
/*
 * The control-flow graph, as SVG. Lines that always follow one another make a
 * block. Blocks run down the page in order of execution, those of the hot path
 * in the left column and the rest in the right. No two are at the same height,
 * so an edge that cannot go straight down takes a lane beside the columns and
 * never crosses a block.
 */
#include <math.h>

#include "format/html.h"

#define MAX_EDGES 2000

/* In pixels. */
#define BLOCK_WIDTH 440
#define ROW_HEIGHT 18
#define PADDING 4
#define GAP 26
#define LANE_WIDTH 12
#define LABEL_WIDTH 56
#define PORT_HEIGHT 14

#define BLOCK_COLUMNS 52 /* of text */

/* A line, or the start or the return. The first of a block stands for it. */
struct node {
	u32 nr_in, nr_out;
	struct node *next; /* in its block */
	struct node *block;
	bool joined; /* to the node before it */
	bool hot, seen;
	struct node *below; /* the next block down, in either column */
	struct node *under; /* the next block down in the same column */
	u32 nr_ports[2], ports_used[2]; /* for each gutter */
	int y, height;
};

enum gutter {
	LEFT,
	MIDDLE
};

struct link {
	struct node *from, *to;
	u64 count;
	bool hot;
	enum gutter gutter;
	int from_y, to_y;
	u32 lane; /* from 1; 0 for a link that goes straight down */
};

struct graph {
	struct html *page;
	struct node *nodes, *start, *end, *top;
	struct link *links; /* the heaviest first */
	u32 nr_nodes, nr_links;
	u32 nr_lanes[2];
	int column_x[2]; /* indexed by node.hot */
	int width, height;
};

#define for_each_link(link, graph)               \
	for (struct link *link = (graph)->links; \
	     link < (graph)->links + (graph)->nr_links; link++)

static int heaviest_first(const void *a, const void *b)
{
	const struct link *x = a, *y = b;

	return compare(y->count, x->count) ?: compare(x->to, y->to);
}

static void read_edges(struct graph *graph)
{
	const struct profile_function *function = graph->page->function;

	for (u32 i = 0; i < function->nr_edges; i++) {
		const struct profile_edge *edge = &function->edges[i];
		struct link *link = array_add(graph->links, graph->nr_links);

		link->from = edge->from == PROFILE_NONE ?
				     graph->start :
				     &graph->nodes[edge->from];
		link->to = edge->to == PROFILE_NONE ? graph->end :
						      &graph->nodes[edge->to];
		link->count = edge->count;
		link->from->nr_out++;
		link->to->nr_in++;
	}
	qsort(graph->links, graph->nr_links, sizeof(*graph->links),
	      heaviest_first);
}

/* Takes the heaviest link not yet taken, until it reaches the return. */
static bool walk_hot_path(struct graph *graph, struct node *node)
{
	node->hot = true;
	if (node == graph->end)
		return true;
	for_each_link(link, graph) {
		if (link->from != node || link->hot)
			continue;
		link->hot = true;
		if (walk_hot_path(graph, link->to))
			return true;
	}
	return false;
}

static void gather_block(struct node *first)
{
	struct node *node = first;

	for (; node; node = node->next) {
		node->block = first;
		/* Only a damaged profile has a ring with no way in. */
		if (node->next == first)
			node->next = NULL;
	}
}

/* Leaves only the links between blocks. */
static void make_blocks(struct graph *graph)
{
	struct node *nodes = graph->nodes;
	u32 kept = 0;

	for_each_link(link, graph) {
		if (link->from->nr_out == 1 && link->to->nr_in == 1 &&
		    link->from != graph->start && link->to != graph->end) {
			link->from->next = link->to;
			link->to->joined = true;
		} else {
			graph->links[kept++] = *link;
		}
	}
	graph->nr_links = kept;

	for (u32 i = 0; i < graph->nr_nodes; i++)
		if (!nodes[i].joined)
			gather_block(&nodes[i]);
	for (u32 i = 0; i < graph->nr_nodes; i++)
		if (!nodes[i].block)
			gather_block(&nodes[i]);
	for_each_link(link, graph)
		link->from = link->from->block;
}

/*
 * Reverse post-order. The heaviest way out is visited first and so comes last,
 * which puts a side path between its branch and its join.
 */
static void order_blocks(struct graph *graph, struct node *block)
{
	if (block->seen)
		return;
	block->seen = true;
	for_each_link(link, graph)
		if (link->from == block)
			order_blocks(graph, link->to);
	block->below = graph->top;
	graph->top = block;
}

static bool is_straight(const struct link *link)
{
	return link->from->under == link->to;
}

static void stack_blocks(struct graph *graph)
{
	struct node *last[2] = {}, *block;
	int y = PADDING;

	for (block = graph->top; block; block = block->below) {
		if (last[block->hot])
			last[block->hot]->under = block;
		last[block->hot] = block;
	}
	for_each_link(link, graph) {
		if (is_straight(link))
			continue;
		link->gutter = link->from->hot && link->to->hot ? LEFT : MIDDLE;
		link->from->nr_ports[link->gutter]++;
		link->to->nr_ports[link->gutter]++;
	}
	for (block = graph->top; block; block = block->below) {
		int ports = max(block->nr_ports[LEFT], block->nr_ports[MIDDLE]);
		int height = 0;

		for (struct node *node = block; node; node = node->next)
			height += ROW_HEIGHT;
		block->y = y;
		block->height = max(height, ports * PORT_HEIGHT) + 2 * PADDING;
		y += block->height +
		     (block->under == block->below ? GAP : GAP / 2);
	}
	graph->height = y - GAP + PADDING;
}

/* Links arrive at the top of a block's side, and leave at the bottom. */
static void assign_ports(struct graph *graph)
{
	for_each_link(link, graph) {
		struct node *to = link->to;

		if (!is_straight(link))
			link->to_y = to->y + PADDING + PORT_HEIGHT / 2 +
				     PORT_HEIGHT *
					     to->ports_used[link->gutter]++;
	}
	for_each_link(link, graph) {
		struct node *from = link->from;
		u32 left;

		if (is_straight(link))
			continue;
		left = from->nr_ports[link->gutter] -
		       ++from->ports_used[link->gutter];
		link->from_y = from->y + from->height - PADDING -
			       PORT_HEIGHT / 2 - PORT_HEIGHT * left;
	}
}

static int shortest_first(const void *a, const void *b)
{
	const struct link *x = a, *y = b;

	return abs(x->to_y - x->from_y) - abs(y->to_y - y->from_y);
}

static bool overlap(const struct link *a, const struct link *b)
{
	return a->gutter == b->gutter &&
	       min(a->from_y, a->to_y) <= max(b->from_y, b->to_y) &&
	       min(b->from_y, b->to_y) <= max(a->from_y, a->to_y);
}

/* Short links get the inner lanes, so nested ones do not cross. */
static void assign_lanes(struct graph *graph)
{
	qsort(graph->links, graph->nr_links, sizeof(*graph->links),
	      shortest_first);
	for_each_link(link, graph) {
		bool taken[MAX_EDGES + 2] = { true };

		if (is_straight(link))
			continue;
		for (struct link *other = graph->links; other < link; other++)
			if (overlap(link, other))
				taken[other->lane] = true;
		while (taken[link->lane])
			link->lane++;
		graph->nr_lanes[link->gutter] =
			max(graph->nr_lanes[link->gutter], link->lane);
	}
}

static void place_columns(struct graph *graph)
{
	u32 left = graph->nr_lanes[LEFT], middle = graph->nr_lanes[MIDDLE];

	graph->column_x[true] = PADDING +
				(left ? LABEL_WIDTH + left * LANE_WIDTH : 0);
	graph->column_x[false] = graph->column_x[true] + BLOCK_WIDTH +
				 2 * LABEL_WIDTH + (middle + 1) * LANE_WIDTH;
	for (struct node *block = graph->top; block; block = block->below)
		graph->width = max(graph->width, graph->column_x[block->hot] +
							 BLOCK_WIDTH + PADDING);
}

/* Where a link meets a block, and in @outward which way the gutter lies. */
static int side_x(const struct graph *graph, const struct link *link,
		  const struct node *block, int *outward)
{
	*outward = link->gutter == MIDDLE && block->hot ? 1 : -1;
	return graph->column_x[block->hot] + (*outward > 0 ? BLOCK_WIDTH : 0);
}

static void draw_straight(struct graph *graph, const struct link *link)
{
	int x = graph->column_x[link->from->hot] + BLOCK_WIDTH / 2;
	int y = link->from->y + link->from->height;

	fprintf(graph->page->out,
		"<path d=\"M%d %dV%d\"/><path class=head d=\"M%d %dl-6-9h12z\"/><text x=%d y=%d>",
		x, y, link->to->y - 8, x, link->to->y, x + 10, y + 15);
}

static void draw_around(struct graph *graph, const struct link *link)
{
	int out, in, down = link->to_y > link->from_y ? 1 : -1;
	int from_x = side_x(graph, link, link->from, &out);
	int to_x = side_x(graph, link, link->to, &in);
	int lane_x = LABEL_WIDTH + link->lane * LANE_WIDTH;
	const int r = 5;

	lane_x = link->gutter == LEFT ? graph->column_x[true] - lane_x :
					graph->column_x[false] - lane_x;
	fprintf(graph->page->out,
		"<path d=\"M%d %dH%dq%d 0 %d %dV%dq0 %d %d %dH%d\"/>", from_x,
		link->from_y, lane_x - out * r, out * r, out * r, down * r,
		link->to_y - down * r, down * r, -in * r, down * r,
		to_x + in * 7);
	fprintf(graph->page->out,
		"<path class=head d=\"M%d %dl%d-5v10z\"/><text x=%d y=%d%s>",
		to_x, link->to_y, in * 8, from_x + out * 8, link->from_y + 4,
		out < 0 ? " text-anchor=end" : "");
}

static void draw_link(struct graph *graph, const struct link *link)
{
	double weight = fraction(link->count, graph->page->function->calls);

	fprintf(graph->page->out, "<g class=\"edge%s\" stroke-width=%.1f>",
		link->hot ? " hot" : "",
		link->hot ? 3 + 1.5 * weight : 1 + sqrt(weight));
	if (is_straight(link))
		draw_straight(graph, link);
	else
		draw_around(graph, link);
	fprintf(graph->page->out, "%s</text></g>\n",
		show_count(link->count).text);
}

static void draw_line(struct graph *graph, u32 id, int x, int y)
{
	struct html *page = graph->page;
	const struct profile_line *line = &page->function->lines[id];
	const char *code = line->source	    ? line->source :
			   line->callees.nr ? line->callees.items[0] :
					      "";
	__autofree char *title = html_line_title(line);
	__autofree char *text = xasprintf("%s %s%s", title, unindented(code),
					  callee_mark(line, code));
	__autofree char *fitted = text_fit(text, BLOCK_COLUMNS);
	double share = profile_share(page->function, line);

	fprintf(page->out,
		"<a href=#%s><rect x=%d y=%d width=%d height=%d fill-opacity=%.2f /><text x=%d y=%d>",
		html_anchor(page, page->index, id).text, x + 1, y,
		BLOCK_WIDTH - 2, ROW_HEIGHT, 0.55 * sqrt(share), x + 8, y + 13);
	html_text(page, fitted);
	fprintf(page->out,
		"</text><text x=%d y=%d text-anchor=end>%s</text></a>\n",
		x + BLOCK_WIDTH - 8, y + 13,
		share >= 0.001 ? show_share(share).text : "");
}

static void draw_block(struct graph *graph, const struct node *block)
{
	int x = graph->column_x[block->hot], y = block->y + PADDING;
	bool terminal = block == graph->start || block == graph->end;

	fprintf(graph->page->out,
		"<rect class=\"block%s\" x=%d y=%d width=%d height=%d rx=%d />",
		block->hot ? " hot" : "", x, block->y, BLOCK_WIDTH,
		block->height, terminal ? 13 : 4);
	if (terminal) {
		fprintf(graph->page->out,
			"<text x=%d y=%d text-anchor=middle>%s</text>\n",
			x + BLOCK_WIDTH / 2, block->y + block->height / 2 + 4,
			block == graph->start ? "start" : "return");
		return;
	}
	for (; block; block = block->next, y += ROW_HEIGHT)
		draw_line(graph, block - graph->nodes, x, y);
}

static void lay_out(struct graph *graph)
{
	read_edges(graph);
	walk_hot_path(graph, graph->start);
	make_blocks(graph);
	order_blocks(graph, graph->end);
	order_blocks(graph, graph->start);
	/* Lost hits can leave lines that no edge leads to. */
	for (u32 i = 0; i < graph->nr_nodes; i++)
		if (graph->nodes[i].nr_out)
			order_blocks(graph, graph->nodes[i].block);
	stack_blocks(graph);
	assign_ports(graph);
	assign_lanes(graph);
	place_columns(graph);
}

void html_graph(struct html *page)
{
	const struct profile_function *function = page->function;
	struct graph graph = { .page = page,
			       .nr_nodes = function->nr_lines + 2 };

	if (!function->nr_edges)
		return;
	fprintf(page->out,
		"<h3 id=f%u-graph>Control flow <small>the heavy path takes the most frequent way at each branch</small></h3>\n",
		page->index);
	if (function->nr_edges > MAX_EDGES) {
		html_tag(page, "p class=note",
			 "Graphs of over %d edges are left to --format=dot.",
			 MAX_EDGES);
		return;
	}
	graph.nodes = xcalloc(graph.nr_nodes, sizeof(*graph.nodes));
	graph.start = &graph.nodes[function->nr_lines];
	graph.end = graph.start + 1;
	lay_out(&graph);

	fprintf(page->out,
		"<div class=scroll><svg class=graph width=%d viewBox=\"0 0 %d %d\" style=min-width:%dpx aria-label=\"Control-flow graph\">\n",
		graph.width, graph.width, graph.height, graph.width * 3 / 4);
	for (struct node *block = graph.top; block; block = block->below)
		draw_block(&graph, block);
	for_each_link(link, &graph)
		draw_link(&graph, link);
	fputs("</svg></div>\n", page->out);
	free(graph.links);
	free(graph.nodes);
}
