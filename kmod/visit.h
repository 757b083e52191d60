/* SPDX-License-Identifier: GPL-2.0-only */
/* Every hit but the usual ones, which probe.c has. */
#ifndef _LT_VISIT_H
#define _LT_VISIT_H

#include "call.h"

static __always_inline unsigned long lt_site_frame(const struct lt_site *site,
						   struct pt_regs *regs)
{
	return lt_arch_register(regs, site->frame_register) +
	       site->frame_offset;
}

bool lt_visit(const struct lt_site *site, struct pt_regs *regs);
void lt_visit_return(struct lt_function *fn, unsigned long frame,
		     struct pt_regs *regs, u64 now);

#endif
