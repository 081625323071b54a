/* Calls that do not return. */
#include "base/compare_text.h"
#include "base/lock.h"
#include "base/table.h"
#include "code/cfg_builder.h"

/* A callee that is longer than this, or that ends in a longer chain of tail calls, is taken to return. */
enum { SCANNED_BYTES_LIMIT = 4096, TAIL_CALL_LIMIT = 4 };

struct verdict {
	uint64_t callee;
	bool returns;
};

struct verdicts {
	pthread_mutex_t lock;
	struct table table;
};

static void *verdicts_make(__attribute__((unused)) struct image *image)
{
	struct verdicts *verdicts = memory_zeroed(1, sizeof(*verdicts));
	*verdicts = (struct verdicts){PTHREAD_MUTEX_INITIALIZER, TABLE_OF(struct verdict, callee)};
	return verdicts;
}

static void verdicts_release(void *state)
{
	table_free(&((struct verdicts *)state)->table);
	free(state);
}

static const struct image_attachment verdicts_kind = {verdicts_make, verdicts_release};

/* libstdc++'s std::__throw_*, in either ABI. */
static bool is_library_thrower(const char *name)
{
	if (!starts_with(name, "_ZSt"))
		return false;
	name += strlen("_ZSt");
	return starts_with(name + strspn(name, "0123456789"), "__throw_");
}

/* A program may give a name without an underscore to a function of its own, so those count only as imports. */
static bool name_never_returns(const char *name, bool is_import)
{
	static const char *const names[] = {
		"_Exit",
		"_Unwind_Resume",
		"_ZSt21__glibcxx_assert_failPKciS0_S0_",
		"_ZSt9terminatev",
		"_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
		"__assert",
		"__assert_fail",
		"__assert_perror_fail",
		"__chk_fail",
		"__cxa_bad_cast",
		"__cxa_bad_typeid",
		"__cxa_call_terminate",
		"__cxa_call_unexpected",
		"__cxa_rethrow",
		"__cxa_throw",
		"__cxa_throw_bad_array_new_length",
		"__libc_start_main",
		"__longjmp_chk",
		"__stack_chk_fail",
		"_exit",
		"_longjmp",
		"abort",
		"err",
		"errx",
		"exit",
		"g_assertion_message_expr",
		"longjmp",
		"pthread_exit",
		"quick_exit",
		"siglongjmp",
		"thrd_exit",
		"verr",
		"verrx",
	};
	if (!is_import && name[0] != '_')
		return false;
	size_t length = strcspn(name, "@");
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (!strncmp(name, names[i], length) && !names[i][length])
			return true;
	}
	return is_library_thrower(name);
}

struct callees {
	link_addr items[TAIL_CALL_LIMIT];
	size_t count;
};

static bool add_callee(struct callees *callees, link_addr address)
{
	for (size_t i = 0; i < callees->count; i++) {
		if (callees->items[i].value == address.value)
			return true;
	}
	if (callees->count == TAIL_CALL_LIMIT)
		return false;
	callees->items[callees->count++] = address;
	return true;
}

/* Whether the function has a way out other than a tail call. It adds the targets of those to `callees`. */
static bool has_way_out(const struct cfg *cfg, link_addr entry, struct callees *callees)
{
	const struct symbol *symbol = image_function_symbol(cfg->image, entry);
	if (symbol && name_never_returns(symbol->name, strchr(symbol->name, '@')))
		return false;
	struct span code = image_bytes(cfg->image, entry);
	uint64_t size = symbol ? symbol->range.end.value - entry.value : 0;
	if (!symbol || symbol->range.start.value != entry.value || size > SCANNED_BYTES_LIMIT || size > code.size)
		return true;
	bool runs_off_the_end = true;
	struct lifted lifted;
	for (size_t done = 0; done < size; done += lifted.insn.length) {
		if (!cfg->isa->lift((struct span){code.bytes + done, size - done}, (link_addr){entry.value + done},
		                    &lifted))
			return true;
		enum insn_flow flow = lifted.insn.flow;
		if (flow == FLOW_RETURN || flow == FLOW_INDIRECT_JUMP)
			return true;
		if ((flow == FLOW_JUMP || flow == FLOW_BRANCH) && !link_range_has(symbol->range, lifted.insn.target) &&
		    !add_callee(callees, lifted.insn.target))
			return true;
		if (!lifted.insn.is_filler)
			runs_off_the_end = flow == FLOW_NEXT || flow == FLOW_BRANCH;
	}
	return runs_off_the_end;
}

static bool code_returns(const struct cfg *cfg, link_addr entry)
{
	struct callees callees = {{entry}, 1};
	for (size_t i = 0; i < callees.count; i++) {
		if (has_way_out(cfg, callees.items[i], &callees))
			return true;
	}
	return false;
}

static bool function_returns(const struct cfg *cfg, link_addr entry)
{
	struct verdicts *verdicts = image_attached(cfg->image, &verdicts_kind);
	{
		HOLD_LOCK(&verdicts->lock);
		const struct verdict *known = table_find(&verdicts->table, &entry.value);
		if (known)
			return known->returns;
	}
	bool returns = code_returns(cfg, entry);
	HOLD_LOCK(&verdicts->lock);
	((struct verdict *)table_add(&verdicts->table, &entry.value, NULL))->returns = returns;
	return returns;
}

static bool call_returns(const struct cfg *cfg, const struct insn *call)
{
	if (call->flow == FLOW_CALL)
		return function_returns(cfg, call->target);
	/* Rust, and C with -fno-plt, call through the GOT. */
	const struct ir_access *access = &cfg->accesses.items[call->first_access];
	if (!call->access_count || !access->address.pc_relative)
		return true;
	link_addr slot = {(uint64_t)access->address.constant};
	if (image_region(cfg->image, slot) != REGION_GOT)
		return true;
	struct loaded_word word = image_loaded_word(cfg->image, slot);
	if (word.kind == WORD_IMPORT)
		return !name_never_returns(word.symbol, true);
	return word.kind != WORD_ADDRESS || function_returns(cfg, (link_addr){word.value});
}

/* Code that only the call leads to proves that it returns, and saves a look at the callee. */
static bool leads_to_join(const struct cfg_builder *builder, uint32_t call)
{
	for (uint32_t i = call + 1; i < builder->cfg->insns.count; i++) {
		if (builder->nodes.items[i].is_target)
			return true;
		if (!builder->cfg->insns.items[i].is_filler)
			break;
	}
	return false;
}

void cfg_cut_after_calls(struct cfg_builder *builder)
{
	const struct cfg *cfg = builder->cfg;
	for (uint32_t i = 0; i < cfg->insns.count; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		if ((insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL) && builder->nodes.items[i].falls &&
		    (builder->has_indirect_jumps || leads_to_join(builder, i)))
			builder->nodes.items[i].falls = call_returns(cfg, insn);
	}
}
