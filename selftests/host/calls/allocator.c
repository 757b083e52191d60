// SPDX-License-Identifier: GPL-2.0-only
/* Instrumented functions in the place of some that the library calls. */
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}

size_t strlen(const char *text)
{
	const volatile char *end = text;

	while (*end)
		end++;
	return end - text;
}

pid_t getpid(void)
{
	return syscall(SYS_getpid);
}

int main(void)
{
	return !malloc(1);
}
