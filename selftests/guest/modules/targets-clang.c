// SPDX-License-Identifier: GPL-2.0-only
/* Kbuild wants a source of its own for each object. */

/* This is the name that ThinLTO gives to a static function it has promoted. */
static int fix_clone(int kind, int i) __asm__("fix_clone.llvm.123");

#include "targets.c"
