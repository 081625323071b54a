#include "base/hash.h"
#include "base/vec.h"
#include "debuginfo/cfi/cfi.h"
#include "debuginfo/cfi/cfi_expression.h"
#include "unit.h"

#include <dwarf.h>

#define BYTES(...) ((struct span){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

enum { SECTION = 0x20000, HEADER = 0x10000, RSP = 7, RBP = 6, RIP = 16 };
enum { SET_RA_STATE = 0x2b, NEGATE_RA_STATE_WITH_PC = 0x2c };

typedef VEC(uint8_t) byte_list;

static void put(byte_list *bytes, struct span more)
{
	for (size_t i = 0; i < more.size; i++)
		VEC_PUSH(bytes, more.bytes[i]);
}

static void put_number(byte_list *bytes, uint64_t number, size_t size)
{
	put(bytes, (struct span){(const uint8_t *)&number, size});
}

/* As gcc starts an x86-64 section: the CFA is %rsp + 8, and the return address lies below it. */
static void put_cie(byte_list *bytes, bool is_debug_frame)
{
	struct span plain = BYTES(1, 0, 1, 0x78, RIP);
	struct span augmented = BYTES(1, 'z', 'R', 0, 1, 0x78, RIP, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4);
	struct span program = BYTES(DW_CFA_def_cfa, RSP, 8, DW_CFA_offset | RIP, 1);
	put_number(bytes, 4 + (is_debug_frame ? plain : augmented).size + program.size, 4);
	put_number(bytes, is_debug_frame ? UINT32_MAX : 0, 4);
	put(bytes, is_debug_frame ? plain : augmented);
	put(bytes, program);
}

static void put_fde(byte_list *bytes, bool is_debug_frame, uint64_t start, uint64_t size, struct span program)
{
	put_number(bytes, (is_debug_frame ? 20 : 13) + program.size, 4);
	put_number(bytes, is_debug_frame ? 0 : bytes->count, 4);
	put_number(bytes, is_debug_frame ? start : start - (SECTION + bytes->count), is_debug_frame ? 8 : 4);
	put_number(bytes, size, is_debug_frame ? 8 : 5);
	put(bytes, program);
}

/* Two functions, the higher one first. `*second` is where the lower one's entry is. */
static void put_section(byte_list *bytes, bool is_debug_frame, size_t *first, size_t *second)
{
	put_cie(bytes, is_debug_frame);
	*first = bytes->count;
	put_fde(bytes, is_debug_frame, 0x2000, 0x10, BYTES(DW_CFA_undefined, RIP));
	*second = bytes->count;
	put_fde(bytes, is_debug_frame, 0x1000, 0x200,
	        BYTES(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBP, 2, DW_CFA_advance_loc | 3,
	              DW_CFA_def_cfa_register, RBP, DW_CFA_advance_loc1, 0x7c, DW_CFA_remember_state, DW_CFA_def_cfa,
	              RSP, 8, DW_CFA_restore | RBP, DW_CFA_advance_loc | 1, DW_CFA_restore_state, DW_CFA_advance_loc2,
	              0x7f, 0, DW_CFA_AARCH64_negate_ra_state, NEGATE_RA_STATE_WITH_PC, SET_RA_STATE, 2, 0x7f,
	              DW_CFA_def_cfa_expression, 2, DW_OP_breg3, 0));
}

static void check_cfa(const struct cfi *cfi, uint64_t address, unsigned reg, int64_t offset, enum cfi_rule_kind saved)
{
	struct cfi_row row;
	assert_int_equal(cfi_row_at(cfi, (link_addr){address}, &row), CFI_FOUND);
	assert_int_equal(row.cfa.kind, CFI_IN_REGISTER);
	assert_int_equal(row.cfa.reg, reg);
	assert_int_equal(row.cfa.offset, offset);
	assert_int_equal(row.columns[RBP].kind, saved);
	assert_int_equal(row.columns[RIP].offset, -8);
}

