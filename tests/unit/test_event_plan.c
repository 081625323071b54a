/* Choosing events, on made-up sysfs trees and a made-up kernel that follow the kernel's documentation. */
#include "unit.h"

#include "perfdata/sample.h"
#include "record/events/event_plan.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

enum { CORE = 4, ATOM = 10, IBS_OP = 11, LOADS = 0x1cd, LOADS_AUX = 0x8203, EVENT_MASK = 0xffff, AMD_TAKEN = 0xc4 };

struct kernel {
	bool has_counters, has_lbr, needs_aux, has_brs, is_old, is_unprivileged;
	int refusal; /* Of every hardware event. */
	unsigned most_precise;
};

static char sysfs[64];
static struct kernel kernel;
static struct event_plan plan;
static char *said;

static void put_file(const char *name, const char *text)
{
	AUTO_FREE char *path = string_format("%s/%s", sysfs, name);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	FILE *file = fopen(path, "w");
	assert_non_null(file);
	fprintf(file, "%s\n", text);
	fclose(file);
}

static void put(const char *pmu, const char *name, const char *text)
{
	AUTO_FREE char *path = string_format("bus/event_source/devices/%s/%s", pmu, name);
	put_file(path, text);
}

static void put_intel(const char *pmu, const char *type, const char *loads, const char *stores)
{
	put(pmu, "type", type);
	put(pmu, "format/event", "config:0-7");
	put(pmu, "format/umask", "config:8-15");
	put(pmu, "format/inv", "config:23");
	put(pmu, "format/ldlat", "config1:0-15");
	put(pmu, "events/mem-loads", loads);
	put(pmu, "events/mem-stores", stores);
	kernel = (struct kernel){.has_counters = true, .has_lbr = true, .most_precise = 2};
}

static void put_skylake(void)
{
	put_intel("cpu", "4", "event=0xcd,umask=0x1,ldlat=3", "event=0xd0,umask=0x82");
	put("cpu", "caps/pmu_name", "skylake");
}

static void put_alder_lake(void)
{
	put_intel("cpu_core", "4", "event=0xcd,umask=0x1,ldlat=3", "event=0xcd,umask=0x2");
	put_intel("cpu_atom", "10", "event=0xd0,umask=0x5,ldlat=3", "event=0xd0,umask=0x6");
	put("cpu_core", "events/mem-loads-aux", "event=0x03,umask=0x82");
	put("cpu_core", "caps/pmu_name", "alderlake_hybrid");
	put("cpu_atom", "caps/pmu_name", "alderlake_hybrid");
	put("cpu_core", "cpus", "0-3");
	put("cpu_atom", "cpus", "4-7");
	kernel.needs_aux = true;
}

static void put_zen(void)
{
	put("cpu", "type", "4");
	put("cpu", "format/event", "config:0-7,32-35");
	put("ibs_op", "type", "11");
	put("ibs_op", "format/cnt_ctl", "config:19");
	kernel = (struct kernel){.has_counters = true, .most_precise = 2};
}

static void put_arm(void)
{
	put("armv8_pmuv3_0", "type", "8");
	put("armv8_pmuv3_0", "cpus", "0-7");
	put("armv8_pmuv3_0", "format/event", "config:0-15");
	kernel = (struct kernel){.has_counters = true, .most_precise = 3};
}

