#include "export/export.h"
#include "fuzz.h"
#include "query/callers.h"
#include "report/html/html.h"
#include "report/views/advice_view.h"

static void group_by_everything(const struct slice *slice, const struct histogram_options *options)
{
	AUTO_HISTOGRAM struct histogram histogram = histogram_build(slice, options);
	CLEANUP(callers_free) struct callers callers = {0};
	callers_find(&histogram, (struct caller_options){.children = true}, &callers);
	uint64_t samples = 0;
	for (uint32_t row = 0; row < histogram.rows.count; row++)
		samples += histogram_row(&histogram, row)->self.samples;
	EXPECT(samples == slice->total.samples);
	histogram_order(&histogram, true, 0);
}

static void write_outputs(const struct selected *selected)
{
	FILE *out = fopen("/dev/null", "we");
	AUTO_FREE bool *events = memory_resize(NULL, selected->events.count, sizeof(bool));
	memset(events, true, selected->events.count);
	AUTO_SHARING struct sharing sharing = sharing_find(selected);
	AUTO_ADVICE struct advice advice = advice_find(&(struct advice_request){selected, &sharing, events});
	html_write(out, &(struct html_request){selected, &sharing, &advice});
	struct export_options options = {events, .with_fields = true};
	export_pprof(out, selected, &options);
	export_folded(out, selected, &options);
	export_jsonl(out, selected, &options);
	fclose(out);
}

void ask_everything(const struct profile *profile)
{
	struct histogram_options options = {0};
	for (const char **name = dimension_names; *name; name++)
		sort_keys_add(&options.keys, dimension_named(*name));
	struct selection selection = {wants_to_save(), .time_quantum = 1000};
	AUTO_SELECTED struct selected *whole = select_samples(profile, &selection);
	write_outputs(whole);
	selection.wants.quanta = true;
	selection.samples.times = (struct time_ranges){&(struct time_range){.is_share = true, .from = 0.1, .to = 1}, 1};
	AUTO_SELECTED struct selected *part = select_samples(profile, &selection);
	VEC_EACH (slice, &part->events)
		group_by_everything(slice, &options);
}
