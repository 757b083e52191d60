// SPDX-License-Identifier: GPL-2.0-only

#include <fcntl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "util/child.h"
#include "util/signals.h"

static void become(char *const argv[], const int gate[2], int error_fd)
{
	int error;

	close(gate[1]);
	while (read(gate[0], &error, 1) < 0 && errno == EINTR)
		continue;
	signals_unblock();
	execvp(argv[0], argv);
	error = errno;
	_exit(write(error_fd, &error, sizeof(error)) < 0 ? EXIT_CANNOT_RUN : 0);
}

int child_start(struct child *child, char *const argv[],
		void (*before_exec)(void *context, pid_t pid), void *context)
{
	int errors[2], gate[2], error = 0;

	*child = (struct child){ .status = EXIT_TOOL_FAILED };
	signals_hold();
	if (pipe2(errors, O_CLOEXEC) || pipe2(gate, O_CLOEXEC))
		return fail("cannot run %s: %m", argv[0]);
	child->pid = fork();
	if (!child->pid)
		become(argv, gate, errors[1]);
	if (child->pid < 0)
		error = errno;
	else if (before_exec)
		before_exec(context, child->pid);
	close(gate[0]);
	close(gate[1]);
	close(errors[1]);
	if (read(errors[0], &error, sizeof(error)) > 0) {
		waitpid(child->pid, NULL, 0);
		child->status = error == ENOENT ? EXIT_NOT_FOUND :
						  EXIT_CANNOT_RUN;
	}
	close(errors[0]);
	child->running = !error;
	return error ? fail("cannot run %s: %s", argv[0], strerror(error)) : 0;
}

/* A subreaper also inherits the orphans of its command. */
static void reap(struct child *child)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid != child->pid || !child->running)
			continue;
		child->running = false;
		child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
		child->status = child->signal ? 128 + child->signal :
						WEXITSTATUS(status);
	}
}

int child_poll(struct child *child, u64 timeout_ns)
{
	siginfo_t info;
	int sig = signals_wait(&info, timeout_ns);

	reap(child);
	if (sig < 0 || sig == SIGCHLD)
		return 0;
	/* The terminal signals the whole group; kill(1) reaches only us. */
	if (child->running && info.si_code != SI_KERNEL)
		kill(child->pid, sig);
	return sig;
}

int child_wait(struct child *child)
{
	while (child->running)
		child_poll(child, 3600 * SECOND_NS);
	return child->status;
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err ? fail("cannot start a thread: %s", strerror(err)) : 0;
}

u64 monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

char *command_line(char *const argv[])
{
	char *line = xstrdup("");

	for (; *argv; argv++) {
		const char *quote = strpbrk(*argv, " \t\n;|&") ? "'" : "";
		__autofree char *head = line;

		line = xasprintf("%s%s%s%s%s", head, *head ? " " : "", quote,
				 *argv, quote);
	}
	return line;
}
