#include "profile/heap_rows.h"

#include "base/arena.h"

static const struct {
	const char *key, *label;
} kinds[ALLOCATION_KIND_COUNT] = {
	[ALLOCATION_SITE] = {"heap", "[unknown]"},
	[ALLOCATION_STACK] = {"stack", "(stack)"},
	[ALLOCATION_GLOBAL] = {"global", "(global)"},
	[ALLOCATION_FILE] = {"file", "(mapped file)"},
	[ALLOCATION_UNTRACKED] = {"untracked", "(untracked)"},
	[ALLOCATION_NO_ADDRESS] = {"no_address", "(address unknown)"},
	[ALLOCATION_NO_ACCESS] = {"no_access", "(no memory access)"},
	[ALLOCATION_ALLOCATOR] = {"allocator", "(in the allocator)"},
	[ALLOCATION_TRACKING] = {"tracking", "(tracking the heap)"},
	[ALLOCATION_KERNEL] = {"kernel", "(in the kernel)"},
};

const char *allocation_kind_key(unsigned kind)
{
	return kinds[kind].key;
}

const char *object_shape_key(unsigned shape)
{
	static const char *const keys[OBJECT_SHAPE_COUNT] = {"unknown", "single", "array", "headed"};
	return keys[shape];
}

const char *type_basis_key(unsigned basis)
{
	static const char *const keys[TYPE_BASIS_COUNT] = {"none", "container", "result", "constructor", "accesses"};
	return keys[basis];
}

const char *code_label(const char *function, struct source_line line, struct arena *arena)
{
	return line.file ? arena_format(arena, "%s (%s:%u)", function, basename(line.file), line.line) : function;
}

const char *allocation_label(const struct allocation *allocation, struct arena *arena)
{
	if (!allocation)
		return "(recorded without --heap)";
	return allocation->function ? code_label(allocation->function, allocation->line, arena)
	                            : kinds[allocation->kind].label;
}
