/* Allocation that does not fail, and scope-bound cleanup. */
#pragma once
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointee)

/* `handler` runs when memory is exhausted, and must not return. Without one the process aborts. */
void memory_on_exhaustion(void (*handler)(void));
_Noreturn void memory_exhausted(void);

NEVER_NULL void *memory_zeroed(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *memory, size_t count, size_t size);
NEVER_NULL char *string_copy(const char *text);
NEVER_NULL char *string_format(const char *format, ...) PRINTF_LIKE(1);
NEVER_NULL char *string_vformat(const char *format, va_list arguments);

static inline void free_pointee(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}
