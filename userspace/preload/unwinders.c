// SPDX-License-Identifier: MIT
/* The loader knows nothing of copies, so the library answers those who look for code. */
#include <dlfcn.h>
#include <execinfo.h>

#include "copier.h"

/* glibc's struct dl_find_object, which it has had since 2.35. */
struct found_object {
	uint64_t flags;
	const void *start, *end;
	struct link_map *link_map;
	const void *eh_frame;
	uint64_t reserved[7];
};

__export int find_object(void *address,
			 struct found_object *found) asm("_dl_find_object");

typedef int visit_fn(struct dl_phdr_info *object, size_t size, void *data);

static struct {
	int (*iterate)(visit_fn *visit, void *data);
	int (*find)(void *address, struct found_object *found);
	int (*backtrace)(void **addresses, int size);
} next;

/* At the start, for the reasons that interpose_init() gives. */
void unwinders_init(void)
{
	if (&__rseq_size)
		next.find = dlsym(RTLD_NEXT, "_dl_find_object");
	next.backtrace = dlsym(RTLD_NEXT, "backtrace");
	next.iterate = dlsym(RTLD_NEXT, "dl_iterate_phdr");
}

int libc_iterate_objects(visit_fn *visit, void *data)
{
	if (!next.iterate)
		unwinders_init();
	return next.iterate(visit, data);
}

/* The size that is given leaves out the counts of loads, on which unwinders base caches. */
__export int dl_iterate_phdr(visit_fn *visit, void *data)
{
	int result = libc_iterate_objects(visit, data);

	for_each_installation(it) {
		const ElfW(Phdr) headers[] = {
			{ PT_LOAD, PF_R | PF_X, .p_memsz = it->image->code.nr },
			{ PT_GNU_EH_FRAME, PF_R, .p_vaddr = it->image->unwind,
			  .p_memsz = it->image->code.nr - it->image->unwind },
		};
		struct dl_phdr_info object = {
			(uintptr_t)it->code, "[linetimes]", headers,
			.dlpi_phnum = 1 + !!it->image->unwind
		};

		if (result)
			break;
		result = visit(&object,
			       offsetof(struct dl_phdr_info, dlpi_adds), data);
	}
	return result;
}

int find_object(void *address, struct found_object *found)
{
	const struct installation *home = installation_at((uintptr_t)address);

	if (!next.iterate)
		unwinders_init();
	if (!next.find ||
	    next.find(home ? (void *)home->bias + home->image->low : address,
		      found))
		return -1;
	if (home) {
		found->start = home->code;
		found->end = home->code + home->image->code.nr;
		found->eh_frame = home->image->unwind ?
					  home->code + home->image->unwind :
					  NULL;
	}
	return 0;
}

/* Returns NULL for the frame of a call that is a tail jump in the original. */
static void *original_of(void *address)
{
	const struct installation *home = installation_at((uintptr_t)address);
	struct image_mark mark;

	if (!home)
		return address;
	mark = image_mark_at(home->image, (uint8_t *)address - home->code);
	return mark.tail ? NULL : (void *)home->bias + mark.address;
}

/* The first of @all is the frame of our own backtrace(). */
static int keep_originals(void **addresses, int size, void **all, int nr)
{
	int kept = 0;

	for (int i = 1; i < nr && kept < size; i++) {
		void *original = original_of(all[i]);

		if (original || !all[i])
			addresses[kept++] = original;
	}
	return kept;
}

/* Gives the frames that there would be without copies, whose addresses have names. */
__export int backtrace(void **addresses, int size)
{
	void **all = addresses;
	int room = size, nr, kept;

	if (!next.iterate)
		unwinders_init();
	for (;;) {
		nr = next.backtrace(all, room);
		kept = keep_originals(addresses, size, all, nr);
		if (nr < room || kept >= size)
			return kept;
		/* At worst, every other frame is that of a tail jump. */
		room += 2 * (size - kept);
		all = __builtin_alloca(room * sizeof(*all));
	}
}
