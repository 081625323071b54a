/* The layouts that `advise` proposes, as patches. */
#include "base/path.h"
#include "tune/own_json.h"
#include "tune/search.h"

/* Each costs a build, and the later ones promise least. */
enum { LAYOUT_LIMIT = 5 };

/* Why they cannot be applied, or NULL. */
static const char *read_edits(struct lab *lab, const struct json_object *type, struct edit_list *edits)
{
	struct source_edit *items = ARENA_NEW(lab->arena, struct source_edit, answer_count(type, "edits"));
	for (*edits = (struct edit_list){items}; edits->count < answer_count(type, "edits"); edits->count++) {
		const struct json_object *edit = answer_item(type, "edits", edits->count);
		const char *file = answer_text(edit, "file");
		AUTO_FREE char *whole = string_format("%s/%s", file[0] == '/' ? "" : lab->work, file);
		AUTO_FREE char *path = realpath(whole, NULL);
		const char *name = path ? path_within(path, lab->work) : NULL;
		AUTO_FREE char *users = string_format("%s/%s", lab->home, name ? name : "");
		AUTO_FREE char *resolved = realpath(users, NULL);
		if (!name || !resolved || strcmp(resolved, users) != 0)
			return arena_format(lab->arena, "%s is made by the build, or lies outside this folder",
			                    name ? name : file);
		AUTO_FREE char *text = text_relocated(answer_text(edit, "text"), lab->work, lab->home);
		items[edits->count] = (struct source_edit){
			arena_string(lab->arena, name), (uint32_t)answer_number(edit, "first_line"),
			(uint32_t)answer_number(edit, "last_line"), arena_string(lab->arena, text)};
	}
	return edits->count ? NULL : arena_string(lab->arena, answer_text(type, "no_edits_because"));
}

struct error *find_layouts(struct search *search, const char *recording)
{
	struct lab *lab = search->lab;
	AUTO_ANSWER struct json_object *advice = NULL;
	TRY(ask_about(lab, recording, (const char *[]){"advise", NULL}, &advice));
	for (size_t i = 0; i < answer_count(advice, "types") && search->layouts.count < LAYOUT_LIMIT; i++) {
		const struct json_object *type = answer_item(advice, "types", i);
		const char *kind = answer_text(type, "advice");
		if (strcmp(kind, "leave") == 0)
			continue;
		/* Of a split, only the order that comes with it can be patched in. */
		kind = strcmp(kind, "split") == 0 && answer_count(type, "edits") ? "reorder" : kind;
		struct advised_layout layout = {{arena_format(lab->arena, "%s %s", kind, answer_text(type, "type")),
		                                 .most_gain = answer_number(type, "gain_percent") / 100}};
		layout.trial.detail = read_edits(lab, type, &layout.edits);
		VEC_PUSH(&search->layouts, layout);
	}
	for (size_t i = 0; i < answer_count(advice, "opportunities") && i < LAYOUT_LIMIT; i++) {
		const struct json_object *idea = answer_item(advice, "opportunities", i);
		search_note(search,
		            (struct trial){arena_format(lab->arena, "%s %s", answer_text(idea, "advice"),
		                                        answer_text(idea, "subject")),
		                           TRIAL_NOT_TRIED, "it needs new code, which 'hotfield advise' describes",
		                           answer_number(idea, "gain_percent") / 100});
	}
	if (!search->layouts.count)
		search_note(search, (struct trial){"layouts", TRIAL_NOT_TRIED, "'hotfield advise' proposes none"});
	return NULL;
}

struct error *try_layout(struct search *search, const struct advised_layout *layout, double end_time)
{
	struct lab *lab = search->lab;
	struct contender contender = {layout->trial, *search->best};
	struct edit_list kept = search->best->edits;
	if (edits_collide(kept, layout->edits)) {
		contender.trial.detail = "it changes the same lines as a layout that was kept";
		search_note(search, contender.trial);
		return NULL;
	}
	struct source_edit *edits = ARENA_NEW(lab->arena, struct source_edit, kept.count + layout->edits.count);
	contender.setup.edits = (struct edit_list){edits, kept.count + layout->edits.count};
	for (size_t i = 0; i < contender.setup.edits.count; i++)
		edits[i] = i < kept.count ? kept.items[i] : layout->edits.items[i - kept.count];
	lab_say(lab, "Building it with the patch to %s", contender.trial.name);
	struct error *error = lab_build(lab, &contender.setup);
	if (!error)
		return search_race(search, &contender, 1, end_time);
	search_note_failure(search, contender.trial, error);
	return NULL;
}
