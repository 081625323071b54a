#include "ingest/heap_sites.h"

#include "base/compare_text.h"
#include "base/hash.h"
#include "elf/symbol_suffix.h"
#include "image/own_code.h"
#include "ingest/frame_names.h"
#include "process/history.h"

#include <inttypes.h>

/* A block of one size that is only two or three times its type is more often a header with data than an array. */
enum { SHORTEST_FIXED_ARRAY = 4, CALLER_LIMIT = 16 };

struct call_key {
	struct image *image; /* NULL where the address is no link-time one. */
	link_addr address;   /* Of the call's last byte. */
};

struct known_call {
	struct call_key key;
	struct named_frames frames;
	const struct allocation_use *use; /* NULL until it is asked for. */
};

struct analysed_function {
	const struct symbol *symbol;
	struct cfg *cfg;
	struct function_types *types;
};

struct finder {
	struct heap_sites *sites;
	struct typeflow *typeflow;
	struct table calls, functions;
	struct interner paths; /* The makers' calls, by their index. */
};

static struct known_call *call_at(struct finder *finder, struct call_key key)
{
	bool is_new;
	struct known_call *call = table_add(&finder->calls, &key, &is_new);
	/* The C library's debug information is large, and its frames are never shown with lines. */
	bool wants_lines = key.image && !image_is_runtime(key.image);
	if (is_new)
		call->frames = frames_name(key.image, key.address, &(struct stack_options){wants_lines, wants_lines},
		                           &finder->sites->arena);
	return call;
}

static const struct allocation_use *use_of(struct finder *finder, struct known_call *call)
{
	static const struct allocation_use nothing;
	struct image *image = call->key.image;
	if (call->use || !call->frames.symbol || !call->frames.items[0].line.file || !isa_for(image_arch(image)))
		return call->use ?: &nothing;
	bool is_new;
	const struct symbol *symbol = cfg_function_of(image, call->frames.symbol);
	struct analysed_function *function = table_add(&finder->functions, &symbol, &is_new);
	if (is_new && (function->cfg = cfg_build(image, symbol)))
		function->types = typeflow_analyse(finder->typeflow, function->cfg);
	const struct insn *insn =
		function->cfg ? VEC_FLOOR(&function->cfg->insns, address, call->key.address.value) : NULL;
	if (!insn)
		return call->use = &nothing;
	struct allocation_use use =
		function_types_allocation(function->types, (uint32_t)(insn - function->cfg->insns.items));
	return call->use = arena_copy(&finder->sites->arena, &use, 1, sizeof(use));
}

static const char *frame_name(struct finder *finder, const struct known_call *call, size_t level)
{
	const char *name = call->frames.items[level].name;
	if (name)
		return arena_format(&finder->sites->arena, "%.*s", (int)length_before_shown_suffixes(name), name);
	if (!call->key.image)
		return "[unknown]";
	return arena_format(&finder->sites->arena, "%s+%#" PRIx64, image_name(call->key.image),
	                    call->key.address.value);
}

static bool is_own_line(struct source_line line)
{
	return line.file && !is_system_header(line.file) && !strstr(line.file, "/rust/deps/");
}

/* The way of the allocator's result out through the callers. */
struct descent {
	struct maker maker;
	bool has_pointer; /* The next call's result is that pointer. */
	bool has_varying_header;
	size_t call, level; /* Of the site, once it is found. */
};

static void take_guesses(struct descent *descent, const struct allocation_use *use)
{
	struct maker *maker = &descent->maker;
	/* Rust's containers get their memory as bytes, some calls below the frame that knows the element. */
	bool had_none = !maker->makes_text;
	VEC_EACH (guess, &maker->guesses)
		had_none &= guess->source != GUESS_FROM_ALLOCATOR && guess->type->size == 1;
	VEC_EACH (guess, &use->guesses) {
		/* A wrapper's pointer to the size that it keeps in front says nothing of what follows. */
		if (use->returned_offset > 0 && guess->source == GUESS_FROM_USE && !type_is_record(guess->type) &&
		    guess->type->size > 1)
			continue;
		if (!descent->has_pointer ? had_none && guess->source == GUESS_FROM_ALLOCATOR
		                          : !descent->has_varying_header || !type_is_record(guess->type))
			VEC_PUSH(&maker->guesses,
			         (struct type_guess){guess->type, guess->offset + (int64_t)maker->header_size,
			                             guess->source});
	}
	if (descent->has_pointer && !maker->owner)
		maker->owner = use->owner;
}

