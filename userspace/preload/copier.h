/* SPDX-License-Identifier: MIT */
/*
 * What the library's files for the copy engine share.
 *
 * A stamp may come between any two instructions of the program, in a signal handler or
 * with any lock held. So writer.c uses no vector register and nothing of libc, and all
 * else runs through arch_call_saving_all(), with signals blocked and stamps ignored.
 */
#ifndef LT_PRELOAD_COPIER_H
#define LT_PRELOAD_COPIER_H

#include <link.h>

#include "copies.h"
#include "library.h"

/* Older releases of glibc lack these. The second came with _dl_find_object(). */
extern char __libc_single_threaded __attribute__((__weak__));
extern const unsigned int __rseq_size __attribute__((__weak__));

#pragma GCC visibility push(hidden)

/* The routines in assembly need these as plain numbers. */
#define WRITER_EPOCH 0
#define WRITER_RING 8

struct writer {
	/* While this equals the copier's, stamps may use the ring. */
	uint64_t epoch;
	struct ring *ring; /* NULL if none was free */
	uint64_t birth; /* of the process for which it was taken */
	uint64_t random;
	bool busy;
	bool has_news; /* the tool has yet to be told of the objects */
};

/* The kernel zeroes this in a child, however the child was made. */
struct copier {
	uint64_t epoch; /* changes at fork, and with each object that is installed */
	uint64_t birth;
	pid_t pid; /* of the task that gave it the birth */
	pthread_mutex_t lock; /* for installing */
} __attribute__((__aligned__(PAGE_BYTES)));

struct patch {
	uint8_t *hop; /* a gate that it leads to; NULL unless it is in place */
	uint8_t bytes[ARCH_JUMP_BYTES];
};

/* An image in this process. It stays for good, since a call may still be in it. */
struct installation {
	struct installation *next;
	const struct copy_image *image;
	uint8_t *code;
	uintptr_t bias;
	uint32_t generation, object;
	struct patch patches[]; /* one for each entry */
};

extern __thread struct writer writer
	__attribute__((__tls_model__("initial-exec")));
extern struct copier copier;
extern struct copies *copies; /* NULL unless the tool has started this process */
extern struct installation *installations; /* the newest first */
extern struct installation *last_installed[MAX_OBJECTS];
extern uint32_t installed_generation;

#define for_each_installation(it)                                       \
	for (struct installation *it =                                  \
		     __atomic_load_n(&installations, __ATOMIC_ACQUIRE); \
	     it; it = it->next)

/* No images are left once the tool has gone. */
#define LAST_GENERATION (UINT32_MAX - 1)

static inline uint32_t wanted_generation(void)
{
	return holder_has_died(&copies->reader) ?
		       LAST_GENERATION :
		       __atomic_load_n(&copies->generation, __ATOMIC_ACQUIRE);
}

static inline const struct installation *installation_at(uintptr_t address)
{
	for_each_installation(it)
		if (address - (uintptr_t)it->code < it->image->code.nr)
			return it;
	return NULL;
}

/* copier.c */
void copier_start(void);
void copier_catch_up(void);
void copier_new_epoch(void);
__export void __gmon_start__(void);

/* install.c: needs the lock. With @fresh, no new object's code has run yet. */
void install_all(uint32_t generation, bool fresh);

/* copy-costs.c */
void copy_costs_measure(struct copy_costs *costs);

/* unwinders.c */
void unwinders_init(void);
int libc_iterate_objects(int (*visit)(struct dl_phdr_info *, size_t, void *),
			 void *data);

/* writer.c: in between, signals are blocked and stamps ignored. */
uint64_t writer_suspend(void);
void writer_resume(uint64_t mask);

/* writer.c, which the routines call. The first two return whether to go on. */
bool writer_prepare(void);
bool writer_sample(uint64_t index);
void writer_log_full(const uint64_t *registers, uint32_t point, uintptr_t pc);
void writer_log_exit(void);

/* preload-routines.h */
extern void (*const arch_routines[NR_ROUTINES])(void);
extern const enum arch_routine arch_calibration_hits[];
void arch_calibration_code(void);
void arch_call_saving_all(void (*function)(void));

#pragma GCC visibility pop

#endif
