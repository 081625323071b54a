/* How far a sample's address and registers can be believed. The rules are those of the kernel's drivers, in
 * arch/x86/events/intel/ds.c, arch/x86/events/amd/ibs.c and drivers/perf/arm_pmu.c. */
#include "base/compare_text.h"
#include "perfdata/source.h"

/* perf inject makes these events up, so they lack what a recorder sets to open one. */
static bool is_from_arm_spe(const struct event *event)
{
	static const char *const names[] = {"l1d-miss",     "l1d-access", "llc-miss",     "llc-access",
	                                    "tlb-miss",     "tlb-access", "branch",       "branch-miss",
	                                    "instructions", "memory",     "remote-access"};
	const struct perf_event_attr *attr = &event->attr;
	if (attr->type != PERF_TYPE_HARDWARE || !(attr->sample_type & PERF_SAMPLE_DATA_SRC) || attr->freq ||
	    attr->disabled || attr->inherit)
		return false;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(event->name, names[i]) == 0)
			return true;
	return !attr->sample_period;
}

enum sampler sampler_of(const struct recording *recording, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool is_timer = event_is_timer(attr);
	if (attr->type == PERF_TYPE_TRACEPOINT || (attr->type == PERF_TYPE_SOFTWARE && !is_timer))
		return SAMPLER_IN_PLACE;
	/* Arm's PMU takes any precise_ip, and pays it no heed. */
	if (recording->arch != ARCH_X86_64)
		return is_from_arm_spe(event) ? SAMPLER_IN_PLACE : SAMPLER_INTERRUPT;
	/* AMD's PMU passes precise events on to IBS. */
	bool is_amd = recording->source->is_amd || starts_with(event->name, "ibs_");
	if (attr->precise_ip && !is_amd)
		return SAMPLER_PEBS;
	return is_timer && !attr->precise_ip ? SAMPLER_INTERRUPT : SAMPLER_IBS_IF_MARKED;
}

enum register_timing sample_register_timing(const struct sample *sample)
{
	const struct event *event = sample->event;
	if (event->sampler == SAMPLER_IBS_IF_MARKED)
		return sample->is_precise ? REGISTERS_LATER : REGISTERS_BEFORE;
	/* perf asks a timer for precision too, and the kernel lets it pass. */
	if (event->sampler != SAMPLER_PEBS || (event_is_timer(&event->attr) && !sample->is_precise))
		return REGISTERS_BEFORE;
	/* The record's registers replace the interrupt's, in both sets, for certain only if this one is asked for. */
	if (!(event->attr.sample_type & PERF_SAMPLE_REGS_INTR))
		return REGISTERS_LATER;
	/* Without the mark, `ip` is the address of the next instruction. */
	return sample->is_precise ? REGISTERS_AFTER : REGISTERS_BEFORE;
}
