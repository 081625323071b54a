#include "cli/released_options.h"

#include "base/memory.h"

#include <string.h>

/* An option is never added here, or taken away, between releases. */
static const char common_names[] = "jobs color stdio-color no-pager help";
static const struct {
	const char *command, *names;
} released[] = {
	{"advise", "input symfs vmlinux kallsyms btf buildid-dir keep-skid force data-type emit format percent-limit "
                   "stdio"},
	{"annotate", "data-type code-with-type skip-empty symbol source print-line input symfs vmlinux kallsyms btf "
                     "buildid-dir keep-skid force comms dsos symbols percent-limit show-nr-samples show-total-period "
                     "quiet format type-stat insn-stat explain debug stdio stdio2 demangle"},
	{"coverage", "check list symfs vmlinux kallsyms btf buildid-dir"},
	{"diff", "sort fail-above percent-limit format symfs vmlinux kallsyms btf buildid-dir keep-skid force "
                 "stdio"},
	{"export", "format output event no-types fields period no-inline max-stack input symfs vmlinux kallsyms btf "
                   "buildid-dir keep-skid force"},
	{"fdo", "binary profile format out gcov gcov_version profiled_binary_name ignore_build_id use_lbr "
                "use_fs_discriminator prof_sym_list sample_threshold_frac profiler logtostderr alsologtostderr "
                "propeller_symorder propeller_output_module_name propeller_cluster_encoding_version "
                "propeller_split_only propeller_layout_only propeller_chain_split propeller_chain_split_threshold "
                "propeller_forward_jump_distance propeller_backward_jump_distance propeller_call_chain_clustering "
                "propeller_inter_function_ordering propeller_verbose_cluster_output propeller_cfg_dump_dir "
                "prefetch_hints llc_misses http debug_dump dump_cutoff_percent focus_binary_re "
                "suffix_elision_policy demangle_symbol_names disassemble_arm_branches "
                "strip_dup_backedge_stride_limit symbol_list_size_coverage_ratio use_discriminator_encoding "
                "use_discriminator_multiply_factor use_base_only_in_fs_discriminator"},
	{"record", "output event freq count pid all-cpus cpu frame-pointers call-graph mem ldlat data branch-any "
                   "branch-filter all-user all-kernel no-inherit compress compression-level mmap-pages "
                   "no-buildid-cache quiet no-buildid no-bpf-event period buildid-mmap buildid-all sample-cpu "
                   "timestamp user-regs verbose buildid-dir"},
	{"report", "sort fields hierarchy field-separator column-widths percentage mem-mode html stats header "
                   "header-only call-graph inverted no-children no-inline max-stack input symfs vmlinux kallsyms btf "
                   "buildid-dir keep-skid force comms dsos symbols percent-limit show-nr-samples show-total-period "
                   "quiet format type-stat insn-stat explain debug stdio stdio2 demangle"},
	{"run", "output event freq count pid all-cpus cpu frame-pointers call-graph mem ldlat data branch-any "
                "branch-filter all-user all-kernel no-inherit compress compression-level mmap-pages "
                "no-buildid-cache quiet no-buildid no-bpf-event period buildid-mmap buildid-all sample-cpu "
                "timestamp user-regs verbose symfs vmlinux kallsyms btf buildid-dir keep-skid force"},
	{"script", "fields hide-call-graph show-mmap-events header ns no-inline max-stack input symfs vmlinux "
                   "kallsyms btf buildid-dir keep-skid force"},
	{"sharing", "input symfs vmlinux kallsyms btf buildid-dir keep-skid force format percent-limit stdio"},
};

static bool has_word(const char *words, const char *word)
{
	for (size_t length; *words; words += length + (words[length] == ' ')) {
		length = strcspn(words, " ");
		if (length == strlen(word) && strncmp(words, word, length) == 0)
			return true;
	}
	return false;
}

bool option_was_released(const char *command, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(released); i++)
		if (strcmp(released[i].command, command) == 0)
			return has_word(released[i].names, name) || has_word(common_names, name);
	return false;
}
