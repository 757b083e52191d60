// SPDX-License-Identifier: GPL-2.0-only

#include <unistd.h>

#include "util/progress.h"
#include "util/signals.h"

static const int enders[] = { SIGINT, SIGTERM, SIGHUP };
static sigset_t held, original;
static bool holding;

static sighandler_t handler_of(int sig)
{
	struct sigaction action;

	sigaction(sig, NULL, &action);
	return action.sa_handler;
}

/* The module stops arming for a dying tool, and disarms when its file closes. */
static void abandon(int sig)
{
	progress_say_last("linetimes: interrupted; nothing was measured\n");
	raise(sig);
	/* The first process of a container cannot signal itself to death. */
	_exit(128 + sig);
}

void signals_abandon(void)
{
	const struct sigaction action = {
		.sa_handler = abandon,
		.sa_flags = SA_RESETHAND | SA_NODEFER,
	};

	for (size_t i = 0; i < ARRAY_SIZE(enders); i++)
		if (handler_of(enders[i]) != SIG_IGN)
			sigaction(enders[i], &action, NULL);
}

void signals_hold(void)
{
	if (holding)
		return;
	holding = true;
	sigemptyset(&held);
	sigaddset(&held, SIGINT);
	sigaddset(&held, SIGTERM);
	sigaddset(&held, SIGCHLD);
	/* A blocked signal is queued even if ignored, which would undo nohup. */
	if (handler_of(SIGHUP) != SIG_IGN)
		sigaddset(&held, SIGHUP);
	/* Were this inherited as ignored, the child's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &held, &original);
	for (size_t i = 0; i < ARRAY_SIZE(enders); i++)
		if (handler_of(enders[i]) == abandon)
			signal(enders[i], SIG_DFL);
}

int signals_wait(siginfo_t *info, u64 timeout_ns)
{
	struct timespec timeout = { timeout_ns / SECOND_NS,
				    timeout_ns % SECOND_NS };

	return sigtimedwait(&held, info, &timeout);
}

bool signals_pending(void)
{
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; holding && i < ARRAY_SIZE(enders); i++)
		if (sigismember(&pending, enders[i]))
			return true;
	return false;
}

void signals_unblock(void)
{
	sigprocmask(SIG_SETMASK, &original, NULL);
}

void signals_release(void)
{
	if (!holding)
		return;
	holding = false;
	while (signals_wait(NULL, 0) > 0)
		;
	signals_unblock();
}
