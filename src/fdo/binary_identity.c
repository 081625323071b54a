#include "fdo/binary_identity.h"

#include "base/compare_text.h"
#include "fdo/symbols.h"
#include "image/code_layout.h"

#include <inttypes.h>

#define KERNEL_MAPPING "[kernel.kallsyms]"
enum { LISTED_FILE_LIMIT = 20 };

static bool is_named(const char *path, const char *name)
{
	const char *rest = name[0] == '/' ? path : basename(path);
	if (name[0] != '/')
		name = basename(name);
	if (!starts_with(rest, name))
		return false;
	rest += strlen(name);
	return !*rest || strcmp(rest, " (deleted)") == 0;
}

static bool has_same_name(struct image *binary, const struct match_options *options, const char *path)
{
	if (options->recorded_name)
		return is_named(path, options->recorded_name);
	/* A library is mapped by the name that its links lead to. */
	AUTO_FREE char *resolved = realpath(image_path(binary), NULL);
	return is_named(path, basename(image_path(binary))) || (resolved && is_named(path, basename(resolved)));
}

/* The mapping of "[kernel.kallsyms]_text" gives the runtime address of _text. */
static bool find_kernel_symbol(struct image *binary, const char *path, link_addr *address)
{
	bool names_symbol = starts_with(path, KERNEL_MAPPING "_");
	const struct elf_symbol *symbol =
		find_elf_symbol(binary, names_symbol ? path + strlen(KERNEL_MAPPING) : "_text");
	*address = (link_addr){symbol ? symbol->value : 0};
	return symbol != NULL;
}

struct recorded_file identify_file(struct image *binary, const struct match_options *options, struct image *recorded,
                                   const char *path)
{
	struct recorded_file file = {.image = recorded, .counts_from_symbol = image_kind(recorded) == IMAGE_KERNEL};
	if (file.counts_from_symbol &&
	    (!is_kernel_code(binary) || !find_kernel_symbol(binary, path, &file.symbol_address)))
		return file;
	const struct build_id *recorded_id = image_recorded_build_id(recorded), *id = image_build_id(binary);
	bool same_name = file.counts_from_symbol || has_same_name(binary, options, path);
	for (size_t i = 0; !same_name && image_recorded_path(recorded, i); i++)
		same_name = has_same_name(binary, options, image_recorded_path(recorded, i));
	bool by_name = options->ignore_build_id || options->recorded_name;
	if (!recorded_id->size || !id->size)
		file.likeness = same_name ? SAME_NAME : UNRELATED;
	else if (build_id_matches(recorded_id, id))
		file.likeness = same_name || !options->recorded_name ? SAME_BUILD : UNRELATED;
	else if (same_name)
		file.likeness = by_name ? SAME_NAME_OTHER_BUILD : OTHER_BUILD;
	if (file.likeness == SAME_BUILD && image_kind(recorded) == IMAGE_FILE)
		file.offset_shift = code_fit_of(image_binary(binary), image_mapped_code(recorded)).shift;
	return file;
}

static struct build_id_text id_text(const struct build_id *id)
{
	return id->size ? build_id_text(id) : (struct build_id_text){"none"};
}

void report_doubtful_files(struct image *binary, const struct table *files, struct notices *notices)
{
	struct build_id_text id = id_text(image_build_id(binary));
	for (size_t i = 0; i < files->count; i++) {
		const struct recorded_file *file = table_at(files, i);
		const char *path = image_path(file->image);
		struct build_id_text recorded_id = id_text(image_recorded_build_id(file->image));
		if (file->likeness == SAME_NAME)
			notices_add(notices, NOTICE_NOTE, "%s (build id %s) is taken for %s (%s) by its name alone",
			            path, recorded_id.hex, image_path(binary), id.hex);
		else if (file->likeness == SAME_NAME_OTHER_BUILD)
			notices_add(
				notices, NOTICE_WARNING,
				"%s was recorded with build id %s, and %s has %s: the profile is wrong unless their "
				"code is the same",
				path, recorded_id.hex, image_path(binary), id.hex);
		else if (file->likeness == OTHER_BUILD)
			notices_add(notices, NOTICE_WARNING, "%s with build id %s is another build, and is left out",
			            path, recorded_id.hex);
	}
}

/* Near misses first, then by falling samples. */
static int by_interest(const void *left, const void *right)
{
	const struct recorded_file *a = left, *b = right;
	if (a->likeness != b->likeness)
		return COMPARE(b->likeness, a->likeness);
	if (a->samples != b->samples)
		return COMPARE(b->samples, a->samples);
	int order = strcmp(image_path(a->image), image_path(b->image));
	return order ? order
	             : memcmp(image_recorded_build_id(a->image), image_recorded_build_id(b->image),
	                      sizeof(struct build_id));
}

static const char *mismatch_cure(const struct recorded_file *nearest)
{
	if (nearest && is_the_binary(nearest->likeness))
		return "its samples lie outside the binary's code: give the very file that ran";
	if (nearest && nearest->likeness == OTHER_BUILD)
		return "give the build that was recorded, or record again; if only the id differs, pass "
		       "--ignore_build_id";
	return "record the binary while it works; if it ran under another name, pass --profiled_binary_name";
}

struct error *nothing_matched_error(struct image *binary, const struct table *files)
{
	AUTO_VEC VEC(struct recorded_file) sorted = {0};
	for (size_t i = 0; i < files->count; i++)
		VEC_PUSH(&sorted, *(const struct recorded_file *)table_at(files, i));
	VEC_SORT(&sorted, by_interest);
	AUTO_ARENA struct arena arena = {0};
	const char *list = sorted.count ? "" : " no sample in any file";
	for (size_t i = 0; i < sorted.count && i < LISTED_FILE_LIMIT; i++)
		list = arena_format(&arena, "%s\n  %-40s %9" PRIu64 " samples  %s", list,
		                    id_text(image_recorded_build_id(sorted.items[i].image)).hex,
		                    sorted.items[i].samples, image_path(sorted.items[i].image));
	if (sorted.count > LISTED_FILE_LIMIT)
		list = arena_format(&arena, "%s\n  and %zu more", list, sorted.count - LISTED_FILE_LIMIT);
	return error_cure(error_new("no sample is in %s, whose build id is %s. Recorded:%s", image_path(binary),
	                            id_text(image_build_id(binary)).hex, list),
	                  "%s", mismatch_cure(sorted.items));
}
