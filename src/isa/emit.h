/* What the lifters share: appending operations and accesses to one instruction. */
#pragma once
#include "isa/isa.h"

#include <assert.h>

enum { WORD_WIDTH = 8 };

static inline struct ir_sum sum_offset(uint8_t base, int64_t constant)
{
	return (struct ir_sum){.constant = constant, .base = base, .index = IR_NO_REGISTER};
}

static inline struct ir_sum sum_constant(int64_t constant)
{
	return sum_offset(IR_NO_REGISTER, constant);
}

static inline struct ir_sum sum_indexed(uint8_t base, uint8_t index, int32_t scale)
{
	return (struct ir_sum){.scale = index == IR_NO_REGISTER ? 0 : scale, .base = base, .index = index};
}

static inline struct ir_sum sum_address(uint64_t address)
{
	struct ir_sum sum = sum_constant((int64_t)address);
	sum.pc_relative = true;
	return sum;
}

/* The low `width` bytes of a word. */
static inline uint64_t width_mask(unsigned width)
{
	return width < WORD_WIDTH ? (UINT64_C(1) << width * 8) - 1 : UINT64_MAX;
}

static inline void emit_start(struct lifted *out, link_addr address, uint8_t length)
{
	out->insn = (struct insn){.address = address, .length = length, .condition = CONDITION_OTHER};
}

static inline struct ir_op *emit(struct lifted *out, enum ir_opcode opcode, uint8_t target, unsigned width,
                                 struct ir_sum sum)
{
	assert(out->insn.op_count < INSN_OP_LIMIT);
	struct ir_op *op = &out->ops[out->insn.op_count++];
	*op = (struct ir_op){sum, (uint8_t)opcode, target, (uint8_t)(width < UINT8_MAX ? width : UINT8_MAX), false};
	return op;
}

static inline void emit_clobber(struct lifted *out, uint8_t target, unsigned width)
{
	if (target != IR_NO_REGISTER)
		emit(out, IR_CLOBBER, target, width, sum_constant(0));
}

static inline void emit_copy(struct lifted *out, uint8_t target, uint8_t source, unsigned width)
{
	emit(out, IR_SUM, target, width, sum_offset(source, 0));
}

static inline void emit_advance(struct lifted *out, uint8_t pointer, int64_t distance)
{
	emit(out, IR_SUM, pointer, WORD_WIDTH, sum_offset(pointer, distance));
}

static inline void emit_access(struct lifted *out, struct ir_access access)
{
	access.is_vector = access.width > WORD_WIDTH;
	if (out->insn.access_count < INSN_ACCESS_LIMIT)
		out->accesses[out->insn.access_count++] = access;
}