/* Whether the site is one of this call's frames. */
static bool pass_call(struct finder *finder, struct known_call *call, struct descent *descent)
{
	const struct allocation_use *use = use_of(finder, call);
	const char *name = call->frames.items[call->frames.count - 1].name ?: "";
	take_guesses(descent, use);
	for (descent->level = 0; descent->level < call->frames.count; descent->level++) {
		bool is_wrapper = descent->has_pointer && descent->level < 64 && (use->wrappers >> descent->level & 1);
		if (is_own_line(call->frames.items[descent->level].line) && !is_wrapper)
			return true;
	}
	/* The standard library's strings have no debug information, and their type is no secret. */
	descent->maker.makes_text |= descent->has_pointer && (strstr(name, "basic_string<char,") ||
	                                                      strstr(name, "strdup") || strstr(name, "strndup"));
	/* Rust's format! grows its String some calls further down. */
	descent->maker.makes_text |= starts_with(name, "alloc::fmt::format");
	descent->has_pointer &= use->is_returned || is_named_as_allocator(name) ||
	                        (call->key.image && image_is_runtime(call->key.image) && !*name);
	/* A map returns the value in its node, which is no wrapper's header. */
	VEC_EACH (guess, &descent->maker.guesses)
		descent->has_pointer &= guess->source != GUESS_FROM_ALLOCATOR || !use->returned_offset;
	descent->has_varying_header |= descent->has_pointer && use->returned_offset < 0;
	descent->maker.header_size +=
		descent->has_pointer && use->returned_offset > 0 ? (uint64_t)use->returned_offset : 0;
	return false;
}

/* Where no frame has a line of the program's: the first that is neither the runtime's nor named as a wrapper. */
static size_t first_plausible_call(struct finder *finder, const struct call_key *keys, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		const struct known_call *call = call_at(finder, keys[index]);
		const char *name = call->frames.items[call->frames.count - 1].name ?: "";
		if (keys[index].image && !image_is_runtime(keys[index].image) && !is_named_as_allocator(name) &&
		    !starts_with(name, "std::"))
			return index;
	}
	return 0;
}

static struct descent descend(struct finder *finder, const struct call_key *keys, size_t count)
{
	struct descent descent = {.maker.function = "[unknown]", .has_pointer = true};
	while (descent.call < count && !pass_call(finder, call_at(finder, keys[descent.call]), &descent))
		descent.call++;
	if (!count)
		return descent;
	if (descent.call == count) {
		descent.call = first_plausible_call(finder, keys, count);
		descent.level = call_at(finder, keys[descent.call])->frames.count - 1;
	}
	const struct known_call *site = call_at(finder, keys[descent.call]);
	descent.maker.function = frame_name(finder, site, descent.level);
	descent.maker.line = site->frames.items[descent.level].line;
	return descent;
}

static const char *name_callers(struct finder *finder, const struct call_key *keys, size_t count,
                                const struct descent *site)
{
	AUTO_FREE char *text = NULL;
	AUTO_ARENA struct arena scratch = {0};
	size_t named = 0;
	for (size_t index = site->call, level = site->level + 1; index < count; index++, level = 0) {
		const struct known_call *call = call_at(finder, keys[index]);
		for (; level < call->frames.count && named < CALLER_LIMIT; level++) {
			struct source_line line = call->frames.items[level].line;
			if (site->maker.line.file ? !is_own_line(line)
			                          : !keys[index].image || image_is_runtime(keys[index].image))
				continue;
			AUTO_FREE char *earlier = text;
			text = string_format("%s%s%s", earlier ?: "", named++ ? "\n" : "",
			                     code_label(frame_name(finder, call, level), line, &scratch));
		}
	}
	return text ? arena_string(&finder->sites->arena, text) : NULL;
}

