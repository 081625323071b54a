/* The order in which lld leaves an arm64 module's sections. */
SECTIONS {
	.note.gnu.build-id 0 : { *(.note.gnu.build-id) }
	.plt 0 : { BYTE(0) }
	.text 0 : { *(.text) }
}
