ENTRY(start_kernel)
PHDRS { text PT_LOAD; data PT_LOAD; note PT_NOTE; }
SECTIONS {
	. = 0xffffffff81000000;
	.text : { _text = .; _stext = .; . += 0x40; *(.text .text.*) _etext = .; } :text
	.notes : { *(.note.gnu.build-id) } :text :note
	.init.text : { *(.init.text) } :text
	. = ALIGN(0x1000);
	.init.data : { *(.init.data) } :data
	.bss : { *(.bss) _end = .; }
}
