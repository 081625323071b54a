/* Images on a made-up system: the folder "system" stands for the running machine, and "root" for its files. */
#include "image/image_set.h"
#include "made_up_elf.h"
#include "unit.h"

#include <stdio.h>
#include <sys/stat.h>

#define TEXT UINT64_C(0xffffffff8ac00000)
#define MODULE_TEXT UINT64_C(0xffffffffc0a00000)
#define AUTO_SET CLEANUP(free_set)

static const uint8_t zeros[64];

static void free_set(struct image_set **set)
{
	image_set_free(*set);
}

static struct image_set *new_set(const char *symfs)
{
	return image_set_new(&(struct image_search){.symfs = symfs, .running_system = "system"}, NULL);
}

static void write_text(const char *path, const char *text)
{
	write_test_file(path, text, strlen(text));
}

static const char *name_at(struct placed_image placed, uint64_t from_start)
{
	link_addr address;
	if (!image_code_address(placed.image, (file_offset){placed.offset.value + from_start}, &address))
		return "no address";
	const struct symbol *symbol = image_function_symbol(placed.image, address);
	return symbol ? symbol->name : "none";
}

static void write_running_kernel(void)
{
	static uint8_t text[0x3000] = {[0x40] = 0xc3}, module[0x1000] = {[0x10] = 0xcc};
	const uint32_t notes[] = {4, 4, NT_GNU_BUILD_ID, 0x554e47, 0x64636261};
	struct made_up_elf core = {ET_CORE, EM_X86_64};
	elf_add_code(&core, "modules", MODULE_TEXT, module, sizeof(module));
	elf_add_code(&core, "kernel", TEXT, text, sizeof(text));
	elf_finish_and_write(&core, "system/proc/kcore");
	write_test_file("system/sys/kernel/notes", notes, sizeof(notes));
	write_text("system/sys/kernel/btf/vmlinux", "\x9f\xeb");
	write_text("system/proc/kallsyms", "0000000000000000 A __per_cpu_start\n0000000000000100 A runqueues\n"
	                                   "0000000000001000 A __per_cpu_end\n"
	                                   "ffffffff8ac00000 T _text\nffffffff8ac00000 T _stext\n"
	                                   "ffffffff8ac00040 T schedule\nffffffff8ac01000 T _etext\n"
	                                   "ffffffff8ac02000 D __start_rodata\nffffffff8ac03000 D __end_rodata\n"
	                                   "ffffffffc0a00010 t ext4_read\t[ext4]\n");
}

static struct placed_image place_kernel(struct image_set *set, const char *id, uint64_t text)
{
	return image_set_place(
		set, &(struct recorded_mapping){
			     "[kernel.kallsyms]_text", build_id_from(id, 4), {text}, 0x3000, text, .is_kernel = true});
}

TEST(the_running_kernel_needs_no_file)
{
	write_running_kernel();
	AUTO_SET struct image_set *set = new_set("root");
	struct placed_image kernel = place_kernel(set, "abcd", TEXT);
	struct placed_image module = image_set_place(
		set, &(struct recorded_mapping){"[ext4]", .start = {MODULE_TEXT}, 0x1000, .is_kernel = true});
	assert_string_equal(name_at(kernel, 0x48), "schedule");
	assert_string_equal(name_at(kernel, 0x1800), "none");
	assert_string_equal(name_at(module, 0x18), "ext4_read");
	assert_int_equal(image_arch(kernel.image), ARCH_X86_64);
	assert_int_equal(image_bytes(kernel.image, (link_addr){TEXT + 0x40}).bytes[0], 0xc3);
	assert_int_equal(image_bytes(module.image, (link_addr){MODULE_TEXT + 0x10}).bytes[0], 0xcc);
	assert_int_equal(image_region(kernel.image, (link_addr){TEXT + 0x2010}), REGION_READ_ONLY);
	assert_int_equal(image_region(kernel.image, (link_addr){0x180}), REGION_PER_CPU);
	assert_string_equal(image_data_symbol(kernel.image, (link_addr){0x180})->name, "runqueues");
	assert_true(debuginfo_is_btf(image_debuginfo(kernel.image)));
	assert_null(image_binary_problem(kernel.image));
}

