#include "profile/layout_numbers.h"

#include <inttypes.h>

/* A library that changed can bring hundreds, and a fleet as many builds. */
enum { MENTIONED_TYPE_LIMIT = 10, MENTIONED_BUILD_LIMIT = 3 };

struct use {
	struct answer_row *answer;
	uint32_t binary;
};

static int by_name_and_layout(const void *left, const void *right)
{
	const struct use *a = left, *b = right;
	const struct attribution *x = &a->answer->attribution, *y = &b->answer->attribution;
	int order = strcmp(x->name, y->name) ?: COMPARE(x->type->size, y->type->size);
	return order ?: COMPARE(type_identity(x->type), type_identity(y->type)) ?: COMPARE(a->binary, b->binary);
}

static bool have_one_name(const struct use *a, const struct use *b)
{
	return a->answer->attribution.name == b->answer->attribution.name;
}

void profile_number_layouts(struct profile *profile)
{
	AUTO_VEC VEC(struct use) uses = {0};
	VEC_EACH (answer, &profile->answers)
		answer->layout_number = 0;
	AUTO_FREE bool *is_listed = memory_zeroed(profile->answers.count, sizeof(*is_listed));
	for (size_t i = 0; profile->inputs.count > 1 && i < profile->sites.count; i++) {
		uint32_t id = profile->sites.items[i].answer;
		const struct type *type = id == NO_ID || is_listed[id] ? NULL : profile_answer(profile, id)->type;
		if (!type || !type_is_record(type))
			continue;
		is_listed[id] = true;
		VEC_PUSH(&uses, (struct use){&profile->answers.items[id]});
	}
	VEC_SORT(&uses, by_name_and_layout);
	for (struct use *first = uses.items, *end; uses.count && first <= VEC_LAST(&uses); first = end) {
		uint32_t number = 1;
		for (end = first; end <= VEC_LAST(&uses) && have_one_name(first, end); end++) {
			number += end != first && by_name_and_layout(end - 1, end) != 0;
			end->answer->layout_number = number;
		}
		for (struct use *use = first; number == 1 && use < end; use++)
			use->answer->layout_number = 0;
	}
}

static const char *with_use(const struct profile *profile, const char *text, const struct use *use,
                            size_t earlier_builds, struct arena *arena)
{
	const struct binary *binary = profile_binary(profile, use->binary);
	if (earlier_builds >= MENTIONED_BUILD_LIMIT)
		return earlier_builds == MENTIONED_BUILD_LIMIT ? arena_format(arena, "%s and more", text) : text;
	const char *build = !binary            ? "[unknown]"
	                    : binary->build_id ? arena_format(arena, "%s %.12s", binary->name, binary->build_id)
	                                       : binary->path;
	if (earlier_builds)
		return arena_format(arena, "%s, %s", text, build);
	return arena_format(arena, "%s%s layout %u has %" PRIu64 " bytes, in %s", text, *text ? ";" : "",
	                    use->answer->layout_number, use->answer->attribution.type->size, build);
}

void profile_mention_layouts(const struct profile *profile, struct notices *notices)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_VEC VEC(struct use) uses = {0};
	VEC_EACH (site, &profile->sites)
		if (site->answer != NO_ID && profile->answers.items[site->answer].layout_number)
			VEC_PUSH(&uses, (struct use){&profile->answers.items[site->answer],
			                             profile->locations.items[site->sampled].binary});
	VEC_SORT(&uses, by_name_and_layout);
	size_t types = 0, builds = 0;
	const char *text = "";
	VEC_EACH (use, &uses) {
		bool is_same_layout = *text && use[-1].answer->layout_number == use->answer->layout_number;
		builds = is_same_layout ? builds : 0;
		if (!is_same_layout || use[-1].binary != use->binary)
			text = with_use(profile, text, use, builds++, &arena);
		if (use != VEC_LAST(&uses) && have_one_name(use, use + 1))
			continue;
		if (++types <= MENTIONED_TYPE_LIMIT)
			notices_add(notices, NOTICE_NOTE, "%s has %u layouts, each with its own rows:%s",
			            use->answer->attribution.name, use->answer->layout_number, text);
		text = "";
	}
	if (types > MENTIONED_TYPE_LIMIT)
		notices_add(notices, NOTICE_NOTE,
		            "types with several layouts: %zu more; 'hotfield report -s type,buildid' lists them",
		            types - MENTIONED_TYPE_LIMIT);
}
