/* What hotfield's recorder keeps in a recording beyond what perf does. It travels in pieces, as EVENT_UPDATE records
 * of a kind that perf does not know and so skips, in a file and in a pipe alike. */
#pragma once
#include "base/arena.h"
#include "perfdata/writer.h"

/* The values are stored. */
enum attachment_kind {
	ATTACHMENT_PERF_MAP = 1, /* The lines of a process's perf-PID.map. */
	ATTACHMENT_JIT_DUMP = 2,
	/* Of a file without a build id, as it was from `time` on: its inode (u64), its fingerprint (zeros if it changed
	 * before it was read), and its path. */
	ATTACHMENT_FINGERPRINT = 3,
	ATTACHMENT_LABELS = 4,     /* See base/labels.h. */
	ATTACHMENT_WALL_CLOCK = 5, /* The nanoseconds since 1970 (u64) at `time`. */
};

struct attachment {
	uint32_t kind, pid;
	uint64_t time;
	struct span contents;
};

void attachment_write(struct writer *writer, struct record_source source, const struct attachment *attachment);

/* The kind of EVENT_UPDATE: "hotfile1". */
#define EVENT_UPDATE_ATTACHMENT UINT64_C(0x31656c6966746f68)
/* For the reader: `body` follows the record's kind and event. False where it is malformed. */
bool attachment_add_piece(struct recording *recording, struct cursor body);

struct attachments {
	const struct attachment *items;
	size_t count;
};
/* In the order that they were written. They live as long as the arena. */
struct attachments recording_attachments(const struct recording *recording, struct arena *arena);
