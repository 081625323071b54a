/* Tells false sharing from true in each contested line, and groups the lines that are alike. */
#include "base/hash.h"
#include "base/table.h"
#include "layout/sharing/sharing_lines.h"
#include "query/type_names.h"

/* A kind of sharing with a smaller share of a line's samples is most likely one that sampling saw only half of. */
enum { LEAST_PERCENT_OF_LINE = 10, NAMES_SHOWN = 8 };

/* Nobody, one user, or several. */
struct user_set {
	uint32_t user;
	uint8_t count; /* 2 stands for more too. */
};

struct byte_users {
	struct user_set users, writers;
};

enum verdict { SUFFERS_FALSELY = SHARING_FALSE, SUFFERS_TRULY = SHARING_TRUE, UNHARMED };

struct judged_line {
	const struct profile *profile;
	const struct line_access *accesses;
	size_t count;
	enum verdict *verdicts;
	bool has_sampled_writer;
};

/* Lines with the same kind of sharing through the same fields. */
struct line_group {
	uint64_t signature;
	enum sharing_kind kind;
	struct judged_line hottest;
	uint64_t hottest_samples, line_count, samples, contended;
};

typedef VEC(const struct line_access *) access_list;

static void user_set_add(struct user_set *set, uint32_t user)
{
	if (!set->count)
		*set = (struct user_set){user, 1};
	else if (set->user != user)
		set->count = 2;
}

/* A recording of loads alone shows writes only by their effect. */
static bool counts_as_write(const struct judged_line *line, const struct line_access *access)
{
	return line->has_sampled_writer ? access->writes : access->contended != 0;
}

static enum verdict judge_access(const struct judged_line *line, const struct line_access *access,
                                 const struct byte_users *bytes, struct user_set line_writers)
{
	struct line_bytes used = bytes_used(line->profile, access);
	for (uint32_t at = used.start; at < used.end; at++)
		if (bytes[at].writers.count && bytes[at].users.count > 1)
			return SUFFERS_TRULY;
	bool another_writes = line_writers.count > 1 || line_writers.user != access->key.user;
	return another_writes || counts_as_write(line, access) ? SUFFERS_FALSELY : UNHARMED;
}

static void judge_line(struct judged_line *line, uint32_t line_size)
{
	AUTO_FREE struct byte_users *bytes = memory_zeroed(line_size, sizeof(*bytes));
	struct user_set line_writers = {0};
	for (size_t i = 0; i < line->count; i++)
		line->has_sampled_writer |= line->accesses[i].writes;
	for (const struct line_access *access = line->accesses; access < line->accesses + line->count; access++) {
		bool writes = counts_as_write(line, access);
		if (writes)
			user_set_add(&line_writers, access->key.user);
		struct line_bytes used = bytes_used(line->profile, access);
		for (uint32_t at = used.start; at < used.end; at++) {
			user_set_add(&bytes[at].users, access->key.user);
			if (writes)
				user_set_add(&bytes[at].writers, access->key.user);
		}
	}
	for (size_t i = 0; i < line->count; i++)
		line->verdicts[i] = judge_access(line, &line->accesses[i], bytes, line_writers);
}

/* False sharing is shown with the writes that cause it, even where those are true sharing themselves. */
static access_list accesses_involved(const struct judged_line *line, enum sharing_kind kind)
{
	access_list involved = {0};
	for (size_t i = 0; i < line->count; i++)
		if (line->verdicts[i] == (enum verdict)kind ||
		    (kind == SHARING_FALSE && counts_as_write(line, &line->accesses[i])))
			VEC_PUSH(&involved, &line->accesses[i]);
	return involved;
}

/* It does not depend on the order of the accesses, nor on how often a field comes up. */
static uint64_t signature_of(const struct judged_line *line, enum sharing_kind kind)
{
	AUTO_VEC access_list involved = accesses_involved(line, kind);
	AUTO_TABLE struct table seen = {sizeof(uint64_t), sizeof(uint64_t)};
	uint64_t signature = kind;
	VEC_EACH (access, &involved) {
		const struct site *site = (*access)->key.site;
		const struct accessed_global *global = (*access)->global;
		const struct attribution *folded = profile_answer(line->profile, site->folded);
		uint64_t field = attribution_is_typed(folded)
		                         ? hash_mix(attribution_type_key(folded), folded->offset)
		                         : line->profile->locations.items[site->charged].address.value;
		bool is_new;
		field = hash_mix(field, global ? hash_string(global->name) : 0);
		/* All locks have the same fields. */
		if (site->owner && site_takes_lock(line->profile, site))
			field = hash_string(site->owner);
		table_add(&seen, &field, &is_new);
		signature += is_new ? field : 0;
	}
	return signature;
}

