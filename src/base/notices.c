#include "base/notices.h"

#include "base/intern.h"
#include "base/lock.h"
#include "base/vec.h"

struct notices {
	pthread_mutex_t lock;
	struct interner seen;
	VEC(struct notice) pending;
	bool partial;
};

struct notices *notices_new(void)
{
	struct notices *notices = memory_zeroed(1, sizeof(*notices));
	pthread_mutex_init(&notices->lock, NULL);
	return notices;
}

void notices_free(struct notices *notices)
{
	if (!notices)
		return;
	VEC_EACH (notice, &notices->pending)
		free(notice->text);
	VEC_FREE(&notices->pending);
	interner_free(&notices->seen);
	pthread_mutex_destroy(&notices->lock);
	free(notices);
}

void notices_add(struct notices *notices, enum notice_level level, const char *format, ...)
{
	if (!notices)
		return;
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);

	HOLD_LOCK(&notices->lock);
	size_t known = interner_count(&notices->seen);
	if (intern_bytes(&notices->seen, text, strlen(text)) == known)
		VEC_PUSH(&notices->pending, (struct notice){level, string_copy(text)});
	notices->partial |= level == NOTICE_PARTIAL;
}

void notices_add_error(struct notices *notices, enum notice_level level, struct error *error)
{
	if (error)
		notices_add(notices, level, "%s%s%s", error->message, error->cure ? "; " : "",
		            error->cure ? error->cure : "");
	error_free(error);
}

static int by_level_then_text(const void *left, const void *right)
{
	const struct notice *a = left, *b = right;
	return a->level != b->level ? COMPARE(b->level, a->level) : strcmp(a->text, b->text);
}

void notices_drain(struct notices *notices, void (*take)(void *context, const struct notice *), void *context)
{
	HOLD_LOCK(&notices->lock);
	VEC_SORT(&notices->pending, by_level_then_text);
	VEC_EACH (notice, &notices->pending) {
		take(context, notice);
		free(notice->text);
	}
	notices->pending.count = 0;
}

void notices_take(void *notices, const struct notice *notice)
{
	notices_add(notices, notice->level, "%s", notice->text);
}

size_t notices_count(struct notices *notices)
{
	HOLD_LOCK(&notices->lock);
	return interner_count(&notices->seen);
}

bool notices_partial(struct notices *notices)
{
	HOLD_LOCK(&notices->lock);
	return notices->partial;
}
