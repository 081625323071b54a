/* How a call leads to the function that was found running. The stack shows neither the stubs nor the functions that
 * ended in a jump, and those may have passed on other arguments than they were given. */
#include "code/callers.h"
#include "code/imports.h"
#include "image/frames.h"
#include "image/own_code.h"
#include "typeflow/signature.h"
#include "typeflow/tracing/trail.h"

enum {
	TAIL_DEPTH_LIMIT = 3, /* Wrappers of wrappers. */
	OPENED_LIMIT = 48,    /* Functions that one call is followed into; glibc has 16 versions of memmove. */
	WRAPPER_LIMIT = 4,    /* More functions than this that a pointer may hold will not agree. */
	JUMPER_LIMIT = 256,   /* Functions that end in a jump to the callee, directly or not. */
	PADDING_LIMIT = 64,
};

struct code {
	struct image *image;
	const struct symbol *symbol;
};

struct entering {
	struct search *search;
	struct code callee;
	const struct trail *trail;
	unsigned opened;
};

/* The functions that a pointer may hold for a call through it to arrive in the callee. */
struct entry_points {
	struct entry_key {
		const struct symbol *callee;
		const struct image *caller;
	} key;
	const struct code *items;
	size_t count;
	bool includes_callee, is_incomplete;
};

static bool enter(struct entering *entering, const struct activation *in, const struct call *call, bool skips_frame);

char *import_called(const struct solution *solution, const struct call *call)
{
	const struct cfg *cfg = solution->graph->cfg;
	link_addr target = cfg->insns.items[call->insn].target;
	const struct symbol *callee = target.value ? image_function_symbol(cfg->image, target) : NULL;
	const char *stub = callee ? strchr(callee->name, '@') : NULL;
	if (stub)
		return string_format("%.*s", (int)(stub - callee->name), callee->name);
	struct loaded_word word = callee ? (struct loaded_word){0} : word_called(solution, call);
	return word.kind == WORD_IMPORT ? string_copy(word.symbol) : NULL;
}

static bool arrive(struct entering *entering, const struct activation *in, const struct call *call)
{
	const struct convention *convention = in->function->local->graph->cfg->convention;
	struct value length = call->arguments[2];
	entering->search->length = length.node == NODE_ZERO ? length.offset : 0;
	bool is_first_way = !entering->search->steps;
	search_from(entering->search, in, call_argument(convention, call, entering->trail->argument), call->insn,
	            entering->trail);
	if (!is_first_way)
		entering->search->bare = NULL;
	return true;
}

static bool is_callee(const struct entering *entering, struct image *image, link_addr address)
{
	return image == entering->callee.image && link_range_has(entering->callee.symbol->range, address);
}

/* Assembly may run on into the next function, as `strcasecmp` does into `strcasecmp_l`. */
static bool runs_into_callee(const struct entering *entering, const struct cfg *cfg)
{
	const struct insn *last = VEC_LAST(&cfg->insns);
	while (last > cfg->insns.items && last->is_filler)
		last--;
	return cfg->image == entering->callee.image && (last->flow == FLOW_NEXT || last->flow == FLOW_BRANCH) &&
	       entering->callee.symbol->range.start.value - cfg->symbol->range.end.value < PADDING_LIMIT;
}

static bool enter_function(struct entering *entering, const struct activation *in, const struct call *call,
                           struct code code, bool skips_frame)
{
	if (!code.symbol)
		return false;
	if (!skips_frame && is_callee(entering, code.image, code.symbol->range.start))
		return arrive(entering, in, call);
	struct traced_function *function = in->depth < TAIL_DEPTH_LIMIT && ++entering->opened <= OPENED_LIMIT
	                                           ? tracer_function(entering->search->tracer, code.image, code.symbol)
	                                           : NULL;
	if (!function)
		return false;
	const struct value_graph *graph = function->local->graph;
	if (!skips_frame && runs_into_callee(entering, graph->cfg))
		return arrive(entering, in, call);
	struct activation between = {function, in, call, NULL, in->depth + 1};
	bool is_found = false;
	VEC_EACH (inner, &graph->calls) {
		const struct insn *insn = &graph->cfg->insns.items[inner->insn];
		if (insn->is_tail_call) {
			is_found |= enter(entering, &between, inner, skips_frame);
		} else if (skips_frame && (insn->flow == FLOW_CALL || word_called(function->local, inner).kind)) {
			/* Looking into every other callee for a jump would use up the budget. */
			between.depth = TAIL_DEPTH_LIMIT;
			is_found |= enter(entering, &between, inner, false);
			between.depth = in->depth + 1;
		}
	}
	return is_found;
}