TEST(an_earlier_boot_gets_symbols_but_not_the_live_code)
{
	write_running_kernel();
	AUTO_SET struct image_set *set = new_set("root");
	struct placed_image kernel = place_kernel(set, "abcd", TEXT + 0x200000);
	assert_string_equal(name_at(kernel, 0x48), "schedule");
	assert_int_equal(image_bytes(kernel.image, image_symbol_named(kernel.image, "schedule")->range.start).size, 0);
	assert_int_equal(image_symbol_named(kernel.image, "runqueues")->range.start.value, 0x100);
}

TEST(another_kernel_gets_nothing_of_the_running_one)
{
	write_running_kernel();
	AUTO_SET struct image_set *set = new_set("root");
	struct placed_image kernel = place_kernel(set, "wxyz", TEXT);
	assert_string_equal(name_at(kernel, 0x48), "none");
	assert_null(image_debuginfo(kernel.image));
	assert_non_null(strstr(image_binary_problem(kernel.image)->cure, "--vmlinux"));
}

/* Its code is at offset 64 of the file. */
static void write_program(const char *path, const char *function, const char *id)
{
	struct made_up_elf elf = {ET_DYN, EM_X86_64};
	elf_add_symbol(&elf, function, STB_GLOBAL, STT_FUNC, elf_add_code(&elf, ".text", 0x1040, zeros, 64), 0x1040,
	               64);
	if (id)
		elf_add_build_id(&elf, id);
	elf_finish_and_write(&elf, path);
}

TEST(a_running_process_leads_to_its_own_files)
{
	struct stat status;
	write_program("root/bin/app", "on_the_host", "host");
	write_program("system/proc/7/root/bin/app", "in_the_container", "cont");
	write_program("system/proc/8/exe", "deleted_since", "gone");
	write_program("app", "replacement", NULL);
	write_program("system/proc/9/exe", "original", NULL);
	assert_int_equal(stat("system/proc/9/exe", &status), 0);
	AUTO_SET struct image_set *set = new_set("root"), *plain = new_set(NULL);
	struct recorded_mapping contained = {"/bin/app", build_id_from("cont", 4), .pid = 7};
	struct recorded_mapping deleted = {"/bin/app (deleted)", build_id_from("gone", 4), .pid = 8};
	struct recorded_mapping lost = {"/bin/app", build_id_from("lost", 4), .pid = 8};
	struct recorded_mapping without_id = {"app", .inode = status.st_ino, .pid = 9};
	struct recorded_mapping unlinked = {"app (deleted)", .pid = 10};
	assert_string_equal(name_at(image_set_place(set, &contained), 64), "in_the_container");
	assert_string_equal(name_at(image_set_place(set, &deleted), 64), "deleted_since");
	assert_string_equal(name_at(image_set_place(set, &lost), 64), "no address");
	assert_string_equal(name_at(image_set_place(plain, &without_id), 64), "original");
	assert_string_equal(name_at(image_set_place(plain, &unlinked), 64), "no address");
}

TEST(a_jit_map_is_found_in_a_container)
{
	write_text("system/proc/4321/status", "Name:\tnode\nNSpid:\t4321\t1\nNSpgid:\t9\n");
	write_text("system/proc/4321/root/tmp/perf-1.map",
	           "7f0000 10 old\r\n\nnot a line\n0x7f0000 0x20 LazyCompile:*f a.js:1\r\n7f0040 8\n");
	AUTO_SET struct image_set *set = new_set("root");
	struct placed_image jit =
		image_set_place(set, &(struct recorded_mapping){"//anon", .start = {0x7f0000}, .pid = 4321});
	assert_string_equal(image_name(jit.image), "[JIT] tid 4321");
	assert_string_equal(name_at(jit, 0x18), "LazyCompile:*f a.js:1");
	assert_string_equal(name_at(jit, 0x40), "none");
}

