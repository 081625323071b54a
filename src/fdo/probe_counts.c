#include "fdo/probe_counts.h"

#include "fdo/pseudo_probes.h"
#include "fdo/symbols.h"

enum { ENTRY_PROBE = 1 };

struct probe_counter {
	const struct execution *execution;
	struct source_profile *profile;
	const struct pseudo_probes *probes;
	struct function_counts **counts; /* For each probed function, once it has any. */
};

bool has_pseudo_probes(struct image *binary)
{
	struct elf_file *file = image_binary(binary);
	return elf_section_named(file, ".pseudo_probe") && elf_section_named(file, ".pseudo_probe_desc");
}

/* NULL where the function, or one that it is inlined into, has no name. */
static struct function_counts *counts_of(const struct probe_counter *counter, uint32_t index)
{
	const struct probed_function *function = &counter->probes->functions.items[index];
	if (counter->counts[index] || !function->name.size)
		return counter->counts[index];
	/* A call that the compiler made up, as to a coroutine's await wrapper, has no probe to look it up under. */
	bool is_nested = function->caller != NO_CALLER && function->call_probe;
	struct function_counts *caller = is_nested ? counts_of(counter, function->caller) : NULL;
	if (is_nested && !caller)
		return NULL;
	const char *name =
		source_profile_name(counter->profile, (const char *)function->name.bytes, function->name.size);
	counter->counts[index] =
		source_profile_function(counter->profile, caller, (struct source_position){function->call_probe}, name);
	counter->counts[index]->checksum = function->checksum;
	return counter->counts[index];
}

static struct position_count *position_of(const struct probe_counter *counter, struct function_counts *function,
                                          const struct pseudo_probe *probe)
{
	return source_profile_position(counter->profile, function,
	                               (struct source_position){probe->id, probe->discriminator});
}

/* Unlike lines, the copies of a probe add up. */
static void count_probe(const struct probe_counter *counter, const struct pseudo_probe *probe)
{
	const struct counted_instruction *instruction = execution_instruction_at(counter->execution, probe->address);
	if (!instruction)
		return;
	uint64_t count = instruction->count;
	struct function_counts *function = counts_of(counter, probe->function);
	if (!function)
		return;
	position_of(counter, function, probe)->count += count;
	function->total += count;
	if (probe->id == ENTRY_PROBE)
		function->entries += count;
}

static void count_call(const struct probe_counter *counter, const struct address_pair *branch)
{
	const struct pseudo_probe *probe = VEC_FLOOR(&counter->probes->probes, address, branch->from.value);
	if (!probe || !probe->is_call || probe->address.value != branch->from.value)
		return;
	const struct symbol *callee = execution_callee(counter->execution, branch);
	if (!callee || strstr(callee->name, "@plt"))
		return;
	struct function_counts *caller = counts_of(counter, probe->function);
	if (caller)
		source_profile_add_call(
			counter->profile, position_of(counter, caller, probe),
			source_profile_name(counter->profile, callee->name, source_name_length(callee->name)),
			branch->count);
}

static double weight_with_probes(const struct execution *execution, const struct pseudo_probes *probes)
{
	double weight = 0;
	VEC_EACH (function, &execution->functions) {
		struct link_range range = function->symbol->range;
		const struct pseudo_probe *last = VEC_FLOOR(&probes->probes, address, range.end.value - 1);
		if (last && link_range_has(range, last->address))
			weight += function_weight(function);
	}
	return weight;
}

struct error *count_probes(const struct execution *execution, struct source_profile *profile, struct notices *notices,
                           double *described)
{
	struct elf_file *file = image_binary(execution->binary);
	struct probe_sections sections = {file->path, .symbols = all_elf_symbols(execution->binary)};
	TRY(elf_section_read(file, elf_section_named(file, ".pseudo_probe"), &sections.probes));
	TRY(elf_section_read(file, elf_section_named(file, ".pseudo_probe_desc"), &sections.descriptions));
	AUTO_PSEUDO_PROBES struct pseudo_probes probes = {0};
	TRY(pseudo_probes_parse(&sections, &probes));
	if (probes.unplaced)
		notices_add(notices, NOTICE_WARNING,
		            "%s: %zu probes are left out because static functions share a name: build with "
		            "-funique-internal-linkage-names",
		            file->path, probes.unplaced);

	AUTO_FREE struct function_counts **counts = memory_zeroed(probes.functions.count, sizeof(void *));
	struct probe_counter counter = {execution, profile, &probes, counts};
	VEC_EACH (probe, &probes.probes)
		count_probe(&counter, probe);
	VEC_EACH (branch, execution->branches)
		count_call(&counter, branch);
	*described = weight_with_probes(execution, &probes);
	return NULL;
}
