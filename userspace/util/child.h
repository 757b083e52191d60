/* SPDX-License-Identifier: GPL-2.0-only */
/* The command that the tool runs, and its own threads. */
#ifndef LT_CHILD_H
#define LT_CHILD_H

#include <pthread.h>
#include <sys/types.h>

#include "util/util.h"

/* With a command to run, as in timeout(1). */
#define EXIT_TOOL_FAILED 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* All zero stands for no command. */
struct child {
	pid_t pid;
	bool running;
	int status; /* as a shell gives it: 128 + N after signal N */
	int signal; /* that killed it, or 0 */
};

/*
 * Runs @argv in the tool's environment, and holds signals. On failure the
 * child's status is 125, 126 or 127, as in timeout(1). The child waits for
 * @before_exec, which may be NULL.
 */
int child_start(struct child *child, char *const argv[],
		void (*before_exec)(void *context, pid_t pid), void *context);

/*
 * Sleeps until a child ends, a held signal comes or @timeout_ns have passed.
 * Returns the signal, which the child has had too, or 0.
 */
int child_poll(struct child *child, u64 timeout_ns);

/* Waits for the child, however long it takes, and returns its status. */
int child_wait(struct child *child);

/* Signals stay with the first thread. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context);

u64 monotonic_ns(void);

/* The words of a command as one line, for people to read. */
char *command_line(char *const argv[]);

#endif
