/* Every path that the process has looked at, with what was there: a result that was worked out from those files holds
 * for as long as they are the same, and as those that were missing still are. input_file.h notes all that it is asked
 * for; whatever asks the system about a path in another way must note it itself. Thread-safe. */
#pragma once
#include "base/cursor.h"

#include <stdio.h>

/* Nothing is noted before this. */
void files_seen_start(void);
/* Before the path is used. A folder changes with the names in it. */
void files_seen_note(const char *path);
/* After a file has been read. Those of /proc and /sys show a change only in their contents. */
void files_seen_note_contents(const char *path, struct span contents);
/* For evidence that cannot be checked again, such as a server's. */
void files_seen_note_unrepeatable(const char *what);
/* It differs for another file, and after any change to this one; 0 where that could have been missed. */
uint64_t file_state(const char *path);

/* Writes those that `matters` accepts, or all for NULL. False where one could not be checked again. */
bool files_seen_write(FILE *out, bool (*matters)(const void *context, const char *path), const void *context);
/* Takes what files_seen_write() wrote from the cursor, and tells whether all is still so. It then counts as seen. */
bool files_seen_are_same(struct cursor *cursor);
