/* arm64 floating point, SIMD and SVE: only what touches general registers, the flags or memory. */
#include "isa/arm64.h"

/* The vector length is a multiple of this, and is not known from the code. */
enum { SHORTEST_VECTOR = 16 };

static void lift_conversion(uint32_t word, struct lifted *out)
{
	enum { FROM_SIGNED = 2, FROM_UNSIGNED, FROM_BITS = 7 };
	unsigned kind = bits(word, 18, 16);
	if (kind != FROM_SIGNED && kind != FROM_UNSIGNED && kind != FROM_BITS)
		arm64_clobber_destination(word, out);
}

static void lift_lane_move(uint32_t word, struct lifted *out)
{
	emit_clobber(out, register_or_zero(word, FIELD_D), bit(word, 30) ? WORD_WIDTH : 4);
}

const struct arm64_encoding arm64_vector_encodings[] = {
	{0x5f20fc00, 0x1e200000, lift_conversion},
	{0x5f200000, 0x1e000000, lift_conversion}, /* Fixed point. */
	{0xbfe0ec00, 0x0e002c00, lift_lane_move},
	{0x5f203c00, 0x1e202000, arm64_change_flags}, /* fcmp */
	{0x5f200c00, 0x1e200400, arm64_change_flags}, /* fccmp */
	{0x0e000000, 0x0e000000, NULL},
	{0},
};

static void lift_scalar_result(uint32_t word, struct lifted *out)
{
	emit_clobber(out, register_or_zero(word, FIELD_D), WORD_WIDTH);
}

static struct ir_sum plus_vectors(uint8_t base, bool adds_any)
{
	return sum_indexed(base, adds_any ? IR_TEMP1 : IR_NO_REGISTER, SHORTEST_VECTOR);
}

static void lift_add_vectors(uint32_t word, struct lifted *out)
{
	emit_clobber(out, IR_TEMP1, 4);
	emit(out, IR_SUM, register_or_stack(word, FIELD_D), WORD_WIDTH,
	     plus_vectors(register_or_stack(word, FIELD_M), true));
}

/* incb, and the like, step a pointer through an array. */
static void lift_add_elements(uint32_t word, struct lifted *out)
{
	uint8_t target = register_or_zero(word, FIELD_D);
	emit_clobber(out, IR_TEMP1, 4);
	emit_result(out, IR_SUM, target, WORD_WIDTH,
	            sum_indexed(target, IR_TEMP1, SHORTEST_VECTOR >> bits(word, 23, 22)), false);
}

static void access_memory(uint32_t word, struct lifted *out, struct ir_sum address, unsigned width)
{
	bool stores = bits(word, 30, 29) == 3;
	arm64_access_untracked(
		out,
		(struct ir_access){.address = address, .width = (uint16_t)width, .reads = !stores, .writes = stores});
}

static unsigned element_width(uint32_t word)
{
	return 1U << bits(word, 24, 23);
}

/* In memory, for the four bits that also say how a load extends its elements. */
static unsigned extending_element_width(unsigned kind)
{
	static const uint8_t widths[] = {1, 1, 1, 1, 4, 2, 2, 2, 2, 2, 4, 4, 1, 1, 1, 8};
	return widths[kind];
}

static void access_indexed(uint32_t word, struct lifted *out, unsigned scale)
{
	access_memory(word, out,
	              sum_indexed(register_or_stack(word, FIELD_N), register_or_zero(word, FIELD_M), (int32_t)scale),
	              SHORTEST_VECTOR);
}

static void lift_indexed(uint32_t word, struct lifted *out)
{
	access_indexed(word, out, element_width(word));
}

static void lift_extending_indexed(uint32_t word, struct lifted *out)
{
	access_indexed(word, out, extending_element_width(bits(word, 24, 21)));
}

static void lift_vector_offset(uint32_t word, struct lifted *out)
{
	access_memory(word, out, plus_vectors(register_or_stack(word, FIELD_N), bits(word, 19, 16)), SHORTEST_VECTOR);
}

static void lift_whole_register(uint32_t word, struct lifted *out)
{
	access_memory(word, out,
	              plus_vectors(register_or_stack(word, FIELD_N), bits(word, 21, 16) || bits(word, 12, 10)),
	              bit(word, 14) ? SHORTEST_VECTOR : SHORTEST_VECTOR / 8);
}

static void lift_replicated_element(uint32_t word, struct lifted *out)
{
	unsigned width = extending_element_width(bits(word, 24, 23) << 2 | bits(word, 14, 13));
	access_memory(word, out, sum_offset(register_or_stack(word, FIELD_N), (int64_t)bits(word, 21, 16) * width),
	              width);
}

static void lift_replicated_block(uint32_t word, struct lifted *out)
{
	unsigned width = SHORTEST_VECTOR << bit(word, 21);
	access_memory(word, out, sum_offset(register_or_stack(word, FIELD_N), signed_bits(word, 19, 16) * width),
	              width);
}

static void lift_vector_of_indexes(uint32_t word, struct lifted *out)
{
	struct ir_sum address = sum_indexed(register_or_stack(word, FIELD_N), IR_TEMP1,
	                                    bit(word, 21) ? (int32_t)element_width(word) : 1);
	address.narrow_index = true;
	access_memory(word, out, address, element_width(word));
}

static void lift_vector_of_addresses(uint32_t word, struct lifted *out)
{
	access_memory(word, out, sum_indexed(IR_NO_REGISTER, IR_TEMP1, 1), element_width(word));
}

const struct arm64_encoding arm64_sve_encodings[] = {
	{0xffa0f000, 0x04205000, lift_add_vectors},
	{0xff30f800, 0x0430e000, lift_add_elements},
	{0xfffff000, 0x04bf5000, lift_scalar_result}, /* rdvl */
	{0xff20e000, 0x0420e000, lift_scalar_result}, /* cntb, sqincb */
	{0xff2ee000, 0x0520a000, lift_scalar_result}, /* lasta, clasta */
	{0xff3fc000, 0x25208000, lift_scalar_result}, /* cntp */
	{0xff38fa00, 0x25288800, lift_scalar_result}, /* incp */
	{0x80000000, 0x00000000, arm64_change_flags},
	/* Gathers, and loads that are not by element. Prefetches are left out. */
	{0xffc0a000, 0x85800000, lift_whole_register},
	{0xfe408000, 0x84408000, lift_replicated_element},
	{0xffc08000, 0x85c00000, NULL},
	{0xbfa08000, 0x84200000, NULL},
	{0xffe08000, 0xc4608000, NULL},
	{0xfe60c000, 0x8400c000, NULL},
	{0xfe60e000, 0xc400e000, NULL},
	{0xbe408000, 0x84008000, lift_vector_of_addresses},
	{0xbe000000, 0x84000000, lift_vector_of_indexes},
	/* Contiguous loads. */
	{0xfe00e000, 0xa4002000, lift_replicated_block},
	{0xfe00c000, 0xa4004000, lift_extending_indexed},
	{0xfe00a000, 0xa400a000, lift_vector_offset},
	{0xfe000000, 0xa4000000, lift_indexed},
	/* Stores. */
	{0xffc0a000, 0xe5800000, lift_whole_register},
	{0xfe00e000, 0xe400e000, lift_vector_offset},
	{0xfe00c000, 0xe4004000, lift_indexed},
	{0xfe00e000, 0xe4002000, lift_vector_of_addresses},
	{0xfe40e000, 0xe440a000, lift_vector_of_addresses},
	{0xfe008000, 0xe4008000, lift_vector_of_indexes},
	{0},
};