static void check_section(const struct cfi_section *section)
{
	struct cfi *cfi = cfi_open(section);
	struct cfi_row row;
	check_cfa(cfi, 0x1000, RSP, 8, CFI_SAME_VALUE);
	check_cfa(cfi, 0x1003, RSP, 16, CFI_AT_OFFSET);
	check_cfa(cfi, 0x1004, RBP, 16, CFI_AT_OFFSET);
	check_cfa(cfi, 0x1080, RSP, 8, CFI_SAME_VALUE);
	check_cfa(cfi, 0x1081, RBP, 16, CFI_AT_OFFSET);
	assert_int_equal(cfi_row_at(cfi, (link_addr){0x11ff}, &row), CFI_FOUND);
	assert_true(row.cfa.kind == CFI_IS_EXPRESSION && row.cfa.expression_size == 2);
	assert_int_equal(cfi_row_at(cfi, (link_addr){0x2000}, &row), CFI_FOUND);
	assert_int_equal(row.columns[RIP].kind, CFI_UNDEFINED);
	assert_int_equal(cfi_row_at(cfi, (link_addr){0xfff}, &row), CFI_NOT_COVERED);
	assert_int_equal(cfi_row_at(cfi, (link_addr){0x1200}, &row), CFI_NOT_COVERED);
	assert_int_equal(cfi_row_at(cfi, (link_addr){0x11ff}, &row), CFI_FOUND);
	cfi_close(cfi);
}

TEST(eh_frame_reads_the_same_with_and_without_its_header)
{
	AUTO_VEC byte_list bytes = {0};
	AUTO_VEC byte_list header = {0};
	size_t first, second;
	put_section(&bytes, false, &first, &second);
	struct cfi_section section = {{bytes.items, bytes.count}, {SECTION}};
	check_section(&section);

	put(&header, BYTES(1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4));
	uint64_t words[] = {SECTION - HEADER - 4,    2, 0x1000 - HEADER, SECTION + second - HEADER, 0x2000 - HEADER,
	                    SECTION + first - HEADER};
	for (size_t i = 0; i < COUNT_OF(words); i++)
		put_number(&header, words[i], 4);
	section.header = (struct span){header.items, header.count};
	section.header_address.value = HEADER;
	link_addr target;
	assert_true(cfi_header_target(section.header, section.header_address, &target));
	assert_int_equal(target.value, SECTION);
	check_section(&section);

	header.items[2] = header.items[3] = DW_EH_PE_omit;
	check_section(&section);
}

TEST(debug_frame_ignores_the_entries_of_dropped_functions)
{
	AUTO_VEC byte_list bytes = {0};
	size_t first, second;
	put_section(&bytes, true, &first, &second);
	put_fde(&bytes, true, 0, 0x5000, BYTES(DW_CFA_nop));
	check_section(&(struct cfi_section){{bytes.items, bytes.count}, .is_debug_frame = true});
}

TEST(a_malformed_program_costs_only_its_function)
{
	uint8_t too_deep[CFI_STATE_LIMIT + 1];
	memset(too_deep, DW_CFA_remember_state, sizeof(too_deep));
	struct span programs[] = {BYTES(DW_CFA_restore_state),
	                          BYTES(0x3f),
	                          BYTES(DW_CFA_def_cfa_expression, 9),
	                          {too_deep, sizeof(too_deep)}};
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		AUTO_VEC byte_list bytes = {0};
		size_t first, second;
		put_section(&bytes, false, &first, &second);
		put_fde(&bytes, false, 0x3000, 8, programs[i]);
		struct cfi_section section = {{bytes.items, bytes.count}, {SECTION}};
		check_section(&section);
		struct cfi *cfi = cfi_open(&section);
		assert_int_equal(cfi_row_at(cfi, (link_addr){0x3000}, &(struct cfi_row){0}), CFI_MALFORMED);
		cfi_close(cfi);
	}
}

TEST(rows_from_damaged_sections_stay_in_bounds)
{
	size_t found = 0;
	for (uint64_t seed = 0; seed < 3000; seed++) {
		AUTO_VEC byte_list bytes = {0};
		size_t first, second;
		put_section(&bytes, seed % 2, &first, &second);
		for (uint64_t i = 0; i < 3; i++)
			bytes.items[hash_mix(seed, i << 32) % bytes.count] = (uint8_t)hash_mix(seed, i << 40 | 1);
		struct cfi *cfi = cfi_open(&(struct cfi_section){{bytes.items, bytes.count}, {SECTION}, seed % 2});
		struct cfi_row row;
		if (cfi_row_at(cfi, (link_addr){0x11ff}, &row) == CFI_FOUND) {
			found++;
			assert_true(row.return_column < CFI_COLUMN_LIMIT && row.cfa.reg <= CFI_COLUMN_LIMIT);
			assert_true(!row.cfa.expression ||
			            row.cfa.expression + row.cfa.expression_size <= bytes.items + bytes.count);
		}
		cfi_close(cfi);
	}
	assert_in_range(found, 100, 2900);
}

