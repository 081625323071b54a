/* Tells a contended lock from shared data, and finds its name and who takes it. */
#include "layout/sharing/sharing_lines.h"

#include <fnmatch.h>
#include <sys/param.h>

static const char lock_types[] = "@(pthread_@(mutex|rwlock)_t|__pthread_mutex_s|__pthread_rwlock_arch_t|mtx_t|std::?(__"
				 "*::)*mutex|std::sys*::@(Mutex|RwLock)|"
				 "parking_lot::*::Raw@(Mutex|RwLock)|"
				 "absl::*Mutex|?(internal/)sync.?(RW)Mutex|?(raw_)spinlock|mutex|rw_semaphore|qrwlock)";
static const char lock_functions[] = "*@(pthread_@(mutex|rwlock|spin)_*lock|lll_lock_wait|lll_mutex_*lock)*";

static bool is_lock_type(const struct type *type)
{
	return type && type_is_record(type) && fnmatch(lock_types, type_bare_name(type), FNM_EXTMATCH) == 0;
}

/* How many of the answer's steps lead to a lock; more than it has where none does. */
static uint32_t steps_to_lock(const struct attribution *answer)
{
	uint32_t steps = 0;
	while (steps <= answer->step_count && !is_lock_type(steps ? answer->steps[steps - 1].type : answer->type))
		steps++;
	return steps;
}

bool site_takes_lock(const struct profile *profile, const struct site *site)
{
	const struct attribution *answer = profile_answer(profile, site->answer);
	const struct function *function = profile_function(profile, profile->locations.items[site->charged].function);
	return steps_to_lock(answer) <= answer->step_count ||
	       (function && fnmatch(lock_functions, function->name, FNM_EXTMATCH) == 0);
}

struct line_bytes bytes_used(const struct profile *profile, const struct line_access *access)
{
	const struct attribution *answer = profile_answer(profile, access->key.site->answer);
	uint32_t offset = access->key.offset, steps = steps_to_lock(answer);
	struct line_bytes own = {offset, offset + access->width};
	if (answer->kind != ATTRIBUTION_FIELD || steps > answer->step_count)
		return own;
	struct field_step lock = steps ? answer->steps[steps - 1] : (struct field_step){.type = answer->type};
	uint64_t inside = answer->offset - lock.offset;
	if (inside >= lock.type->size)
		return own;
	return (struct line_bytes){offset - (uint32_t)MIN(offset, inside),
	                           offset + (uint32_t)MIN(lock.type->size - inside, profile->cache_line_size - offset)};
}

/* The C and C++ libraries hand on pointers into a lock, whose members have reserved names. */
static const char *without_library_members(struct arena *arena, const char *owner)
{
	const char *end = strstr(owner, "._M_") ?: strstr(owner, ".__");
	return end ? arena_format(arena, "%.*s", (int)(end - owner), owner) : owner;
}

/* NULL where the access does not tell. */
static const char *lock_name(const struct profile *profile, struct arena *arena, const struct line_access *access)
{
	const struct attribution *answer = profile_answer(profile, access->key.site->answer);
	uint32_t steps = steps_to_lock(answer);
	/* A spin lock is a plain number. */
	steps = answer->kind == ATTRIBUTION_FIELD ? MIN(steps, answer->step_count) : steps;
	const char *owner = access->key.site->owner;
	if (!steps || steps > answer->step_count)
		return owner ? without_library_members(arena, owner) : access->global ? access->global->name : NULL;
	const char *name = type_bare_name(answer->type);
	for (const struct field_step *step = answer->steps; step < answer->steps + steps; step++)
		if (!step->member || step->member->name)
			name = arena_format(arena, "%s%s%s", name, step->member ? "." : "[]",
			                    step->member ? step->member->name : "");
	return name;
}

static bool is_same_caller(const struct lock_caller *a, const struct lock_caller *b)
{
	return a->line.line == b->line.line && strcmp(a->line.file, b->line.file) == 0;
}

static int by_samples(const void *left, const void *right)
{
	const struct lock_caller *a = left, *b = right;
	int order = COMPARE(b->samples, a->samples) ?: strcmp(a->line.file, b->line.file);
	return order ?: COMPARE(a->line.line, b->line.line);
}

void describe_lock(const struct profile *profile, struct arena *arena, const struct line_access *const *accesses,
                   size_t count, struct sharing_finding *finding)
{
	struct lock_caller *callers = ARENA_NEW(arena, struct lock_caller, count);
	uint64_t most_samples = 0;
	bool is_lock = false;
	for (size_t i = 0; i < count; i++) {
		const struct site *site = accesses[i]->key.site;
		if (!site_takes_lock(profile, site))
			continue;
		is_lock = true;
		const char *name = lock_name(profile, arena, accesses[i]);
		if (name && accesses[i]->samples > most_samples) {
			finding->lock = name;
			most_samples = accesses[i]->samples;
		}
		struct lock_caller caller = {site->own_frame.name, site->own_frame.at}, *known = callers;
		if (!caller.line.file)
			continue;
		while (known < callers + finding->callers.count && !is_same_caller(known, &caller))
			known++;
		if (known == callers + finding->callers.count)
			callers[finding->callers.count++] = caller;
		known->samples += accesses[i]->samples;
	}
	qsort(callers, finding->callers.count, sizeof(*callers), by_samples);
	finding->callers.items = callers;
	if (is_lock && !finding->lock)
		finding->lock = finding->objects;
}
