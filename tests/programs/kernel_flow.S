/* The patched control flow of Linux on x86-64, laid out as in a module. Each way on stores a number of its own. */
.macro function name
	.globl \name
	.type \name, @function
\name:
	call __fentry__
.endm
.macro end name
	jmp __x86_return_thunk
	int3
	.size \name, . - \name
.endm
.macro alternative original, original_end, replacement:vararg
	.pushsection .altinstr_replacement, "ax"
91:	\replacement
92:	.popsection
	.pushsection .altinstructions, "a"
	.long \original - ., 91b - ., 0
	.byte \original_end - \original, 92b - 91b
	.popsection
.endm
.macro bug place, flags
	.pushsection __bug_table, "aw"
	.long \place - ., 0
	.word 1, \flags
	.popsection
.endm

function thunks
	mov 8(%rdi), %r11
	call __x86_indirect_thunk_r11
	call __get_user_8
end thunks

function static_key
1:	nopl 0(%rax, %rax)
	.pushsection __jump_table, "aw"
	.long 1b - ., 2f - .
	.quad 0
	.popsection
	movl $100, (%rdi)
	jmp __x86_return_thunk
2:	movl $101, (%rdi)
end static_key

function fix_up
1:	mov (%rsi), %rax
	.pushsection __ex_table, "a"
	.long 1b - ., 2f - ., 0
	.popsection
	movl $100, (%rdi)
	jmp __x86_return_thunk
2:	movl $101, (%rdi)
end fix_up

function warning
1:	ud2
	bug 1b, 1
	movl $100, (%rdi)
2:	ud2
	bug 2b, 0
	movl $101, (%rdi)
end warning

function cpu_feature
1:	jmp 4f
2:	movl $100, (%rdi)
	jmp __x86_return_thunk
3:	movl $101, (%rdi)
	alternative 1b, 2b, jmp 3b
	alternative 1b, 2b,
	.pushsection .altinstr_aux, "ax"
4:	testb $1, (%rsi)
	jnz 2b
	jmp 3b
	.popsection
end cpu_feature

function paravirtual
	call *pv_ops + 240(%rip)
end paravirtual

function static_call
	call __SCT__hook
end static_call

	.type __SCT__hook, @function
__SCT__hook:
	jmp thunks
	.size __SCT__hook, . - __SCT__hook

.section .modinfo, "a"
	.asciz "name=kernel_flow"
.section .gnu.linkonce.this_module, "aw"
	.zero 64
