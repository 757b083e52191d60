// SPDX-License-Identifier: MIT
/*
 * Putting the tool's images into this process. Each goes near its object, and each entry
 * of the original gets a jump to its copy. The pages are private, so no file changes.
 */
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "copier.h"

#define SEARCH_STEP (1 << 20)
#define SEARCH_REACH (1 << 30)
#define ISLAND_TRIES 64
#define MAX_ISLAND_PAGES 256
#define UNUSED_BYTE 0xcc /* no far jump starts or ends with it */
#define LOWEST_ADDRESS (64 << 10)
#define CACHE_LINE 64

struct visit {
	uint32_t generation;
	uint32_t nr_images;
	uint32_t images[MAX_OBJECTS];
	bool alone; /* the process has one thread */
	bool fresh; /* the code of an object that is new has not run */
};

static uintptr_t page_of(uintptr_t address)
{
	return address & -PAGE_BYTES;
}

static int protect(uintptr_t address, size_t size, int protection)
{
	return mprotect((void *)page_of(address),
			address + size - page_of(address), protection);
}

/* Not where the first thread's stack may yet grow. The random bytes lie at its top. */
static void *map_at(uintptr_t address, size_t size)
{
	uintptr_t top = getauxval(AT_RANDOM);
	struct rlimit stack = {};
	void *memory;

	getrlimit(RLIMIT_STACK, &stack);
	if ((intptr_t)address < LOWEST_ADDRESS ||
	    (stack.rlim_cur != RLIM_INFINITY &&
	     address + size + stack.rlim_cur + 2 * SEARCH_STEP > top))
		return NULL;
	memory = mmap((void *)address, size, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == (void *)address)
		return memory;
	if (memory != MAP_FAILED)
		munmap(memory, size);
	return NULL;
}

/* An executable's heap grows up from its end, so this keeps far from there. */
static void *map_near(uintptr_t low, uintptr_t high, size_t size)
{
	void *memory = NULL;

	for (uintptr_t gap = 0; !memory && gap + size < SEARCH_REACH;
	     gap += SEARCH_STEP)
		memory = map_at(page_of(low - size - gap), size);
	for (uintptr_t gap = SEARCH_REACH; !memory && gap > size;
	     gap -= SEARCH_STEP)
		memory = map_at(page_of(high + gap - size), size);
	return memory;
}

static bool relocate(const struct copy_image *image, uint8_t *code,
		     uintptr_t bias)
{
	const uint32_t *offsets = image_items(image, relocations);
	int64_t moved = (uintptr_t)code - bias - image->address;

	for (uint32_t i = 0; i < image->relocations.nr; i++) {
		int32_t distance;

		memcpy(&distance, code + offsets[i], sizeof(distance));
		if (__builtin_sub_overflow(distance, moved, &distance))
			return false;
		memcpy(code + offsets[i], &distance, sizeof(distance));
	}
	memcpy(code, arch_routines, sizeof(arch_routines));
	if (image->full_passages)
		memcpy(code + ROUTINE_PASSAGE * sizeof(*arch_routines),
		       &arch_routines[ROUTINE_FULL], sizeof(*arch_routines));
	return true;
}

static enum install_fault load(const struct copy_image *image, uintptr_t bias,
			       struct installation **loaded)
{
	size_t fixed = page_of(image->bytes + PAGE_BYTES - 1);
	size_t size = fixed + sizeof(**loaded) +
		      image->entries.nr * sizeof(struct patch);
	uint8_t *memory = map_near(bias + image->low, bias + image->high, size);
	enum install_fault fault = INSTALL_NO_ROOM;

	if (!memory)
		return fault;
	memcpy(memory, image, image->bytes);
	if (relocate(image, memory + image->code.offset, bias))
		fault = mprotect(memory, fixed, PROT_READ | PROT_EXEC) ?
				INSTALL_PROTECTED :
				INSTALL_OK;
	if (fault) {
		munmap(memory, size);
		return fault;
	}
	*loaded = (void *)memory + fixed;
	**loaded = (struct installation){ installations, (void *)memory,
					  memory + image->code.offset,
					  .bias = bias };
	return INSTALL_OK;
}

static bool ranges_match(const struct copy_image *image, uintptr_t bias,
			 uint32_t first, uint32_t end)
{
	const struct image_range *ranges = image_items(image, ranges);

	for (uint32_t i = first; i < end; i++)
		if (memcmp((void *)bias + ranges[i].address,
			   (const void *)image + ranges[i].offset,
			   ranges[i].size))
			return false;
	return true;
}

