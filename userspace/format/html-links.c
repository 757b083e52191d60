// SPDX-License-Identifier: GPL-2.0-only
/* Links from a name to the function or line that it means, and links back. */
#include <ctype.h>

#include "format/html.h"

/* A name that is to be a link where some text mentions it. */
struct mention {
	const char *name;
	u32 function;
	u32 id; /* one of its lines, or PROFILE_NONE */
	const char *at; /* in the text; or NULL */
};

struct mentions {
	struct mention *items;
	u32 nr;
};

struct shown html_anchor(const struct html *page, u32 index, u32 id)
{
	const struct profile_line *lines =
		page->profile->functions[index].lines;
	struct shown anchor;

	if (id == PROFILE_NONE)
		sprintf(anchor.text, "f%u", index);
	else if (!lines[id].line)
		sprintf(anchor.text, "f%u-%u", index, id);
	else if (lines[id].file)
		sprintf(anchor.text, "f%u-L%u-%u", index, lines[id].line, id);
	else
		sprintf(anchor.text, "f%u-L%u", index, lines[id].line);
	return anchor;
}

void html_link(struct html *page, u32 index, u32 id, const char *text)
{
	if (index != PROFILE_NONE)
		fprintf(page->out, "<a href=#%s>",
			html_anchor(page, index, id).text);
	html_text(page, text);
	if (index != PROFILE_NONE)
		fputs("</a>", page->out);
}

void html_line_link(struct html *page, u32 id)
{
	__autofree char *title = html_line_title(&page->function->lines[id]);

	html_link(page, page->index, id, title);
}

/* A symbol can go on after the name, as in "name.cold" and "name+0x1c". */
static bool is_symbol_of(const char *symbol, const struct profile_function *fn)
{
	return starts_with(symbol, fn->name) &&
	       strchr(".+", symbol[strlen(fn->name)]);
}

u32 html_find(const struct html *page, const char *symbol, const char *object,
	      const char *file)
{
	u32 found = PROFILE_NONE;
	size_t best = 0;

	for (u32 i = 0; i < page->profile->nr_functions; i++) {
		const struct profile_function *fn =
			&page->profile->functions[i];
		size_t fit;

		if (!page->shown[i].anchored || !is_symbol_of(symbol, fn) ||
		    (object && fn->object &&
		     strcmp(basename(object), basename(fn->object))))
			continue;
		/* The longest name wins, and then the file decides. */
		fit = 2 * strlen(fn->name) +
		      (file && same_text(file, fn->file));
		if (fit >= best)
			found = fit > best ? i : PROFILE_NONE;
		best = max(best, fit);
	}
	return found;
}

static u32 find_callee(const struct html *page,
		       const struct profile_function *caller, const char *name)
{
	u32 index = html_find(page, name, caller->object, caller->file);

	return index != PROFILE_NONE ? index :
				       html_find(page, name, NULL, NULL);
}

static u32 find_target(const struct html *page,
		       const struct profile_target *target)
{
	return html_find(page, target->name ?: "", target->object, NULL);
}

static u32 find_frame(const struct html *page,
		      const struct profile_frame *frame)
{
	return html_find(page, frame->function, frame->object, frame->file);
}

void html_callee_link(struct html *page, const char *name)
{
	html_link(page, find_callee(page, page->function, name), PROFILE_NONE,
		  name);
}

void html_target_link(struct html *page, const struct profile_target *target)
{
	html_link(page, find_target(page, target), PROFILE_NONE,
		  target->name ?: "?");
}

static bool is_name_part(char c)
{
	/* With the dot, "work" is not found in "work.c". */
	return isalnum((unsigned char)c) || c == '_' || c == '.' || c & 0x80;
}

static bool is_taken(const struct mentions *mentions, const char *at,
		     size_t len)
{
	for (u32 i = 0; i < mentions->nr; i++) {
		const struct mention *other = &mentions->items[i];

		if (other->at && other->at < at + len &&
		    at < other->at + strlen(other->name))
			return true;
	}
	return false;
}