static bool enter_import(struct entering *entering, const struct activation *in, const struct call *call,
                         const char *name, bool skips_frame)
{
	struct image *image = entering->callee.image;
	struct definitions found = image_definitions(image, name);
	VEC_EACH (address, &found)
		if (!skips_frame && is_callee(entering, image, *address))
			return arrive(entering, in, call);
	const struct image_list *images = &entering->search->tracer->images;
	if (!found.count)
		found = image_definitions(image = in->function->local->graph->cfg->image, name);
	for (size_t i = 0; !found.count && in->depth < TAIL_DEPTH_LIMIT && i < images->count; i++)
		if (images_may_meet(images->items[i], in->function->local->graph->cfg->image))
			found = image_definitions(image = images->items[i], name);
	/* One definition is as good as another: they differ in their instructions, not in their arguments. */
	VEC_EACH (address, &found)
		if (enter_function(entering, in, call, (struct code){image, image_function_at(image, *address)},
		                   skips_frame))
			return true;
	return false;
}

static bool is_jump(struct image *image, link_addr address)
{
	struct lifted lifted;
	return isa_for(image_arch(image))->lift(image_bytes(image, address), address, &lifted) &&
	       (lifted.insn.flow == FLOW_JUMP || lifted.insn.flow == FLOW_BRANCH);
}

struct jumpers {
	VEC(struct code) seen, uncalled;
};

static void find_jumpers(struct jumpers *jumpers, struct code to, unsigned depth);

/* A function that nothing calls by name is there to be called through a pointer. */
static void add_jumper(struct jumpers *jumpers, struct image *image, link_addr jump, unsigned depth)
{
	const struct symbol *from = image_function_symbol(image, jump);
	if (!from || strchr(from->name, '@') || jumpers->seen.count == JUMPER_LIMIT)
		return;
	struct code jumper = {image, cfg_function_of(image, from)};
	VEC_EACH (seen, &jumpers->seen)
		if (seen->symbol == jumper.symbol)
			return;
	VEC_PUSH(&jumpers->seen, jumper);
	if (!image_callers(image, jumper.symbol).count)
		VEC_PUSH(&jumpers->uncalled, jumper);
	else if (depth + 1 < TAIL_DEPTH_LIMIT)
		find_jumpers(jumpers, jumper, depth + 1);
}

static void find_jumpers(struct jumpers *jumpers, struct code to, unsigned depth)
{
	struct call_sites sites = image_callers(to.image, to.symbol);
	VEC_EACH (site, &sites)
		if (is_jump(to.image, site->from))
			add_jumper(jumpers, to.image, site->from, depth);
}

static bool imports_callee(const struct entering *entering, const char *name)
{
	struct definitions found = image_definitions(entering->callee.image, name);
	VEC_EACH (address, &found)
		if (is_callee(entering, entering->callee.image, *address))
			return true;
	return false;
}

/* Returns whether the image takes the callee's address. Code without stubs has it in the GOT just to jump there. */
static bool find_importing_jumpers(const struct entering *entering, struct image *image, struct jumpers *jumpers)
{
	struct symbol_list functions = image_function_symbols(image);
	VEC_EACH (stub, &functions) {
		const char *suffix = strchr(stub->name, '@');
		AUTO_FREE char *name = suffix ? string_format("%.*s", (int)(suffix - stub->name), stub->name) : NULL;
		if (name && imports_callee(entering, name))
			find_jumpers(jumpers, (struct code){image, image_called_function(image, stub)}, 0);
	}
	AUTO_VEC imported_address_list addresses = image_imported_addresses(image);
	bool takes_address = false;
	VEC_EACH (address, &addresses) {
		if (!imports_callee(entering, address->name))
			continue;
		AUTO_VEC jump_list jumps = image_jumps_through(image, address->word);
		size_t known = jumpers->seen.count;
		VEC_EACH (jump, &jumps)
			add_jumper(jumpers, image, *jump, 0);
		takes_address |= jumpers->seen.count == known;
	}
	return takes_address;
}