static int try_event(const struct perf_event_attr *leader, const struct perf_event_attr *attr)
{
	if (kernel.is_old && (attr->build_id || attr->read_format))
		return EINVAL;
	if (kernel.is_unprivileged && !attr->exclude_kernel)
		return EACCES;
	if (attr->type != PERF_TYPE_SOFTWARE && !kernel.has_counters)
		return ENOENT;
	if (attr->type != PERF_TYPE_SOFTWARE && kernel.refusal)
		return kernel.refusal;
	if (attr->branch_sample_type && attr->type != PERF_TYPE_SOFTWARE && kernel.has_brs)
		return attr->config != AMD_TAKEN || attr->freq || attr->precise_ip ? EINVAL : 0;
	if (attr->branch_sample_type && (attr->type == PERF_TYPE_SOFTWARE || !kernel.has_lbr))
		return EOPNOTSUPP;
	if (attr->type == IBS_OP)
		return attr->exclude_guest || (attr->exclude_kernel && !attr->config2) ? EINVAL : 0;
	if (attr->type != PERF_TYPE_SOFTWARE && attr->precise_ip > kernel.most_precise)
		return EOPNOTSUPP;
	bool is_load = attr->type == CORE && (attr->config & EVENT_MASK) == LOADS;
	return kernel.needs_aux && is_load && leader->config != LOADS_AUX ? ENODATA : 0;
}

static int try_group(__attribute__((unused)) const struct event_host *host, const struct chosen_event *events,
                     size_t count)
{
	return try_event(&events[0].attr, &events[count - 1].attr);
}

static void remember(__attribute__((unused)) void *context, const struct notice *notice)
{
	free(said);
	said = string_copy(notice->text);
}

static struct error *make(struct sampling sampling)
{
	AUTO_PMUS struct pmus pmus;
	struct notices *notices = notices_new();
	pmus_read(sysfs, &pmus);
	VEC_FREE(&plan.events);
	struct error *error =
		event_plan_make(&sampling, NULL, &(struct event_host){&pmus, false, try_group}, notices, &plan);
	notices_drain(notices, remember, NULL);
	notices_free(notices);
	return error;
}

static const struct perf_event_attr *check(size_t index, const char *name, uint32_t type, uint64_t config)
{
	assert_true(index < plan.events.count);
	const struct chosen_event *event = &plan.events.items[index];
	assert_string_equal(event->name, name);
	assert_int_equal(event->attr.type, type);
	assert_int_equal(event->attr.config, config);
	return &event->attr;
}

