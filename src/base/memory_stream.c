#include "base/memory_stream.h"

FILE *memory_stream_open(struct memory_stream *stream)
{
	stream->out = open_memstream(&stream->text, &stream->size);
	if (!stream->out)
		memory_exhausted();
	return stream->out;
}

char *memory_stream_close(struct memory_stream *stream)
{
	if (ferror(stream->out) || fclose(stream->out) != 0)
		memory_exhausted();
	return stream->text;
}
