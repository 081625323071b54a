#include "query/hot_types.h"

#include "base/hash.h"
#include "debuginfo/variables.h"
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

static enum sample_class class_of(const struct attribution *attribution)
{
	if (attribution_is_typed(attribution))
		return SAMPLE_TYPED;
	if (attribution->kind == ATTRIBUTION_UNKNOWN)
		return SAMPLE_UNKNOWN;
	return attribution->kind == ATTRIBUTION_NO_ACCESS ? SAMPLE_NO_ACCESS : SAMPLE_STACK_OR_CONSTANT;
}

struct type_group {
	uint64_t key;
	VEC(const struct tally *) tallies;
};

static struct hot_type hot_type_of(struct hot_types *types, const struct type_group *group)
{
	const struct tally *hottest = group->tallies.items[0];
	VEC_EACH (tally, &group->tallies)
		if (counts_compare_falling((*tally)->counts, hottest->counts) < 0)
			hottest = *tally;
	const struct site *site = &types->profile->sites.items[hottest->site];
	struct hot_type type = {site->attribution->name, site->attribution->type,
	                        site->attribution->kind != ATTRIBUTION_SCALAR, site->image};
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
	return order ? order : COMPARE(type_identity(a->type), type_identity(b->type));
}

struct hot_types hot_types_build(const struct profile *profile, uint32_t event, const struct place_filter *filter)
{
	struct hot_types types = {profile, event, .total = profile->events.items[event].total};
	AUTO_TABLE struct table groups = TABLE_OF(struct type_group, key);
	struct tally_range tallies = event_tallies(profile, event);
	VEC_EACH (tally, &tallies) {
		struct place place = place_of_tally(profile, tally);
		if (!place_passes(profile, filter, &place))
			continue;
		const struct attribution *attribution = tally_attribution(profile, tally);
		counts_add(&types.by_class[class_of(attribution)], tally->counts);
		if (attribution_is_typed(attribution)) {
			struct type_group *group =
				table_add(&groups, &(uint64_t){attribution_type_key(attribution)}, NULL);
			VEC_PUSH(&group->tallies, tally);
		}
	}
	for (size_t i = 0; i < groups.count; i++) {
		struct type_group *group = table_at(&groups, i);
		VEC_PUSH(&types.list, hot_type_of(&types, group));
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

/* Compilers and people put different spaces in "Slot<int, 70>". NULL unless `text` starts with `prefix`. */
static const char *after_prefix(const char *text, const char *prefix)
{
	for (; *(prefix += strspn(prefix, " ")); prefix++, text++) {
		text += strspn(text, " ");
		if (*text != *prefix)
			return NULL;
	}
	return text;
}

bool type_name_matches(const char *full_name, const char *wanted)
{
	const char *arguments = strchrnul(full_name, '<');
	for (const char *start = full_name; start <= arguments; start++) {
		bool starts_word = start == full_name || start[-1] == ' ' || start[-1] == ':';
		const char *end = starts_word ? after_prefix(start, wanted) : NULL;
		if (end && (!*end || end == arguments))
			return true;
	}
	return false;
}

const char *profile_type_name(const struct profile *profile, const char *wanted)
{
	VEC_EACH (site, &profile->sites)
		if (attribution_is_typed(site->attribution) && type_name_matches(site->attribution->name, wanted))
			return wanted;
	/* A typedef is in the unit of some code that uses its record, so one function is tried for each type. */
	AUTO_TABLE struct table tried = {sizeof(uint64_t), sizeof(uint64_t)};
	VEC_EACH (site, &profile->sites) {
		bool is_new = false;
		if (attribution_is_typed(site->attribution) && type_is_record(site->attribution->type))
			table_add(&tried, &(uint64_t){attribution_type_key(site->attribution)}, &is_new);
		struct debuginfo *debuginfo = is_new ? image_debuginfo(site->image) : NULL;
		const struct type *type = debuginfo ? debuginfo_typedef_near(debuginfo, site->charged, wanted) : NULL;
		if (type && type_is_record(type_resolve(type)))
			return type_name(type_resolve(type));
	}
	return wanted;
}

void hot_types_select(struct hot_types *types, const char *name, double percent_limit)
{
	size_t kept = 0;
	VEC_EACH (type, &types->list)
		if ((!name || type_name_matches(type->name, name)) &&
		    counts_percent(type->heat.total, types->total) >= percent_limit)
			types->list.items[kept++] = *type;
	types->list.count = kept;
}

struct line_group {
	struct line_key {
		uint64_t file, line;
		const struct symbol *symbol;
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

hot_line_list hot_lines(const struct profile *profile, struct tally_list tallies)
{
	AUTO_TABLE struct table groups = TABLE_OF(struct line_group, key);
	VEC_EACH (tally, &tallies) {
		struct place place = place_of_tally(profile, *tally);
		struct source_line line = place_source_line(&place);
		struct line_key key = {line.file ? hash_string(line.file) : 0, line.line, place.symbol};
		struct line_group *group = table_add(&groups, &key, NULL);
		group->line.line = line;
		group->line.function = place_function_name(&place);
		heat_add(&group->line.heat, profile, *tally);
	}
	hot_line_list lines = {0};
	for (size_t i = 0; i < groups.count; i++)
		VEC_PUSH(&lines, ((struct line_group *)table_at(&groups, i))->line);
	VEC_SORT(&lines, hottest_line_first);
	return lines;
}