/* Takes the last free mention: a waker's task, which comes first, may have the name too. */
static void add_mention(struct mentions *mentions, const char *text,
			const char *name, u32 function, u32 id)
{
	struct mention mention = { name, function, id, NULL };
	size_t len = strlen(name);

	if (function == PROFILE_NONE || !len)
		return;
	for (const char *at = text; (at = strstr(at, name)); at++)
		if ((at == text || !is_name_part(at[-1])) &&
		    !is_name_part(at[len]) && !is_taken(mentions, at, len))
			mention.at = at;
	*array_add(mentions->items, mentions->nr) = mention;
}

static int in_text_order(const void *pa, const void *pb)
{
	const struct mention *a = pa, *b = pb;

	return compare((uintptr_t)a->at, (uintptr_t)b->at) ?:
		       compare(a->function, b->function);
}

/* Writes @text with its links, and then those that it has no place for. */
static void write_mentions(struct html *page, const char *tag, const char *text,
			   struct mentions *mentions)
{
	int tabs = strspn(text, "\t");
	u32 last = PROFILE_NONE;

	if (mentions->nr)
		qsort(mentions->items, mentions->nr, sizeof(*mentions->items),
		      in_text_order);
	/* html_text() would flatten the indentation. */
	fprintf(page->out, "<%s>%.*s", tag, tabs, text);
	text += tabs;
	for (u32 i = 0; i < mentions->nr; i++) {
		const struct mention *mention = &mentions->items[i];
		__autofree char *before = NULL;

		if (!mention->at || mention->at < text)
			continue;
		before = xstrndup(text, mention->at - text);
		html_text(page, before);
		html_link(page, mention->function, mention->id, mention->name);
		text = mention->at + strlen(mention->name);
	}
	html_text(page, text);
	for (u32 i = 0; i < mentions->nr && !mentions->items[i].at; i++) {
		const struct mention *mention = &mentions->items[i];

		if (mention->function == last)
			continue;
		last = mention->function;
		fputs("<span class=note>see ", page->out);
		html_link(page, last, mention->id, mention->name);
		fputs("</span>", page->out);
	}
	fprintf(page->out, "</%.*s>", (int)strcspn(tag, " "), tag);
	free(mentions->items);
}

void html_source(struct html *page, const char *text,
		 const struct profile_strings *callees)
{
	struct mentions mentions = {};

	if (!text)
		return;
	for (u32 i = 0; callees && i < callees->nr; i++)
		add_mention(&mentions, text, callees->items[i],
			    find_callee(page, page->function,
					callees->items[i]),
			    PROFILE_NONE);
	write_mentions(page, "code", text, &mentions);
}

static u32 line_of_frame(const struct profile_function *fn,
			 const struct profile_frame *frame)
{
	for (u32 id = 0; frame->line && id < fn->nr_lines; id++)
		if (fn->lines[id].line == frame->line &&
		    !strcmp(basename(fn->lines[id].file ?:
					     fn->file	?:
							  ""),
			    basename(frame->file ?: "")))
			return id;
	return PROFILE_NONE;
}

void html_frames(struct html *page, const char *tag, const char *text,
		 const struct profile_frames *frames)
{
	struct mentions mentions = {};

	for (u32 i = 0; i < frames->nr; i++) {
		const struct profile_frame *frame = &frames->items[i];
		u32 index = find_frame(page, frame);

		if (index != PROFILE_NONE)
			add_mention(&mentions, text, frame->function, index,
				    line_of_frame(&page->profile
							   ->functions[index],
						  frame));
	}
	write_mentions(page, tag, text, &mentions);
}

/* How a line leads to a function, the closest first. */
enum relation {
	CALLS,
	REACHES, /* by way of other functions */
	WOKEN_BY,
	UNRELATED,
};

static bool frames_enter(const struct html *page,
			 const struct profile_frames *frames, u32 index)
{
	for (u32 i = 0; i < frames->nr; i++)
		if (is_symbol_of(frames->items[i].function,
				 &page->profile->functions[index]) &&
		    find_frame(page, &frames->items[i]) == index)
			return true;
	return false;
}