static void add_stack(struct finder *finder, const struct machine *machine, const struct heap_stack *stack)
{
	struct heap_sites *sites = finder->sites;
	struct call_key keys[HEAP_DEPTH_LIMIT];
	struct address_space space =
		machine_thread_at(machine, stack->pid, stack->pid, (struct moment){stack->time, UINT64_MAX}).space;
	for (uint32_t level = 0; level < stack->depth; level++) {
		runtime_addr address = {stack->frames[level] - 1};
		const struct mapping *mapping = address_space_search(space, address).mapping;
		keys[level] = (struct call_key){0};
		if (mapping && mapping_link_address(mapping, address, &keys[level].address))
			keys[level].image = mapping->image;
	}
	struct descent descent = descend(finder, keys, stack->depth);
	uint32_t maker = intern_bytes(&finder->paths, keys, stack->depth ? (descent.call + 1) * sizeof(*keys) : 0);
	VEC_PUSH(&sites->rows,
	         (struct live_allocation){ALLOCATION_SITE, maker, name_callers(finder, keys, stack->depth, &descent),
	                                  &stack->counts});
	if (maker == sites->makers.count)
		VEC_PUSH(&sites->makers, descent.maker);
	else
		VEC_FREE(&descent.maker.guesses);
	heap_counts_add(&sites->makers.items[maker].counts, &stack->counts);
}

static bool starts_with_vtable(const struct type *type)
{
	struct field_path path;
	return field_find(type, 0, &(struct field_hint){0}, &path) && path.depth && path.steps[path.depth - 1].member &&
	       path.steps[path.depth - 1].member->is_vtable_pointer;
}

/* A pool threads its free blocks on such a record, and hands them out as anything. */
static bool is_bare_link(const struct type *record)
{
	struct member_list members = type_members(record);
	const struct type *only = members.count == 1 ? type_resolve(members.items->type) : NULL;
	return only && only->kind == TYPE_POINTER && type_same(type_resolve(only->target), record);
}

/* Older code writes a flexible array as a word of bytes. */
static bool ends_in_few_bytes(const struct type *record)
{
	struct member_list members = type_members(record);
	const struct type *last = members.count ? type_resolve(members.items[members.count - 1].type) : NULL;
	return last && last->kind == TYPE_ARRAY && last->size <= sizeof(uint64_t) &&
	       type_resolve(last->target)->size == 1;
}

struct object_type maker_fit(const struct maker *maker, const struct type *type, uint64_t offset, enum type_basis basis)
{
	const struct heap_counts *counts = &maker->counts;
	struct object_type fit = {type, offset, OBJECT_ARRAY, basis};
	uint64_t size = type->size, least = counts->smallest - offset, most = counts->largest - offset;
	bool is_record = type_is_record(type), is_fixed = least == most;
	/* new T[n] keeps n before the array. Any other record that starts further in is a member. */
	bool is_counted_array =
		offset == maker->header_size + type_alignment(type) || offset == maker->header_size + sizeof(uint64_t);
	bool is_multiple = offset < counts->smallest && least % size == 0 && most % size == 0 &&
	                   (offset || counts->size_divisor % size == 0);
	if (offset >= counts->smallest ||
	    (offset != maker->header_size && !(is_record && is_counted_array && is_multiple && most > size)))
		return fit;
	/* A container's lone scalar is a vector of one; its lone record may be a node. */
	if (is_record && most > size && is_bare_link(type))
		return fit;
	if (is_multiple && is_fixed && least == size && (is_record || basis != TYPED_BY_CONTAINER))
		fit.shape = OBJECT_SINGLE;
	else if (!is_multiple ||
	         (is_record && basis != TYPED_BY_CONTAINER &&
	          (type_runs_on(type) || (is_fixed && (most < SHORTEST_FIXED_ARRAY * size || starts_with_vtable(type) ||
	                                               ends_in_few_bytes(type))))))
		fit.shape = OBJECT_HEADED;
	if (fit.shape == OBJECT_HEADED && (!is_record || (size > least && !type_runs_on(type))))
		return fit;
	fit.rank = basis == TYPED_BY_CONTAINER                                 ? RANK_CONTAINER
	           : !is_record                                                ? RANK_SCALAR
	           : fit.shape == OBJECT_SINGLE                                ? RANK_SINGLE
	           : basis == TYPED_BY_CONSTRUCTOR                             ? 0
	           : fit.shape == OBJECT_ARRAY && offset == maker->header_size ? RANK_ARRAY
	                                                                       : RANK_HEADED;
	return fit;
}

