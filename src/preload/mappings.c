/* Large anonymous mappings, mapped files, and code that is unloaded. */
#include "preload/wrapping.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

/* Smaller ones are mostly guard pages, signal stacks and code. */
enum { SMALLEST_MAPPING = 64 << 10 };

/* The memory that an allocator maps is counted as the objects that it hands out. */
static bool is_programs_call(void *return_address)
{
	struct dl_find_object object;
	return is_tracking() && !(next.allocator && _dl_find_object(return_address, &object) == 0 &&
	                          object.dlfo_link_map == next.allocator);
}

static bool is_page_aligned(const void *address)
{
	return (uintptr_t)address % (uintptr_t)getpagesize() == 0;
}

static void *map(__typeof__(next.mmap) function, const struct caller *caller, void *wanted, size_t size, int protection,
                 int flags, int descriptor, off_t offset)
{
	struct allocator_call call;
	call_begin(&call, HEAP_MARK_ALLOCATING);
	void *address = function(wanted, size, protection, flags, descriptor, offset);
	call.mark = 0;
	if (address == MAP_FAILED)
		return address;
	if (flags & MAP_FIXED)
		log_event(HEAP_UNMAP, address, size, 0, NULL);
	/* One that cannot be written only reserves addresses, often terabytes of them. */
	if ((flags & MAP_ANONYMOUS) && !(flags & (MAP_STACK | MAP_GROWSDOWN)) && (protection & PROT_WRITE) &&
	    size >= SMALLEST_MAPPING)
		log_event(HEAP_MAP, address, size, 0, caller);
	else if (!(flags & MAP_ANONYMOUS))
		log_event(HEAP_MAP_FILE, address, size, 0, NULL);
	return address;
}

EXPORTED void *mmap(void *wanted, size_t size, int protection, int flags, int descriptor, off_t offset)
{
	if (!is_programs_call(__builtin_return_address(0)))
		return next.mmap(wanted, size, protection, flags, descriptor, offset);
	return map(next.mmap, &THIS_CALLER(), wanted, size, protection, flags, descriptor, offset);
}

EXPORTED void *mmap64(void *wanted, size_t size, int protection, int flags, int descriptor, off_t offset)
{
	if (!is_programs_call(__builtin_return_address(0)))
		return next.mmap64(wanted, size, protection, flags, descriptor, offset);
	return map(next.mmap64, &THIS_CALLER(), wanted, size, protection, flags, descriptor, offset);
}

EXPORTED int munmap(void *address, size_t size)
{
	if (!is_programs_call(__builtin_return_address(0)) || !is_page_aligned(address))
		return next.munmap(address, size);
	struct allocator_call call;
	log_event(HEAP_UNMAP, address, size, 0, NULL);
	call_begin(&call, HEAP_MARK_FREEING);
	int result = next.munmap(address, size);
	call.mark = 0;
	return result;
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
	va_end(rest);
	if (!is_programs_call(__builtin_return_address(0)) || !old_size || (flags & MREMAP_DONTUNMAP))
		return next.mremap(old, old_size, size, flags, wanted);
	log_address(HEAP_RESIZE_START, old);
	void *address = next.mremap(old, old_size, size, flags, wanted);
	if (address == MAP_FAILED)
		log_address(HEAP_RESIZE_FAILED, NULL);
	else
		log_event(HEAP_REMAPPED, address, size, 0, NULL);
	return address;
}

/* Other code may come to lie at the same addresses. */
EXPORTED int dlclose(void *handle)
{
	wrapping_start();
	int result = next.dlclose(handle);
	log_state.unloads++;
	return result;
}
