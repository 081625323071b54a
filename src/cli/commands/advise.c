#include "base/path.h"
#include "cli/profile_options.h"
#include "layout/source/declaration.h"
#include "layout/source/declaration_source.h"
#include "report/unknown_causes.h"
#include "report/views/advice_view.h"

#include <errno.h>
#include <unistd.h>

typedef VEC(struct source_edit) edit_vec;

struct advise_settings {
	struct profile_settings profile;
	const char *data_type, *event;
	int format, emit;
	double percent_limit;
	bool system_types;
};

/* Whichever language is named, each struct is written in its own. */
static const char *const emit_choices[] = {"patch", "c", "c++", "rust", "go", NULL};
enum { EMIT_PATCH };

static void note_about(struct invocation *invocation, const struct type_advice *advice, enum notice_level level,
                       const char *text)
{
	notices_add(invocation->notices, level, "%s: %s", type_name(advice->type), text);
}

/* The instances of a template have one declaration, and so have two builds of one struct. */
static bool is_declared_with_earlier(const struct advice *all, const struct type_advice *advice)
{
	struct type_origin origin = type_declared_at(advice->type);
	for (const struct type_advice *earlier = all->types.items; origin.file && earlier < advice; earlier++) {
		struct type_origin other = type_declared_at(earlier->type);
		bool is_alike = strncmp(type_name(earlier->type), type_name(advice->type),
		                        strcspn(type_name(advice->type), "<") + 1) == 0;
		if (is_alike && other.file && other.line == origin.line && strcmp(other.file, origin.file) == 0)
			return true;
	}
	return false;
}

/* A type that was asked for by name is written even where it stays as it is, so that pasting it always works. */
static void emit_declarations(struct invocation *invocation, const struct advice *all, bool is_named)
{
	size_t written = 0;
	VEC_EACH (advice, &all->types) {
		if (is_declared_with_earlier(all, advice))
			continue;
		if (advice->kind == ADVICE_SPLIT)
			note_about(invocation, advice, NOTICE_NOTE,
			           "a split would gain most, but needs changes to the code; see it without --emit");
		else if (is_named && advice->kind == ADVICE_LEAVE)
			note_about(invocation, advice, NOTICE_NOTE, advice->summary);
		if (!is_named && (!advice_changes_declaration(advice) || advice->is_system_type))
			continue;
		VEC_EACH (warning, &advice->warnings)
			note_about(invocation, advice, NOTICE_WARNING, *warning);
		const char *caveat = declaration_caveat(advice);
		if (caveat)
			note_about(invocation, advice, NOTICE_NOTE, caveat);
		AUTO_FREE char *declaration = declaration_in_place(advice);
		fprintf(invocation_output(invocation), "%s%s", written++ ? "\n" : "", declaration);
	}
	if (!written)
		notices_add(invocation->notices, NOTICE_NOTE,
		            all->types.count ? "no declaration is worth changing: leave it as it is"
		                             : "no struct has enough samples with a type to advise on");
}

/* Why the edits cannot go into a patch for `folder` after those in `taken`; or NULL, once they are added. */
static const char *take_edits(const struct type_advice *advice, const char *folder, edit_vec *taken)
{
	size_t count = taken->count;
	const char *problem = advice->no_edits_because;
	VEC_EACH (edit, &advice->edits) {
		struct source_edit named = *edit;
		named.file = path_within(edit->file, folder);
		if (!named.file)
			problem = "Its source lies outside the current folder.";
		else if (edits_collide((struct edit_list){taken->items, count}, (struct edit_list){&named, 1}))
			problem = "An earlier change takes the same lines.";
		VEC_PUSH(taken, named);
	}
	taken->count = problem ? count : taken->count;
	return problem;
}

