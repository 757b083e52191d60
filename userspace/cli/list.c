// SPDX-License-Identifier: GPL-2.0-only

#include "cli/cli.h"

const struct cli_command list_command = { .name = "list" };
