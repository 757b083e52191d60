// SPDX-License-Identifier: GPL-2.0-only

#include <search.h>

#include "util/intern.h"

struct interned {
	char *text;
	u32 number;
};

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct interned *)a)->text,
		      ((const struct interned *)b)->text);
}

u32 intern(struct intern *table, const char *fmt, ...)
{
	struct interned *entry = xcalloc(1, sizeof(*entry)), **found;
	va_list args;

	va_start(args, fmt);
	entry->text = xvasprintf(fmt, args);
	va_end(args);
	found = tsearch(entry, &table->root, by_text);
	if (!found)
		out_of_memory();
	if (*found == entry) {
		entry->number = table->nr;
		*array_add(table->texts, table->nr) = entry->text;
	} else {
		free(entry->text);
		free(entry);
	}
	return (*found)->number;
}

void intern_release(struct intern *table)
{
	tdestroy(table->root, free);
	while (table->nr)
		free(table->texts[--table->nr]);
	free(table->texts);
	*table = (struct intern){};
}
