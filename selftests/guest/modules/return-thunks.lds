/* SPDX-License-Identifier: GPL-2.0-only */
/* Without this list, the kernel leaves each jump to the return thunk as it is. */
SECTIONS {
	/DISCARD/ : { *(.return_sites) }
}