static void group_line(struct table *groups, const struct judged_line *line, enum sharing_kind kind)
{
	uint64_t all = 0, samples = 0, contended = 0;
	for (size_t i = 0; i < line->count; i++) {
		all += line->accesses[i].samples;
		if (line->verdicts[i] == (enum verdict)kind) {
			samples += line->accesses[i].samples;
			contended += line->accesses[i].contended;
		}
	}
	if (100 * samples < LEAST_PERCENT_OF_LINE * all)
		return;
	uint64_t signature = signature_of(line, kind);
	struct line_group *group = table_add(groups, &signature, NULL);
	if (samples > group->hottest_samples) {
		group->hottest = *line;
		group->hottest_samples = samples;
	}
	group->kind = kind;
	group->line_count++;
	group->samples += samples;
	group->contended += contended;
}

static void group_lines(const struct profile *profile, struct table *groups, const line_accesses *found,
                        struct arena *scratch)
{
	const struct line_access *accesses = found->items;
	for (size_t first = 0, end = 0; first < found->count; first = end) {
		while (end < found->count &&
		       memcmp(&accesses[end].key.line, &accesses[first].key.line, sizeof(struct line_key)) == 0)
			end++;
		struct judged_line line = {profile, accesses + first, end - first,
		                           ARENA_NEW(scratch, enum verdict, end - first)};
		judge_line(&line, profile->cache_line_size);
		group_line(groups, &line, SHARING_FALSE);
		group_line(groups, &line, SHARING_TRUE);
	}
}

static int compare_users(const void *left, const void *right)
{
	const struct sharing_user *a = left, *b = right;
	return COMPARE(a->kind, b->kind) ?: COMPARE(a->id, b->id) ?: strcmp(a->comm ?: "", b->comm ?: "");
}

static struct sharing_users users_of(struct arena *arena, const struct line_access *const *accesses, size_t count)
{
	struct sharing_user *users = ARENA_NEW(arena, struct sharing_user, count);
	size_t distinct = 0;
	for (size_t i = 0; i < count; i++)
		users[i] = accesses[i]->user;
	qsort(users, count, sizeof(*users), compare_users);
	for (size_t i = 0; i < count; i++)
		if (!distinct || users[i].id != users[distinct - 1].id || users[i].kind != users[distinct - 1].kind)
			users[distinct++] = users[i];
	return (struct sharing_users){users, distinct};
}

/* An access beside its source, so that those of one source line can be sorted together. */
struct sourced_access {
	const struct line_access *access;
	const char *function;
	struct source_line line;
};

static int compare_by_use(const void *left, const void *right)
{
	const struct sourced_access *a = left, *b = right;
	int order = COMPARE(a->access->key.offset, b->access->key.offset);
	order = order ?: strcmp(a->line.file ?: "", b->line.file ?: "");
	return order ?: COMPARE(a->line.line, b->line.line) ?: strcmp(a->function ?: "", b->function ?: "");
}

static struct sharing_use make_use(const struct profile *profile, struct arena *arena,
                                   const struct sourced_access *sourced, size_t count, struct shared_object *object)
{
	AUTO_VEC access_list accesses = {0};
	struct sharing_use use = {
		.offset = sourced->access->key.offset, .function = sourced->function, .line = sourced->line};
	const struct line_access *best_known = sourced->access;
	for (size_t i = 0; i < count; i++) {
		const struct line_access *access = sourced[i].access;
		const struct site *site = access->key.site;
		VEC_PUSH(&accesses, access);
		use.width = access->width > use.width ? access->width : use.width;
		use.reads |= access->reads;
		use.writes |= access->writes;
		use.is_atomic |= site->access.is_atomic;
		use.samples += access->samples;
		use.contended += access->contended;
		if (!attribution_is_typed(profile_answer(profile, best_known->key.site->answer)))
			best_known = access;
	}
	*object = shared_object_of(profile, arena, best_known);
	use.attribution = profile_answer(profile, best_known->key.site->answer);
	use.object = object->name;
	use.type_name = object->type_name;
	use.field = object->field;
	use.users = users_of(arena, accesses.items, accesses.count);
	return use;
}

