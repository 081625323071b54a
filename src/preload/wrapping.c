#include "preload/wrapping.h"

#include "preload/symbols.h"

#include <errno.h>
#include <unistd.h>

struct next_functions next;

/* AddressSanitizer ends a program in which another library comes before its own, unless it is told this. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

/* A sanitizer owns the address space and the allocator. */
static bool has_sanitizer(void)
{
	static const char probe[] = "__sanitizer_set_report_path", allocator[] = "__sanitizer_get_allocated_size";
	return (is_defined_before_library(probe) && is_defined_before_library(allocator)) ||
	       (definition_after_library(probe).function && definition_after_library(allocator).function);
}

#define FIND(name) (next.name = definition_after_library(#name).function)

static void find_next_functions(void)
{
	FIND(malloc), FIND(calloc), FIND(realloc), FIND(reallocarray), FIND(free);
	FIND(memalign), FIND(aligned_alloc), FIND(posix_memalign), FIND(valloc), FIND(pvalloc);
	FIND(mmap), FIND(mmap64), FIND(munmap), FIND(mremap), FIND(dlclose);
	FIND(mlockall), FIND(setns), FIND(unshare), FIND(prctl), FIND(syscall);
	const struct link_map *allocator = definition_after_library("malloc").object;
	next.allocator = allocator == definition_after_library("gnu_get_libc_version").object ? NULL : allocator;
}

static void *find_usable_size(void)
{
	struct definition usable_size = definition_after_library("malloc_usable_size");
	/* A replacement may leave some entry points to the C library, whose objects it could not measure. */
	static const char *const makers[] = {"malloc",        "calloc",         "realloc", "memalign",
	                                     "aligned_alloc", "posix_memalign", "valloc"};
	for (size_t index = 0; index < sizeof(makers) / sizeof(*makers); index++)
		if (definition_after_library(makers[index]).object != usable_size.object)
			return NULL;
	return usable_size.function;
}

size_t ask_for_usable_size(void *object)
{
	if (!next.usable_size || this_thread.is_measuring)
		return 0;
	volatile uint64_t mark = HEAP_MARK_MEASURING + (uintptr_t)&mark;
	this_thread.is_measuring = true;
	size_t usable = next.usable_size(object);
	this_thread.is_measuring = false;
	mark = 0;
	return usable;
}

/* It runs before there is a second thread, since making one allocates. */
void wrapping_start(void)
{
	static bool has_functions, has_tried_to_attach;
	if (has_tried_to_attach)
		return;
	int errnum = errno;
	if (!has_functions) {
		has_functions = true;
		find_next_functions();
		operators_start();
	}
	/* The loader allocates before the C library has the environment. */
	has_tried_to_attach = environ != NULL;
	if (has_tried_to_attach && is_in_recent_glibc() && !has_sanitizer())
		log_attach();
	if (log_is_on())
		log_address(HEAP_ATTACH, (void *)(uintptr_t)is_defined_before_library("malloc"));
	errno = errnum;
}

/* The library was loaded first, so this runs after the allocator's own constructors. */
__attribute__((constructor)) static void finish_starting(void)
{
	wrapping_start();
	next.usable_size = find_usable_size();
	next.is_all_glibc = next.usable_size && !next.allocator;
}
