// SPDX-License-Identifier: GPL-2.0-only

#include "cli/cli.h"

const struct cli_command why_command = { .name = "why" };