/* From line @id of function @from to function @to. */
static enum relation relation_of(const struct html *page, u32 from, u32 id,
				 u32 to)
{
	const struct profile *profile = page->profile;
	const struct profile_function *fn = &profile->functions[from];
	const struct profile_line *line = &fn->lines[id];
	enum relation relation = UNRELATED;

	if (!line->hits && !line->reason)
		return UNRELATED;
	for (u32 i = 0; i < line->callees.nr; i++)
		if (is_symbol_of(line->callees.items[i],
				 &profile->functions[to]) &&
		    find_callee(page, fn, line->callees.items[i]) == to)
			return CALLS;
	for (u32 i = 0; i < line->nr_targets; i++)
		if (find_target(page, &line->targets[i]) == to)
			return CALLS;
	for (u32 i = 1; i < profile->nr_drill; i++)
		if (profile->drill[i].function == to &&
		    profile->drill[i - 1].function == from &&
		    profile->drill[i - 1].id == id)
			return REACHES;
	for (u32 i = 0; i < line->stacks.nr; i++) {
		const struct profile_stack *stack = &line->stacks.items[i];

		if (frames_enter(page, &stack->frames, to))
			return REACHES;
		if (frames_enter(page, &stack->waker.frames, to))
			relation = WOKEN_BY;
	}
	return relation;
}

/* The only line of function @from that calls function @to, or PROFILE_NONE. */
static u32 calling_line(const struct html *page, u32 from, u32 to)
{
	u32 found = PROFILE_NONE, nr = 0;

	if (from == PROFILE_NONE || to == PROFILE_NONE)
		return PROFILE_NONE;
	for (u32 id = 0; id < page->profile->functions[from].nr_lines; id++) {
		if (relation_of(page, from, id, to) == CALLS) {
			found = id;
			nr++;
		}
	}
	return nr == 1 ? found : PROFILE_NONE;
}

void html_callers(struct html *page, const struct profile_strings *stack)
{
	u32 callee = page->index;

	for (u32 i = 0; i < stack->nr; i++) {
		const char *symbol = stack->items[i];
		const char *bracket = strstr(symbol, " [");
		__autofree char *module =
			bracket ? xstrndup(bracket + 2,
					   strcspn(bracket + 2, "]")) :
				  NULL;
		u32 caller = html_find(page, symbol, module, NULL);

		fprintf(page->out, "<div><dt>%s</dt><dd>",
			i ? "" : "called from");
		html_link(page, caller, calling_line(page, caller, callee),
			  symbol);
		fputs("</dd></div>\n", page->out);
		callee = caller;
	}
}

static void write_related(struct html *page, enum relation relation,
			  const char *words)
{
	u32 nr = 0;

	for (u32 i = 0; i < page->profile->nr_functions; i++) {
		const struct profile_function *fn =
			&page->profile->functions[i];

		for (u32 id = 0; i != page->index && id < fn->nr_lines; id++) {
			__autofree char *name = NULL;

			if (relation_of(page, i, id, page->index) != relation)
				continue;
			name = xasprintf("%s:%s", fn->name,
					 show_row(fn, id).text);
			if (nr++)
				fputs(", ", page->out);
			else
				fprintf(page->out, "<span class=callers>%s ",
					words);
			html_link(page, i, id, name);
		}
	}
	if (nr)
		fputs("</span>", page->out);
}

void html_links_back(struct html *page)
{
	const struct profile *profile = page->profile;
	u32 node = page->shown[page->index].node;

	fputs("<p class=back>", page->out);
	write_related(page, CALLS, "Called by");
	write_related(page, REACHES, "Reached from");
	write_related(page, WOKEN_BY, "Wakes");
	for (u32 i = 0; i < profile->nr_drill; i++)
		if (profile->drill[i].function == page->index)
			fprintf(page->out,
				"<a href=#path-%u>Step %u of the path</a>",
				i + 1, i + 1);
	if (node != PROFILE_NONE)
		fprintf(page->out, "<a href=#tree-%u>In the call tree</a>",
			node);
	fputs("</p>\n", page->out);
}