/* Equal program headers also prove that the other ranges can be read. */
static bool is_for(const struct copy_image *image,
		   const struct dl_phdr_info *object)
{
	const struct image_range *headers = image_items(image, ranges);

	return headers->size ==
		       object->dlpi_phnum * sizeof(*object->dlpi_phdr) &&
	       !memcmp(object->dlpi_phdr, (const void *)image + headers->offset,
		       headers->size) &&
	       ranges_match(image, object->dlpi_addr, 1, image->nr_identifying);
}

/* Other threads see all of it or none, as long as no more than one cache line changes. */
static bool write_code(uint8_t *at, const uint8_t *bytes)
{
	uint8_t *line_end = at + CACHE_LINE - (uintptr_t)at % CACHE_LINE;
	uint8_t *window = line_end - at < 8 ? line_end - 8 : at;
	size_t nr = line_end - at < ARCH_JUMP_BYTES ? line_end - at :
						      ARCH_JUMP_BYTES;
	uint64_t word;

	if (protect((uintptr_t)at, ARCH_JUMP_BYTES,
		    PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	memcpy(&word, window, sizeof(word));
	memcpy((uint8_t *)&word + (at - window), bytes, nr);
	arch_store_code(window, word);
	memcpy(at + nr, bytes + nr, ARCH_JUMP_BYTES - nr);
	protect((uintptr_t)at, ARCH_JUMP_BYTES, PROT_READ | PROT_EXEC);
	return true;
}

/* Neighbours that start with the same bytes need their islands in the same page. */
static bool own_island_page(uintptr_t page)
{
	static uintptr_t pages[MAX_ISLAND_PAGES];
	static int nr;

	for (int i = 0; i < nr; i++)
		if (pages[i] == page)
			return true;
	if (nr == MAX_ISLAND_PAGES || !map_at(page, PAGE_BYTES))
		return false;
	memset((void *)page, UNUSED_BYTE, PAGE_BYTES);
	pages[nr++] = page;
	return true;
}

/* Other threads may be passing through the page's other islands. */
static bool make_island(uintptr_t island, const uint8_t *gate)
{
	uint8_t *bytes = (uint8_t *)island;

	if (!own_island_page(page_of(island)) ||
	    !own_island_page(page_of(island + ARCH_FAR_JUMP_BYTES - 1)))
		return false;
	for (int i = 0; i < ARCH_FAR_JUMP_BYTES; i++)
		if (bytes[i] != UNUSED_BYTE)
			return false;
	if (protect(island, ARCH_FAR_JUMP_BYTES,
		    PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	arch_make_far_jump(bytes, gate);
	protect(island, ARCH_FAR_JUMP_BYTES, PROT_READ | PROT_EXEC);
	return true;
}

/*
 * Makes a jump that differs from the code at @at only in its first @nr_free bytes, so that
 * the instructions after those stay whole. The rest of the code is then part of the
 * distance, and an island must be mapped wherever that leads.
 */
static bool jump_by_island(uint8_t *jump, const uint8_t *at, int nr_free,
			   const uint8_t *gate)
{
	uintptr_t range = 1UL << 8 * (nr_free - 1), first;

	memcpy(jump, at, ARCH_JUMP_BYTES);
	memset(jump, 0, nr_free);
	first = arch_jump_target(jump, at);
	for (uintptr_t n = 0; n < ISLAND_TRIES && n * PAGE_BYTES < range; n++) {
		uintptr_t island = first + n * PAGE_BYTES;

		if (make_island(island, gate))
			return arch_make_jump(jump, at, (uint8_t *)island);
	}
	return false;
}

static bool is_in_place(const struct patch *patch, const uint8_t *at)
{
	return patch->hop && !memcmp(at, patch->bytes, ARCH_JUMP_BYTES);
}

static struct patch *earlier_patch(const struct installation *own,
				   const uint8_t *at)
{
	for_each_installation(it) {
		const struct image_entry *entries =
			image_items(it->image, entries);

		for (uint32_t i = 0; it != own && i < it->image->entries.nr;
		     i++)
			if (it->bias + entries[i].address == (uintptr_t)at &&
			    is_in_place(&it->patches[i], at))
				return &it->patches[i];
	}
	return NULL;
}

/* The bytes from the entry on that may change while other threads run. */
static int bytes_to_change(const struct image_entry *entry, const uint8_t *at,
			   bool alone)
{
	int nr = entry->free_bytes,
	    in_line = CACHE_LINE - (uintptr_t)at % CACHE_LINE;

	if (!alone && entry->first_len < nr)
		nr = entry->first_len;
	return !alone && in_line < nr ? in_line : nr;
}

static enum install_fault hook(struct installation *own, uint32_t index,
			       bool alone)
{
	const struct image_entry *entry =
		(const struct image_entry *)image_items(own->image, entries) +
		index;
	uint8_t *at = (uint8_t *)own->bias + entry->address,
		*gate = own->code + entry->gate;
	struct patch *patch = &own->patches[index], *earlier;
	int nr_free = bytes_to_change(entry, at, alone);
	uint8_t jump[ARCH_JUMP_BYTES];

	if (is_in_place(patch, at))
		return INSTALL_OK;
	earlier = earlier_patch(own, at);
	if (earlier) {
		if (!arch_make_jump(jump, earlier->hop, gate))
			return INSTALL_NO_ROOM;
		if (!write_code(earlier->hop, jump))
			return INSTALL_PROTECTED;
		*patch = *earlier;
		earlier->hop = NULL;
		return INSTALL_OK;
	}
	if (memcmp(at, entry->bytes, ARCH_JUMP_BYTES))
		return INSTALL_DIFFERS;
	if (nr_free < ARCH_JUMP_BYTES ?
		    !jump_by_island(patch->bytes, at, nr_free, gate) :
		    !arch_make_jump(patch->bytes, at, gate))
		return INSTALL_BUSY;
	if (!write_code(at, patch->bytes))
		return INSTALL_PROTECTED;
	patch->hop = gate;
	return INSTALL_OK;
}

/* A jump that spans two cache lines stays, unless the thread is alone. */
static void unhook(struct installation *old, bool alone)
{
	const struct image_entry *entries = image_items(old->image, entries);

	for (uint32_t i = 0; i < old->image->entries.nr; i++) {
		uint8_t *at = (uint8_t *)old->bias + entries[i].address;

		if (is_in_place(&old->patches[i], at) &&
		    (alone || (uintptr_t)at % CACHE_LINE <=
				      CACHE_LINE - ARCH_JUMP_BYTES) &&
		    write_code(at, entries[i].bytes))
			old->patches[i].hop = NULL;
	}
}

/* An object that is loaded again in the same place gets the same installation. */
static enum install_fault install(const struct visit *visit, uint32_t object,
				  const struct copy_image *image,
				  uintptr_t bias)
{
	enum install_fault fault = INSTALL_OK;
	struct installation *own = NULL;
	bool is_new;

	for_each_installation(it)
		if (it->generation == visit->generation &&
		    it->object == object && it->bias == bias)
			own = it;
	is_new = !own;
	if (is_new) {
		if (arch_has_shadow_stack())
			return INSTALL_SHADOW_STACK;
		if (!ranges_match(image, bias, image->nr_identifying,
				  image->ranges.nr))
			return INSTALL_DIFFERS;
		if (!copies->costs.known)
			copy_costs_measure(&copies->costs);
		fault = load(image, bias, &own);
		if (fault)
			return fault;
		own->generation = visit->generation;
		own->object = object;
		__atomic_store_n(&installations, own, __ATOMIC_RELEASE);
		__atomic_add_fetch(&copies->installs[object], 1,
				   __ATOMIC_RELAXED);
	}
	if (last_installed[object] != own) {
		last_installed[object] = own;
		copier_new_epoch();
	}
	/* A jump that was made and is gone tells of an object that was loaded again. */
	for (uint32_t i = 0; i < image->entries.nr; i++) {
		bool unused = visit->fresh && (is_new || own->patches[i].hop);

		fault = hook(own, i, visit->alone || unused) ?: fault;
	}
	return fault;
}

/* The loader unmaps nothing during this. */
static int visit_object(struct dl_phdr_info *object, size_t size, void *data)
{
	const struct visit *visit = data;

	for (uint32_t i = 0; i < visit->nr_images; i++) {
		const struct copy_image *image =
			(const void *)copies->image_bytes + visit->images[i];
		enum install_fault fault =
			is_for(image, object) ?
				install(visit, i, image, object->dlpi_addr) :
				INSTALL_OK;

		if (fault)
			copies->faults[i] = fault;
	}
	for_each_installation(it)
		if (it->generation != visit->generation &&
		    it->bias == object->dlpi_addr && is_for(it->image, object))
			unhook(it, visit->alone);
	return 0;
}

void install_all(uint32_t generation, bool fresh)
{
	struct visit visit = {
		generation,
		generation == LAST_GENERATION ? 0 : copies->nr_images,
		.alone = &__libc_single_threaded && __libc_single_threaded,
		.fresh = fresh,
	};

	memcpy(visit.images, copies->images, sizeof(visit.images));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (wanted_generation() != generation)
		return;
	installed_generation = generation;
	libc_iterate_objects(visit_object, &visit);
}
