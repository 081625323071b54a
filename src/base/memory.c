#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static void (*exhaustion_handler)(void);

void memory_on_exhaustion(void (*handler)(void))
{
	exhaustion_handler = handler;
}

void memory_exhausted(void)
{
	if (exhaustion_handler)
		exhaustion_handler();
	abort();
}

static void *checked(void *memory)
{
	if (!memory)
		memory_exhausted();
	return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *string_copy(const char *text)
{
	return checked(strdup(text));
}

char *string_vformat(const char *format, va_list arguments)
{
	char *text;
	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = string_vformat(format, arguments);
	va_end(arguments);
	return text;
}
