#include "elf/demangle.h"

#include "base/vec.h"
#include "elf/constraints.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>

/* libiberty's own limit refuses C++ names over 1 KB, which templates pass; its stack use follows the length. */
enum { MANGLED_LIMIT = 4 * 1024, DEMANGLED_LIMIT = 64 * 1024 };

struct output {
	VEC(char) text;
	jmp_buf too_long;
};

/* Back references let a short name stand for an exponentially long one, and libiberty has no other way to stop. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	if (!length) /* `piece` may then be NULL. */
		return;
	if (output->text.count + length > DEMANGLED_LIMIT)
		longjmp(output->too_long, 1);
	VEC_RESERVE(&output->text, length);
	memcpy(output->text.items + output->text.count, piece, length);
	output->text.count += length;
}

static int run_demanglers(const char *name, int options, struct output *output)
{
	if (setjmp(output->too_long))
		return 0;
	/* Rust's older names are valid C++ names too. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
		return 1;
	output->text.count = 0;
	return name[1] == 'Z' && cplus_demangle_v3_callback(name, options | DMGL_NO_RECURSE_LIMIT, append, output);
}

/* Demangles the first `length` bytes, and appends `ending`. */
static char *demangle_start(const char *name, size_t length, int options, const char *ending)
{
	if (length > MANGLED_LIMIT)
		return NULL;
	AUTO_FREE char *mangled = string_format("%.*s", (int)length, name);
	struct output output = {0};
	bool is_read = run_demanglers(mangled, options, &output);
	AUTO_FREE char *plainer = is_read ? NULL : mangled_without_constraints(mangled, options & DMGL_PARAMS);
	output.text.count *= is_read;
	char *text = (is_read || (plainer && run_demanglers(plainer, options, &output))) && output.text.count
	                     ? string_format("%.*s%s", (int)output.text.count, output.text.items, ending)
	                     : NULL;
	VEC_FREE(&output.text);
	return text;
}

char *demangle(const char *name)
{
	size_t length = strcspn(name, "@");
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? demangle_start(name, length, 0, name + length)
	                                                            : NULL;
}

char *demangle_with_parameters(const char *name)
{
	return strncmp(name, "_Z", 2) == 0
	               ? demangle_start(name, strcspn(name, "@."), DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, "")
	               : NULL;
}