static void assert_word(struct image *image, uint64_t address, struct loaded_word expected)
{
	struct loaded_word word = image_loaded_word(image, (link_addr){address});
	assert_int_equal(word.kind, expected.kind);
	assert_int_equal(word.value, expected.value);
	assert_string_equal(word.symbol ? word.symbol : "", expected.symbol ? expected.symbol : "");
}

TEST(loaded_words_and_thread_locals)
{
	const uint64_t got[] = {0, 0, 0, 0, 0, 12, 0x3000};
	const Elf64_Shdr writable = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_WRITE, .sh_addr = 0x3000};
	struct made_up_elf elf = {ET_DYN, EM_X86_64};
	uint16_t section = elf_add_section(&elf, ".got", writable, got, sizeof(got));
	elf_add_section(&elf, ".tbss", (Elf64_Shdr){0, SHT_NOBITS, SHF_ALLOC | SHF_TLS, 0x3000, .sh_addralign = 16},
	                NULL, 20);
	uint32_t own = elf_add_symbol(&elf, "own", STB_GLOBAL, STT_OBJECT, section, 0x3030, 8);
	uint32_t other = elf_add_symbol(&elf, "stdout", STB_GLOBAL, STT_OBJECT, SHN_UNDEF, 0, 0);
	const Elf64_Rela relocations[] = {{0x3008, ELF64_R_INFO(own, R_X86_64_GLOB_DAT)},
	                                  {0x3000, R_X86_64_RELATIVE, 0x1234},
	                                  {0x3010, ELF64_R_INFO(other, R_X86_64_GLOB_DAT)},
	                                  {0x3018, R_X86_64_TPOFF64, 4},
	                                  {0x3020, R_X86_64_DTPMOD64}};
	elf_add_section(&elf, ".rela.dyn", (Elf64_Shdr){.sh_type = SHT_RELA, .sh_flags = SHF_ALLOC, .sh_link = 1},
	                relocations, sizeof(relocations));
	elf_finish_and_write(&elf, "library.so");
	AUTO_SET struct image_set *set = new_set(NULL);
	struct image *image;
	uint64_t in_block;
	assert_succeeds(image_set_open(set, "library.so", &image));
	assert_int_equal(image_region(image, (link_addr){0x3008}), REGION_GOT);
	assert_word(image, 0x3000, (struct loaded_word){WORD_ADDRESS, 0x1234});
	assert_word(image, 0x3008, (struct loaded_word){WORD_ADDRESS, 0x3030});
	assert_word(image, 0x3010, (struct loaded_word){WORD_IMPORT, 0, "stdout"});
	assert_word(image, 0x3018, (struct loaded_word){WORD_THREAD_OFFSET, 4});
	assert_word(image, 0x3020, (struct loaded_word){WORD_THREAD_INDEX, 12});
	assert_word(image, 0x3030, (struct loaded_word){WORD_UNKNOWN}); /* Without a relocation it is only a number. */
	assert_true(image_thread_block_offset(image, -28, &in_block));
	assert_int_equal(in_block, 4);
	assert_false(image_thread_block_offset(image, 40, &in_block));
}

#define IN_SCRATCH_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH_FOLDER(the_running_kernel_needs_no_file),
		IN_SCRATCH_FOLDER(an_earlier_boot_gets_symbols_but_not_the_live_code),
		IN_SCRATCH_FOLDER(another_kernel_gets_nothing_of_the_running_one),
		IN_SCRATCH_FOLDER(a_running_process_leads_to_its_own_files),
		IN_SCRATCH_FOLDER(a_jit_map_is_found_in_a_container),
		IN_SCRATCH_FOLDER(loaded_words_and_thread_locals),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
