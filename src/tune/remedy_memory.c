/* What needs no rebuild: another allocator, and huge pages for the heap. Each allocator has its own switch for those,
 * so the two are tried in every combination. */
#include "base/clock.h"
#include "record/system_file.h"
#include "tune/search.h"

/* From this share of the samples, a missing allocator is worth installing. */
static const double least_allocator_share = 0.02;

static const struct allocator {
	const char *name, *package;
	const char *libraries[3];
	struct setting huge_pages;
} allocators[] = {
	{"the C library's malloc", NULL, {NULL}, {"GLIBC_TUNABLES", ":", "glibc.malloc.hugetlb=1"}},
	{"mimalloc", "libmimalloc2.0", {"libmimalloc.so.3", "libmimalloc.so.2"}, {"MIMALLOC_LARGE_OS_PAGES", "", "1"}},
	{"jemalloc", "libjemalloc2", {"libjemalloc.so.2"}, {"MALLOC_CONF", ",", "thp:always"}},
	{"tcmalloc", "libtcmalloc-minimal4", {"libtcmalloc_minimal.so.4"}},
};

typedef VEC(struct contender) contender_list;

/* Where the dynamic loader finds it, or NULL. Asked like this, the loader runs none of its code. */
static const char *library_path(struct lab *lab, const char *name)
{
	const struct setting listing[] = {{"LD_PRELOAD", "", name}, {"LD_TRACE_LOADED_OBJECTS", "", "1"}};
	const char *output = "", *mark = arena_format(lab->arena, "\t%s => /", name);
	error_free(lab_call(lab, (const char *[]){"/bin/sh", "-c", ":", NULL},
	                    (struct setting_list){listing, COUNT_OF(listing)}, &output));
	const char *found = strstr(output, mark), *path = found ? found + strlen(mark) - 1 : NULL;
	const char *end = path ? strstr(path, " (0x") : NULL;
	if (!end)
		return NULL;
	path = arena_format(lab->arena, "%.*s", (int)(end - path), path);
	/* LD_PRELOAD is split at spaces and colons. */
	return strpbrk(path, " :") ? name : path;
}

/* Why asking for them would change nothing, or NULL. */
static const char *huge_pages_problem(void)
{
	AUTO_FREE char *mode = system_file_text("/sys/kernel/mm/transparent_hugepage/enabled");
	if (mode && strstr(mode, "[always]"))
		return "this system already gives them to every program";
	return mode && strstr(mode, "[madvise]") ? NULL
	                                         : "/sys/kernel/mm/transparent_hugepage/enabled does not allow them";
}

static void enter_allocator(struct search *search, const struct allocator *allocator, bool with_huge_pages,
                            contender_list *contenders)
{
	struct lab *lab = search->lab;
	struct contender plain = {{allocator->name}, *search->best};
	const char *path = NULL;
	for (const char *const *name = allocator->libraries; *name && !path; name++)
		path = library_path(lab, *name);
	if (path) {
		plain.setup.run = settings_with(plain.setup.run, (struct setting){"LD_PRELOAD", ":", path}, lab->arena);
		VEC_PUSH(contenders, plain);
	} else if (allocator->package) {
		if (!lab_must_stop(lab) && (!search->has_profile || search->allocator_share >= least_allocator_share))
			search_note(search, (struct trial){allocator->name, TRIAL_NOT_TRIED,
			                                   arena_format(lab->arena, "it looks worthwhile: install %s",
			                                                allocator->package)});
		return;
	}
	if (with_huge_pages && allocator->huge_pages.name) {
		struct contender huge = {
			{path ? arena_format(lab->arena, "%s with huge pages", allocator->name) : "huge pages"},
			plain.setup};
		huge.setup.run = settings_with(plain.setup.run, allocator->huge_pages, lab->arena);
		VEC_PUSH(contenders, huge);
	}
}

struct error *try_memory(struct search *search, double end_time)
{
	struct lab *lab = search->lab;
	const bool *skips = lab->request->skips;
	const char *problem = skips[REMEDY_HUGE_PAGES] ? NULL : huge_pages_problem();
	if (problem)
		search_note(search, (struct trial){"huge pages", TRIAL_NOT_TRIED, problem});
	AUTO_VEC contender_list contenders = {0};
	for (size_t i = 0; i < (skips[REMEDY_ALLOCATOR] ? 1 : COUNT_OF(allocators)); i++)
		enter_allocator(search, &allocators[i], !skips[REMEDY_HUGE_PAGES] && !problem, &contenders);
	/* Where the budget is short, a few that are measured beat many that are not. The last are the least likely. */
	double runs = (lab->deadline - seconds_now()) / lab->run_seconds;
	while (contenders.count > 1 && (double)(contenders.count + 1) * LEAST_ROUNDS > runs)
		search_note(search, (struct trial){contenders.items[--contenders.count].trial.name, TRIAL_NOT_TRIED,
		                                   "the budget is too short"});
	return search_race(search, contenders.items, contenders.count, end_time);
}
