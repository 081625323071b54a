#include "cli/needed_builds.h"
#include "report/data/csv.h"
#include "report/data/json.h"
#include "report/text.h"

struct list_settings {
	struct profile_settings profile;
	int format;
	bool with_hits;
};

struct listed_build {
	const char *key; /* Its id, or else its path. */
	const char *id, *path;
	uint64_t samples;
};

struct listing {
	struct table builds;
	struct interner texts;
};

static void listing_free(struct listing *listing)
{
	table_free(&listing->builds);
	interner_free(&listing->texts);
}

static void add_builds(void *context, const struct needs *needs)
{
	struct listing *listing = context;
	for (size_t i = 0; i < needs->images.count; i++) {
		const struct needed_image *needed = table_at(&needs->images, i);
		const struct build_id *recorded = image_recorded_build_id(needed->image);
		enum image_kind kind = image_kind(needed->image);
		if (kind == IMAGE_OTHER || (kind == IMAGE_JIT && !needed->samples))
			continue;
		const char *id = recorded->size ? intern_string(&listing->texts, build_id_text(recorded).hex) : NULL;
		const char *path = intern_string(&listing->texts, image_path(needed->image)), *key = id ?: path;
		struct listed_build *build = table_add(&listing->builds, (const void *)&key, NULL);
		build->id = id;
		build->path = build->path && strcmp(build->path, path) < 0 ? build->path : path;
		build->samples += needed->samples;
	}
}

static int by_path(const void *left, const void *right)
{
	const struct listed_build *a = left, *b = right;
	return strcmp(a->path, b->path) ?: strcmp(a->key, b->key);
}

static void write_build(FILE *out, enum output_format format, const struct listed_build *build,
                        struct json_object *rows)
{
	if (format == FORMAT_TEXT) {
		text_line(out, "%-40s %s", build->id ?: "", build->path);
		return;
	}
	struct json_object *row = json_add_object(rows, NULL);
	json_add_text(row, "build_id", build->id);
	json_add_text(row, "path", build->path);
	json_add_unsigned(row, "samples", build->samples);
	if (format == FORMAT_CSV) {
		struct csv csv = {out};
		csv_values_of(&csv, row);
		csv_end_row(&csv);
	}
}

static struct error *run_list(struct invocation *invocation, void *given)
{
	struct list_settings *settings = given;
	CLEANUP(listing_free) struct listing listing = {TABLE_OF(struct listed_build, key)};
	TRY(visit_needs(invocation, &settings->profile, add_builds, &listing));
	AUTO_VEC VEC(struct listed_build) builds = {0};
	for (size_t i = 0; i < listing.builds.count; i++)
		VEC_PUSH(&builds, *(const struct listed_build *)table_at(&listing.builds, i));
	VEC_SORT(&builds, by_path);
	FILE *out = invocation_output(invocation);
	AUTO_JSON struct json_object *document = json_document("buildid-list");
	struct json_object *rows = json_add_array(document, "builds");
	if (settings->format == FORMAT_CSV)
		fputs("build_id,path,samples\n", out);
	VEC_EACH (build, &builds)
		if (build->samples || !settings->with_hits)
			write_build(out, settings->format, build, rows);
	if (settings->format == FORMAT_JSON)
		json_write(out, document);
	return NULL;
}

static const struct command_option options[] = {
	{.kind = OPTION_GROUP, .offset = offsetof(struct list_settings, profile), .group = needed_builds_options},
	{"with-hits", 'H', OPTION_FLAG, offsetof(struct list_settings, with_hits), NULL,
         "Only the binaries that have samples"},
	FORMAT_OPTION(offsetof(struct list_settings, format)),
	{0},
};

const struct command buildid_list_command = {
	.name = "buildid-list",
	.summary = "List the builds that recordings need",
	.operands = "[INPUT...]",
	.description = "Prints the build id and the path of each binary that a sampled process had mapped, once for "
		       "each build. "
		       "It needs none of the binaries. JSON and CSV also have each one's number of samples.",
	.examples = "hotfield buildid-list -i profiles/ --with-hits\n",
	.options = options,
	.settings_size = sizeof(struct list_settings),
	.run = run_list,
};
