/* operator new and operator delete, for jemalloc, tcmalloc and mimalloc, whose own do not call malloc.
 *
 * Where they come from anywhere else, or from nowhere yet, these are withdrawn: a C program may load C++ code later,
 * which must find the operators that it would have found. */
#include "preload/symbols.h"
#include "preload/wrapping.h"

/* The arguments after the first, a size, an alignment or std::nothrow, are passed on as they lie in registers. */
#define NEW_OPERATORS(EACH)                                                                                            \
	EACH(_Znwm)                                                                                                    \
	EACH(_Znam)                                                                                                    \
	EACH(_ZnwmRKSt9nothrow_t)                                                                                      \
	EACH(_ZnamRKSt9nothrow_t)                                                                                      \
	EACH(_ZnwmSt11align_val_t)                                                                                     \
	EACH(_ZnamSt11align_val_t)                                                                                     \
	EACH(_ZnwmSt11align_val_tRKSt9nothrow_t)                                                                       \
	EACH(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETE_OPERATORS(EACH)                                                                                         \
	EACH(_ZdlPv)                                                                                                   \
	EACH(_ZdaPv)                                                                                                   \
	EACH(_ZdlPvm)                                                                                                  \
	EACH(_ZdaPvm)                                                                                                  \
	EACH(_ZdlPvRKSt9nothrow_t)                                                                                     \
	EACH(_ZdaPvRKSt9nothrow_t)                                                                                     \
	EACH(_ZdlPvSt11align_val_t)                                                                                    \
	EACH(_ZdaPvSt11align_val_t)                                                                                    \
	EACH(_ZdlPvmSt11align_val_t)                                                                                   \
	EACH(_ZdaPvmSt11align_val_t)                                                                                   \
	EACH(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                                      \
	EACH(_ZdaPvSt11align_val_tRKSt9nothrow_t)

typedef void *new_operator(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_operator(void *object, uintptr_t second, uintptr_t third);

struct next_operator {
	void *function;
	bool is_allocators;
};

#define DEFINE_NEW(name)                                                                                               \
	static struct next_operator next##name;                                                                        \
	EXPORTED new_operator name;                                                                                    \
	void *name(size_t size, uintptr_t second, uintptr_t third)                                                     \
	{                                                                                                              \
		if (!is_tracking() || !next##name.is_allocators)                                                       \
			return ((new_operator *)next##name.function)(size, second, third);                             \
		RETURN_ALLOCATED(((new_operator *)next##name.function)(size, second, third), size);                    \
	}

#define DEFINE_DELETE(name)                                                                                            \
	static struct next_operator next##name;                                                                        \
	EXPORTED delete_operator name;                                                                                 \
	void name(void *object, uintptr_t second, uintptr_t third)                                                     \
	{                                                                                                              \
		if (!is_tracking() || !next##name.is_allocators || !object)                                            \
			((delete_operator *)next##name.function)(object, second, third);                               \
		else                                                                                                   \
			LOG_AND_FREE(object, ((delete_operator *)next##name.function)(object, second, third));         \
	}

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

/* `otherwise` serves a weak reference that the loader has bound already. */
static struct next_operator find_operator(const char *name, void *otherwise)
{
	struct definition found = definition_after_library(name);
	bool is_allocators = found.object && found.object == next.allocator;
	if (!is_allocators && is_in_glibc())
		withdraw_definition(name);
	return (struct next_operator){found.function ?: otherwise, is_allocators};
}

void operators_start(void)
{
#define FIND_NEW(name) next##name = find_operator(#name, next.malloc);
#define FIND_DELETE(name) next##name = find_operator(#name, next.free);
	NEW_OPERATORS(FIND_NEW)
	DELETE_OPERATORS(FIND_DELETE)
}
