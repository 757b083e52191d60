// SPDX-License-Identifier: GPL-2.0-only
/* A tool that is linked without ruler.c does not calibrate uprobes. */

#include "session/ruler.h"

__attribute__((weak)) void ruler_write_plan(FILE *out)
{
}

__attribute__((weak)) void ruler_run(void)
{
}
