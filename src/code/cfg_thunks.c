/* Calls and jumps that stand for something else: retpolines, and helpers that keep more registers than the ABI asks. */
#include "code/cfg_builder.h"
#include "isa/emit.h"

#include <fnmatch.h>

/* The rest of `name` after `prefix`, or NULL. */
static const char *after(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(name, prefix, length) ? NULL : name + length;
}

/* The register that a retpoline goes through, or IR_NO_REGISTER. */
static uint8_t retpoline_register(const struct isa *isa, const char *name)
{
	static const char *const prefixes[] = {"__x86_indirect_thunk_",      "__x86_indirect_call_thunk_",
	                                       "__x86_indirect_jump_thunk_", "__x86_indirect_its_thunk_",
	                                       "__llvm_retpoline_",          "__llvm_lvi_thunk_"};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		const char *rest = after(name, prefixes[i]);
		/* The kernel's array of thunks starts with that of the first register. */
		for (uint8_t reg = 0; rest && reg < isa->register_count; reg++) {
			if (!strcmp(rest, isa->register_name(reg)) || !strcmp(rest, "array"))
				return reg;
		}
	}
	return IR_NO_REGISTER;
}

static void become_indirect(struct lifted *lifted, uint8_t reg)
{
	struct insn *insn = &lifted->insn;
	bool is_call = insn->flow == FLOW_CALL;
	insn->flow = is_call ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
	insn->target.value = 0;
	insn->op_count = 0;
	emit(lifted, is_call ? IR_CALL : IR_JUMP, IR_NO_REGISTER, WORD_WIDTH, sum_offset(reg, 0));
}

#define X86(name) (1U << X86_##name)

static const struct {
	const char *pattern;
	uint32_t clobbers;
} x86_helpers[] = {
	{"__fentry__*", 0},
	{"mcount", 0},
	{"mcount@plt", 0},
	{"__SCT__preempt_schedule*", 0},
	{"preempt_schedule*_thunk", 0},
	{"__sw_hweight[36][24]", X86(RAX)},
	{"__raw_callee_save_*", X86(RAX)},
	{"__get_user_*[1248]", X86(RAX) | X86(RDX)},
	{"__put_user_*[1248]", X86(RCX) | X86(RBX)},
	{"this_cpu_cmpxchg16b_emu", X86(RAX) | X86(RDX)},
	{"rep_movs_alternative", X86(RAX) | X86(RCX) | X86(RSI) | X86(RDI)},
	{"rep_stos_alternative", X86(RCX) | X86(RDI)},
	{"clear_page_orig", X86(RAX) | X86(RCX) | X86(RDI)},
};

static void keep_registers(struct lifted *lifted, uint32_t clobbers)
{
	lifted->insn.op_count = 0;
	for (unsigned reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++) {
		if (clobbers >> reg & 1)
			emit_clobber(lifted, (uint8_t)reg, WORD_WIDTH);
	}
}

/* A static call's trampoline jumps to the function that it starts with, whose prototype serves for all. */
static void see_through_static_call(const struct cfg *cfg, struct insn *call)
{
	struct lifted jump;
	cfg->isa->lift(image_bytes(cfg->image, call->target), call->target, &jump);
	const struct symbol *first =
		jump.insn.flow == FLOW_JUMP ? image_function_symbol(cfg->image, jump.insn.target) : NULL;
	if (first && !after(first->name, "__x86_") && !after(first->name, "__static_call_"))
		call->target = jump.insn.target;
}

void cfg_see_through_thunk(const struct cfg *cfg, struct lifted *lifted)
{
	struct insn *insn = &lifted->insn;
	const struct symbol *symbol = image_function_symbol(cfg->image, insn->target);
	if (!symbol || cfg->isa->arch != ARCH_X86_64 || insn->flow == FLOW_BRANCH)
		return;
	uint8_t reg = after(symbol->name, "__") ? retpoline_register(cfg->isa, symbol->name) : IR_NO_REGISTER;
	if (reg != IR_NO_REGISTER) {
		become_indirect(lifted, reg);
	} else if (insn->flow == FLOW_JUMP && !strcmp(symbol->name, "__x86_return_thunk")) {
		insn->flow = FLOW_RETURN;
		insn->target.value = 0;
		emit_access(lifted, (struct ir_access){.address = sum_offset(X86_RSP, 0),
		                                       .width = WORD_WIDTH,
		                                       .role = ACCESS_STACK,
		                                       .reads = true});
	} else if (after(symbol->name, "__SCT__")) {
		see_through_static_call(cfg, insn);
	}
	for (size_t i = 0; insn->flow == FLOW_CALL && i < COUNT_OF(x86_helpers); i++) {
		if (!strncmp(symbol->name, x86_helpers[i].pattern, 4) &&
		    !fnmatch(x86_helpers[i].pattern, symbol->name, 0))
			keep_registers(lifted, x86_helpers[i].clobbers);
	}
}

/* What the instruction that was decoded `distance` before gave to the register of results, or NULL. */
static const struct ir_sum *recent_sum(const struct cfg *cfg, size_t distance)
{
	const struct insn *insn = cfg->insns.count >= distance ? &cfg->insns.items[cfg->insns.count - distance] : NULL;
	const struct ir_op *op = insn && insn->op_count == 1 ? &cfg->ops.items[insn->first_op] : NULL;
	return op && op->opcode == IR_SUM && op->target == cfg->convention->result_registers[0] ? &op->sum : NULL;
}

/* arm64's ABI fixes the sequence adrp, ldr, add, blr. */
static bool calls_arm64_descriptor(const struct cfg *cfg)
{
	const struct ir_sum *page = recent_sum(cfg, 3), *rest = recent_sum(cfg, 1);
	return page && page->pc_relative && rest && rest->base == ARM64_X0 &&
	       image_loaded_word(cfg->image, (link_addr){(uint64_t)page->constant + (uint64_t)rest->constant}).kind ==
	               WORD_THREAD_INDEX;
}

/* `lea descriptor(%rip),%rax` and `call *(%rax)`, which the compiler may move apart. */
static bool calls_x86_descriptor(const struct cfg *cfg, const struct lifted *call)
{
	enum { DISTANCE_LIMIT = 16 }; /* Instructions: the scheduler keeps them within a block. */
	const struct ir_sum *address = &call->accesses->address, *given = NULL;
	if (call->accesses->role != ACCESS_EXPLICIT || address->base != X86_RAX || address->constant)
		return false;
	for (size_t distance = 1; !given && distance <= DISTANCE_LIMIT; distance++)
		given = recent_sum(cfg, distance);
	return given && given->pc_relative &&
	       image_loaded_word(cfg->image, (link_addr){(uint64_t)given->constant}).kind == WORD_THREAD_INDEX;
}

/* The call changes only the register of results, to a thread-local's offset: it is as good as a load of that from
 * the GOT. */
void cfg_see_through_descriptor_call(const struct cfg *cfg, struct lifted *call)
{
	bool is_arm64 = cfg->isa->arch == ARCH_ARM64;
	uint8_t result = cfg->convention->result_registers[0];
	if (is_arm64 ? !calls_arm64_descriptor(cfg) : !calls_x86_descriptor(cfg, call))
		return;
	keep_registers(call, is_arm64 ? 1U << ARM64_LR : 0);
	emit(call, IR_LOAD, result, WORD_WIDTH, sum_offset(result, 0));
}
