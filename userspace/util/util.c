// SPDX-License-Identifier: GPL-2.0-only

#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/util.h"

#define READ_BYTES 65536

static __thread char *last_error;

/* Not exit(): flushing a stream may allocate, or be what has just failed. */
void out_of_memory(void)
{
	warnx("out of memory");
	_exit(EXIT_FAILURE);
}

void require_address_space(size_t bytes)
{
	void *p = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		       0);

	if (p == MAP_FAILED)
		out_of_memory();
	munmap(p, bytes);
}

static void *checked(void *p)
{
	if (!p)
		out_of_memory();
	return p;
}

char *xvasprintf(const char *fmt, va_list args)
{
	char *text;

	return checked(vasprintf(&text, fmt, args) < 0 ? NULL : text);
}

int fail(const char *fmt, ...)
{
	char *previous = last_error;
	int saved_errno = errno;
	va_list args;

	va_start(args, fmt);
	last_error = xvasprintf(fmt, args);
	va_end(args);
	free(previous);
	errno = saved_errno;
	return -1;
}

const char *error_message(void)
{
	return last_error ?: "";
}

void *xcalloc(size_t n, size_t size)
{
	return checked(calloc(n ?: 1, size ?: 1));
}

void *xreallocarray(void *p, size_t n, size_t size)
{
	return checked(reallocarray(p, n ?: 1, size ?: 1));
}

char *xstrdup(const char *s)
{
	return s ? checked(strdup(s)) : NULL;
}

char *xstrndup(const char *s, size_t len)
{
	return checked(strndup(s, len));
}

char *xasprintf(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = xvasprintf(fmt, args);
	va_end(args);
	return text;
}

FILE *xopen_memstream(char **text, size_t *len)
{
	return checked(open_memstream(text, len));
}

/* The capacity is the next power of two, so it need not be stored. */
void *array_grow(void *array, size_t nr, size_t size)
{
	if (!(nr & (nr - 1)))
		array = xreallocarray(array, nr ? 2 * nr : 1, size);
	memset((char *)array + nr * size, 0, size);
	return array;
}

void free_indirect(void *p)
{
	free(*(void **)p);
}

static char *read_all(int fd, const char *name, size_t max_bytes, size_t *len)
{
	size_t used = 0, room = 0;
	char *text = NULL;
	ssize_t n;

	do {
		if (used == room) {
			room = 2 * room + READ_BYTES;
			text = xreallocarray(text, room + 1, 1);
		}
		n = read(fd, text + used, room - used);
		used += max(n, 0);
	} while (n > 0 && used <= max_bytes);
	if (n < 0)
		fail("%s: %m", name);
	else if (n)
		fail("%s: larger than the limit of %zu MiB", name,
		     max_bytes >> 20);
	if (n) {
		free(text);
		return NULL;
	}
	text[used] = '\0';
	if (len)
		*len = used;
	return text;
}

char *file_read(const char *path, size_t max_bytes, size_t *len)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *text;

	if (fd < 0) {
		fail("%s: %m", path);
		return NULL;
	}
	text = read_all(fd, path, max_bytes, len);
	close(fd);
	return text;
}

const char *input_name(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

char *input_read(const char *path, size_t max_bytes, size_t *len)
{
	if (strcmp(path, "-"))
		return file_read(path, max_bytes, len);
	return read_all(STDIN_FILENO, input_name(path), max_bytes, len);
}

bool same_inode(const char *a, const char *b)
{
	struct stat x, y;

	return !stat(a, &x) && !stat(b, &y) && x.st_dev == y.st_dev &&
	       x.st_ino == y.st_ino;
}

char *program_find(const char *name)
{
	__autofree char *dirs = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = dirs, *dir;

	if (strchr(name, '/'))
		return xstrdup(name);
	while ((dir = strsep(&rest, ":"))) {
		char *path = xasprintf("%s/%s", *dir ? dir : ".", name);

		if (!access(path, X_OK))
			return path;
		free(path);
	}
	return xasprintf("./%s", name);
}

char *trimmed_span(const char *start, const char *end)
{
	while (start < end && isspace((u8)*start))
		start++;
	while (start < end && isspace((u8)end[-1]))
		end--;
	return xstrndup(start, end - start);
}

char *trimmed(const char *text)
{
	return trimmed_span(text, strchr(text, '\0'));
}
