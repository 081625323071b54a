/* Ground truth for field attribution. A workload says where its objects are and what type they have, and then runs
 * one instruction at a time:
 *
 *	TRACK(struct node, nodes, count);
 *	while (trace_round())
 *		work();
 *
 * Objects may be tracked at any time; free() and realloc() forget them. The trace goes to the file that $TRACE_FILE
 * names, as lines of text with hexadecimal numbers:
 *
 *	map START END FILE_OFFSET PATH          an executable mapping
 *	access INSTRUCTION COUNT OFFSET TYPE    how often an instruction touched that offset of an object of that type
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `count` objects of `size` bytes each. They replace any that they overlap. `type` names a record, a typedef, or a
 * variable that points to one, and must stay valid. */
void trace_track(const char *type, const void *objects, size_t size, size_t count);
/* The first call starts the trace. Once enough instructions have run it writes the trace and returns false. */
bool trace_round(void);

#ifdef __cplusplus
}
#endif

/* The variable keeps the type's name in the debug information. */
#define TRACK_SIZED(type, objects, size, count)                                                                        \
	do {                                                                                                           \
		static __attribute__((used)) type *witness; /* NOLINT(bugprone-macro-parentheses) */                   \
		trace_track(#type, objects, size, count);                                                              \
	} while (0)

#define TRACK(type, objects, count) TRACK_SIZED(type, objects, sizeof(type), count)
