/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding a hit's record in the running task's chain of calls. */
#ifndef _LT_CHAIN_H
#define _LT_CHAIN_H

#include "call.h"

struct lt_call *lt_chain_find(const struct lt_function *fn, unsigned long frame,
			      u64 now);
struct lt_call *lt_chain_newest(const struct lt_function *fn);
struct lt_call *lt_chain_follow_trampoline(const struct lt_function *fn,
					   unsigned long frame);
unsigned long lt_chain_body_frame(const struct lt_function *fn,
				  unsigned long entry_frame);
void lt_chain_end_above(struct lt_call *call, u64 now);
void lt_chain_unwind_user(unsigned long frame);
void lt_chain_unwind_all(bool user_only);
void lt_chain_withhold_user(void);

#endif
