// SPDX-License-Identifier: GPL-2.0-only

#include "collect/ksyms.h"

#define MAX_KALLSYMS_BYTES (256 << 20)
/* An address further into a symbol is in code that has none. */
#define MAX_SYMBOL_BYTES (1 << 20)
#define PAGE_BYTES 4096

/* Of several names for one address, the kernel prints the first. */
static int by_address(const void *pa, const void *pb)
{
	const struct ksym *a = pa, *b = pb;

	return compare(a->address, b->address) ?: compare(b->name, a->name);
}

const char *ksyms_object(char *module)
{
	if (!module || *module != '[')
		return "kernel";
	module[strcspn(module, "] ")] = '\0';
	return module + 1;
}

/* What follows the last page of a module may be anything, such as a newer module. */
static void set_sizes(struct ksyms *ksyms)
{
	for (size_t i = ksyms->nr; i--;) {
		struct ksym *symbol = &ksyms->items[i];
		const struct ksym *next = i + 1 < ksyms->nr ? symbol + 1 : NULL;
		u64 gap = next ? next->address - symbol->address : UINT64_MAX;

		if (!gap)
			symbol->size = next->size;
		else if (next && !strcmp(next->object, symbol->object))
			symbol->size = min_t(u64, gap, MAX_SYMBOL_BYTES);
		else
			symbol->size =
				min(gap,
				    PAGE_BYTES - symbol->address % PAGE_BYTES);
	}
}

void ksyms_read(struct ksyms *ksyms)
{
	char *rest, *line, *name;

	ksyms->text = file_read("/proc/kallsyms", MAX_KALLSYMS_BYTES, NULL);
	for (rest = ksyms->text; (line = strsep(&rest, "\n"));) {
		u64 address = strtoull(line, &line, 16);

		if (!address || strlen(line) <= strlen(" T "))
			continue;
		line += strlen(" T ");
		name = strsep(&line, "\t");
		*array_add(ksyms->items, ksyms->nr) =
			(struct ksym){ address, name, ksyms_object(line), 0 };
	}
	if (ksyms->nr)
		qsort(ksyms->items, ksyms->nr, sizeof(*ksyms->items),
		      by_address);
	set_sizes(ksyms);
}

void ksyms_release(struct ksyms *ksyms)
{
	free(ksyms->items);
	free(ksyms->text);
	*ksyms = (struct ksyms){};
}

const struct ksym *ksyms_at(const struct ksyms *ksyms, u64 address)
{
	size_t low = 0, high = ksyms->nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (ksyms->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low-- ||
	    address - ksyms->items[low].address >= ksyms->items[low].size)
		return NULL;
	return &ksyms->items[low];
}

const struct ksym *ksyms_find(const struct ksyms *ksyms, const char *object,
			      const char *name)
{
	for (size_t i = 0; i < ksyms->nr; i++)
		if (!strcmp(ksyms->items[i].name, name) &&
		    !strcmp(ksyms->items[i].object, object))
			return &ksyms->items[i];
	return NULL;
}
