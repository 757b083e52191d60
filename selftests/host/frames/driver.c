// SPDX-License-Identifier: GPL-2.0-only
/*
 * Names the addresses on standard input. The arguments are the files of -k.
 *
 *	running OBJECT BUILD_ID		pretends that this kernel or module runs
 *	at OBJECT SYMBOL+OFFSET/SIZE	an address in the kernel
 *	returns OBJECT SYMBOL+OFFSET/SIZE
 *	program PATH BUILD_ID OFFSET
 *
 * Each address gives a line of JSON, with a list of its frames. The linker's --wrap
 * sends the tool's questions about the running kernel here.
 */

#include <json-c/json.h>

#include "collect/namer.h"

#define WORD "%4095s"

static json_object *running;

char *__wrap_build_id_of_live(const char *object);
bool __wrap_live_module_is_loaded(const char *name);

char *__wrap_build_id_of_live(const char *object)
{
	return xstrdup(json_object_get_string(
		json_object_object_get(running, object)));
}

bool __wrap_live_module_is_loaded(const char *name)
{
	return json_object_object_get(running, name);
}

static void print_and_free(struct profile_frames *frames)
{
	for (u32 i = 0; i < frames->nr; i++) {
		struct profile_frame *frame = &frames->items[i];

		printf("%s[\"%s\", \"%s\", \"%s\", %u, %s]", i ? ", " : "[",
		       frame->function, frame->object ?: "", frame->file ?: "",
		       frame->line, frame->inlined ? "true" : "false");
		free(frame->function);
		free(frame->object);
		free(frame->file);
	}
	puts("]");
	free(frames->items);
}

static void answer(struct frame_namer *namer, const char *line)
{
	char verb[4096], object[4096], word[4096];
	struct plan_function fn = { .object = object, .build_id = word };
	struct profile_frames frames = {};
	u64 offset, size;

	if (sscanf(line, "running " WORD WORD, object, word) == 2) {
		json_object_object_add(running, object,
				       json_object_new_string(word));
		return;
	}
	if (sscanf(line, "program " WORD WORD "%llx", object, word, &offset) ==
	    3)
		frame_namer_program(namer, &fn, offset, &frames);
	else if (sscanf(line, WORD WORD " %4095[^+]+%llx/%llx", verb, object,
			word, &offset, &size) == 5)
		frame_namer_kernel(namer, object, word, offset, size,
				   !strcmp(verb, "returns"), &frames);
	print_and_free(&frames);
}

int main(int argc, char **argv)
{
	struct frame_namer *namer =
		frame_namer_create((const char *const *)argv + 1, argc - 1);
	__autofree char *line = NULL;
	size_t size;

	running = json_object_new_object();
	while (getline(&line, &size, stdin) > 0)
		answer(namer, line);
	frame_namer_destroy(namer);
	json_object_put(running);
	return 0;
}
