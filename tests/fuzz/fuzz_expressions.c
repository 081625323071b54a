/* Location lists and expressions, and call frame information with its expressions. The first byte chooses. */
#include "debuginfo/cfi/cfi.h"
#include "debuginfo/cfi/cfi_expression.h"
#include "debuginfo/location.h"
#include "fuzz.h"

enum { CODE_START = 0x1000, CODE_END = 0x1400, CODE_STEP = 0x1d, REGISTER_COUNT = 16 };

static bool read_numbered(__attribute__((unused)) void *context, uint64_t number, uint64_t *value)
{
	*value = CODE_START + number * 8;
	return number < REGISTER_COUNT;
}

static bool read_memory(__attribute__((unused)) void *context, uint64_t address, size_t size, uint64_t *value)
{
	EXPECT(size <= sizeof(*value));
	*value = ~address;
	return address & CODE_START;
}

static void read_location(const struct location_context *context, struct span expression)
{
	struct location pieces[LOCATION_PIECE_LIMIT];
	for (size_t i = location_read_expression(context, expression, pieces); i--;)
		EXPECT((pieces[i].base != LOCATION_REGISTER && pieces[i].base != LOCATION_ENTRY_REGISTER) ||
		       pieces[i].reg < REGISTER_COUNT);
}

static void read_locations(uint8_t choice, struct span bytes)
{
	struct location_context context = {.version = choice & 4 ? 4 : 5,
	                                   .address_size = 8,
	                                   .offset_size = choice & 8 ? 8 : 4,
	                                   .register_count = REGISTER_COUNT,
	                                   .is_split = choice & 16,
	                                   .indexed_address = read_numbered,
	                                   .frame_base = choice & 32 ? NULL : &(struct location){.base = LOCATION_CFA}};
	struct location_list list = {cursor_of(bytes)};
	struct link_range range;
	read_location(&context, bytes);
	for (struct span expression; location_list_next(&context, &list, &range, &expression);)
		read_location(&context, expression);
}

static void evaluate(struct span expression, const uint64_t *cfa)
{
	uint64_t result;
	cfi_evaluate(expression, &(struct cfi_frame_access){read_numbered, read_memory}, cfa, &result);
}

static void evaluate_rule(const struct cfi_rule *rule, const uint64_t *cfa)
{
	if (rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION)
		evaluate((struct span){rule->expression, rule->expression_size}, cfa);
	EXPECT(rule->kind != CFI_IN_REGISTER || rule->reg <= CFI_COLUMN_LIMIT);
}

static void read_frames(uint8_t choice, struct cursor *input)
{
	struct cfi_section section = {.is_debug_frame = choice & 4};
	section.header_address.value = cursor_u32(input);
	section.address.value = cursor_u32(input);
	section.header = take_part(input);
	section.bytes = rest_of(input);
	link_addr address;
	cfi_header_target(section.header, section.header_address, &address);
	struct cfi *cfi = cfi_open(&section);
	for (address.value = CODE_START; cfi && address.value < CODE_END; address.value += CODE_STEP) {
		struct cfi_row row;
		cfi_exception_table(cfi, address);
		if (cfi_row_at(cfi, address, &row) != CFI_FOUND)
			continue;
		evaluate_rule(&row.cfa, NULL);
		for (size_t i = 0; i < CFI_COLUMN_LIMIT; i++)
			evaluate_rule(&row.columns[i], &address.value);
	}
	cfi_close(cfi);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	uint8_t choice = cursor_u8(&input);
	if (choice % 4 == 0)
		read_locations(choice, rest_of(&input));
	else if (choice % 4 == 1)
		evaluate(rest_of(&input), choice & 4 ? NULL : &(uint64_t){CODE_START});
	else
		read_frames(choice, &input);
	return 0;
}
