#include "base/output_file.h"
#include "base/tar.h"
#include "cli/needed_builds.h"
#include "image/store.h"
#include "perfdata/attachment.h"

#include <sys/stat.h>
#include <unistd.h>

struct archive_settings {
	struct profile_settings profile;
	const char *output;
};

static void add_file(void *out, const char *name, unsigned mode, struct span contents)
{
	tar_add_file(out, name, mode, contents);
}

static void add_link(void *out, const char *name, const char *target)
{
	tar_add_link(out, name, target);
}

static void pack_jit_dumps(struct store_writer *store, const struct needs *needs)
{
	AUTO_ARENA struct arena arena = {0};
	struct attachments kept = recording_attachments(needs->recording, &arena);
	VEC_EACH (change, &needs->recording->changes) {
		bool is_wanted = change->kind == CHANGE_MAP && is_jit_dump_path(change->name);
		for (size_t i = 0; is_wanted && i < kept.count; i++)
			is_wanted = kept.items[i].kind != ATTACHMENT_JIT_DUMP || kept.items[i].pid != change->pid;
		if (is_wanted)
			store_add_jit_dump(
				store, needs->set,
				&(struct recorded_mapping){change->name, .inode = change->inode, .pid = change->pid});
	}
}

static void pack(void *store, const struct needs *needs)
{
	for (size_t i = 0; i < needs->images.count; i++) {
		const struct needed_image *needed = table_at(&needs->images, i);
		struct image *image = needed->image;
		if (store_add_image(store, image) || !needed->samples)
			continue;
		/* Most anonymous code never had names. */
		bool is_jit = image_kind(image) == IMAGE_JIT;
		notices_add(image_set_notices(needs->set), is_jit ? NOTICE_WARNING : NOTICE_PARTIAL,
		            "%s has samples, and is not in the archive: %s", image_path(image),
		            is_jit || !image_binary(image)
		                    ? "it was not found"
		                    : "it has no build id; record with hotfield, or copy it for --symfs");
	}
	pack_jit_dumps(store, needs);
}

static struct error *check_output(struct invocation *invocation, const char *path)
{
	static const char *const packed[] = {".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip"};
	if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return usage_error(invocation, "an archive is not text: name a file with -o, such as builds.tar");
	for (size_t i = 0; i < COUNT_OF(packed); i++)
		if (strcmp(strrchr(path, '.') ?: "", packed[i]) == 0)
			return error_cure(usage_error(invocation, "%s: the archive is a plain tar file", path),
			                  "to compress it: hotfield archive -o - | zstd >builds.tar.zst");
	return NULL;
}

static struct error *run_archive(struct invocation *invocation, void *given)
{
	struct archive_settings *settings = given;
	TRY(check_output(invocation, settings->output));
	AUTO_OUTPUT struct output_file output = {0};
	TRY(open_output(invocation, settings->output, FILE_OTHER, &output));
	/* It may hold the kernel's addresses. */
	if (output.scratch_path)
		fchmod(fileno(output.stream), S_IRUSR | S_IWUSR);
	CLEANUP(store_writer_free) struct store_writer store = {add_file, add_link, output.stream};
	TRY(visit_needs(invocation, &settings->profile, pack, &store));
	tar_end(output.stream);
	TRY(output_commit(&output));
	notices_add(invocation->notices, NOTICE_NOTE, "packed %zu files of %zu builds (%.1f MB) into %s", store.files,
	            store.builds, (double)store.bytes / (1 << 20),
	            strcmp(settings->output, "-") ? settings->output : "standard output");
	return NULL;
}

static const struct command_option options[] = {
	{"output", 'o', OPTION_PATH, offsetof(struct archive_settings, output), "FILE",
         "Where to write; - is standard output (default: builds.tar)"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct archive_settings, profile), .group = needed_builds_options},
	{.kind = OPTION_GROUP,
         .offset = offsetof(struct archive_settings, profile.search),
         .group = image_search_group},
	{0},
};

const struct command archive_command = {
	.name = "archive",
	.summary = "Pack the binaries and debug files that recordings need, for another machine",
	.operands = "[INPUT...]",
	.description = "Writes a tar file with each build once: the binary, its debug files, the kernel's symbols and "
		       "types, and the "
		       "JIT maps that a recording does not hold itself. Unpack any number of archives into one folder, "
		       "and name that "
		       "with --buildid-dir. The exit status is 3 where a binary with samples is left out.",
	.examples = "hotfield archive -i profiles/ -o builds.tar\n"
		    "# On the other machine\n"
		    "mkdir -p builds && tar -xf builds.tar -C builds\n"
		    "hotfield report -i profiles/ --buildid-dir builds\n",
	.options = options,
	.defaults = &(const struct archive_settings){.output = "builds.tar"},
	.settings_size = sizeof(struct archive_settings),
	.run = run_archive,
};
