/* The ways in which Linux enables interrupts. A sample at a label that starts with held_ was due earlier. */
	.text
	.globl unlock
	.type unlock, @function
unlock:
	sti
in_shadow:
	nop
held_by_sti:
	push %rsi
	popf
held_by_popf:
	test $0x200, %esi
	je held_by_patch
1:	call *pv_ops + 256(%rip)
held_by_patch:
	call *pv_ops + 8(%rip)
after_other_call:
	sti
	hlt
after_sleep:
	ret
	.size unlock, . - unlock

	.section .altinstr_replacement, "ax"
2:	sti
	.section .altinstructions, "a"
	.long 1b - ., 2b - ., 0
	.byte 6, 1

	.bss
	.type pv_ops, @object
pv_ops:
	.zero 512
	.size pv_ops, . - pv_ops
	.section .note.GNU-stack, "", @progbits