static int compare_in_full(const void *left, const void *right)
{
	return compare_by_use(left, right)
	               ?: COMPARE(((const struct sourced_access *)left)->access,
	                          ((const struct sourced_access *)right)->access);
}

static const char *joined_names(struct arena *arena, const struct sharing_finding *finding, bool of_fields)
{
	const char *names[NAMES_SHOWN], *joined = "";
	size_t count = 0;
	VEC_EACH (use, &finding->uses) {
		const char *name = of_fields && use->field ? use->field : use->object;
		size_t seen = 0;
		while (seen < count && strcmp(names[seen], name) != 0)
			seen++;
		if (seen < count)
			continue;
		if (count == NAMES_SHOWN)
			return arena_format(arena, "%s, ...", joined);
		joined = arena_format(arena, "%s%s%s", joined, count ? ", " : "", name);
		names[count++] = name;
	}
	return joined;
}

static struct sharing_finding make_finding(const struct profile *profile, struct sharing *sharing,
                                           const struct line_group *group)
{
	struct arena *arena = &sharing->arena;
	AUTO_VEC access_list involved = accesses_involved(&group->hottest, group->kind);
	AUTO_VEC VEC(struct sourced_access) sourced = {0};
	VEC_EACH (access, &involved) {
		const struct site *site = (*access)->key.site;
		struct place place = place_at(profile, NULL, site->charged);
		VEC_PUSH(&sourced, (struct sourced_access){*access, place_function_name(&place), site->own_line});
	}
	VEC_SORT(&sourced, compare_in_full);
	struct sharing_use *uses = ARENA_NEW(arena, struct sharing_use, sourced.count);
	AUTO_FREE struct shared_object *objects = memory_zeroed(sourced.count, sizeof(*objects));
	size_t use_count = 0;
	for (size_t first = 0, end = 0; first < sourced.count; first = end, use_count++) {
		while (end < sourced.count && compare_by_use(&sourced.items[first], &sourced.items[end]) == 0)
			end++;
		uses[use_count] = make_use(profile, arena, &sourced.items[first], end - first, &objects[use_count]);
	}
	const struct line_access *any = group->hottest.accesses;
	struct sharing_finding finding = {group->kind,
	                                  {any->address.value - any->key.offset},
	                                  any->pid,
	                                  .uses = {uses, use_count},
	                                  .users = users_of(arena, involved.items, involved.count),
	                                  .line_count = group->line_count,
	                                  .samples = group->samples,
	                                  .contended = group->contended};
	finding.objects = joined_names(arena, &finding, false);
	finding.fields = joined_names(arena, &finding, true);
	if (finding.kind == SHARING_TRUE)
		describe_lock(profile, arena, involved.items, involved.count, &finding);
	finding.fix = sharing_fix(sharing, &finding, objects);
	return finding;
}

static int compare_findings(const void *left, const void *right)
{
	const struct sharing_finding *a = left, *b = right;
	return COMPARE(b->contended, a->contended) ?: COMPARE(b->samples, a->samples) ?: COMPARE(a->pid, b->pid) ?:
	       COMPARE(a->address.value, b->address.value) ?: COMPARE(a->kind, b->kind) ?: strcmp(a->fields, b->fields);
}

struct sharing sharing_find(const struct selected *selected)
{
	const struct profile *profile = selected->profile;
	struct sharing sharing = {.line_size = profile->cache_line_size, .profile = profile};
	AUTO_TABLE struct table groups = TABLE_OF(struct line_group, signature);
	AUTO_ARENA struct arena scratch = {0};
	AUTO_VEC line_accesses accesses = contested_line_accesses(selected, &sharing);
	group_lines(profile, &groups, &accesses, &scratch);
	for (size_t i = 0; i < groups.count; i++)
		VEC_PUSH(&sharing.findings, make_finding(profile, &sharing, table_at(&groups, i)));
	VEC_SORT(&sharing.findings, compare_findings);
	return sharing;
}

void sharing_free(struct sharing *sharing)
{
	VEC_FREE(&sharing->findings);
	arena_free(&sharing->arena);
}
