#include "base/clock.h"
#include "cli/needed_builds.h"
#include "cli/schedule_options.h"
#include "record/cache_contents.h"
#include "report/text.h"

struct cache_settings {
	struct profile_settings kept;
	const char *older_than, *max_size;
	string_list purged;
	bool lists, is_dry_run;
};

struct pruning {
	uint64_t used_before, size_limit;
	struct interner kept_ids;
	struct cache_contents contents;
};

static void pruning_free(struct pruning *pruning)
{
	interner_free(&pruning->kept_ids);
	cache_contents_free(&pruning->contents);
}

static void keep_needed(void *kept_ids, const struct needs *needs)
{
	for (size_t i = 0; i < needs->images.count; i++)
		intern_string(kept_ids,
		              build_id_text(image_recorded_identity(
						    ((struct needed_image *)table_at(&needs->images, i))->image))
		                      .hex);
}

static struct error *read_limits(struct invocation *invocation, const struct cache_settings *settings,
                                 struct pruning *pruning)
{
	uint64_t age = UINT64_MAX, now = clock_now(CLOCK_REALTIME);
	const char *older = settings->older_than;
	if (older && !older[strspn(older, "0123456789. ")])
		return usage_error(invocation, "--older-than: '%s' needs a unit, as in 12h or 30d", older);
	TRY(older ? error_prefix(duration_from(invocation, older, &age), "--older-than") : NULL);
	pruning->used_before = age < now ? now - age : 0;
	pruning->size_limit = settings->max_size ? size_from(settings->max_size) : UINT64_MAX;
	return pruning->size_limit ? NULL
	                           : usage_error(invocation, "--max-size: '%s' is not a size such as 500M or 2G",
	                                         settings->max_size);
}

static bool is_purged(const struct cache_settings *settings, struct cache_contents *contents,
                      const struct cached_build *build)
{
	VEC_EACH (path, &settings->purged) {
		AUTO_FREE char *real = realpath(*path, NULL);
		VEC_EACH (folder, &build->folders)
			if (strcmp(cached_path(contents, *folder), real ?: *path) == 0)
				return true;
	}
	return false;
}

static void show(struct invocation *invocation, struct cache_contents *contents, const struct cached_build *build)
{
	VEC_EACH (folder, &build->folders)
		text_line(invocation_output(invocation), "%s %s", build->id, cached_path(contents, *folder));
}

static struct error *prune(struct invocation *invocation, const struct cache_settings *settings,
                           struct pruning *pruning)
{
	struct cache_contents *contents = &pruning->contents;
	uint64_t size = 0, removed_size = 0;
	size_t removed = 0;
	VEC_EACH (build, &contents->builds)
		size += build->size;
	/* What was named goes first, and may make room enough. */
	for (int by_limits = 0; by_limits < 2; by_limits++) {
		VEC_EACH (build, &contents->builds) {
			bool is_named = is_purged(settings, contents, build);
			bool is_over =
				build->used_at < pruning->used_before || size - removed_size > pruning->size_limit;
			if (!(by_limits ? is_over && !is_named : is_named) ||
			    interner_has(&pruning->kept_ids, build->id, strlen(build->id)))
				continue;
			TRY(settings->is_dry_run ? NULL : cached_build_remove(contents, build));
			show(invocation, contents, build);
			removed_size += build->size;
			removed++;
		}
	}
	notices_add(invocation->notices, NOTICE_NOTE, "%s %zu of %zu builds (%.1f MB), leaving %.1f MB",
	            settings->is_dry_run ? "would remove" : "removed", removed, contents->builds.count,
	            (double)removed_size / (1 << 20), (double)(size - removed_size) / (1 << 20));
	return NULL;
}

static struct error *run_cache(struct invocation *invocation, void *given)
{
	struct cache_settings *settings = given;
	const char *folder = build_id_cache_folder(invocation, settings->kept.search.cache_folder);
	CLEANUP(pruning_free) struct pruning pruning = {0};
	TRY(refuse_together(invocation, "list", (const char *const[]){"older-than", "max-size", "purge", NULL}));
	TRY(read_limits(invocation, settings, &pruning));
	if (!folder)
		return usage_error(invocation, "there is no $HOME: name the cache with --buildid-dir");
	TRY(settings->kept.inputs.count ? visit_needs(invocation, &settings->kept, keep_needed, &pruning.kept_ids)
	                                : NULL);
	if (notices_partial(invocation->notices))
		return error_cure(
			error_new("--keep: what a damaged recording needs is not known, so nothing is removed"),
			"leave that one out");
	TRY(cache_contents_read(folder, &pruning.contents));
	if (settings->older_than || settings->max_size || settings->purged.count)
		return prune(invocation, settings, &pruning);
	if (settings->kept.inputs.count || settings->is_dry_run)
		return usage_error(invocation, "say what to remove, with --older-than, --max-size or --purge");
	VEC_EACH (build, &pruning.contents.builds)
		show(invocation, &pruning.contents, build);
	return NULL;
}

#define SETTING(member) offsetof(struct cache_settings, member)
static const struct command_option options[] = {
	{"list", 'l', OPTION_FLAG, SETTING(lists), NULL,
         "List the cached builds, the least lately used first (default)"},
	{"older-than", 0, OPTION_TEXT, SETTING(older_than), "TIME",
         "Remove the builds that have not been recorded for this long, such as 30d"},
	{"max-size", 0, OPTION_TEXT, SETTING(max_size), "SIZE",
         "Remove the least lately used until the rest fit, such as 2G"},
	{"purge", 'p', OPTION_PATHS, SETTING(purged), "FILE", "Remove every build that was cached from this path"},
	{"keep", 0, OPTION_PATHS, SETTING(kept.inputs), "INPUT",
         "Never remove what this recording, folder or @LIST needs"},
	{"dry-run", 'n', OPTION_FLAG, SETTING(is_dry_run), NULL, "Only list what would be removed"},
	{"buildid-dir", 0, OPTION_PATH, SETTING(kept.search.cache_folder), "DIR", "The cache (default: ~/.debug)"},
	{0},
};

const struct command buildid_cache_command = {
	.name = "buildid-cache",
	.summary = "List or prune the cache of binaries in ~/.debug",
	.description = "'hotfield record' and 'perf record' keep the sampled binaries there, so that a recording can "
		       "be read after a "
		       "rebuild. This removes only the builds that its options name, prints each, and leaves any other "
		       "file alone.",
	.examples = "hotfield buildid-cache --older-than=30d --dry-run\n"
		    "# At most 2 GB, but all that these recordings need\n"
		    "hotfield buildid-cache --max-size=2G --keep profiles/\n",
	.options = options,
	.settings_size = sizeof(struct cache_settings),
	.run = run_cache,
};
