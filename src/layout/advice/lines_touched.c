/* How many cache lines a visit touches under a layout. */
#include "layout/advice/usage.h"

#include <sys/param.h>

enum { LEAST_ADDRESSED_SAMPLES = 30, HEAP_ALIGNMENT = 16, TOUCHED_LIMIT = 64 };

/* The alignment that the program gives its objects, or the array of them. */
static uint64_t granted_alignment(const struct record_usage *record, uint64_t sampled, uint64_t line_size)
{
	/* Whole lines suggest that the program aligns them. */
	if (sampled < LEAST_ADDRESSED_SAMPLES)
		return record->type->size % line_size == 0 ? line_size : HEAP_ALIGNMENT;
	return 10 * record->starts[0] >= 9 * sampled ? line_size : HEAP_ALIGNMENT;
}

void model_starts(struct layout_model *model, const struct record_usage *record, uint64_t alignment, bool as_sampled)
{
	uint64_t total = 0, size = model->sizes[0], line_size = model->line_size;
	for (unsigned step = 0; step < START_STEPS; step++)
		total += record->starts[step];
	uint64_t spacing = MIN(size & -size, granted_alignment(record, total, line_size));
	uint64_t steps_apart = MAX(MIN(MAX(spacing, alignment), line_size) * START_STEPS / line_size, 1);
	for (unsigned step = 0; step < START_STEPS; step++)
		model->starts[step] = as_sampled && total >= LEAST_ADDRESSED_SAMPLES
		                              ? (double)record->starts[step] / (double)total
		                      : step % steps_apart == 0 ? (double)steps_apart / START_STEPS
		                                                : 0;
}

struct touched {
	struct {
		uint64_t line;
		float chance;
	} lines[TOUCHED_LIMIT];
	unsigned count;
	double total;
};

static void touch(struct touched *touched, uint64_t line, float chance)
{
	unsigned i = 0;
	while (i < touched->count && touched->lines[i].line != line)
		i++;
	float before = i < touched->count ? touched->lines[i].chance : 0;
	touched->total += MAX(chance - before, 0);
	if (i == TOUCHED_LIMIT)
		return;
	touched->lines[i].line = line;
	touched->lines[i].chance = MAX(chance, before);
	touched->count = MAX(touched->count, i + 1);
}

static double lines_from(const struct layout_model *model, const struct visit *visit, unsigned part, uint64_t start)
{
	struct touched touched;
	touched.count = 0;
	touched.total = 0;
	int shift = __builtin_ctz(model->line_size);
	VEC_EACH (use, &visit->uses) {
		struct member_place place = model->places[use->member];
		uint64_t first = start + place.offset + use->offset;
		if (place.part == part && use->is_scattered)
			touched.total += use->chance;
		else if (place.part == part)
			for (uint64_t line = first >> shift; line <= (first + use->size - 1) >> shift; line++)
				touch(&touched, line, use->chance);
	}
	/* Chances that are means over several paths can all be below one. */
	touched.total = model->sizes[1] ? touched.total : MAX(touched.total, 1);
	/* Neighbours in an array share their lines. */
	return visit->walks_array ? MIN(touched.total, (double)model->sizes[part] / model->line_size) : touched.total;
}

double visit_lines(const struct layout_model *model, const struct visit *visit)
{
	double lines = model->sizes[1] ? lines_from(model, visit, 1, 0) : 0;
	for (unsigned step = 0; step < START_STEPS; step++)
		if (model->starts[step] > 0)
			lines += model->starts[step] *
			         lines_from(model, visit, 0, (uint64_t)step * model->line_size / START_STEPS);
	return lines;
}

double record_lines(const struct layout_model *model, const struct record_usage *record)
{
	double sum = 0, samples = 0;
	VEC_EACH (visit, &record->visits) {
		sum += (double)visit->samples * visit_lines(model, visit);
		samples += (double)visit->samples;
	}
	return samples > 0 ? sum / samples : 0;
}
