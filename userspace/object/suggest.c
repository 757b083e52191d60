// SPDX-License-Identifier: GPL-2.0-only

#include "arch.h"
#include "object/suggest.h"

#define MAX_NAME 128
#define MAX_EDITS 3
#define FAR (MAX_EDITS + 2)
/* A name that holds what was typed is worth offering, unless that is common. */
#define MIN_FRAGMENT 6

/* Levenshtein's distance, ignoring case; FAR once it is above @limit. */
static size_t edits(const char *a, const char *b, size_t limit)
{
	size_t m = strlen(a), n = strlen(b), row[MAX_NAME + 1];

	if (n > MAX_NAME || m > n + limit || n > m + limit)
		return FAR;
	for (size_t j = 0; j <= n; j++)
		row[j] = j;
	for (size_t i = 0; i < m; i++) {
		size_t diagonal = row[0]++, least = row[0];

		for (size_t j = 1; j <= n; j++) {
			size_t change = diagonal + (tolower((u8)a[i]) !=
						    tolower((u8)b[j - 1]));

			diagonal = row[j];
			row[j] = min(row[j], row[j - 1]) + 1;
			row[j] = min(row[j], change);
			least = min(least, row[j]);
		}
		if (least > limit)
			return FAR;
	}
	return row[n] > limit ? FAR : row[n];
}

/* The end of @name that has no more scopes than @wanted has. */
static const char *like_tail(const char *wanted, const char *name)
{
	const char *at = strchr(name, '\0');
	size_t scopes = 0;

	for (; (wanted = strstr(wanted, "::")); wanted++)
		scopes++;
	while (at-- > name)
		if (starts_with(at, "::") && !scopes--)
			return at + strlen("::");
	return name;
}

static size_t distance_to(const char *wanted, const char *name)
{
	size_t len = strlen(wanted), distance;

	name = like_tail(wanted, name);
	/* An architecture's wrapper is the system call: __x64_sys_fsync. */
	if (starts_with(name, ARCH_SYSCALL_PREFIX) &&
	    !strcmp(name + strlen(ARCH_SYSCALL_PREFIX), wanted))
		return 0;
	distance = edits(wanted, name, min(len / 4 + 1, (size_t)MAX_EDITS));
	if (distance == FAR && len >= MIN_FRAGMENT && strstr(name, wanted))
		return FAR - 1;
	return distance;
}

void suggestions_offer(struct suggestions *suggestions, const char *name)
{
	size_t distance = distance_to(suggestions->wanted, name), at = 0;

	if (distance == FAR)
		return;
	for (; at < MAX_SUGGESTIONS && suggestions->names[at] &&
	       suggestions->distances[at] <= distance;
	     at++)
		if (!strcmp(suggestions->names[at], name))
			return;
	if (at == MAX_SUGGESTIONS)
		return;
	free(suggestions->names[MAX_SUGGESTIONS - 1]);
	for (size_t i = MAX_SUGGESTIONS - 1; i > at; i--) {
		suggestions->names[i] = suggestions->names[i - 1];
		suggestions->distances[i] = suggestions->distances[i - 1];
	}
	suggestions->names[at] = xstrdup(name);
	suggestions->distances[at] = distance;
}
