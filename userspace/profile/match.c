// SPDX-License-Identifier: GPL-2.0-only
/* Finds each line of one build of a function in another. */

#include "profile/diff.h"

/* The planner allows 4,096 rows; this is as many on both sides. */
#define MAX_CELLS (4097 * 4097)

struct match {
	u32 *keys[2]; /* equal for lines that read the same */
	u32 nr[2];
	u32 *partners; /* for each line of A */
	bool *taken; /* for each line of B */
};

static bool same_build(const struct profile_function *a,
		       const struct profile_function *b)
{
	return same_text(a->build_id, b->build_id) &&
	       (a->build_id || !profile_has_source(a) ||
		!profile_has_source(b));
}

bool diff_can_match(const struct profile_function *a,
		    const struct profile_function *b)
{
	return same_build(a, b) ||
	       (profile_has_source(a) && profile_has_source(b)) || a->nodebug ||
	       a->nr_lines < 2;
}

static u32 text_key(struct intern *keys, const char *source)
{
	__autofree char *bare = xstrdup(source);
	size_t len = 0;

	for (; *source; source++)
		if (!isspace((u8)*source))
			bare[len++] = *source;
	return intern(keys, "text %.*s", (int)len, bare);
}

static u32 key_of(struct intern *keys, const struct profile_function *fn,
		  const struct profile_line *line,
		  const struct profile_function *other, bool by_text)
{
	if (by_text && line->source)
		return text_key(keys, line->source);
	if (!line->line)
		return intern(keys, "label %s", line->label ?: "");
	if (line->callees.nr && !same_text(fn->build_id, other->build_id))
		return intern(keys, "callee %s", line->callees.items[0]);
	if (line->file)
		return intern(keys, "line %u of %s", line->line,
			      basename(line->file));
	return intern(keys, "line %u", line->line - fn->line);
}

static void pair(struct match *m, u32 a, u32 b)
{
	m->partners[a] = b;
	m->taken[b] = true;
}

/* The longest common subsequence tells one "goto out;" from the next. */
static void pair_in_order(struct match *m)
{
	size_t rows = m->nr[0], columns = m->nr[1], width = columns + 1;
	__autofree u16 *longest = NULL;

	if ((rows + 1) * width > MAX_CELLS)
		return;
	longest = xcalloc((rows + 1) * width, sizeof(*longest));
	for (size_t a = rows; a--;) {
		u16 *row = &longest[a * width], *below = row + width;

		for (size_t b = columns; b--;)
			row[b] = m->keys[0][a] == m->keys[1][b] ?
					 below[b + 1] + 1 :
					 max(below[b], row[b + 1]);
	}
	for (size_t a = 0, b = 0; a < rows && b < columns;) {
		if (m->keys[0][a] == m->keys[1][b])
			pair(m, a++, b++);
		else if (longest[(a + 1) * width + b] >=
			 longest[a * width + b + 1])
			a++;
		else
			b++;
	}
}

static void pair_moved(struct match *m, u32 nr_keys)
{
	/* Lists of B's free lines by key, as ids plus one. */
	__autofree u32 *first = xcalloc(nr_keys, sizeof(*first));
	__autofree u32 *next = xcalloc(m->nr[1], sizeof(*next));

	for (u32 b = m->nr[1]; b--;) {
		if (m->taken[b])
			continue;
		next[b] = first[m->keys[1][b]];
		first[m->keys[1][b]] = b + 1;
	}
	for (u32 a = 0; a < m->nr[0]; a++) {
		u32 *head = &first[m->keys[0][a]];

		if (m->partners[a] != PROFILE_NONE || !*head)
			continue;
		pair(m, a, *head - 1);
		*head = next[*head - 1];
	}
}

/* As many lines gone as came, after the same line: they were edited. */
static void pair_edited(struct match *m)
{
	for (u32 a = 0; a < m->nr[0]; a++) {
		u32 b = a ? m->partners[a - 1] + 1 : 0, gone = 0, came = 0;

		while (a + gone < m->nr[0] &&
		       m->partners[a + gone] == PROFILE_NONE)
			gone++;
		while (gone && b + came < m->nr[1] && !m->taken[b + came])
			came++;
		for (u32 i = 0; gone == came && i < gone; i++)
			pair(m, a + i, b + i);
		a += gone;
	}
}

u32 *diff_match_lines(const struct profile_function *a,
		      const struct profile_function *b)
{
	const struct profile_function *sides[2] = { a, b };
	bool by_text = profile_has_source(a) && profile_has_source(b);
	struct match m = { .nr = { a->nr_lines, b->nr_lines } };
	struct intern keys = {};

	m.partners = xcalloc(m.nr[0], sizeof(*m.partners));
	m.taken = xcalloc(m.nr[1], sizeof(*m.taken));
	for (u32 i = 0; i < m.nr[0]; i++)
		m.partners[i] = PROFILE_NONE;
	for (int side = 0; side < 2; side++) {
		m.keys[side] = xcalloc(m.nr[side], sizeof(u32));
		for (u32 i = 0; i < m.nr[side]; i++)
			m.keys[side][i] = key_of(&keys, sides[side],
						 &sides[side]->lines[i],
						 sides[!side], by_text);
	}
	pair_in_order(&m);
	pair_moved(&m, keys.nr);
	pair_edited(&m);
	intern_release(&keys);
	free(m.keys[0]);
	free(m.keys[1]);
	free(m.taken);
	return m.partners;
}
