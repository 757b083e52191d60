// SPDX-License-Identifier: GPL-2.0-only
/* Gives clang's code ftrace sites. It calls __fentry__, but cannot list those calls. */

#include "targets.c"

#ifdef __CET__
#define ENDBR_BYTES "4"
#else
#define ENDBR_BYTES "0"
#endif

#define SITE(address)                                                     \
	asm(".pushsection __mcount_loc, \"a\"; .balign 8; .quad " address \
	    "; .popsection")
#define GLOBAL_SITE(name) SITE(#name " + " ENDBR_BYTES)

SITE("fix_clone");
GLOBAL_SITE(fix_branches);
GLOBAL_SITE(fix_cold);
GLOBAL_SITE(fix_host_once);
GLOBAL_SITE(fix_host_twice);
GLOBAL_SITE(fix_interrupted);
GLOBAL_SITE(fix_loop);
GLOBAL_SITE(fix_migrate);
GLOBAL_SITE(fix_part);
GLOBAL_SITE(fix_part_host);
GLOBAL_SITE(fix_recurse);
GLOBAL_SITE(fix_sleep);
GLOBAL_SITE(fix_spin);
GLOBAL_SITE(fix_tail);