/* Register n holds 0x1000 * n + 11, up to %rip. A word of memory holds twice its address, below 0x10000. */
static bool read_register(__attribute__((unused)) void *context, uint64_t reg, uint64_t *value)
{
	*value = 0x1000 * reg + 11;
	return reg <= RIP;
}

static bool read_memory(__attribute__((unused)) void *context, uint64_t address, size_t size, uint64_t *value)
{
	*value = size == 1 ? (uint8_t)(2 * address) : 2 * address;
	return address < 0x10000;
}

static const struct cfi_frame_access frame = {read_register, read_memory};

TEST(expressions_evaluate)
{
	const uint64_t cfa = 100;
	const struct {
		struct span code;
		int64_t value;
	} cases[] = {
		{BYTES(DW_OP_nop), 100},
		/* A PLT entry's, at its eleventh byte. */
		{BYTES(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3,
	               DW_OP_shl, DW_OP_plus),
	         0x700b + 16},
		{BYTES(DW_OP_breg6, 0x78, DW_OP_deref), 2 * 0x6003},
		{BYTES(DW_OP_bregx, 1, 0, DW_OP_deref_size, 1), 22},
		{BYTES(DW_OP_const1s, 0xfe, DW_OP_div), -50},
		{BYTES(DW_OP_const2u, 0xfe, 0xff, DW_OP_minus, DW_OP_abs), 0xfffe - 100},
		{BYTES(DW_OP_const4s, 0xc0, 0xff, 0xff, 0xff, DW_OP_and, DW_OP_plus_uconst, 5), 69},
		{BYTES(DW_OP_consts, 0x70, DW_OP_lit2, DW_OP_shra), -4},
		{BYTES(DW_OP_const8u, 0, 0, 0, 0, 0, 0, 0, 0x80, DW_OP_consts, 0x7f, DW_OP_div), INT64_MIN},
		{BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_rot, DW_OP_minus, DW_OP_mul), 198},
		{BYTES(DW_OP_lit7, DW_OP_swap, DW_OP_over, DW_OP_mod, DW_OP_pick, 1, DW_OP_xor), 5},
		{BYTES(DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra, 0xfa, 0xff, DW_OP_not), -1},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t value;
		assert_int_equal(cfi_evaluate(cases[i].code, &frame, &cfa, &value), CFI_EVALUATED);
		assert_int_equal(value, cases[i].value);
	}
}

TEST(bad_expressions_are_refused)
{
	uint64_t value;
	const struct span invalid[] = {
		BYTES(DW_OP_nop),
		BYTES(DW_OP_lit1, DW_OP_plus),
		BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div),
		BYTES(DW_OP_skip, 0xfd, 0xff),
		BYTES(DW_OP_lit0, DW_OP_skip, 0xfc, 0xff),
		BYTES(DW_OP_lit0, DW_OP_skip, 9, 0),
		BYTES(DW_OP_lit0, DW_OP_deref_size, 9),
		BYTES(DW_OP_const4u, 1),
		BYTES(DW_OP_lit0, DW_OP_lit0, DW_OP_call_frame_cfa),
	};
	for (size_t i = 0; i < COUNT_OF(invalid); i++)
		assert_int_equal(cfi_evaluate(invalid[i], &frame, NULL, &value), CFI_INVALID_EXPRESSION);
	assert_int_equal(cfi_evaluate(BYTES(DW_OP_breg17, 0), &frame, NULL, &value), CFI_ACCESS_FAILED);
	assert_int_equal(cfi_evaluate(BYTES(DW_OP_breg16, 0, DW_OP_deref), &frame, NULL, &value), CFI_ACCESS_FAILED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(eh_frame_reads_the_same_with_and_without_its_header),
		cmocka_unit_test(debug_frame_ignores_the_entries_of_dropped_functions),
		cmocka_unit_test(a_malformed_program_costs_only_its_function),
		cmocka_unit_test(rows_from_damaged_sections_stay_in_bounds),
		cmocka_unit_test(expressions_evaluate),
		cmocka_unit_test(bad_expressions_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
