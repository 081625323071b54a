/* The smallest table of Go's runtime with a frame and an inlined call, for the fuzzer: a real one takes 300 KB. */
	.text
text:	push %rbp
	mov %rsp, %rbp
	mov (%rax), %rax
	pop %rbp
	ret
text_end:

	.section .gopclntab, "a"
header:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 1, 1, 0, names - header, unit_files - header, files - header, values - header, entries - header
names:	.asciz "main.outer"
inner:	.asciz "main.inner"
unit_files:
	.long 0
files:	.asciz "/src/main.go"
values:	.byte 0
sizes:	.byte 2, 1, 16, 7, 15, 1, 0
file:	.byte 2, 9, 0
lines:	.byte 22, 4, 11, 3, 14, 2, 0
calls:	.byte 0, 4, 2, 3, 1, 2, 0
entries:
	.long 0, entry - entries, text_end - text, 0
entry:	.long 0, 0, 0, 0, sizes - values, file - values, lines - values, 3, 0, 10
	.byte 0, 0, 0, 4
	.long 0, 0, calls - values
	.long -1, -1, -1, 0
tree:	.long 0, inner - names, 1, 3

	.section .go.module, "aw"
	.quad header, names
	.fill 20, 8
	.quad text
	.fill 17, 8
	.quad tree

	.section .note.GNU-stack, "", @progbits
