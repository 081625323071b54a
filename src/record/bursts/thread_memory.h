/* Reads the memory of a thread that is not running, for as long as it stays so, and leaves no trace there: no device
 * is read, and no page is faulted in. */
#pragma once
#include "base/cursor.h"
#include "record/system_file.h"

enum { THREAD_PAGE_SIZE = 4096 };

/* Zero it before its first use. It remembers the mappings of the last process. */
struct thread_memory {
	pid_t pid, tid;
	int running_time, page_table; /* Descriptors. */
	int waiting_cpu;              /* Where it was ready to run just after the opening; or -1. */
	bool has_run;                 /* Since it was opened, as far as the last read could tell. */

	VEC(struct known_range) ranges;
	uint64_t vdso;    /* 0 where its clocks are not the recorder's. */
	uint64_t program; /* A hash that an exec changes. */
	uint64_t ranges_expire;
	uint64_t constant_hash; /* Of the constant ranges. */
};

struct known_range {
	uint64_t start, end;
	uint32_t protection;
	bool is_constant; /* A file's code or read-only data. */
};

/* Returns 0 or an errno. Close it after a failure too. */
int thread_memory_open(struct thread_memory *memory, pid_t pid, pid_t tid);
void thread_memory_close(struct thread_memory *memory);
void thread_memory_free(struct thread_memory *memory);

/* Returns what the thread may do with the page (PROT_*), or 0 if it cannot be had as it was at the opening. */
uint32_t thread_memory_read_page(struct thread_memory *memory, uint64_t address, uint8_t *bytes);
/* Nonzero for a page of code or read-only data, and the same for as long as a copy of it may be kept. */
uint64_t thread_memory_page_version(const struct thread_memory *memory, uint64_t address);
/* For bytes that the thread is known to have used. Returns 0 or an errno. */
int thread_memory_read(const struct thread_memory *memory, uint64_t address, void *bytes, size_t size);
/* The base of FS, which no sample has; or 0. */
uint64_t thread_memory_find_pointer(struct thread_memory *memory, uint64_t stack_pointer);
