/* arm64, lifted from tables of encodings. Private to isa/. */
#pragma once
#include "isa/emit.h"

enum { ARM64_INSN_LENGTH = 4 };

/* The first entry of a table whose fixed bits match lifts the instruction. A table ends with a zero mask. */
struct arm64_encoding {
	uint32_t mask, value;
	void (*lift)(uint32_t word, struct lifted *out); /* NULL where nothing that is tracked changes. */
};

extern const struct isa isa_arm64;
extern const struct arm64_encoding arm64_immediate_encodings[], arm64_register_encodings[], arm64_memory_encodings[],
	arm64_vector_encodings[], arm64_sve_encodings[];

void arm64_format(struct span code, link_addr address, char *text, size_t size);

/* Bits `high` down to `low`, as the manual numbers them. */
static inline uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
	return word >> low & ((2U << (high - low)) - 1);
}

static inline bool bit(uint32_t word, unsigned position)
{
	return word >> position & 1;
}

static inline int64_t signed_bits(uint32_t word, unsigned high, unsigned low)
{
	return (int64_t)bits(word, high, low) - ((int64_t)bit(word, high) << (high - low + 1));
}

/* Where an instruction's register fields start. */
enum { FIELD_D = 0, FIELD_N = 5, FIELD_A = 10, FIELD_M = 16 };

static inline uint8_t register_or_stack(uint32_t word, unsigned field)
{
	return (uint8_t)bits(word, field + 4, field);
}

static inline uint8_t register_or_zero(uint32_t word, unsigned field)
{
	uint8_t reg = register_or_stack(word, field);
	return reg == ARM64_SP ? IR_NO_REGISTER : reg;
}

/* Of the registers of a data-processing instruction. */
static inline unsigned operand_width(uint32_t word)
{
	return bit(word, 31) ? WORD_WIDTH : 4;
}

/* A result for the zero register is dropped. */
static inline void emit_result(struct lifted *out, enum ir_opcode opcode, uint8_t target, unsigned width,
                               struct ir_sum sum, bool is_signed)
{
	if (target != IR_NO_REGISTER)
		emit(out, opcode, target, width, sum)->is_signed = is_signed;
}

/* For tables: all that the instruction does is to write its destination register, or the flags. */
void arm64_clobber_destination(uint32_t word, struct lifted *out);
void arm64_change_flags(uint32_t word, struct lifted *out);
/* Adds the access, and a load and a store whose values go untracked. */
void arm64_access_untracked(struct lifted *out, struct ir_access access);
