/* A seccomp filter may kill the program for a system call that only the library makes, and strict mode even for
 * reading the cycle counter. What a filter allows cannot be asked, so the library stops where one begins.
 * It also gives way to a program that locks its memory under a limit. */
#include "preload/sandbox.h"

#include "preload/wrapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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

static bool may_lock_any_amount(void)
{
	struct rlimit limit;
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
	return (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY) ||
	       (next.syscall(SYS_capget, &header, capabilities) == 0 &&
	        (capabilities->effective & CAP_TO_MASK(CAP_IPC_LOCK)));
}

/* The limit applies to all that is mapped, touched or not. A capability does not lift it in a container. */
static int lock_all(int flags)
{
	int errnum = errno;
	if (may_lock_any_amount() && next.mlockall(flags) == 0) {
		log_unlock_memory();
		errno = errnum;
		return 0;
	}
	log_detach();
	errno = errnum;
	return next.mlockall(flags);
}

EXPORTED int mlockall(int flags)
{
	return is_tracking() ? lock_all(flags) : next.mlockall(flags);
}

EXPORTED int setns(int descriptor, int kind)
{
	wrapping_start();
	log_state.must_ask_for_ids = true;
	return next.setns(descriptor, kind);
}

EXPORTED int unshare(int flags)
{
	wrapping_start();
	if (flags & CLONE_NEWPID)
		log_state.must_ask_for_ids = true;
	return next.unshare(flags);
}

EXPORTED long syscall(long number, ...)
{
	unsigned long words[MOST_ARGUMENTS];
	TAKE_ARGUMENTS(words, 0, number);
	if (is_tracking() && is_restriction(number, words))
		log_detach();
	if (number == SYS_mlockall && log_is_on())
		return lock_all((int)words[0]);
	if (number == SYS_setns || number == SYS_unshare || number == SYS_clone || number == SYS_clone3)
		log_state.must_ask_for_ids = true;
	return next.syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
