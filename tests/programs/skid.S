/* Code for asking which instruction ran last. It is never run. A label names each address that a test needs. */
.macro function name
	.globl \name
	.type \name, @function
\name:
.endm
.macro end name
	.size \name, . - \name
.endm

function straight
load:	mov 8(%rdi), %rdi
after_load:
	call walk
after_call:
	lea 8(%rsi), %rsi
fill:	rep stosq
	ret
end straight

function walk
	xor %eax, %eax
head:	mov (%rdi), %rdi
compare:
	cmp %rsi, 8(%rdi)
	jne head
after_loop:
	ret
end walk

function diamond
test:	testb $1, (%rdi)
	je join
store:	mov %rsi, 8(%rdi)
join:	cmp %rdx, %rsi
	jb 1f
add:	add 16(%rdi), %rax
1:
unclear:
	ret
end diamond

function search
	jmp hash
next:	mov (%rdi), %rdi
hash:	cmp %esi, 8(%rdi)
	jne next
	call walk
	test %eax, %eax
	jne next
skip:	test %rdx, %rdx
	je done
	call walk
done:	ret
end search

function main
	ret
end main

.section .note.GNU-stack, "", @progbits
