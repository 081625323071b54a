#include "elf/demangle.h"
#include "elf/symbol_table.h"
#include "made_up_elf.h"
#include "unit.h"

#include <libdeflate.h>
#include <lzma.h>
#include <stdio.h>
#include <zstd.h>

static const uint8_t zeros[256];

TEST(build_ids_of_any_length_and_alignment)
{
	for (uint32_t size = 1; size <= 40; size++) {
		for (size_t alignment = 4; alignment <= 8; alignment += 4) {
			/* After another note, whose 4 bytes of contents leave the two alignments apart. */
			uint32_t words[32] = {4, 4, NT_GNU_ABI_TAG, 0x554e47}, *note = words + (alignment == 8 ? 6 : 5);
			memcpy(note, (uint32_t[]){4, size, NT_GNU_BUILD_ID, 0x554e47}, 16);
			memset(note + 4, 0xab, size);
			struct span notes = {(uint8_t *)words, (size_t)(note + 4 - words) * 4 + size};
			for (size_t claimed = alignment; claimed <= 8; claimed += 4) {
				struct build_id id = elf_notes_build_id(notes, claimed, false);
				assert_int_equal(id.size, size);
				assert_memory_equal(id.bytes, note + 4, size);
			}
			notes.size--;
			assert_int_equal(elf_notes_build_id(notes, alignment, false).size, 0);
		}
	}
}

TEST(code_address_prefers_the_executable_segment)
{
	/* As lld lays out a small program: three segments in one file page. */
	const struct elf_segment segments[] = {
		{PT_LOAD, PF_R, {0}, {0}, 0x5e0, 0x5e0, 0x1000},
		{PT_LOAD, PF_R | PF_X, {0x5e0}, {0x15e0}, 0x200, 0x200, 0x1000},
		{PT_LOAD, PF_R | PF_W, {0x7e0}, {0x27e0}, 0x100, 0x400, 0x1000},
	};
	struct elf_file file = {.type = ET_DYN, .segments = {segments, COUNT_OF(segments)}};
	link_addr address;
	assert_true(elf_code_address(&file, (file_offset){0x600}, &address));
	assert_int_equal(address.value, 0x1600);
	assert_true(elf_code_address(&file, (file_offset){0}, &address));
	assert_int_equal(address.value, 0x1000);
	assert_false(elf_code_address(&file, (file_offset){0x2000}, &address));
}

TEST(every_prefix_of_a_file_is_refused)
{
	struct made_up_elf elf = {ET_EXEC, EM_X86_64};
	elf_add_code(&elf, ".text", 0x1000, zeros, 16);
	AUTO_VEC made_up_bytes bytes = elf_finish(&elf);
	for (size_t size = 0; size < bytes.count; size++) {
		struct elf_file *file;
		assert_fails_with(elf_file_from_bytes("cut", (struct span){bytes.items, size}, &file),
		                  size < SELFMAG ? "cut: is not an ELF file" : "cut or damaged");
	}
}

static struct elf_file *file_with_compressed_section(uint32_t type, uint64_t claimed_size)
{
	struct {
		Elf64_Chdr header;
		uint8_t data[128];
	} section = {{type, 0, claimed_size, 1}};
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(6);
	size_t size = type == 1 ? libdeflate_zlib_compress(compressor, zeros, sizeof(zeros), section.data,
	                                                   sizeof(section.data))
	                        : ZSTD_compress(section.data, sizeof(section.data), zeros, sizeof(zeros), 1);
	libdeflate_free_compressor(compressor);
	struct made_up_elf elf = {ET_EXEC, EM_X86_64};
	elf_add_section(&elf, ".debug_str", (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = SHF_COMPRESSED}, &section,
	                sizeof(section.header) + size);
	return elf_finish_and_open(&elf);
}

TEST(compressed_sections_inflate_within_limits)
{
	for (uint32_t type = 1; type <= 2; type++) {
		AUTO_ELF struct elf_file *sound = file_with_compressed_section(type, sizeof(zeros));
		AUTO_ELF struct elf_file *short_of_data = file_with_compressed_section(type, sizeof(zeros) + 1);
		AUTO_ELF struct elf_file *huge = file_with_compressed_section(type, UINT32_MAX);
		struct span bytes = elf_section_bytes(sound, ".debug_str");
		assert_int_equal(bytes.size, sizeof(zeros));
		assert_memory_equal(bytes.bytes, zeros, sizeof(zeros));
		assert_fails_with(
			elf_section_read(short_of_data, elf_section_named(short_of_data, ".debug_str"), &bytes),
			"made-up: section .debug_str: the compressed data is damaged");
		assert_fails_with(elf_section_read(huge, elf_section_named(huge, ".debug_str"), &bytes),
		                  "past the limit");
	}
}

