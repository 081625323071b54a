#include "query/hot_types.h"

#include "query/type_layout.h"

static void heat_add(struct heat *heat, const struct profile *profile, const struct tally *tally)
{
	const struct attribution *attribution = tally_attribution(profile, tally);
	counts_add(&heat->total, tally->counts);
	if (attribution->reads)
		counts_add(&heat->reads, tally->counts);
	if (attribution->writes)
		counts_add(&heat->writes, tally->counts);
}

struct heat heat_of(const struct profile *profile, struct tally_list tallies)
{
	struct heat heat = {0};
	VEC_EACH (tally, &tallies)
		heat_add(&heat, profile, *tally);
	return heat;
}

enum sample_class sample_class_of(const struct attribution *attribution)
{
	if (attribution_is_typed(attribution))
		return SAMPLE_TYPED;
	if (attribution->kind == ATTRIBUTION_UNKNOWN)
		return SAMPLE_UNKNOWN;
	return attribution->kind == ATTRIBUTION_NO_ACCESS ? SAMPLE_NO_ACCESS : SAMPLE_STACK_OR_CONSTANT;
}

struct type_group {
	uint64_t key;
	const char *name;
	struct sample_counts counts;
	VEC(const struct tally *) tallies;
};

/* Its tallies follow each other. */
static const struct tally *hottest_site(const struct type_group *group)
{
	const struct tally *hottest = group->tallies.items[0];
	struct sample_counts most = {0}, counts = {0};
	VEC_EACH (tally, &group->tallies) {
		if (tally != group->tallies.items && tally[-1]->site != (*tally)->site)
			counts = (struct sample_counts){0};
		counts_add(&counts, (*tally)->counts);
		if (counts_compare_falling(counts, most) < 0) {
			hottest = *tally;
			most = counts;
		}
	}
	return hottest;
}

static struct hot_type hot_type_of(struct hot_types *types, const struct type_group *group, const char *name)
{
	static const struct binary unknown = {.path = "[unknown]", .name = "[unknown]"};
	struct place place = place_of_tally(types->slice->selected, hottest_site(group));
	const struct attribution *attribution = place_attribution(&place);
	struct hot_type type = {group->name, name ? attribution_type_named(attribution, name) : attribution->type,
	                        attribution_is_record(attribution), place_binary(&place) ?: &unknown,
	                        attribution->scope};
	void *kept =
		arena_copy(&types->arena, group->tallies.items, group->tallies.count, VEC_ITEM_SIZE(&group->tallies));
	type_lay_out(types, &type, (struct tally_list){kept, group->tallies.count});
	type.heat = type.rows.items[0].heat;
	if (type.is_record)
		type.declared_at = type_declared_at(type.type);
	return type;
}

static int hottest_type_first(const void *left, const void *right)
{
	const struct hot_type *a = left, *b = right;
	int order = counts_compare_falling(a->heat.total, b->heat.total);
	order = order ? order : strcmp(a->name, b->name);
	order = order ? order : strcmp(a->scope ?: "", b->scope ?: "");
	return order ? order : COMPARE(type_identity(a->type), type_identity(b->type));
}

static void group_tally(struct table *groups, const struct tally *tally, const struct attribution *attribution,
                        const char *name)
{
	const struct type *type = name ? attribution_type_named(attribution, name) : attribution->type;
	if (!type)
		return;
	struct attribution whole = *attribution;
	whole.name = type == attribution->type ? attribution->name : type_name(type);
	whole.type = type;
	struct type_group *group = table_add(groups, &(uint64_t){attribution_type_key(&whole)}, NULL);
	group->name = whole.name;
	counts_add(&group->counts, tally->counts);
	VEC_PUSH(&group->tallies, tally);
}

struct hot_types hot_types_build(const struct slice *slice, const char *name, double percent_limit)
{
	struct hot_types types = {slice, .total = slice->total};
	AUTO_TABLE struct table groups = TABLE_OF(struct type_group, key);
	VEC_EACH (tally, &slice->tallies) {
		const struct attribution *attribution = tally_attribution(slice->profile, tally);
		counts_add(&types.by_class[sample_class_of(attribution)], tally->counts);
		group_tally(&groups, tally, attribution, name);
	}
	for (size_t i = 0; i < groups.count; i++) {
		struct type_group *group = table_at(&groups, i);
		if (counts_percent(group->counts, types.total) >= percent_limit)
			VEC_PUSH(&types.list, hot_type_of(&types, group, name));
		VEC_FREE(&group->tallies);
	}
	VEC_SORT(&types.list, hottest_type_first);
	return types;
}

void hot_types_free(struct hot_types *types)
{
	VEC_FREE(&types->list);
	arena_free(&types->arena);
}

struct line_group {
	struct line_key {
		const char *file;
		uint32_t line, function;
	} key;
	struct hot_line line;
};

static int hottest_line_first(const void *left, const void *right)
{
	const struct hot_line *a = left, *b = right;
	int order = counts_compare_falling(a->heat.total, b->heat.total);
	order = order ? order : COMPARE(a->line.line, b->line.line);
	return order ? order : strcmp(a->function ? a->function : "", b->function ? b->function : "");
}

static hot_line_list group_lines(const struct selected *selected, struct tally_list tallies, bool prefers_own)
{
	AUTO_TABLE struct table groups = TABLE_OF(struct line_group, key);
	VEC_EACH (tally, &tallies) {
		struct place place = place_of_tally(selected, *tally);
		const struct inlined_call *own = &selected->profile->sites.items[(*tally)->site].own_frame;
		bool is_own = prefers_own && own->at.file && own->name &&
		              (own->at.file != place.line.file || own->at.line != place.line.line);
		struct source_line line = is_own ? own->at : place.line;
		struct line_key key = {line.file, line.line,
		                       prefers_own && line.file ? NO_ID : place.location->function};
		struct line_group *group = table_add(&groups, &key, NULL);
		group->line.line = line;
		group->line.function = is_own ? own->name : place_function_name(&place);
		heat_add(&group->line.heat, selected->profile, *tally);
	}
	hot_line_list lines = {0};
	for (size_t i = 0; i < groups.count; i++)
		VEC_PUSH(&lines, ((struct line_group *)table_at(&groups, i))->line);
	VEC_SORT(&lines, hottest_line_first);
	return lines;
}

hot_line_list hot_lines(const struct selected *selected, struct tally_list tallies)
{
	return group_lines(selected, tallies, false);
}

hot_line_list hot_own_lines(const struct selected *selected, struct tally_list tallies)
{
	return group_lines(selected, tallies, true);
}
