/* SPDX-License-Identifier: MIT */
/* The routines that stamps call. preload/writer.c includes this, once. */
#ifndef LT_PRELOAD_ROUTINES_H
#define LT_PRELOAD_ROUTINES_H

#define ARCH_STACK_REGISTER 7

static inline long arch_syscall(long number, long a, long b, long c, long d,
				long e, long f)
{
	register long r10 asm("r10") = d, r8 asm("r8") = e, r9 asm("r9") = f;

	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
		     : "rcx", "r11", "memory");
	return number;
}

/* Adds to a word in one step, as a signal handler sees it. Returns what it was. */
static inline uint64_t arch_take(uint64_t *word, uint64_t amount)
{
	asm volatile("xadd %0, %1" : "+r"(amount), "+m"(*word) : : "memory");
	return amount;
}

#define TEXT_OF(x) #x
#define SET(name) ".set " #name ", " EXPANDED(name) "\n"
#define EXPANDED(x) TEXT_OF(x)

/* clang-format off */
__asm__(SET(WRITER_EPOCH) SET(WRITER_RING) SET(RING_HEAD) SET(RING_LIMIT)
	SET(RING_COUNTDOWNS) SET(RING_SLOTS) SET(RING_BYTES) SET(SLOT_BYTES)
	SET(SLOT_WORD) SET(FRAME_SHIFT) SET(RED_ZONE_BYTES)
	SET(DISPATCH_OUTSIDE) SET(DISPATCH_UNKNOWN)
	".pushsection .text\n"

	".macro routine name\n"
	"	.balign 64; .globl \\name; .hidden \\name; .type \\name, @function\n"
	"\\name: .cfi_startproc\n"
	".endm\n"
	".macro end name; .cfi_endproc; .size \\name, . - \\name; .endm\n"
	".macro save regs:vararg\n"
	"	.irp r, \\regs; push %\\r; .cfi_adjust_cfa_offset 8; .endr\n"
	".endm\n"
	".macro restore regs:vararg\n"
	"	.irp r, \\regs; pop %\\r; .cfi_adjust_cfa_offset -8; .endr\n"
	".endm\n"

	/* Calls the function in rax with the arguments in rdi, rsi and rdx. */
	"routine call_c\n"
	"	save rbp; .cfi_offset rbp, -16\n"
	"	mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
	"	pushfq\n"
	"	.irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11; push %\\r; .endr\n"
	"	and $-16, %rsp; cld\n"
	"	call *%rax\n"
	"	lea -72(%rbp), %rsp\n"
	"	.irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx; pop %\\r; .endr\n"
	"	popfq\n"
	"	pop %rbp; .cfi_def_cfa rsp, 8; .cfi_restore rbp\n"
	"	ret\n"
	"end call_c\n"

	/* Leaves the thread's ring in rsi, or else goes to \slow. */
	".macro find_ring slow\n"
	"	mov writer@gottpoff(%rip), %rsi\n"
	"	mov copier(%rip), %rax\n"
	"	cmp %fs:WRITER_EPOCH(%rsi), %rax; jne \\slow\n"
	"	mov %fs:WRITER_RING(%rsi), %rsi\n"
	".endm\n"

	/*
	 * Writes rax and \what to the slot at position rcx in the ring at rsi, and spoils
	 * rax and rcx. \what is last, since it tells that the slot is whole.
	 */
	".macro put what\n"
	"	mov %ecx, %edx; and $RING_BYTES - 1, %ecx; and $RING_BYTES, %edx\n"
	"	mov %rax, RING_SLOTS(%rsi, %rcx)\n"
	"	xor \\what, %rdx; mov %rdx, RING_SLOTS + 8(%rsi, %rcx)\n"
	".endm\n"

	/*
	 * Above the 48 bytes that this saves lie its return address, the point, the red
	 * zone, and then the program's stack. One instruction takes all the slots, so a
	 * signal handler's hits come before or after them.
	 *
	 * The fence keeps a slow load with its own line. A second one, after the clock is
	 * read, would make a line read 6 ns more nearly right, and cost 8 ns.
	 */
	".set PROGRAM, 48 + 16 + RED_ZONE_BYTES\n"
	".macro stamp name, words, frame:vararg\n"
	"routine \\name\n"
	"	save rax, rcx, rdx, rsi, rdi\n"
	"	lahf; seto %al; save rax\n"
	"	lea \\frame, %rdi; and $-8, %rdi; shl $FRAME_SHIFT, %rdi\n"
	"	or 56(%rsp), %rdi; or $RING_BYTES, %rdi\n"
	"1:	find_ring 3f\n"
	"	mov RING_HEAD(%rsi), %rax; cmp RING_LIMIT(%rsi), %rax; jae 3f\n"
	"	mov $(1 + \\words) * SLOT_BYTES, %ecx\n"
	"	lfence; rdtsc\n"
	"	xadd %rcx, RING_HEAD(%rsi)\n"
	"	shl $32, %rdx; or %rdx, %rax\n"
	"	.if \\words\n"
	"	save rax, rcx\n"
	"	mov 16 + 40(%rsp), %rax; put $(RING_BYTES + SLOT_WORD)\n"
	"	mov (%rsp), %rcx; add $SLOT_BYTES, %rcx\n"
	"	mov 16 + PROGRAM(%rsp), %rax; put $(RING_BYTES + SLOT_WORD)\n"
	"	restore rcx, rax; add $2 * SLOT_BYTES, %rcx\n"
	"	.endif\n"
	"	put %rdi\n"
	"	.cfi_remember_state\n"
	"2:	restore rax; add $0x7f, %al; sahf\n"
	"	restore rdi, rsi, rdx, rcx, rax\n"
	"	ret\n"
	"	.cfi_restore_state\n"
	"3:	lea writer_prepare(%rip), %rax; call call_c\n"
	"	test %al, %al; jnz 1b\n"
	"	jmp 2b\n"
	"end \\name\n"
	".endm\n"

	"stamp routine_quick, 0, PROGRAM(%rsp)\n"
	"stamp routine_frame, 0, (%rbp)\n"
	"stamp routine_passage, 2, PROGRAM(%rsp)\n"

	/* The registers lie in the order of their DWARF numbers. */
	"routine routine_full\n"
	"	save r15, r14, r13, r12, r11, r10, r9, r8, rsp, rbp, rdi, rsi, rbx, rcx, rdx, rax\n"
	"	lea 128 + 16 + RED_ZONE_BYTES(%rsp), %rax; mov %rax, 56(%rsp)\n"
	"	mov %rsp, %rdi; mov 136(%rsp), %esi; mov 128(%rsp), %rdx\n"
	"	lea writer_log_full(%rip), %rax; call call_c\n"
	"	restore rax, rdx, rcx, rbx, rsi, rdi\n"
	"	lea 80(%rsp), %rsp; .cfi_adjust_cfa_offset -80\n"
	"	ret\n"
	"end routine_full\n"

	"routine routine_gate\n"
	"	save rax, rsi\n"
	"	find_ring 1f\n"
	"	mov 24(%rsp), %eax; shl $4, %eax\n"
	"	decq RING_COUNTDOWNS(%rsi, %rax); js 1f\n"
	"	.cfi_remember_state\n"
	"	restore rsi, rax\n"
	"	ret\n"
	"	.cfi_restore_state\n"
	"1:	save rdi; mov 32(%rsp), %edi\n"
	"	lea writer_sample(%rip), %rax; call call_c\n"
	"	neg %al\n"
	"	restore rdi, rsi, rax\n"
	"	ret\n"
	"end routine_gate\n"

	/* rdx is the table, rsi a struct arch_landings in it, and rax the answer. */
	"routine routine_dispatch\n"
	"	save rax, rcx, rdx, rsi\n"
	"	lahf; seto %al; save rax\n"
	"	mov 40(%rsp), %rdx; add 48(%rsp), %rdx; mov %rdx, %rsi\n"
	"1:	movslq (%rsi), %rax; add %rsi, %rax\n"
	"	neg %rax; add 56(%rsp), %rax\n"
	"	mov 4(%rsi), %ecx; cmp %rcx, %rax; jb 2f\n"
	"	lea 8(%rsi, %rcx, 4), %rsi; test %ecx, %ecx; jnz 1b\n"
	"	mov $DISPATCH_OUTSIDE, %eax; jmp 3f\n"
	"2:	movslq 8(%rsi, %rax, 4), %rax; test %rax, %rax; jnz 4f\n"
	"	mov $DISPATCH_UNKNOWN, %eax\n"
	"3:	mov 40(%rsp), %rdx\n"
	"4:	add %rdx, %rax; mov %rax, 56(%rsp)\n"
	"	restore rax; add $0x7f, %al; sahf\n"
	"	restore rsi, rdx, rcx, rax\n"
	"	ret\n"
	"end routine_dispatch\n"

	/* Keeps the x87, SSE, AVX and AVX-512 registers. Old processors have no XSAVE. */
	"routine arch_call_saving_all\n"
	"	save rbp; .cfi_offset rbp, -16\n"
	"	mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
	"	push %rbx; .cfi_offset rbx, -24\n"
	"	sub $2816, %rsp; and $-64, %rsp\n"
	"	mov $1, %eax; cpuid; mov %ecx, %ebx\n"
	"	bt $27, %ebx; jc 1f\n"
	"	fxsave64 (%rsp); call *%rdi; fxrstor64 (%rsp); jmp 2f\n"
	"1:	.irp at, 0, 1, 2, 3, 4, 5, 6, 7; movq $0, 512 + 8 * \\at(%rsp); .endr\n"
	"	mov $0xe7, %eax; xor %edx, %edx; xsave64 (%rsp)\n"
	"	call *%rdi\n"
	"	mov $0xe7, %eax; xor %edx, %edx; xrstor64 (%rsp)\n"
	"2:	mov -8(%rbp), %rbx\n"
	"	leave; .cfi_def_cfa rsp, 8\n"
	"	ret\n"
	"end arch_call_saving_all\n"

	/* Stamps with nothing between them, as arch_calibration_hits lists them. */
	"routine arch_calibration_code\n"
	"	.irp n, 0, 0, 0, 0, 1, 0, 2, 0, 3, 0\n"
	"	lea -RED_ZONE_BYTES(%rsp), %rsp; push $0x1000\n"
	"	call *arch_routines + 8 * \\n(%rip)\n"
	"	lea RED_ZONE_BYTES + 8(%rsp), %rsp\n"
	"	.endr\n"
	"	ret\n"
	"end arch_calibration_code\n"
	".popsection\n");
/* clang-format on */

#pragma GCC visibility push(hidden)
void routine_quick(void);
void routine_frame(void);
void routine_full(void);
void routine_passage(void);
void routine_gate(void);
void routine_dispatch(void);
#pragma GCC visibility pop

void (*const arch_routines[NR_ROUTINES])(void) = {
	routine_quick,	 routine_frame, routine_full,
	routine_passage, routine_gate,	routine_dispatch,
};

const enum arch_routine arch_calibration_hits[] = {
	ROUTINE_QUICK,	 ROUTINE_QUICK, ROUTINE_QUICK, ROUTINE_QUICK,
	ROUTINE_FRAME,	 ROUTINE_QUICK, ROUTINE_FULL,  ROUTINE_QUICK,
	ROUTINE_PASSAGE, ROUTINE_QUICK, NR_ROUTINES,
};

#endif
