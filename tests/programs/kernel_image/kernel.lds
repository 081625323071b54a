ENTRY(start_kernel)
PHDRS { text PT_LOAD; data PT_LOAD; per_cpu PT_LOAD; note PT_NOTE; }
SECTIONS {
	. = 0xffffffff81000000;
	.text : { _text = .; _stext = .; . += 0x40; *(.text .text.*) _etext = .; } :text
	.notes : { *(.note.gnu.build-id) } :text :note
	.init.text : { *(.init.text) } :text
	. = ALIGN(0x1000);
	.init.data : { *(.init.data) } :data
	.bss : { *(.bss) _end = .; }
	.data..percpu 0 : AT(_end) { __per_cpu_start = .; . += 0x40; *(.data..percpu) __per_cpu_end = .; } :per_cpu
}
