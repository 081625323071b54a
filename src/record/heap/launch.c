#include "record/heap/launch.h"

#include "base/vec.h"
#include "elf/elf_file.h"
#include "preload_path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *find_library(char **path)
{
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	if (!program)
		return error_system(errno, "cannot find hotfield's own folder");
	const char *folder = dirname(program);
	AUTO_FREE char *built = string_format("%s/%s", folder, PRELOAD_NAME);
	AUTO_FREE char *installed = string_format("%s/%s/%s", folder, PRELOAD_INSTALLED_FOLDER, PRELOAD_NAME);
	*path = realpath(built, NULL) ?: realpath(installed, NULL);
	if (!*path)
		return error_cure(error_new("--heap needs %s, which is neither beside the program nor at %s",
		                            PRELOAD_NAME, installed),
		                  "install it with the program");
	if (!strpbrk(*path, " :$"))
		return NULL;
	/* LD_PRELOAD has no way to quote these. The descriptor stays open while the recorder lives. */
	int descriptor = open(dirname(*path), O_PATH | O_CLOEXEC);
	if (descriptor < 0)
		return error_system(errno, "cannot open %s", *path);
	free(*path);
	*path = string_format("/proc/%d/fd/%d/%s", getpid(), descriptor, PRELOAD_NAME);
	return NULL;
}

/* The loader puts its own name for the processor in place of $PLATFORM, so a 32-bit program finds an empty library
 * where it would complain of this one. */
static char *path_for_any_platform(const char *path)
{
	AUTO_FREE char *copy = string_copy(path);
	const char *folder = dirname(copy);
	AUTO_FREE char *empty = string_format("%s/i686/%s", folder, PRELOAD_NAME);
	return access(empty, R_OK) == 0 ? string_format("%s/$PLATFORM/%s", folder, PRELOAD_NAME) : string_copy(path);
}

/* As execvp() would find it. */
static char *find_command(const char *command)
{
	AUTO_FREE char *folders = string_copy(getenv("PATH") ?: "/bin:/usr/bin");
	for (char *rest = folders, *folder; !strchr(command, '/') && (folder = strsep(&rest, ":"));) {
		char *path = string_format("%s/%s", *folder ? folder : ".", command);
		if (access(path, X_OK) == 0)
			return path;
		free(path);
	}
	return string_copy(command);
}

static bool has_symbol(struct elf_file *file, const char *const *names, bool must_be_defined)
{
	static const uint32_t tables[] = {SHT_DYNSYM, SHT_SYMTAB};
	for (size_t table = 0; table < COUNT_OF(tables); table++) {
		struct elf_symbols symbols = elf_file_symbols(file, tables[table]);
		VEC_EACH (symbol, &symbols) {
			if (symbol->section == SHN_UNDEF && (must_be_defined || symbol->binding == STB_WEAK))
				continue;
			for (const char *const *name = names; *name; name++)
				if (strcmp(symbol->name, *name) == 0)
					return true;
		}
	}
	return false;
}

/* Why its loader would refuse the library, or complain of it; or NULL. */
static const char *reason_to_keep_out(struct elf_file *file, const struct elf_file *library)
{
	static const char *const sanitizers[] = {"__asan_init", "__hwasan_init", "__lsan_init",
	                                         "__msan_init", "__tsan_init",   NULL};
	const struct elf_segment *segment = elf_segment_of_type(file, PT_INTERP);
	struct cursor loader = cursor_of(segment ? elf_bytes_at(file, segment->address) : (struct span){0});
	if (file->machine != library->machine || file->is_64_bit != library->is_64_bit)
		return "is built for another architecture";
	if (strstr(cursor_string(&loader), "ld-musl"))
		return "uses musl, not glibc";
	return has_symbol(file, sanitizers, false) ? "is built with a sanitizer, which has its own allocator" : NULL;
}

static const char *reason_for_no_effect(const struct elf_file *file)
{
	struct stat status;
	if (stat(file->path, &status) == 0 && (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
	                                       ((status.st_mode & S_ISGID) && status.st_gid != getgid())))
		return "is set-user-ID or set-group-ID, so the loader preloads nothing";
	return elf_segment_of_type(file, PT_INTERP) ? NULL : "is linked statically, so nothing can be preloaded";
}

/* One that is called malloc is found by the library itself, in any process. */
static bool has_allocator_by_another_name(struct elf_file *file)
{
	static const char *const others[] = {"je_malloc",         "_rjem_malloc", "mi_malloc",
	                                     "mi_malloc_aligned", "tc_malloc",    NULL};
	return has_symbol(file, others, true) && !has_symbol(file, (const char *const[]){"malloc", NULL}, true);
}

/* The library does not define these, since programs test for them to learn which allocator they have. */
static bool calls_allocator_by_another_name(struct elf_file *file)
{
	static const char *const others[] = {"mallocx",   "rallocx",           "dallocx",        "sdallocx",
	                                     "mi_malloc", "mi_zalloc",         "mi_calloc",      "mi_realloc",
	                                     "mi_free",   "mi_malloc_aligned", "mi_new",         "tc_malloc",
	                                     "tc_new",    "tc_free",           "mi_heap_malloc", NULL};
	return has_symbol(file, others, false) && !has_symbol(file, others, true);
}

struct error *heap_preload_for(const char *command, struct notices *notices, char **value, bool *is_explained)
{
	AUTO_FREE char *library_path = NULL;
	AUTO_FREE char *path = find_command(command);
	AUTO_ELF struct elf_file *library = NULL;
	AUTO_ELF struct elf_file *file = NULL;
	TRY(find_library(&library_path));
	TRY(elf_file_open(library_path, &library));
	/* A script is no ELF file. */
	error_free(elf_file_open(path, &file));
	const char *refusal = file ? reason_to_keep_out(file, library) : NULL;
	const char *reason = refusal || !file ? refusal : reason_for_no_effect(file);
	if (reason)
		notices_add(notices, NOTICE_WARNING,
		            "--heap: %s %s: its allocations cannot be seen, and the rest is recorded", command, reason);
	else if (file && has_allocator_by_another_name(file))
		notices_add(notices, NOTICE_WARNING,
		            "--heap: %s has an allocator linked into it: its objects are seen only as the mappings "
		            "that hold them; "
		            "build it with the system's allocator, or a shared one",
		            command);
	else if (file && calls_allocator_by_another_name(file))
		notices_add(
			notices, NOTICE_WARNING,
			"--heap: %s calls its allocator by other names too, such as mallocx or mi_malloc: objects that "
			"these make are not seen, and those that they free count as live",
			command);
	const char *earlier = getenv("LD_PRELOAD") ?: "";
	AUTO_FREE char *preloaded = path_for_any_platform(library_path);
	*value = refusal ? NULL : string_format("%s%s%s", preloaded, *earlier ? ":" : "", earlier);
	*is_explained = reason != NULL;
	return NULL;
}
