/* touch(page) aligns its stack, and its CFI finds the old stack pointer in the red zone. KEEP says what else has it. */
	.text
	.globl touch
	.type touch, @function
touch:
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $512, %rsp
	and $-256, %rsp
	mov %rax, -16(%rsp)
	/* DW_CFA_def_cfa_expression: DW_OP_breg7 -16, DW_OP_deref, DW_OP_plus_uconst 8 */
	.cfi_escape 0x0f, 5, 0x77, 0x70, 0x06, 0x23, 8
	mov %rsp, %rcx
1:	movq $0, (%rcx)
	add $8, %rcx
	cmp %rax, %rcx
	jb 1b
	lea 64(%rsp), %rcx /* A stack address that leads nowhere. */
#if KEEP == 'f'
	mov %rax, 24(%rsp)
#endif
#if KEEP != 'r'
	xor %eax, %eax
#endif
	movb $1, (%rdi)
	mov -16(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size touch, . - touch
	.section .note.GNU-stack, "", @progbits