static struct error *emit_patch(struct invocation *invocation, const struct advice *all)
{
	AUTO_FREE char *folder = realpath(".", NULL);
	if (!folder)
		return error_system(errno, "cannot find the current folder");
	AUTO_VEC edit_vec edits = {0};
	VEC_EACH (advice, &all->types) {
		if (advice->kind == ADVICE_LEAVE || is_declared_with_earlier(all, advice))
			continue;
		const char *problem = take_edits(advice, folder, &edits);
		if (problem)
			notices_add(invocation->notices, NOTICE_WARNING, "%s is not in the patch: %s",
			            type_name(advice->type), problem);
		VEC_EACH (warning, &advice->warnings)
			if (*warning != problem)
				note_about(invocation, advice, problem ? NOTICE_WARNING : NOTICE_NOTE, *warning);
	}
	if (!edits.count)
		notices_add(invocation->notices, NOTICE_NOTE, "the patch is empty");
	bool is_for_terminal = isatty(STDOUT_FILENO);
	AUTO_FREE char *patch = NULL;
	TRY(edits_as_patch((struct edit_list){edits.items, edits.count}, folder, &patch));
	if (is_for_terminal)
		source_put(invocation_output(invocation), patch);
	else
		fputs(patch, invocation_output(invocation));
	return NULL;
}

static struct error *run_advise(struct invocation *invocation, void *given)
{
	const struct advise_settings *settings = given;
	bool emits = invocation_was_given(invocation, "emit");
	if (emits && settings->format != FORMAT_TEXT)
		return usage_error(invocation, "--emit prints source code, so it takes no --format");
	const char *name = settings->data_type && *settings->data_type ? settings->data_type : NULL;
	AUTO_LOADED struct loaded loaded = {{{.outlines = true, .owners = true}}, name};
	TRY(load_samples(invocation, &settings->profile, &loaded));
	note_unknown_causes(loaded.selected, invocation->notices);
	name = loaded.type_name;
	AUTO_FREE bool *events = memory_zeroed(loaded.profile->events.count, sizeof(*events));
	TRY(choose_events(invocation, loaded.selected, settings->event, events));
	AUTO_SHARING struct sharing sharing = sharing_find(loaded.selected);
	AUTO_ADVICE struct advice advice = advice_find(&(struct advice_request){
		loaded.selected, &sharing, events, name, settings->percent_limit, settings->system_types});
	if (name && !advice.types.count)
		return error_cure(error_new("no sample touches a field of a type named '%s'", name),
		                  "'hotfield report -s type' lists the types that have samples");
	if (emits && settings->emit == EMIT_PATCH)
		return emit_patch(invocation, &advice);
	if (emits)
		emit_declarations(invocation, &advice, name != NULL);
	else
		advice_write(invocation_output(invocation), &advice, settings->format,
		             invocation_wants_colour(invocation));
	return NULL;
}

#define SETTING(member) offsetof(struct advise_settings, member)

static const struct command_option options[] = {
	{"data-type", 0, OPTION_OPTIONAL, SETTING(data_type), "NAME",
         "Advise only on this type, however few its samples"},
	{"emit", 0, OPTION_CHOICE, SETTING(emit), "WHAT", "Print only a patch, or the new declarations", emit_choices},
	{"system-types", 0, OPTION_FLAG, SETTING(system_types), NULL,
         "Also list the types of the C library and of the language's own"},
	FORMAT_OPTION(SETTING(format)),
	{"percent-limit", 0, OPTION_NUMBER, SETTING(percent_limit), "PERCENT",
         "Leave out types, and changes, worth a smaller share of the samples (default: 1)"},
	{"event", 'e', OPTION_TEXT, SETTING(event), "NAME", "Go by this event's samples (default: the most sampled)"},
	{.kind = OPTION_GROUP, .offset = SETTING(profile), .group = profile_options_group},
	{"stdio", 0, OPTION_IGNORED, 0, NULL, "Accepted for perf's sake"},
	{0},
};

const struct command advise_command = {
	.name = "advise",
	.summary = "Propose field orders, hot/cold splits and padding for the hot structs",
	.description =
		"Ranks the structs that are worth changing, and proposes for each a field order, a hot/cold split or "
		"padding, with the cache lines that each visit touches before and after. Fields count as used together "
		"when a hot loop or path reaches them through one pointer, whatever their own samples.",
	.examples = "hotfield record -- ./server\nhotfield advise\n# Only the declaration, to paste in place of the "
		    "old one:\nhotfield advise --data-type=conn --emit=c\n# Every safe change, with the initialisers "
		    "that it affects:\nhotfield advise --emit=patch | patch -p1\n",
	.options = options,
	.defaults = &(struct advise_settings){.percent_limit = USUAL_ADVICE_PERCENT},
	.settings_size = sizeof(struct advise_settings),
	.run = run_advise,
};
