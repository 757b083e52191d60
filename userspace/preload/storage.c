// SPDX-License-Identifier: MIT
/* Where the buffer is: in the tool's memory file, or in memory to be saved. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "copies.h"
#include "library.h"

#define DEFAULT_OUTPUT "linetimes.%p.calls"

/* Absolute, since the program may change directory. Empty under the tool. */
static char output[PATH_MAX];
static pid_t first_pid;

static void complain(const char *object, const char *cause, const char *remedy)
{
	char text[512];
	int len = snprintf(text, sizeof(text),
			   "liblinetimes: %.40s: %.200s: %.100s; %s\n",
			   program_invocation_short_name, object, cause,
			   remedy);

	if (write(STDERR_FILENO, text, len) < 0)
		return;
}

/* Both kinds of shared memory start with a magic of 8 bytes and a version. */
static void *map_shared(const char *path, uint64_t inode, const char *magic,
			uint32_t version, size_t least_bytes)
{
	struct buffer *buffer;
	struct stat st;
	int fd;

	if (stat(path, &st))
		return NULL;
	errno = ESTALE;
	if (!S_ISREG(st.st_mode) || st.st_ino != inode ||
	    st.st_size < (off_t)least_bytes)
		return NULL;
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	buffer = mmap(NULL, st.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		      0);
	close(fd);
	if (buffer == MAP_FAILED)
		return NULL;
	if (memcmp(buffer->magic, magic, sizeof(buffer->magic)) ||
	    buffer->version != version) {
		munmap(buffer, st.st_size);
		errno = EPROTO;
		return NULL;
	}
	/* A core dump would read every page of it into being. */
	madvise(buffer, st.st_size, MADV_DONTDUMP);
	return buffer;
}

void *storage_map(const char *value, const char *magic, uint32_t version,
		  size_t least_bytes)
{
	char *path;
	uint64_t inode = strtoull(value, &path, 10);
	void *memory;

	path += *path == ':';
	memory = map_shared(path, inode, magic, version, least_bytes);
	/* A program that starts after the tool has gone has nobody to tell. */
	if (!memory && errno != ENOENT && errno != ESTALE)
		complain(
			path, strerror(errno),
			"this process is not measured; run linetimes as its user");
	return memory;
}

static uint32_t limit_from(const char *variable, uint32_t fallback)
{
	const char *text = getenv(variable);
	unsigned long value;
	char *end;

	if (!text || !*text)
		return fallback;
	value = strtoul(text, &end, 10);
	if (!end[strspn(end, " \t\r\n")] && value && value <= BUFFER_MAX_LIMIT)
		return value;
	complain(variable, "not a number from 1 to 10000000",
		 "using the default");
	return fallback;
}

static bool set_output(void)
{
	const char *name = getenv("LINETIMES_OUTPUT");
	size_t len = 0;

	if (!name || !*name)
		name = DEFAULT_OUTPUT;
	if (*name != '/' && getcwd(output, sizeof(output) - 1)) {
		len = strlen(output);
		output[len++] = '/';
	}
	if (len + strlen(name) >= sizeof(output)) {
		complain("LINETIMES_OUTPUT", strerror(ENAMETOOLONG),
			 "nothing is measured");
		return false;
	}
	strcpy(output + len, name);
	first_pid = getpid();
	return true;
}

static struct buffer *open_private(void)
{
	uint32_t paths =
		limit_from("LINETIMES_MAX_PATHS", BUFFER_DEFAULT_PATHS);
	const char *wants_trace = getenv("LINETIMES_TRACE");
	struct buffer *buffer;
	uint32_t trace = 0;

	if (wants_trace && *wants_trace && *wants_trace != '0')
		trace = limit_from("LINETIMES_MAX_TRACE", BUFFER_DEFAULT_TRACE);
	if (!set_output())
		return NULL;
	buffer = mmap(NULL, buffer_size(paths, trace), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (buffer == MAP_FAILED) {
		complain("memory for the call tree", strerror(errno),
			 "lower LINETIMES_MAX_PATHS");
		return NULL;
	}
	buffer_init(buffer, paths, trace);
	return buffer;
}

struct buffer *storage_open(void)
{
	const char *shared = getenv(BUFFER_VARIABLE);

	/* A set-user-ID program must not write where its caller says. */
	if (getauxval(AT_SECURE)) {
		complain("set-user-ID", "nothing is measured",
			 "run a copy without that privilege");
		return NULL;
	}
	if (shared)
		return storage_map(shared, BUFFER_MAGIC, BUFFER_VERSION,
				   sizeof(struct buffer));
	/* The library is there for the copy engine, and nobody has asked for a file. */
	return getenv(COPIES_VARIABLE) ? NULL : open_private();
}

/* Without %p in the name, a child adds its PID, to spare its parent's file. */
static void output_name(char *name, size_t size)
{
	const char *mark = strstr(output, "%p");
	pid_t pid = getpid();

	if (mark)
		snprintf(name, size, "%.*s%d%s", (int)(mark - output), output,
			 pid, mark + 2);
	else if (pid != first_pid)
		snprintf(name, size, "%s.%d", output, pid);
	else
		snprintf(name, size, "%s", output);
}

static bool write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t len = write(fd, (const char *)data + done, size - done);

		if (len <= 0)
			return false;
		done += len;
	}
	return true;
}

/* Other threads may still be linking new records into what has been written. */
static bool write_buffer(int fd)
{
	struct buffer header = *settings.buffer;
	uint64_t done = sizeof(header), used;

	header.end = buffer_now(header.clock);
	if (!write_all(fd, &header, sizeof(header)))
		return false;
	while ((used = __atomic_load_n(&settings.buffer->used,
				       __ATOMIC_ACQUIRE)) > done) {
		if (!write_all(fd, buffer_at(done), used - done))
			return false;
		done = used;
	}
	return true;
}

static bool save(const char *name)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	bool written;

	if (fd < 0)
		return false;
	/* After a fork, the rest of the list is for the parent to save. */
	process.record->next = 0;
	written = write_buffer(fd);
	return !close(fd) && written;
}

/* A process that called no hook, such as a shell on the way, saves nothing. */
void storage_close(void)
{
	static char name[PATH_MAX + 16];

	if (!*output || !process.record->threads)
		return;
	output_name(name, sizeof(name));
	if (!save(name))
		complain(name, strerror(errno),
			 "set LINETIMES_OUTPUT to a file that can be written");
}
