/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions for mutate.c to copy. They never run. Each note tells it what a planner would
 * know of the next instruction.
 */
.macro note text
	.pushsection .rodata.notes, "a"
8:	.asciz "\text"
	.section .data
	.quad 8b, 9f
	.popsection
9:
.endm

.macro function name
	.skip 16, 0xcc
	note "function \name"
.endm

.macro cold
	note end
	.skip 16, 0xcc
	note cold
.endm

	.data
	.balign 8
	.globl notes
notes:
	.section .rodata
variable:
	.quad 0
other:	ret

function stamps
	note quick
	push %rbp
	mov %rsp, %rbp
	note frame
	note full
	call other
	pop %rbp
	note quick
	rep ret
	note end

function branches
	note quick
	test %edi, %edi
	jne 1f
	{disp32} js 3f
	jmp 2f
1:	note quick
	dec %edi
	jg 1b
	xbegin 2f
	xend
2:	ret
	cold
3:	note quick
	jo 2b
	ud2
	note end

function operands
	note quick
1:	lea 1b(%rip), %rax
	cmpb $1, variable(%rip)
	movw $0x1234, variable(%rip)
	lock addq $0x12345678, variable(%rip)
	vpshufd $3, variable(%rip), %ymm9
	call *variable(%rip)
	call *8(%rsp)
	call 1b
	ret
	note end

function loops
	note quick
	mov $9, %ecx
1:	jrcxz 2f
	jecxz 2f
	note quick
	loopne 1b
	loop 1b
2:	ret
	note end

function table
	note quick
	add $0, %rax
	notrack jmp *%rax
	note label
	note quick
	jmp *8(%r9, %r10, 8)
	cold
	note label
	ret
	note end

function jump_by_rsp
	note quick
	jmp *-8(%rsp)
	note tail_call
	jmp *0x100(%rsp, %rax, 8)
	note end

function jump_by_register
	note tail
	jmp *%r11
	jmp *%fs:(%r12)
	rex.W jmp *%rax
	rex.X jmp *(%rax)
	note end

function jump_by_pointer
	note tail_call
	jmp *variable(%rip)
	note end

function tails
	note quick
	test %edi, %edi
	note tail
	js other
	note tail_call
	je other
	jp other
	note tail
	jmp other
	note tail_call
	jmp other
	note end

function runs_off_its_end
	note quick
	call other
	note end

function gate
	note sampled
	note quick
	push %rbx
	incl variable(%rip)
	pop %rbx
	ret
	note end

function gate_with_jumps
	note sampled
	note quick
	test %edi, %edi
	je 1f
	jmp 2f
1:	nop
2:	ret
	note end

function gate_before_target
	note sampled
	xor %eax, %eax
1:	dec %edi
	jne 1b
	ret
	note end

function loop_at_entry
	note sampled
1:	shr $2, %rdi
	jne 1b
	ret
	note end

function loader
	note quick
	sub $8, %rsp
	nop
	note looks_up
	call other
	note loads
	call other
	ret
	note end

function padded
	note padding
	note quick
	ret
	note end

function unknown_bytes
	nop
	.byte 0x06, 0x90, 0x90, 0x90
	ret
	note end

function cut_instruction
	nop
	.byte 0x48, 0xb8, 0, 0, 0
	note end

function jump_into_instruction
	je 1f + 1
1:	lock incl (%rdi)
	ret
	note end

function call_into_itself
	call 1f
1:	pop %rax
	ret
	note end

function too_short
	xor %eax, %eax
	ret
	note end

function far_jump
	nopl 1(%rax)
	ljmp *(%rdi)
	note end

function popping_return
	nopl 1(%rax)
	ret $8
	note end

function loop_to_other_code
1:	nopl 1(%rax)
	loop 1b - 1
	ret
	note end

	.globl return_thunk, indirect_thunk
return_thunk:
	ret
indirect_thunk:
	jmp *%rax

.macro kernel name
	.skip 16, 0xcc
	note "kernel \name"
	note hook
	.byte 0x0f, 0x1f, 0x44, 0, 0
.endm

.macro leads_to op, symbol
	.byte \op
	.long \symbol - . - 4
.endm

kernel kernel_tables
	note sampled
	note quick
	note switch
	.byte 0x66, 0x90
	leads_to 0xe8, indirect_thunk
	note target
	test %eax, %eax
	note quick
	jne 1f
	note fault
	mov (%rdi), %eax
	note full
	note tail_call
	{disp32} jmp other
1:	note target
	leads_to 0xe9, return_thunk
	note end

kernel kernel_ways_out
	test %edi, %edi
	je 1f
	note tail
	leads_to 0xe9, indirect_thunk
1:	ud2
	note end

kernel kernel_breakpoint
	int3
	ret
	note end

kernel kernel_stale_jump
	{disp32} jmp other
	note end

	.data
	.quad 0, 0
	.section .note.GNU-stack, "", @progbits
