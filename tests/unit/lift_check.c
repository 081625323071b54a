#include "lift_check.h"

#include "base/hash.h"
#include "ir_text.h"
#include "unit.h"

static const link_addr address = {0x1000};

static void squeeze_spaces(char *text)
{
	char *to = text;
	for (const char *from = text; *from; from++) {
		if (*from != ' ' || from[1] != ' ')
			*to++ = *from;
	}
	*to = '\0';
}

struct insn assert_lifts(enum arch arch, struct span code, const char *text, const char *ops, const char *accesses)
{
	const struct isa *isa = isa_for(arch);
	struct lifted lifted;
	char actual_text[160];
	isa->format(code, address, actual_text, sizeof(actual_text));
	squeeze_spaces(actual_text);
	assert_true(isa->lift(code, address, &lifted));
	assert_int_equal(lifted.insn.length, code.size);
	AUTO_FREE char *actual_ops = ops_text(isa, lifted.ops, lifted.insn.op_count);
	AUTO_FREE char *actual_accesses = accesses_text(isa, lifted.accesses, lifted.insn.access_count);
	AUTO_FREE char *actual = string_format("%s | %s | %s", actual_text, actual_ops, actual_accesses);
	AUTO_FREE char *expected = string_format("%s | %s | %s", text ? text : actual_text, ops, accesses);
	assert_string_equal(actual, expected);
	return lifted.insn;
}

static bool is_register(const struct isa *isa, uint8_t reg)
{
	return reg < isa->register_count || reg == IR_TEMP0 || reg == IR_TEMP1 || reg == IR_NO_REGISTER;
}

static void assert_well_formed(const struct isa *isa, const struct lifted *lifted)
{
	for (const struct ir_op *op = lifted->ops; op < lifted->ops + lifted->insn.op_count; op++) {
		assert_true(is_register(isa, op->target) && is_register(isa, op->sum.base) &&
		            is_register(isa, op->sum.index));
		bool needs_target = op->opcode <= IR_SELECT || op->opcode == IR_CLOBBER;
		assert_true(!needs_target || op->target != IR_NO_REGISTER);
	}
	for (const struct ir_access *access = lifted->accesses; access < lifted->accesses + lifted->insn.access_count;
	     access++) {
		assert_true(is_register(isa, access->address.base) && is_register(isa, access->address.index));
		assert_true(access->width && (access->reads || access->writes));
	}
}

void assert_lifts_anything(enum arch arch)
{
	const struct isa *isa = isa_for(arch);
	for (uint64_t seed = 0; seed < 100000; seed++) {
		uint64_t words[] = {hash_mix(seed, 1), hash_mix(seed, 2)};
		struct span code = {(const uint8_t *)words, seed % 64 ? sizeof(words) : 1 + seed / 64 % sizeof(words)};
		struct lifted lifted;
		char text[24];
		if (!isa->lift(code, address, &lifted))
			assert_int_equal(lifted.insn.flow, FLOW_STOP);
		assert_in_range(lifted.insn.length, 1, code.size);
		assert_well_formed(isa, &lifted);
		isa->format(code, address, text, sizeof(text));
		assert_in_range(strlen(text), 1, sizeof(text) - 1);
	}
}
