/* SPDX-License-Identifier: GPL-2.0-only */
/* Functions that the compilers have built in, and sparse has not. */
void *__builtin_dwarf_cfa(void);
unsigned long long __builtin_ia32_rdtsc(void);
