/* A seccomp filter may kill the program for a system call that only the library makes, and strict mode even for
 * reading the cycle counter. What a filter allows cannot be asked, so the library stops where one begins. */
#include "preload/sandbox.h"

#include "preload/wrapping.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 6 };

/* With the system calls that the loader has just made. */
uint64_t sandbox_depth(void)
{
	long descriptor = next.syscall(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return 0;
	struct filter_count count = {0};
	char text[512];
	for (long size; (size = next.syscall(SYS_read, descriptor, text, sizeof(text))) > 0;)
		filter_count_read(&count, text, (size_t)size);
	next.syscall(SYS_close, descriptor);
	return count.sum;
}

/* libseccomp first makes calls that must fail, to see what the kernel knows. */
static bool is_restriction(long number, const unsigned long *arguments)
{
	if (number == SYS_prctl)
		return (int)arguments[0] == PR_SET_SECCOMP ||
		       ((int)arguments[0] == PR_SET_TSC && (int)arguments[1] == PR_TSC_SIGSEGV);
	unsigned operation = (unsigned)arguments[0], flags = (unsigned)arguments[1];
	return number == SYS_seccomp && ((operation == SECCOMP_SET_MODE_STRICT && !flags) ||
	                                 (operation == SECCOMP_SET_MODE_FILTER && arguments[2]));
}

/* The C library, too, takes as many arguments as there can be. */
#define TAKE_ARGUMENTS(arguments, first, last_named)                                                                   \
	do {                                                                                                           \
		va_list rest;                                                                                          \
		va_start(rest, last_named);                                                                            \
		for (size_t index = first; index < sizeof(arguments) / sizeof(*(arguments)); index++)                  \
			(arguments)[index] = va_arg(rest, unsigned long);                                              \
		va_end(rest);                                                                                          \
	} while (0)

EXPORTED int prctl(int option, ...)
{
	unsigned long words[MOST_ARGUMENTS - 1] = {(unsigned long)option};
	TAKE_ARGUMENTS(words, 1, option);
	if (is_tracking() && is_restriction(SYS_prctl, words))
		log_detach();
	return next.prctl(option, words[1], words[2], words[3], words[4]);
}

EXPORTED long syscall(long number, ...)
{
	unsigned long words[MOST_ARGUMENTS];
	TAKE_ARGUMENTS(words, 0, number);
	if (is_tracking() && is_restriction(number, words))
		log_detach();
	return next.syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
