// SPDX-License-Identifier: GPL-2.0-only
/*
 * The Makefile preprocesses this before it compiles the planner, so that a
 * missing or old Zydis gives one message and not a page of type errors.
 */

#ifdef __CHECKER__ /* sparse has no __has_include */
#include <Zydis/Zydis.h>
#elif __has_include(<Zydis/Zydis.h>)
#include <Zydis/Zydis.h>
#endif

/* This came with version 4. ZYDIS_VERSION has a cast, which #if cannot read. */
#ifndef ZYDIS_MAX_OPERAND_COUNT_VISIBLE
#error "the planner needs Zydis 4 or later: install it, or build with PLANNER=n"
#endif