static void choose_type(struct maker *maker)
{
	static const enum type_basis bases[] = {[GUESS_FROM_ALLOCATOR] = TYPED_BY_CONTAINER,
	                                        [GUESS_FROM_USE] = TYPED_BY_RESULT,
	                                        [GUESS_FROM_CONSTRUCTOR] = TYPED_BY_CONSTRUCTOR};
	VEC_EACH (guess, &maker->guesses) {
		struct object_type fit = maker_fit(maker, guess->type, (uint64_t)guess->offset, bases[guess->source]);
		const struct object_type *best = &maker->object;
		/* Of two that fit alike, the smaller is a base or a first member of the other. */
		if (fit.rank > best->rank || (fit.rank && fit.rank == best->rank && fit.type->size > best->type->size))
			maker->object = fit;
	}
}

static void finder_free(struct finder *finder)
{
	for (size_t index = 0; index < finder->functions.count; index++) {
		struct analysed_function *function = table_at(&finder->functions, index);
		function_types_free(function->types);
		if (function->cfg)
			cfg_free(function->cfg);
	}
	table_free(&finder->functions);
	table_free(&finder->calls);
	interner_free(&finder->paths);
}

typedef VEC(uint32_t) row_list;

/* A site that is inlined into several callers has a maker in each. */
static uint32_t first_of_its_kind(struct interner *kinds, row_list *firsts, const struct maker *maker, uint32_t row)
{
	uint64_t key[] = {hash_string(maker->function), hash_string(maker->line.file ?: ""), maker->line.line,
	                  maker->object.type ? type_identity(maker->object.type) : 0, maker->makes_text};
	uint32_t kind = intern_bytes(kinds, key, sizeof(key));
	if (kind == firsts->count)
		VEC_PUSH(firsts, row);
	return firsts->items[kind];
}

void heap_sites_find(struct heap_sites *sites, struct ingest *ingest)
{
	CLEANUP(finder_free)
	struct finder finder = {sites, ingest->typeflow, TABLE_OF(struct known_call, key),
	                        TABLE_OF(struct analysed_function, symbol)};
	for (enum allocation_kind kind = 0; kind < ALLOCATION_KIND_COUNT; kind++)
		VEC_PUSH(&sites->rows, (struct live_allocation){kind, NO_MAKER});
	sites->first_rows = ARENA_NEW(&sites->arena, uint32_t, ingest->inputs.count);
	VEC_EACH (input, &ingest->inputs) {
		sites->first_rows[input - ingest->inputs.items] = (uint32_t)sites->rows.count;
		if (!input->recording)
			continue;
		VEC_EACH (stack, &input->recording->heap.stacks)
			add_stack(&finder, input->machine, stack);
	}
	CLEANUP(interner_free) struct interner kinds = {0};
	AUTO_VEC row_list firsts = {0};
	VEC_EACH (maker, &sites->makers) {
		choose_type(maker);
		maker->inferred = first_of_its_kind(&kinds, &firsts, maker, (uint32_t)sites->rows.count);
		VEC_PUSH(&sites->rows,
		         (struct live_allocation){ALLOCATION_SITE, (uint32_t)(maker - sites->makers.items)});
	}
}

void heap_sites_free(struct heap_sites *sites)
{
	VEC_EACH (maker, &sites->makers)
		VEC_FREE(&maker->guesses);
	VEC_FREE(&sites->makers);
	VEC_FREE(&sites->rows);
	arena_free(&sites->arena);
}
