/* Ground truth for field attribution. A workload says where its objects are and what type they have, and then runs
 * one instruction at a time:
 *
 *	TRACK(struct node, nodes, count);
 *	while (trace_round())
 *		work();
 *
 * Objects may be tracked at any time; free() and realloc() forget them. The trace goes to the file that $TRACE_FILE
 * names, as lines of fields between tabs, with hexadecimal numbers. START and TYPE name one tracked array of objects.
 *
 *	map START END FILE_OFFSET PATH
 *		An executable mapping.
 *	pointer START TYPE OFFSET START TYPE
 *		That offset of one of the first objects has pointed into the second ones.
 *	access INSTRUCTION MANNER ADDRESS START TYPE OFFSET OWNER INTERRUPTED_AT REGISTERS STACK
 *		One of an even sample of the accesses. MANNER is `vector`, `push` (a call too) or `plain`. The last
 *three are what a timer's interrupt would find if the access stalled.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `count` objects of `size` bytes each. They replace any that they overlap. `type` must stay valid, and is one of:
 *
 *	node       a record, a typedef, or a variable that points to one
 *	node|link  whichever of these the binary has
 *	node+1c    the part of such an object that starts at this offset
 *	node...    the start of a larger object, whose type is not known
 *	(data)     scalars outside any record, such as text
 */
void trace_track(const char *type, const void *objects, size_t size, size_t count);
/* `owner` is the member or variable in the workload's own code that keeps the objects: "Level.orders". Several stand
 * between spaces, and one that is called `arena` may also name the data. After " in " come those that keep the owner in
 * turn: "Level.orders in Book.levels". */
void trace_track_owned(const char *type, const void *objects, size_t size, size_t count, const char *owner);
/* The first call starts the trace. Once enough instructions have run it writes the trace and returns false. */
bool trace_round(void);

#ifdef __cplusplus
}
#endif

/* The variable keeps the type's name in the debug information. */
#define TRACK_SIZED(type, objects, size, count, owner)                                                                 \
	do {                                                                                                           \
		static __attribute__((used)) type *witness; /* NOLINT(bugprone-macro-parentheses) */                   \
		trace_track_owned(#type, objects, size, count, owner);                                                 \
	} while (0)

#define TRACK_OWNED(type, objects, count, owner) TRACK_SIZED(type, objects, sizeof(type), count, owner)
#define TRACK(type, objects, count) TRACK_OWNED(type, objects, count, "")
#define TRACK_DATA(data, size, owner) trace_track_owned("(data)", data, 1, size, owner)
