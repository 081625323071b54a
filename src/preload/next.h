/* The functions that the program would call without the library. */
#pragma once
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>
#include <sys/types.h>
#include <time.h>

/* A script may start a program of musl's or of an old glibc's, whose loader ends it for any symbol that it lacks. */
#pragma weak _dl_find_object
#pragma weak _r_debug
#pragma weak __libc_single_threaded
#pragma weak clock_gettime
#pragma weak dlsym
#pragma weak getauxval
#pragma weak pthread_getcpuclockid

/* Each may be NULL until wrapping_start() has run. */
struct next_functions {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void *(*reallocarray)(void *, size_t, size_t);
	void (*free)(void *);
	void *(*memalign)(size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
	void *(*mmap)(void *, size_t, int, int, int, off_t);
	void *(*mmap64)(void *, size_t, int, int, int, off_t);
	int (*munmap)(void *, size_t);
	void *(*mremap)(void *, size_t, size_t, int, ...);
	int (*dlclose)(void *);
	int (*mlockall)(int);
	int (*setns)(int, int);
	int (*unshare)(int);
	int (*prctl)(int, ...);
	long (*syscall)(long, ...);
	size_t (*usable_size)(void *);    /* NULL unless it is the allocator's own, and that is ready. */
	const struct link_map *allocator; /* NULL where that is the C library. */
	bool is_all_glibc;                /* No entry point is replaced. */
};

extern struct next_functions next __attribute__((visibility("hidden")));
