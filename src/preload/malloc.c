/* The malloc family. Rust's default allocator and the C++ libraries' operator new end up here too. */
#include "preload/wrapping.h"

#include <malloc.h>
#include <stdlib.h>

EXPORTED void *malloc(size_t size)
{
	if (!is_tracking())
		return next.malloc(size);
	RETURN_ALLOCATED(next.malloc(size), size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
	if (!is_tracking())
		return next.calloc(count, size);
	RETURN_ALLOCATED(next.calloc(count, size), count * size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	if (!is_tracking())
		return next.memalign(alignment, size);
	RETURN_ALLOCATED(next.memalign(alignment, size), size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	if (!is_tracking())
		return next.aligned_alloc(alignment, size);
	RETURN_ALLOCATED(next.aligned_alloc(alignment, size), size);
}

EXPORTED void *valloc(size_t size)
{
	if (!is_tracking())
		return next.valloc(size);
	RETURN_ALLOCATED(next.valloc(size), size);
}

EXPORTED void *pvalloc(size_t size)
{
	if (!is_tracking())
		return next.pvalloc(size);
	struct allocator_call call;
	call_begin(&call, HEAP_MARK_ALLOCATING);
	void *object = next.pvalloc(size);
	call.mark = 0;
	/* jemalloc leaves this one to the C library, so its spare bytes cannot be asked for. */
	if (object)
		log_event(HEAP_ALLOCATE, object, size, 0, &THIS_CALLER());
	return object;
}

EXPORTED int posix_memalign(void **object, size_t alignment, size_t size)
{
	if (!is_tracking())
		return next.posix_memalign(object, alignment, size);
	struct allocator_call call;
	call_begin(&call, HEAP_MARK_ALLOCATING);
	int refusal = next.posix_memalign(object, alignment, size);
	call.mark = 0;
	if (!refusal && *object)
		call_end(&call, HEAP_ALLOCATE, *object, size);
	return refusal;
}

EXPORTED void free(void *object)
{
	if (!is_tracking() || !object)
		next.free(object);
	else
		LOG_AND_FREE(object, next.free(object));
}

static void begin_resize(struct allocator_call *call, const void *old)
{
	if (old)
		log_address(HEAP_RESIZE_START, old);
	call_begin(call, HEAP_MARK_ALLOCATING);
}

static inline __attribute__((always_inline)) void *end_resize(struct allocator_call *call, bool had_object,
                                                              void *object, size_t size)
{
	call->mark = 0;
	if (object || (had_object && !size))
		call_end(call, had_object ? HEAP_RESIZED : HEAP_ALLOCATE, object, size);
	else if (had_object)
		log_address(HEAP_RESIZE_FAILED, NULL);
	return object;
}

EXPORTED void *realloc(void *old, size_t size)
{
	if (!is_tracking())
		return next.realloc(old, size);
	struct allocator_call call;
	begin_resize(&call, old);
	return end_resize(&call, old != NULL, next.realloc(old, size), size);
}

EXPORTED void *reallocarray(void *old, size_t count, size_t size)
{
	size_t total;
	if (!is_tracking() || __builtin_mul_overflow(count, size, &total))
		return next.reallocarray(old, count, size);
	struct allocator_call call;
	begin_resize(&call, old);
	return end_resize(&call, old != NULL, next.reallocarray(old, count, size), total);
}
