// SPDX-License-Identifier: MIT
/* Functions of the runtimes that the library must hear of, and passes on. */

/* It would rename the jumps that are defined here. */
#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "copier.h"

typedef void jump_fn(struct __jmp_buf_tag *env, int value);

static struct {
	jump_fn *jump;
	jump_fn *checked_jump;
	void *(*begin_catch)(void *exception);
	int (*dlclose)(void *handle);
	void (*exit)(int status);
	int (*sigaltstack)(const stack_t *stack, stack_t *old);
} next;

/*
 * At the start, because dlsym() is not for signal handlers, and clears the
 * message that the program may be about to fetch with dlerror().
 */
void interpose_init(void)
{
	/* A look-up that fails calls malloc(). */
	if (__cxa_end_catch)
		next.begin_catch = dlsym(RTLD_NEXT, "__cxa_begin_catch");
	/* In glibc, longjmp() and _longjmp() are other names for this. */
	next.jump = dlsym(RTLD_NEXT, "siglongjmp");
	next.checked_jump = dlsym(RTLD_NEXT, "__longjmp_chk");
	next.dlclose = dlsym(RTLD_NEXT, "dlclose");
	next.exit = dlsym(RTLD_NEXT, "_exit");
	next.sigaltstack = dlsym(RTLD_NEXT, "sigaltstack");
}

static bool has_calls(void)
{
	return self.top && thread_ready();
}

static __attribute__((__noreturn__)) void
jump(jump_fn *const *how, struct __jmp_buf_tag *env, int value)
{
	if (!*how)
		interpose_init();
	if (has_calls())
		unwind_for_jump(arch_jump_sp(env));
	(*how)(env, value);
	abort();
}

__export void longjmp(jmp_buf env, int value)
{
	jump(&next.jump, env, value);
}

__export void _longjmp(jmp_buf env, int value)
{
	jump(&next.jump, env, value);
}

__export void siglongjmp(sigjmp_buf env, int value)
{
	jump(&next.jump, env, value);
}

void __longjmp_chk(struct __jmp_buf_tag *env, int value)
{
	jump(&next.checked_jump, env, value);
}

/* A C program's C++ plugin has a runtime that only the plugin can see. */
static void *local_begin_catch(const void *caller)
{
	void *begin_catch;
	void *handle;
	Dl_info info;

	if (!dladdr(caller, &info))
		return NULL;
	handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (!handle)
		return NULL;
	begin_catch = dlsym(handle, "__cxa_begin_catch");
	/* The plugin is linked with us: look beside a function that we lack. */
	if (begin_catch == (void *)__cxa_begin_catch) {
		caller = dlsym(handle, "__cxa_end_catch");
		begin_catch = caller ? local_begin_catch(caller) : NULL;
	}
	next.dlclose(handle);
	return begin_catch;
}

static void *find_begin_catch(const void *caller)
{
	void *begin_catch;
	struct saved_state saved;

	hooks_disable(&saved);
	interpose_init();
	begin_catch = dlsym(RTLD_NEXT, "__cxa_begin_catch");
	if (begin_catch)
		__atomic_store_n(&next.begin_catch, begin_catch,
				 __ATOMIC_RELAXED);
	else
		begin_catch = local_begin_catch(caller);
	hooks_enable(&saved);
	return begin_catch;
}

void *__cxa_begin_catch(void *exception)
{
	void *(*begin_catch)(void *exception);

	begin_catch = __atomic_load_n(&next.begin_catch, __ATOMIC_RELAXED);
	if (has_calls())
		unwind_for_catch(caller_sp(), caller_pc());
	if (!begin_catch)
		begin_catch = find_begin_catch((const void *)caller_pc());
	return begin_catch(exception);
}

/* What is loaded next may get the same addresses. */
__export int dlclose(void *handle)
{
	struct saved_state saved;
	int result;

	if (!next.dlclose)
		interpose_init();
	result = next.dlclose(handle);
	hooks_disable(&saved);
	pthread_mutex_lock(&process.lock);
	if (process.record)
		process_new_epoch();
	pthread_mutex_unlock(&process.lock);
	hooks_enable(&saved);
	return result;
}

/* The thread's next stamp tells the tool, which must know the frames there apart. */
__export int sigaltstack(const stack_t *stack, stack_t *old)
{
	int result;

	if (!next.sigaltstack)
		interpose_init();
	result = next.sigaltstack(stack, old);
	if (stack)
		writer.epoch = NO_EPOCH;
	return result;
}

__export void _exit(int status)
{
	if (!next.exit)
		interpose_init();
	process_end();
	next.exit(status);
	abort();
}

__export void _Exit(int status)
{
	_exit(status);
}
