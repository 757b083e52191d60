// SPDX-License-Identifier: GPL-2.0-only
/* The running kernel's image, read from /proc/kcore as it is asked for. */

#include <fcntl.h>
#include <unistd.h>

#include "object/image.h"

#define KCORE "/proc/kcore"
#define CHUNK_BYTES 4096

struct kcore {
	int fd;
	u64 address;
	u64 size;
	u64 file_offset;
	u8 *bytes; /* takes memory only where it was read */
	bool *chunk_is_read;
};

/* libelf would try to read the whole file, which is terabytes long. */
static bool find_segment(struct kcore *kcore)
{
	Elf64_Ehdr ehdr;
	Elf64_Phdr phdr;
	u64 offset;

	if (pread(kcore->fd, &ehdr, sizeof(ehdr), 0) != sizeof(ehdr))
		return false;
	for (size_t i = 0; i < ehdr.e_phnum; i++) {
		if (pread(kcore->fd, &phdr, sizeof(phdr),
			  ehdr.e_phoff + i * sizeof(phdr)) != sizeof(phdr))
			return false;
		offset = kcore->address - phdr.p_vaddr;
		if (phdr.p_type != PT_LOAD || offset >= phdr.p_filesz)
			continue;
		kcore->file_offset = phdr.p_offset + offset;
		kcore->size = min(kcore->size, phdr.p_filesz - offset);
		return true;
	}
	return false;
}

struct kcore *kcore_open(u64 address, u64 size)
{
	struct kcore *kcore = xcalloc(1, sizeof(*kcore));

	kcore->address = address;
	kcore->size = size;
	kcore->fd = open(KCORE, O_RDONLY | O_CLOEXEC);
	if (kcore->fd < 0) {
		fail(KCORE ": %m");
	} else if (!find_segment(kcore)) {
		fail(KCORE " does not hold the kernel's text");
	} else {
		kcore->bytes = xcalloc(kcore->size, 1);
		kcore->chunk_is_read =
			xcalloc(kcore->size / CHUNK_BYTES + 1, sizeof(bool));
		return kcore;
	}
	kcore_close(kcore);
	return NULL;
}

void kcore_close(struct kcore *kcore)
{
	if (!kcore)
		return;
	if (kcore->fd >= 0)
		close(kcore->fd);
	free(kcore->chunk_is_read);
	free(kcore->bytes);
	free(kcore);
}

static bool read_chunk(struct kcore *kcore, u64 chunk)
{
	u64 offset = chunk * CHUNK_BYTES;
	ssize_t len = min((u64)CHUNK_BYTES, kcore->size - offset);

	if (!kcore->chunk_is_read[chunk])
		kcore->chunk_is_read[chunk] =
			pread(kcore->fd, kcore->bytes + offset, len,
			      kcore->file_offset + offset) == len;
	return kcore->chunk_is_read[chunk];
}

const u8 *kcore_bytes(struct kcore *kcore, u64 address, size_t size)
{
	u64 offset = address - kcore->address;

	if (offset >= kcore->size || size > kcore->size - offset)
		return NULL;
	for (u64 chunk = offset / CHUNK_BYTES;
	     chunk * CHUNK_BYTES < offset + size; chunk++)
		if (!read_chunk(kcore, chunk))
			return NULL;
	return kcore->bytes + offset;
}
