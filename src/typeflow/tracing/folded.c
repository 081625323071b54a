/* Functions with the same machine code are folded into one, by a linker or by rustc, and keep the types of one. */
#include "base/compare_text.h"
#include "code/callers.h"
#include "image/own_code.h"
#include "typeflow/shared.h"
#include "typeflow/tracing/trail.h"
#include "types/language.h"
#include "types/source.h"

/* Without sampled callers, every caller has to be analysed. These keep that to the functions that rustc mostly merges.
 */
enum { LISTED_CALL_LIMIT = 6, LISTED_SIZE_LIMIT = 256 };

bool may_be_folded(const struct cfg *cfg, const struct attribution *answer)
{
	return answer->kind == ATTRIBUTION_FIELD && !image_is_runtime(cfg->image) && !image_is_kernel(cfg->image) &&
	       (cfg->symbol->has_aliases || language_of_type(answer->type)->merges_functions);
}

/* Code that is the same treats the two fields alike, so they have one size. */
bool overrules(struct typeflow *typeflow, const struct attribution *passed, const struct attribution *answer)
{
	struct attribution joined = *answer;
	return passed->kind == ATTRIBUTION_FIELD && passed->step_count && answer->step_count &&
	       passed->steps[passed->step_count - 1].type->size == answer->steps[answer->step_count - 1].type->size &&
	       !data_join(typeflow, &joined, passed);
}

struct attribution tracer_conclude_for_any_caller(struct tracer *tracer, const struct trace *trace,
                                                  const struct attribution *answer)
{
	if (trace->goal != TRACE_FOLDED || !trace_is_open(trace))
		return tracer_conclude_data(tracer, trace, (struct pending_calls){0}, answer);
	uint64_t size = trace->symbol->range.end.value - trace->symbol->range.start.value;
	struct call_sites sites = trace->symbol->has_aliases || size <= LISTED_SIZE_LIMIT
	                                  ? image_callers(trace->image, trace->symbol)
	                                  : (struct call_sites){0};
	if (sites.count < 2 || sites.count > LISTED_CALL_LIMIT)
		return *answer;
	AUTO_ARENA struct arena arena = {0};
	const char *names[LISTED_CALL_LIMIT];
	struct attribution one = *answer;
	for (size_t i = 0; i < sites.count; i++) {
		struct pending_call call = {trace->image, sites.items[i].from};
		one = tracer_conclude_data(tracer, trace, (struct pending_calls){&call, 1}, answer);
		names[i] = arena_format(&arena, "%s.%s", type_bare_name(one.type), one.field);
	}
	qsort((void *)names, sites.count, sizeof(*names), by_text);
	const char *all = names[0];
	for (size_t i = 1; i < sites.count; i++)
		if (strcmp(names[i], names[i - 1]) != 0)
			all = arena_format(&arena, "%s|%s", all, names[i]);
	if (all == names[0])
		return one;
	return (struct attribution){ATTRIBUTION_SCALAR,
	                            .evidence = EVIDENCE_CALLER,
	                            .name = typeflow_keep_text(tracer->typeflow, all),
	                            .type = type_void(),
	                            .width = answer->width,
	                            .reads = answer->reads,
	                            .writes = answer->writes,
	                            .is_atomic = answer->is_atomic};
}
