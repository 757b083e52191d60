/* SPDX-License-Identifier: MIT */
/*
 * The copy engine's memory: one sealed file that the tool and all the processes of its
 * command map. The tool publishes images of instrumented code in it, which each process
 * installs. Each thread logs its hits in a ring, so whatever kills it loses nothing.
 */
#ifndef LT_PRELOAD_COPIES_H
#define LT_PRELOAD_COPIES_H

#include <linux/futex.h>
#include <pthread.h>

#include "buffer.h"

#define COPIES_MAGIC "\177ltcopy"
#define COPIES_VERSION 1
#define COPIES_VARIABLE "LINETIMES_COPIES" /* as BUFFER_VARIABLE */

#define MAX_OBJECTS 16
#define NR_COUNTDOWNS 16
#define NR_RINGS 1024
#define IMAGE_BYTES (128 << 20) /* of all that are ever published */

/* The routines in assembly need these as plain numbers. */
#define RING_BYTES 0x80000
#define RING_HEAD 0
#define RING_LIMIT 8
#define RING_COUNTDOWNS 64
#define RING_SLOTS 4096
#define SLOT_BYTES 16
#define SLOT_WORD 1
#define FRAME_SHIFT 17

/*
 * The low bits of @what are the slot's kind, or a point of the tool's. RING_BYTES is the
 * next bit, which is set in every other lap and so tells that the slot has been written.
 * The rest is a frame, which is a multiple of 8.
 */
struct slot {
	uint64_t data;
	uint64_t what;
};

/* A hit has the time for data. It may follow words, which belong to it. */
enum slot_kind {
	SLOT_NOTHING,
	SLOT_WASTE = SLOT_WORD + 1, /* ticks that the library has taken */
	SLOT_OBJECT, /* after its bias and the address of its copies: its number */
	SLOT_SIGNAL_STACK, /* after its address: its size */
	SLOT_GAP, /* hits have been dropped */
	SLOT_EXIT, /* the time */
	FIRST_POINT,
};

/* The words of a full hit. Each read then has its address, its size and its bytes. */
enum {
	WORD_TOP = 16, /* after the registers: the word at the stack pointer */
	FULL_WORDS,
};

/* The calls that were not sampled are @granted less @left, unless that is negative. */
struct countdown {
	int64_t left;
	int64_t granted;
};

enum ring_state {
	RING_FREE,
	RING_TAKEN,
	RING_LIVE,
};

/*
 * A thread and its signal handlers write at @head, and the tool reads at @tail. A stamp
 * calls the library once @head has reached @limit, which it or the tool may set to 0.
 */
struct ring {
	uint64_t head;
	uint64_t limit;
	struct countdown countdowns[NR_COUNTDOWNS] __buffer_record;

	uint64_t tail __buffer_record;
	uint32_t waits; /* for the tool to move the tail */
	uint32_t stalled; /* it has given that up, and drops hits */
	uint32_t state; /* enum ring_state */
	int32_t pid, tid;
	char comm[16];
	/* Robust, so the kernel marks it when the thread ends. */
	pthread_mutex_t owner;

	struct slot slots[RING_BYTES / SLOT_BYTES]
		__attribute__((__aligned__(RING_SLOTS)));
};

/* What a hit of each routine costs, before and after it reads the clock. */
struct copy_costs {
	int32_t before[NR_ROUTINES];
	int32_t after[NR_ROUTINES];
	int32_t noise; /* no shorter time can be told from none */
	uint32_t known;
};

enum install_fault {
	INSTALL_OK,
	INSTALL_DIFFERS,
	INSTALL_NO_ROOM,
	INSTALL_PROTECTED,
	INSTALL_BUSY,
	INSTALL_SHADOW_STACK,
	NR_INSTALL_FAULTS
};

/* The bytes that must be at an address of an object. */
struct image_range {
	uint64_t address;
	uint32_t offset, size;
};

struct image_entry {
	uint64_t address;
	uint32_t gate;
	uint8_t bytes[ARCH_JUMP_BYTES];
	uint8_t free_bytes, first_len; /* as in the tool's struct copy_body */
};

/* From @offset on, the code stands for the original at @address. */
struct image_mark {
	uint64_t address;
	uint32_t offset;
	uint32_t tail; /* by now the original would have left the stack */
};

#define MAX_CHAIN 9
#define NO_REGISTER 0xff

/* Memory that a full hit reads: each offset but the last leads to a pointer. */
struct image_chain {
	int64_t start; /* added to the register */
	int32_t offsets[MAX_CHAIN];
	uint32_t point;
	uint8_t reg, nr_offsets, size;
};

struct image_array {
	uint32_t offset, nr;
};

/* The copies for one executable or library. Its addresses are those of the file. */
struct copy_image {
	uint64_t address; /* at which the code would need no relocation */
	uint64_t low, high; /* of the object */
	uint32_t bytes;
	uint32_t unwind; /* the offset of .eh_frame_hdr in the code, or 0 */
	/* The first range has the program headers. These few tell the object. */
	uint32_t nr_identifying;
	uint32_t full_passages; /* they take ROUTINE_FULL */
	struct image_array code, relocations, ranges, entries, marks, chains;
};

struct copies {
	char magic[8];
	uint32_t version;
	/* Odd while the tool changes the images. */
	uint32_t generation;
	uint32_t nr_images;
	uint32_t images[MAX_OBJECTS]; /* offsets in the next array */
	uint32_t sample;
	uint32_t reading; /* if not, hits may overwrite each other */
	struct copy_costs costs;
	pthread_mutex_t reader; /* as a ring's owner */

	uint32_t sleeping __buffer_record; /* a futex: the tool waits for hits */
	uint32_t nr_rings; /* that have ever been taken */
	uint32_t lost_threads; /* that found none free */
	uint32_t processes; /* that have loaded the library */
	uint32_t installs[MAX_OBJECTS];
	uint32_t faults[MAX_OBJECTS]; /* the latest enum install_fault */

	uint8_t image_bytes[IMAGE_BYTES] __buffer_record;
	struct ring rings[NR_RINGS];
};

static inline bool holder_has_died(const pthread_mutex_t *mutex)
{
	return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_ACQUIRE) &
	       FUTEX_OWNER_DIED;
}

/* Makes @mutex anew, and holds it until the thread ends. */
static inline void hold_for_life(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &attributes);
	pthread_mutex_lock(mutex);
}

#define image_items(image, array) \
	((const void *)(image) + (image)->array.offset)

/* The mark that holds at @offset in the code of @image. Its address is 0 if none does. */
static inline struct image_mark image_mark_at(const struct copy_image *image,
					      uint64_t offset)
{
	const struct image_mark *marks = image_items(image, marks);
	uint32_t low = 0, high = image->marks.nr;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (marks[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low && offset < image->code.nr ? marks[low - 1] :
						(struct image_mark){};
}

#endif
