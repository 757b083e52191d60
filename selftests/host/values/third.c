// SPDX-License-Identifier: GPL-2.0-only
/* Another structure with the name of one in other.c. */
struct twofold {
	long padding;
	int value;
} namesake;
