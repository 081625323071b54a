/* Each case touches pages that nothing else has, so that every page fault is a sample with a known answer. */
#pragma once
#include <stddef.h>
#include <sys/mman.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define KEEP(value) __asm__ volatile("" ::"r"(value) : "memory")

/* The stride is past the pages that the kernel maps around a fault. */
enum { TOUCHES = 40, STRIDE = 1 << 17 };
#define EACH_PAGE(at) for (size_t at = 0; at < (size_t)TOUCHES * STRIDE; at += STRIDE)

static inline void *fresh(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

#define FRESH_PAGES fresh((size_t)TOUCHES *STRIDE)
