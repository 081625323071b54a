#include "ir_text.h"

#include <inttypes.h>
#include <stdio.h>

static const char *name_of(const struct isa *isa, uint8_t reg)
{
	return reg == IR_NO_REGISTER ? "_" : reg == IR_TEMP0 ? "t0" : reg == IR_TEMP1 ? "t1" : isa->register_name(reg);
}

static void put_sum(FILE *out, const struct isa *isa, const struct ir_sum *sum)
{
	static const char *const spaces[] = {"", "thread:", "cpu:", "task:"};
	bool has_base = sum->base != IR_NO_REGISTER, has_index = sum->index != IR_NO_REGISTER;
	fprintf(out, "%s%s", spaces[sum->space], has_base ? name_of(isa, sum->base) : "");
	if (has_index)
		fprintf(out, "%s%s%s", has_base ? "+" : "", name_of(isa, sum->index), sum->narrow_index ? ".w" : "");
	if (has_index && sum->scale != 1)
		fprintf(out, "*%d", sum->scale);
	if (sum->pc_relative)
		fprintf(out, "@%" PRIx64, (uint64_t)sum->constant);
	else if (!has_base && !has_index)
		fprintf(out, "%" PRId64, sum->constant);
	else if (sum->constant)
		fprintf(out, "%+" PRId64, sum->constant);
}

static void put_op(FILE *out, const struct isa *isa, const struct ir_op *op)
{
	static const char *const names[] = {
		[IR_SUM] = "sum",           [IR_AND] = "and",         [IR_OR] = "or",     [IR_SHIFT_RIGHT] = "shift",
		[IR_MULTIPLY] = "multiply", [IR_SELECT] = "select",   [IR_LOAD] = "load", [IR_STORE] = "store",
		[IR_COMPARE] = "compare",   [IR_CLOBBER] = "clobber", [IR_CALL] = "call", [IR_JUMP] = "jump",
	};
	bool is_transfer = op->opcode == IR_CALL || op->opcode == IR_JUMP;
	bool is_access = op->opcode == IR_LOAD || op->opcode == IR_STORE;
	if (is_transfer) {
		fprintf(out, "%s %s", names[op->opcode], name_of(isa, op->sum.base));
		return;
	}
	if (op->opcode != IR_STORE && op->opcode != IR_COMPARE)
		fprintf(out, "%s = ", name_of(isa, op->target));
	fprintf(out, "%s%u%s", names[op->opcode], op->width, op->is_signed ? "s" : "");
	if (op->opcode == IR_CLOBBER)
		return;
	fputs(is_access ? " [" : " ", out);
	put_sum(out, isa, &op->sum);
	fputs(is_access ? "]" : "", out);
	if (op->opcode == IR_STORE)
		fprintf(out, " %s", name_of(isa, op->target));
}

char *ops_text(const struct isa *isa, const struct ir_op *ops, size_t count)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "; " : "", out);
		put_op(out, isa, &ops[i]);
	}
	fclose(out);
	return text;
}

char *accesses_text(const struct isa *isa, const struct ir_access *accesses, size_t count)
{
	static const char *const roles[] = {"", " stack", " prefetch"};
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	for (const struct ir_access *access = accesses; access < accesses + count; access++) {
		fprintf(out, "%s%s%s%u [", access > accesses ? "; " : "", access->reads ? "r" : "",
		        access->writes ? "w" : "", access->width);
		put_sum(out, isa, &access->address);
		fprintf(out, "]%s%s%s%s", roles[access->role], access->is_atomic ? " atomic" : "",
		        access->is_float ? " float" : "", access->repeats ? " repeats" : "");
		if (access->bit_mask)
			fprintf(out, " mask=%#" PRIx64, access->bit_mask);
	}
	fclose(out);
	return text;
}