TEST(plain_cycles_fall_back_to_the_timer)
{
	assert_succeeds(make((struct sampling){.events = "cycles:upp"}));
	assert_true(check(0, "cpu-clock:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)->exclude_kernel);
}

TEST(default_is_precise_cycles_or_else_the_timer)
{
	assert_succeeds(make((struct sampling){0}));
	assert_true(check(0, "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)->mmap2);
	put_skylake();
	assert_succeeds(make((struct sampling){0}));
	assert_int_equal(check(0, "cycles:P", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)->precise_ip, 2);
	kernel.most_precise = 0;
	kernel.is_unprivileged = kernel.is_old = true;
	assert_succeeds(make((struct sampling){0}));
	assert_false(check(0, "cpu-clock:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)->build_id);
	assert_int_equal(plan.events.count, 1);
}

TEST(names_modifiers_and_terms)
{
	put_skylake();
	assert_succeeds(make((struct sampling){.events = " LLC-load-misses:upp, r20c4:k,cpu/event=0xd1, "
	                                                 "umask=32,inv,name=mine,freq=99/u,mem-stores,,",
	                                       .period = 10000}));
	const struct perf_event_attr *cache = check(0, "LLC-load-misses:upp", PERF_TYPE_HW_CACHE, 0x10002);
	assert_true(cache->exclude_kernel && !cache->exclude_user && cache->precise_ip == 2);
	assert_true(check(1, "r20c4:k", PERF_TYPE_RAW, 0x20c4)->exclude_user);
	const struct perf_event_attr *mine = check(2, "mine", CORE, 0x8020d1);
	assert_true(mine->freq && mine->sample_freq == 99 && mine->exclude_kernel);
	assert_int_equal(check(3, "mem-stores", CORE, 0x82d0)->sample_period, 10000);
}

TEST(bad_events_are_explained)
{
	static const char *const cases[][2] = {
		{"cycles:x", "unknown modifier 'x'"},
		{"cycles:pppp", "most precise"},
		{"cycles:ppp", "cannot sample cycles:ppp"},
		{"cpu/event=0x100/", "too large for the term 'event'"},
		{"cpu/event=-1/", "needs a number"},
		{"cpu/nothing/", "unknown term 'nothing'"},
		{"cpu/event=1", "no closing"},
		{"{cycles", "a group is"},
		{"{}", "no event or PMU"},
		{"sched:sched_switch", "no event or PMU is named 'sched'"},
		{" , ", "empty"},
	};
	put_skylake();
	for (size_t index = 0; index < COUNT_OF(cases); index++)
		assert_fails_with(make((struct sampling){.events = cases[index][0]}), cases[index][1]);
}

TEST(hybrid_cpu_gets_an_event_for_each_kind_of_core)
{
	put_alder_lake();
	assert_succeeds(make((struct sampling){.events = "{cycles,r3c}:u,cpu-clock,cpu_core/instructions/"}));
	check(0, "cpu_atom/cycles/u", PERF_TYPE_HARDWARE, (uint64_t)ATOM << 32);
	check(1, "cpu_atom/r3c/u", ATOM, 0x3c);
	check(2, "cpu_core/cycles/u", PERF_TYPE_HARDWARE, (uint64_t)CORE << 32);
	check(3, "cpu_core/r3c/u", CORE, 0x3c);
	check(4, "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	check(5, "cpu_core/instructions/", PERF_TYPE_HARDWARE, (uint64_t)CORE << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_true(check(6, "dummy:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)->mmap2);
	const struct chosen_event *events = plan.events.items;
	assert_true(events[1].leader == 0 && events[3].leader == 2 && plan.tracker == 6 && !events[0].attr.mmap2);
	assert_true(events[0].cpus.bits[0] == 0xf0 && events[2].cpus.bits[0] == 0x0f && events[6].cpus.bits[0] == 0xff);
}

TEST(the_top_of_the_stack_is_kept_unless_something_else_is_asked_for)
{
	put_skylake();
	assert_succeeds(make((struct sampling){0}));
	const struct perf_event_attr *attr = &plan.events.items[0].attr;
	assert_int_equal(attr->sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN), PERF_SAMPLE_STACK_USER);
	assert_false(event_copies_whole_stacks(attr));
	const struct sampling others[] = {{.no_stack_top = true},
	                                  {.call_graph = CALL_GRAPH_FRAME_POINTERS},
	                                  {.branches = true},
	                                  {.kernel_only = true}};
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		assert_succeeds(make(others[i]));
		assert_int_equal(plan.events.items[0].attr.sample_type & PERF_SAMPLE_STACK_USER, 0);
	}
}

TEST(intel_memory_events)
{
	const uint64_t fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
	put_skylake();
	assert_succeeds(make((struct sampling){.memory = true}));
	const struct perf_event_attr *loads = check(0, "cpu/mem-loads,ldlat=30/P", CORE, LOADS);
	assert_true(loads->config1 == 30 && loads->precise_ip == 2 && (loads->sample_type & fields) == fields);
	check(1, "cpu/mem-stores/P", CORE, 0x82d0);
	assert_null(said);
}

TEST(loads_are_grouped_with_the_auxiliary_event)
{
	put_alder_lake();
	kernel.is_unprivileged = true;
	assert_succeeds(make((struct sampling){.memory = true, .load_latency = 50}));
	check(0, "cpu_atom/mem-loads,ldlat=50/Pu", ATOM, 0x5d0);
	check(1, "cpu_atom/mem-stores/Pu", ATOM, 0x6d0);
	check(2, "cpu_core/mem-loads-aux/u", CORE, LOADS_AUX);
	assert_int_equal(check(3, "cpu_core/mem-loads,ldlat=50/Pu", CORE, LOADS)->config1, 50);
	check(4, "cpu_core/mem-stores/Pu", CORE, 0x2cd);
	assert_int_equal(plan.events.items[3].leader, 2);
}

TEST(amd_ibs_needs_privilege_or_its_filter)
{
	put_zen();
	assert_succeeds(make((struct sampling){.events = "cpu/event=0x1c0/"}));
	check(0, "cpu/event=0x1c0/", CORE, UINT64_C(0x1000000c0));
	assert_succeeds(make((struct sampling){.memory = true}));
	assert_true(check(0, "ibs_op//", IBS_OP, 0)->sample_type & PERF_SAMPLE_DATA_SRC);
	kernel.is_unprivileged = true;
	assert_succeeds(make((struct sampling){.memory = true}));
	check(0, "cpu-clock:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	assert_true(strstr(said, "no permission to sample ibs_op") && strstr(said, "falling back to the timer"));
	put("ibs_op", "format/swfilt", "config2:0");
	assert_succeeds(make((struct sampling){.memory = true}));
	assert_int_equal(check(0, "ibs_op/swfilt/u", IBS_OP, 0)->config2, 1);
}

TEST(branches_come_from_lbr_where_there_is_one)
{
	put_skylake();
	assert_succeeds(make((struct sampling){.branches = true}));
	assert_int_equal(check(0, "cpu/r20c4/", CORE, 0x20c4)->branch_sample_type, PERF_SAMPLE_BRANCH_ANY);
	assert_false(plan.has_bursts);
	assert_succeeds(make((struct sampling){.call_graph = CALL_GRAPH_LBR}));
	assert_true(plan.events.items[0].attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
	kernel.has_lbr = false;
	assert_fails_with(make((struct sampling){.call_graph = CALL_GRAPH_LBR}), "no LBR call stacks");
	assert_succeeds(make((struct sampling){.branches = true}));
	assert_true(plan.has_bursts && check(0, "cpu-clock:u", PERF_TYPE_SOFTWARE, 0)->use_clockid);
	assert_fails_with(make((struct sampling){.branches = true, .kernel_only = true}), "only user code");
	assert_fails_with(make((struct sampling){.branches = true, .events = "branches:k"}), "only user code");
	assert_fails_with(make((struct sampling){.branches = true, .branch_filter = PERF_SAMPLE_BRANCH_KERNEL}),
	                  "only user code");
}

TEST(amd_takes_the_timer_although_it_accepts_precise_cycles)
{
	put_zen();
	assert_succeeds(make((struct sampling){0}));
	check(0, "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	assert_succeeds(make((struct sampling){.events = "cycles:pp", .call_graph = CALL_GRAPH_DWARF}));
	assert_false(plan.events.items[0].attr.sample_type & PERF_SAMPLE_REGS_INTR);
	assert_non_null(strstr(said, "IBS takes the registers later"));
}

TEST(arm_takes_the_timer_although_it_accepts_precise_cycles)
{
	put_arm();
	assert_succeeds(make((struct sampling){0}));
	check(0, "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
}

TEST(precise_intel_events_ask_for_the_hardwares_registers)
{
	put_skylake();
	assert_succeeds(make((struct sampling){.events = "cycles:P,cycles,cpu-clock:P"}));
	const struct chosen_event *events = plan.events.items;
	assert_true(events[0].attr.sample_type & PERF_SAMPLE_REGS_INTR);
	assert_int_equal(events[0].attr.sample_regs_intr, events[0].attr.sample_regs_user);
	assert_false((events[1].attr.sample_type | events[2].attr.sample_type) & PERF_SAMPLE_REGS_INTR);
}

TEST(ibs_on_an_old_kernel_is_explained)
{
	put_zen();
	kernel.refusal = EINVAL;
	assert_succeeds(make((struct sampling){.memory = true}));
	assert_non_null(strstr(said, "needs Linux 6.2"));
	struct error *error = make((struct sampling){.events = "cycles:pp"});
	assert_true(error && strstr(error->cure, "needs Linux 6.2"));
	error_free(error);
}

TEST(each_core_samples_its_own_taken_branches)
{
	put_alder_lake();
	assert_succeeds(make((struct sampling){.branches = true}));
	const struct perf_event_attr *atom = check(0, "cpu_atom/rc0c4/", ATOM, 0xc0c4);
	assert_true(!atom->freq && atom->sample_period == 500009);
	check(1, "cpu_core/r20c4/", CORE, 0x20c4);
	put("cpu_core", "caps/pmu_name", "not_yet_made");
	assert_succeeds(make((struct sampling){.branches = true, .frequency = 50}));
	assert_true(check(1, "cpu_core/branches/", PERF_TYPE_HARDWARE,
	                  (uint64_t)CORE << 32 | PERF_COUNT_HW_BRANCH_INSTRUCTIONS)
	                    ->freq);
}

TEST(zen_3_records_branches_with_its_own_event)
{
	put_zen();
	put("cpu", "events/branch-brs", "event=0xc4");
	kernel.has_brs = true;
	assert_succeeds(make((struct sampling){.branches = true}));
	assert_true(!plan.has_bursts && check(0, "cpu/rc4/", CORE, AMD_TAKEN)->branch_sample_type);
	assert_succeeds(make((struct sampling){.branches = true, .frequency = 50}));
	assert_true(plan.has_bursts && strstr(said, "without -e, -F and -j"));
}

TEST(a_refusal_of_branch_records_gives_its_own_cause)
{
	put_skylake();
	put("cpu", "caps/branches", "32");
	assert_succeeds(make((struct sampling){.branches = true, .events = "cpu-clock"}));
	assert_non_null(strstr(said, "do not work with the chosen events"));
	kernel.is_unprivileged = true;
	assert_fails_with(make((struct sampling){.branches = true, .kernel_only = true}), "no permission");
	kernel.refusal = EACCES;
	assert_succeeds(make((struct sampling){.branches = true}));
	assert_true(plan.has_bursts && strstr(said, "no permission") && !strstr(said, "no branch records"));
	kernel.refusal = EBUSY;
	assert_succeeds(make((struct sampling){.branches = true}));
	assert_non_null(strstr(said, strerror(EBUSY)));
}

static int make_sysfs(__attribute__((unused)) void **state)
{
	strcpy(sysfs, "/tmp/hotfield-sysfs-XXXXXX");
	assert_non_null(mkdtemp(sysfs));
	put_file("devices/system/cpu/online", "0-7");
	put("software", "type", "1");
	kernel = (struct kernel){0};
	return 0;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *place)
{
	return remove(path);
}

static int remove_sysfs(__attribute__((unused)) void **state)
{
	VEC_FREE(&plan.events);
	free(said);
	said = NULL;
	return nftw(sysfs, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define WITH_SYSFS(test) cmocka_unit_test_setup_teardown(test, make_sysfs, remove_sysfs)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SYSFS(plain_cycles_fall_back_to_the_timer),
		WITH_SYSFS(default_is_precise_cycles_or_else_the_timer),
		WITH_SYSFS(names_modifiers_and_terms),
		WITH_SYSFS(bad_events_are_explained),
		WITH_SYSFS(hybrid_cpu_gets_an_event_for_each_kind_of_core),
		WITH_SYSFS(the_top_of_the_stack_is_kept_unless_something_else_is_asked_for),
		WITH_SYSFS(intel_memory_events),
		WITH_SYSFS(loads_are_grouped_with_the_auxiliary_event),
		WITH_SYSFS(amd_ibs_needs_privilege_or_its_filter),
		WITH_SYSFS(branches_come_from_lbr_where_there_is_one),
		WITH_SYSFS(amd_takes_the_timer_although_it_accepts_precise_cycles),
		WITH_SYSFS(arm_takes_the_timer_although_it_accepts_precise_cycles),
		WITH_SYSFS(precise_intel_events_ask_for_the_hardwares_registers),
		WITH_SYSFS(ibs_on_an_old_kernel_is_explained),
		WITH_SYSFS(each_core_samples_its_own_taken_branches),
		WITH_SYSFS(zen_3_records_branches_with_its_own_event),
		WITH_SYSFS(a_refusal_of_branch_records_gives_its_own_cause),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
