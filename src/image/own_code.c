#include "image/own_code.h"

#include "base/compare_text.h"
#include "image/source_lines.h"

#include "base/memory.h"

#include <string.h>

enum { INLINED_FRAME_LIMIT = 32 };

bool is_system_header(const char *path)
{
	static const char *const marks[] = {
		"/usr/include/", "/usr/local/include/", "/lib/gcc/", "/include/c++/", "/uapi/", "/rustc/"};
	for (size_t i = 0; path && i < COUNT_OF(marks); i++)
		if (strstr(path, marks[i]))
			return true;
	return false;
}

bool is_runtime_name(const char *name)
{
	static const char *const names[] = {"libc.so",     "libc-2.",      "libm.so",      "libm-2.",
	                                    "libpthread",  "ld-",          "libstdc++.so", "libc++",
	                                    "libgcc_s.so", "libatomic.so", "libgomp.so",   "libstd-",
	                                    "libjemalloc", "libtcmalloc",  "libmimalloc",  "libhotfield-heap"};
	return starts_with_any(name, names, COUNT_OF(names));
}

bool image_is_runtime(const struct image *image)
{
	return image_kind(image) == IMAGE_VDSO || is_runtime_name(image_name(image));
}

bool is_library_name(const char *name)
{
	static const char *const libraries[] = {
		"std::", "__gnu_cxx::", "core::", "alloc::", "hashbrown::", "runtime.", "sync.", "internal/"};
	return starts_with_any(name, libraries, COUNT_OF(libraries));
}

/* A C++ program may have a `table<T>` of its own. */
static bool is_go_built_in(const struct type *record, const char *name)
{
	static const char *const parts[] = {"hash<", "bucket<", "hchan<",          "map[",
	                                    "map<",  "table<",  "groupReference<", "noalg."};
	return record->language == LANGUAGE_GO && starts_with_any(name, parts, COUNT_OF(parts));
}

/* rustc and Go give their types no file, so the name decides: a tuple, a slice or a map is the language's. */
bool is_library_record(const struct type *record)
{
	const char *name = type_bare_name(record);
	bool is_named = !strchr("([{<&*", name[0]) || strstr(name, "(anonymous") == name;
	return !is_named || is_library_name(name) || is_go_built_in(record, name) ||
	       is_system_header(type_declared_at(record).file);
}

bool is_own_record(const struct image *image, const struct type *record)
{
	return !image_is_runtime(image) && !is_library_record(record);
}

bool own_source_frame(struct image *image, link_addr address, struct source_frame *frame)
{
	struct source_frame frames[INLINED_FRAME_LIMIT];
	size_t count = image_is_runtime(image) ? 0 : image_frames_at(image, address, frames, COUNT_OF(frames));
	for (size_t i = 0; i < count; i++) {
		if (frames[i].at.file && !is_system_header(frames[i].at.file)) {
			*frame = frames[i];
			return true;
		}
	}
	return false;
}

struct source_line own_source_line(struct image *image, link_addr address)
{
	struct source_line line = image_line_at(image, address);
	struct source_frame own;
	return is_system_header(line.file) && own_source_frame(image, address, &own) ? own.at : line;
}
