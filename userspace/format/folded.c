// SPDX-License-Identifier: GPL-2.0-only
/* Folded stacks, for flame graph tools: "main;parse;read 1234", in ns. */

#include "format/frames.h"

/* The format has no quoting, so what would be syntax is replaced. */
static char *folded_label(const struct frame *frame)
{
	char *label = frame_label(frame);
	char *space = strrchr(label, ' ');

	for (char *p = label; (p = strchr(p, ';'));)
		*p = ',';
	/* A number at the end would be read as a second count. */
	if (space && space[1] != '.' &&
	    !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	return label;
}

int format_folded(const struct profile *profile,
		  const struct format_options *options, FILE *out)
{
	char *stack[PROFILE_MAX_DEPTH];
	u32 nr, depth = 0;
	__autofree struct frame *frames =
		frames_with_stacks(profile, options, &nr);

	for (u32 i = 0; i < nr; i++) {
		while (depth >= frames[i].depth)
			free(stack[--depth]);
		stack[depth++] = folded_label(&frames[i]);
		if (!frames[i].self_ns)
			continue;
		for (u32 level = 0; level < depth; level++)
			fprintf(out, "%s%s", level ? ";" : "", stack[level]);
		fprintf(out, " %llu\n", frames[i].self_ns);
	}
	while (depth)
		free(stack[--depth]);
	return 0;
}
