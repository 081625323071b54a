#include "perfdata/attachment.h"

#include "perfdata/format.h"
#include "perfdata/source.h"

#include <sys/param.h>

enum { PIECE_SIZE = 60 * 1024 };

struct attachment_piece {
	struct attachment_piece *earlier;
	struct attachment part;
	bool continues; /* The piece before it. */
};

void attachment_write(struct writer *writer, struct record_source source, const struct attachment *attachment)
{
	static const uint8_t padding[8];
	AUTO_VEC byte_buffer record = {0};
	for (size_t done = 0, size; done < attachment->contents.size; done += size) {
		size = MIN(attachment->contents.size - done, PIECE_SIZE);
		encode_start(&record, RECORD_EVENT_UPDATE, 0);
		put_u64(&record, EVENT_UPDATE_ATTACHMENT);
		put_u64(&record, source.id);
		put_u32(&record, attachment->kind);
		put_u32(&record, attachment->pid);
		put_u64(&record, attachment->time);
		put_u32(&record, done != 0);
		put_u32(&record, (uint32_t)size);
		put_bytes(&record, attachment->contents.bytes + done, size);
		put_bytes(&record, padding, -size % sizeof(padding));
		writer_add(writer, encode_end(&record));
	}
}

bool attachment_add_piece(struct recording *recording, struct cursor body)
{
	struct arena *arena = &recording->source->arena;
	struct attachment_piece piece = {recording->last_attachment_piece};
	piece.part.kind = cursor_u32(&body);
	piece.part.pid = cursor_u32(&body);
	piece.part.time = cursor_u64(&body);
	piece.continues = cursor_u32(&body);
	uint32_t size = cursor_u32(&body);
	const void *bytes = cursor_take(&body, size);
	if (body.failed || !size || (piece.continues && !piece.earlier))
		return false;
	if (piece.part.kind == ATTACHMENT_LABELS)
		recording->labels = source_string(recording->source, (struct span){bytes, size});
	if (piece.part.kind == ATTACHMENT_WALL_CLOCK) {
		struct cursor contents = cursor_over(bytes, size);
		recording->to_wall_clock = cursor_u64(&contents) - piece.part.time;
	}
	piece.part.contents = (struct span){arena_copy(arena, bytes, size, 1), size};
	recording->last_attachment_piece = arena_copy(arena, &piece, 1, sizeof(piece));
	return true;
}

/* Joins the pieces that end with `*last`, and moves that to the attachment before. */
static struct attachment join(const struct attachment_piece **last, struct arena *arena)
{
	const struct attachment_piece *first = *last;
	size_t size = first->part.contents.size;
	for (; first->continues; size += first->part.contents.size)
		first = first->earlier;
	uint8_t *bytes = arena_zeroed(arena, size, 1);
	for (uint8_t *end = bytes + size; end > bytes; *last = (*last)->earlier) {
		end -= (*last)->part.contents.size;
		memcpy(end, (*last)->part.contents.bytes, (*last)->part.contents.size);
	}
	struct attachment whole = first->part;
	whole.contents = (struct span){bytes, size};
	return whole;
}

struct attachments recording_attachments(const struct recording *recording, struct arena *arena)
{
	size_t count = 0;
	for (const struct attachment_piece *piece = recording->last_attachment_piece; piece; piece = piece->earlier)
		count += !piece->continues;
	struct attachment *items = ARENA_NEW(arena, struct attachment, count);
	const struct attachment_piece *last = recording->last_attachment_piece;
	for (size_t left = count; last;)
		items[--left] = join(&last, arena);
	return (struct attachments){items, count};
}
