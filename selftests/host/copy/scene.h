/* SPDX-License-Identifier: GPL-2.0-only */
/* A program of scenes runs the one that its first argument names. */
#ifndef SCENE_H
#define SCENE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define __apart __attribute__((__noinline__))
#else
#define __apart __attribute__((__noipa__))
#endif

struct scene {
	const char *name;
	void (*run)(void);
};

/* clang-format off */
#define SCENE(name) { #name, name }
/* clang-format on */

static volatile long sink;
static char **arguments;

static int run_scene(const struct scene *scene, char **argv)
{
	arguments = argv;
	setvbuf(stdout, NULL, _IOLBF, 0);
	while (strcmp(scene->name, argv[1]))
		scene++;
	scene->run();
	return 0;
}

#endif