TEST(compressed_files_open_unless_they_are_cut)
{
	static const uint8_t filling[64 * 1024]; /* So that the output has to grow several times. */
	struct made_up_elf elf = {ET_EXEC, EM_X86_64};
	elf_add_code(&elf, ".text", 0x1000, filling, sizeof(filling));
	elf_add_build_id(&elf, "12345678");
	AUTO_VEC made_up_bytes plain = elf_finish(&elf);
	uint8_t packed[3][1024];
	size_t sizes[3] = {0};
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(6);
	assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, plain.items, plain.count, packed[0],
	                                         &sizes[0], sizeof(packed[0])),
	                 LZMA_OK);
	sizes[1] = libdeflate_gzip_compress(compressor, plain.items, plain.count, packed[1], sizeof(packed[1]));
	sizes[2] = ZSTD_compress(packed[2], sizeof(packed[2]), plain.items, plain.count, 1);
	libdeflate_free_compressor(compressor);
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		AUTO_ELF struct elf_file *file = NULL;
		assert_fails_with(elf_file_from_bytes("cut", (struct span){packed[i], sizes[i] - 9}, &file),
		                  "is damaged");
		assert_succeeds(elf_file_from_bytes("whole", (struct span){packed[i], sizes[i]}, &file));
		assert_memory_equal(file->build_id.bytes, "12345678", 8);
	}
}

static const char *function_name(struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_function_at(table, (link_addr){address});
	return symbol ? symbol->name : "none";
}

TEST(aliases_labels_and_sizeless_symbols)
{
	struct made_up_elf elf = {ET_EXEC, EM_X86_64};
	uint16_t text = elf_add_code(&elf, ".text", 0x1000, zeros, 0x100);
	elf_add_symbol(&elf, "weak_but_long", STB_WEAK, STT_FUNC, text, 0x1000, 0x10);
	elf_add_symbol(&elf, "local_and_long", STB_LOCAL, STT_FUNC, text, 0x1000, 0x10);
	elf_add_symbol(&elf, "__underscored", STB_GLOBAL, STT_FUNC, text, 0x1000, 0x10);
	elf_add_symbol(&elf, "chosen@@V2", STB_GLOBAL, STT_FUNC, text, 0x1000, 0x10);
	elf_add_symbol(&elf, "brief", STB_GLOBAL, STT_FUNC, text, 0x1000, 0x10);
	elf_add_symbol(&elf, "label_without_size", STB_GLOBAL, STT_NOTYPE, text, 0x1000, 0);
	elf_add_symbol(&elf, "outer", STB_GLOBAL, STT_FUNC, text, 0x1020, 0x40);
	elf_add_symbol(&elf, "loop", STB_LOCAL, STT_NOTYPE, text, 0x1028, 0);
	elf_add_symbol(&elf, "inner", STB_GLOBAL, STT_FUNC, text, 0x1030, 0x10);
	elf_add_symbol(&elf, "second_entry", STB_GLOBAL, STT_NOTYPE, text, 0x1050, 0);
	elf_add_symbol(&elf, "assembly", STB_GLOBAL, STT_NOTYPE, text, 0x1080, 0);
	elf_add_symbol(&elf, "$x", STB_LOCAL, STT_NOTYPE, text, 0x1090, 0);
	elf_add_symbol(&elf, "last", STB_GLOBAL, STT_FUNC, text, 0x10c0, 0);
	AUTO_ELF struct elf_file *file = elf_finish_and_open(&elf);
	struct symbol_table *table = symbol_table_new();
	symbol_table_add_file(table, file, 0);
	static const struct {
		uint64_t address;
		const char *name;
	} expected[] = {{0xfff, "none"},      {0x1000, "chosen"}, {0x1010, "none"},         {0x102c, "outer"},
	                {0x1030, "inner"},    {0x1040, "outer"},  {0x105f, "second_entry"}, {0x1060, "none"},
	                {0x10bf, "assembly"}, {0x10ff, "last"},   {0x1100, "none"}};
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_string_equal(function_name(table, expected[i].address), expected[i].name);
	assert_ptr_equal(symbol_table_named(table, "outer"), symbol_table_function_at(table, (link_addr){0x1020}));
	assert_int_equal(symbol_table_named(table, "label_without_size")->range.end.value, 0x1010);
	assert_null(symbol_table_named(table, "absent"));
	symbol_table_free(table);
}

