/* Machine code, as each architecture lifts and prints it. */
#include "fuzz.h"
#include "isa/isa.h"

static bool is_register(const struct isa *isa, uint8_t number)
{
	return number < isa->register_count || number == IR_TEMP0 || number == IR_TEMP1 || number == IR_NO_REGISTER;
}

static void lift_all(const struct isa *isa, struct span code)
{
	for (size_t at = 0; at < code.size;) {
		struct span rest = {code.bytes + at, code.size - at};
		link_addr address = {UINT64_MAX - 7 + at};
		struct lifted lifted;
		char text[48];
		bool decodes = isa->lift(rest, address, &lifted);
		EXPECT(lifted.insn.length > 0 &&
		       (decodes ? lifted.insn.length <= rest.size : lifted.insn.flow == FLOW_STOP));
		EXPECT(lifted.insn.op_count <= INSN_OP_LIMIT && lifted.insn.access_count <= INSN_ACCESS_LIMIT);
		for (const struct ir_op *op = lifted.ops; op < lifted.ops + lifted.insn.op_count; op++)
			EXPECT(is_register(isa, op->target) && is_register(isa, op->sum.base) &&
			       is_register(isa, op->sum.index));
		for (const struct ir_access *access = lifted.accesses;
		     access < lifted.accesses + lifted.insn.access_count; access++)
			EXPECT(is_register(isa, access->address.base) && is_register(isa, access->address.index));
		isa_written_registers(lifted.ops, lifted.insn.op_count, 0);
		isa->format(rest, address, text, sizeof(text));
		read_text(text);
		at += lifted.insn.length;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	lift_all(isa_for(ARCH_X86_64), (struct span){data, size});
	lift_all(isa_for(ARCH_ARM64), (struct span){data, size});
	return 0;
}
