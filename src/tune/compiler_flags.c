/* Passes flags to a build that we know nothing of, and reads from the binary whether they arrived. */
#include "base/hash.h"
#include "elf/elf_file.h"
#include "tune/flag_routes.h"
#include "tune/search.h"

static const char *text_in(struct span bytes, const char *text)
{
	return bytes.size ? memmem(bytes.bytes, bytes.size, text, strlen(text)) : NULL;
}

struct binary_facts binary_facts_of(const char *path)
{
	AUTO_ELF struct elf_file *file = NULL;
	error_free(elf_file_open(path, &file));
	if (!file)
		return (struct binary_facts){0};
	struct span comment = elf_section_bytes(file, ".comment"), flags = elf_section_bytes(file, ".GCC.command.line");
	struct binary_facts facts = {
		.has_debug_information = elf_section_named(file, ".debug_info") != NULL,
		.is_linked_by_lld = text_in(comment, "LLD ") != NULL,
		.has_command_line = flags.size > 0,
		.command_line_optimises = text_in(flags, " -O") != NULL,
	};
	/* The C library's start-up code puts gcc's name into every program. */
	const char *clang = text_in(comment, "clang version ");
	facts.compiler = text_in(comment, "rustc version")       ? COMPILER_RUSTC
	                 : clang                                 ? COMPILER_CLANG
	                 : elf_section_named(file, ".gopclntab") ? COMPILER_UNKNOWN
	                 : text_in(comment, "GCC: ")             ? COMPILER_GCC
	                                                         : COMPILER_UNKNOWN;
	if (clang && comment.bytes[comment.size - 1] == '\0')
		facts.clang_version = (unsigned)strtoul(clang + strlen("clang version "), NULL, 10);
	VEC_EACH (section, &file->sections) {
		struct span code =
			section->flags & SHF_EXECINSTR ? elf_section_bytes(file, section->name) : (struct span){0};
		facts.code_hash =
			code.size ? hash_mix(facts.code_hash, hash_bytes(code.bytes, code.size)) : facts.code_hash;
	}
	return facts;
}

struct setting_list with_flags(struct search *search, struct setting_list settings, const char *compiling,
                               const char *linking)
{
	struct arena *arena = search->lab->arena;
	if (search->facts.compiler == COMPILER_RUSTC)
		return settings_with(settings, (struct setting){"RUSTFLAGS", " ", compiling}, arena);
	settings = settings_with(settings, (struct setting){"CFLAGS", " ", compiling}, arena);
	settings = settings_with(settings, (struct setting){"CXXFLAGS", " ", compiling}, arena);
	return linking ? settings_with(settings, (struct setting){"LDFLAGS", " ", linking}, arena) : settings;
}

/* Until flags are known to arrive, the compiler is asked to note them in the binary. */
static struct error *build_marked(struct search *search, struct setup *setup, struct binary_facts *facts)
{
	static const char mark[] = "-frecord-gcc-switches";
	struct setup marked = *setup;
	/* With link-time optimisation, it is gcc's linking that makes the code. */
	bool marks_linking = search->facts.compiler == COMPILER_GCC && settings_value(setup->build, "LDFLAGS");
	if (search->facts.compiler != COMPILER_RUSTC && !search->flags_arrive)
		marked.build = with_flags(search, setup->build, mark, marks_linking ? mark : NULL);
	struct error *error = lab_build(search->lab, &marked);
	setup->folder = marked.folder;
	TRY(error);
	*facts = binary_facts_of(arena_format(search->lab->arena, "%s/%s", setup->folder, search->binary));
	return NULL;
}

static struct error *ignored_flags(struct search *search, const char *variables, const char *example)
{
	search->flags_problem = arena_format(search->lab->arena, "the build ignores %s", variables);
	notices_add(search->lab->request->notices, NOTICE_WARNING,
	            "%s, so no flags can be tried: make --build pass them on, and start from a clean state, as in %s",
	            search->flags_problem, example);
	return error_new("%s", search->flags_problem);
}

static struct error *wrap_compilers(struct search *search)
{
	struct lab *lab = search->lab;
	if (lab->wraps_compilers)
		return ignored_flags(search, "CFLAGS and CXXFLAGS",
		                     "'make -B CFLAGS=\"-O2 $CFLAGS\"' or 'meson setup --wipe'");
	lab_say(lab,
	        "The build ignores CFLAGS and CXXFLAGS: building again, with wrappers of the compilers on the PATH");
	lab->wraps_compilers = true;
	return wrappers_write(lab, lab->profiles);
}

struct error *build_with_flags(struct search *search, struct setup *setup, struct binary_facts *facts)
{
	if (search->flags_problem)
		return error_new("%s", search->flags_problem);
	if (search->needs_optimising && !strstr(settings_value(setup->build, "CFLAGS"), " -O2"))
		setup->build = with_flags(search, setup->build, "-O2", NULL);
	TRY(build_marked(search, setup, facts));
	if (search->facts.compiler == COMPILER_RUSTC)
		return settings_value(setup->build, "RUSTFLAGS") && facts->code_hash == search->facts.code_hash &&
		                       !facts->has_debug_information
		               ? ignored_flags(search, "RUSTFLAGS", "'rustc $RUSTFLAGS ...'")
		               : NULL;
	if (search->flags_arrive)
		return NULL;
	search->flags_arrive = facts->has_command_line;
	if (!search->flags_arrive) {
		TRY(wrap_compilers(search));
	} else {
		if (search->lab->wraps_compilers)
			search_add_finding(search, "The build ignores CFLAGS and CXXFLAGS, so flags go through "
			                           "wrappers of the compilers.");
		if (facts->command_line_optimises)
			return NULL;
		/* autoconf, and a makefile with `CFLAGS ?=`, optimise only while the variable is not set. */
		search_add_finding(search, "With flags added the build has no -O of its own, so they include -O2.");
		search->needs_optimising = true;
	}
	lab_discard(search->lab, setup, search->best);
	return build_with_flags(search, setup, facts);
}