TEST(arm64_stubs_are_named)
{
	/* bti c; adrp x16, 0x11000; ldr x17, [x16, #24]; add x16, x16, #24; br x17, after 16 bytes of header */
	const uint32_t code[] = {0, 0, 0, 0, 0xd503245f, 0x90000090, 0xf9400e11, 0x91006210, 0xd61f0220};
	struct made_up_elf elf = {ET_DYN, EM_AARCH64};
	elf_add_code(&elf, ".plt", 0x1000, code, sizeof(code));
	Elf64_Rela slot = {0x11018, ELF64_R_INFO(elf_add_symbol(&elf, "puts", STB_GLOBAL, STT_FUNC, 0, 0, 0),
	                                         R_AARCH64_JUMP_SLOT)};
	elf_add_section(&elf, ".rela.plt", (Elf64_Shdr){.sh_type = SHT_RELA, .sh_flags = SHF_ALLOC, .sh_link = 1},
	                &slot, sizeof(slot));
	AUTO_ELF struct elf_file *file = elf_finish_and_open(&elf);
	struct symbol_table *table = symbol_table_new();
	symbol_table_add_stubs(table, file);
	assert_string_equal(function_name(table, 0x100c), ".plt");
	assert_string_equal(function_name(table, 0x1010), "puts@plt");
	assert_string_equal(function_name(table, 0x1020), "puts@plt");
	symbol_table_free(table);
}

TEST(arm64_module_is_laid_out_and_relocated)
{
	const uint32_t code[] = {0x90000000, 0xf9400000, 0x94000000}; /* adrp x0; ldr x0, [x0]; bl */
	struct made_up_elf elf = {ET_REL, EM_AARCH64};
	uint16_t data = elf_add_section(
		&elf, ".data", (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_WRITE}, zeros, 64);
	uint16_t text = elf_add_code(&elf, ".text", 0, code, sizeof(code));
	elf_add_code(&elf, ".init.text", 0, zeros, 64);
	uint16_t unlikely = elf_add_code(&elf, ".text.unlikely", 0, zeros, 8);
	uint32_t counter = elf_add_symbol(&elf, "counter", STB_LOCAL, STT_OBJECT, data, 24, 8);
	uint32_t cold = elf_add_symbol(&elf, "cold", STB_LOCAL, STT_FUNC, unlikely, 4, 4);
	const Elf64_Rela relocations[] = {{0, ELF64_R_INFO(counter, R_AARCH64_ADR_PREL_PG_HI21)},
	                                  {4, ELF64_R_INFO(counter, R_AARCH64_LDST64_ABS_LO12_NC)},
	                                  {8, ELF64_R_INFO(cold, R_AARCH64_CALL26)},
	                                  {10, ELF64_R_INFO(cold, R_AARCH64_ABS64)}}; /* Past the end. */
	elf_add_section(&elf, ".rela.text", (Elf64_Shdr){.sh_type = SHT_RELA, .sh_link = 1, .sh_info = text},
	                relocations, sizeof(relocations));
	AUTO_ELF struct elf_file *file = elf_finish_and_open(&elf);
	assert_int_equal(elf_section_named(file, ".text.unlikely")->address.value, ELF_MODULE_BASE + 16);
	/* adrp x0, the next page; ldr x0, [x0, #24]; bl 12 bytes on */
	const uint32_t expected[] = {0xb0000000, 0xf9400c00, 0x94000003};
	assert_memory_equal(elf_bytes_at(file, (link_addr){ELF_MODULE_BASE}).bytes, expected, sizeof(expected));
}

TEST(only_mangled_names_are_demangled)
{
	static const char *const names[][2] = {
		{"_ZN2ns4TreeIiE6insertEi", "ns::Tree<int>::insert"},
		{"_Znwm@plt", "operator new@plt"},
		{"_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place"},
		{"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
		{"_RNvNtCs_0mycrate3foo3bar", NULL},
		{"rx", NULL},
		{"_Z", NULL},
		{"_Run", NULL},
	};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		AUTO_FREE char *text = demangle(names[i][0]);
		assert_string_equal(text ? text : "none", names[i][1] ? names[i][1] : "none");
	}
}

TEST(a_name_that_doubles_without_end_is_left_mangled)
{
	char name[1024] = "_Z1fI1aIiE", *end = name + strlen(name);
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		end += sprintf(end, "S0_IS%c_S%c_E", *digit, *digit);
	memcpy(end, "Evv", 4);
	assert_null(demangle(name));
	memcpy(name + strlen("_Z1fI1aIiES0_IS1_S1_E"), "Evv", 4);
	AUTO_FREE char *text = demangle(name);
	assert_string_equal(text, "f<a<int>, a<a<int>, a<int> > >");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(build_ids_of_any_length_and_alignment),
		cmocka_unit_test(code_address_prefers_the_executable_segment),
		cmocka_unit_test(every_prefix_of_a_file_is_refused),
		cmocka_unit_test(compressed_sections_inflate_within_limits),
		cmocka_unit_test(compressed_files_open_unless_they_are_cut),
		cmocka_unit_test(aliases_labels_and_sizeless_symbols),
		cmocka_unit_test(arm64_stubs_are_named),
		cmocka_unit_test(arm64_module_is_laid_out_and_relocated),
		cmocka_unit_test(only_mangled_names_are_demangled),
		cmocka_unit_test(a_name_that_doubles_without_end_is_left_mangled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