static struct entry_points entry_points_of(const struct entering *entering, struct image *caller)
{
	struct tracer *tracer = entering->search->tracer;
	if (!tracer->entries.entry_size)
		tracer->entries = TABLE_OF(struct entry_points, key);
	bool is_new;
	struct entry_points *points =
		table_add(&tracer->entries, &(struct entry_key){entering->callee.symbol, caller}, &is_new);
	if (!is_new)
		return *points;
	struct jumpers jumpers = {0};
	VEC_PUSH(&jumpers.seen, entering->callee);
	struct image *home = entering->callee.image;
	struct debuginfo *debuginfo = image_is_runtime(home) ? NULL : image_debuginfo(home);
	points->includes_callee = debuginfo && debuginfo_prototype_at(debuginfo, entering->callee.symbol->range.start);
	if (!image_is_runtime(home))
		find_jumpers(&jumpers, entering->callee, 0);
	VEC_EACH (image, &tracer->images)
		if ((*image != home || !points->includes_callee) && !image_is_runtime(*image) &&
		    !image_is_kernel(*image) && image_arch(*image) == image_arch(home) &&
		    images_may_meet(*image, caller))
			points->includes_callee |= find_importing_jumpers(entering, *image, &jumpers);
	points->items = arena_copy(&tracer->arena, jumpers.uncalled.items, jumpers.uncalled.count, sizeof(struct code));
	points->count = jumpers.uncalled.count;
	points->is_incomplete = jumpers.seen.count == JUMPER_LIMIT;
	VEC_FREE(&jumpers.seen);
	VEC_FREE(&jumpers.uncalled);
	return *points;
}

/* Pointers are cast freely, so only the shape counts. `pointer` is NULL where its type is not known. */
static bool may_be_held(const struct signature *pointer, struct code code)
{
	struct debuginfo *debuginfo = pointer ? image_debuginfo(code.image) : NULL;
	const struct prototype *prototype =
		debuginfo ? debuginfo_prototype_at(debuginfo, code.symbol->range.start) : NULL;
	if (!prototype)
		return true;
	size_t words = 0;
	for (size_t i = 0; i < prototype->parameter_count; i++) {
		const struct type *type = type_resolve(prototype->parameters[i].type);
		if (type_is_record(type))
			return true;
		words += type->kind != TYPE_FLOAT;
	}
	const struct type *result = type_resolve(prototype->return_type);
	return type_is_record(result) || (words == pointer->count && result->size == pointer->result->size);
}

static bool enter_through_pointer(struct entering *entering, const struct activation *in, const struct call *call)
{
	struct entry_points points = entry_points_of(entering, in->function->local->graph->cfg->image);
	struct signature known;
	const struct signature *pointer =
		points.count && signature_of_call(in->function->local, call, &known) ? &known : NULL;
	struct code wrappers[WRAPPER_LIMIT];
	size_t count = 0;
	VEC_EACH (point, &points) {
		if (!may_be_held(pointer, *point))
			continue;
		if (count == WRAPPER_LIMIT || points.is_incomplete)
			return false;
		wrappers[count++] = *point;
	}
	bool is_found = false;
	for (size_t i = 0; i < count; i++)
		is_found |= enter_function(entering, in, call, wrappers[i], false);
	if (!count || (points.includes_callee && may_be_held(pointer, entering->callee)))
		is_found = arrive(entering, in, call);
	return is_found;
}

static bool enter(struct entering *entering, const struct activation *in, const struct call *call, bool skips_frame)
{
	const struct solution *solution = in->function->local;
	struct image *image = solution->graph->cfg->image;
	const struct insn *insn = &solution->graph->cfg->insns.items[call->insn];
	AUTO_FREE char *import = import_called(solution, call);
	if (import)
		return enter_import(entering, in, call, import, skips_frame);
	const struct symbol *callee = callee_of(solution, call);
	if (!callee && (insn->flow == FLOW_INDIRECT_CALL || insn->flow == FLOW_INDIRECT_JUMP))
		return !skips_frame && enter_through_pointer(entering, in, call);
	/* The versions of a routine in assembly jump into the middle of each other. */
	if (!skips_frame && is_callee(entering, image, insn->target))
		return arrive(entering, in, call);
	return enter_function(entering, in, call,
	                      (struct code){image, callee ? callee : image_function_at(image, insn->target)},
	                      skips_frame);
}

void search_through_call(struct search *search, const struct activation *in, const struct call *call,
                         const struct trace *callee, bool skips_frame, const struct trail *trail)
{
	struct entering entering = {search, {callee->image, callee->symbol}, trail};
	if (!enter(&entering, in, call, skips_frame) || entering.opened > OPENED_LIMIT)
		search_lose(search, trail);
}
