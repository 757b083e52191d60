/* SPDX-License-Identifier: GPL-2.0-only */
/* The code on this machine that a plan's functions stand for. */
#ifndef LT_OBJECTS_H
#define LT_OBJECTS_H

#include <libelf.h>
#include <sys/types.h>

#include "plan/plan.h"

/* Fails unless the kernel or module runs in the build that was planned. */
int objects_check_kernel(const struct plan_function *function);

/* Opens the planned build of a program, as @pid sees it unless that is 0. */
int objects_open_program(const struct plan_function *function, pid_t pid);

/* For elf_end(); NULL on failure. */
Elf *objects_read_elf(int fd);

/* Fails if a live patch has replaced the function. */
int objects_check_patches(const struct plan_function *fn);

#endif
