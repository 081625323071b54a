#include "pages.h"

#include <string.h>

struct buffers {
	char *compared, *copied, *measured, *nested, *jumped, *decoy, *pointed, *wrapped, *viewed, *cleared;
	void *fetched;
};

struct record {
	long id;
	char name[56];
	int hits;
	char rest[STRIDE - 68];
};

struct view {
	const char *bytes;
	size_t size;
};

struct wrapper {
	long unread;
	const char *text;
};

static char warm[256];
volatile size_t length = 24;

APART int first_byte(const char *bytes)
{
	return *bytes;
}

APART int through_two_frames(const char *bytes)
{
	return first_byte(bytes) + 1;
}

/* It ends in a jump, with its arguments swapped. */
APART int second_compared(const char *unread, const char *text)
{
	KEEP(unread);
	return strcmp(text, warm);
}

/* Called through a pointer, it leaves no frame either. */
APART int wrapper_length(const struct wrapper *wrapper, const char *other, size_t size)
{
	return strncmp(wrapper->text, other, size);
}

APART int view_sum(const struct view *view)
{
	return first_byte(view->bytes) + (int)view->size;
}

APART void count(int *counter)
{
	*counter = 1;
}

APART void *fetch(struct buffers *buffers)
{
	return buffers->fetched;
}

APART char *allocate(void)
{
	return FRESH_PAGES;
}

int (*volatile reader)(const char *) = first_byte;
int (*volatile measurer)(const struct wrapper *, const char *, size_t) = wrapper_length;

APART void in_library(struct buffers *buffers, struct record *named)
{
	EACH_PAGE(at)
	{
		KEEP(memcmp(warm, buffers->compared + at, length));
		memcpy(buffers->copied + at, warm, length);
		KEEP(strlen(buffers->measured + at));
		KEEP(strlen(named[at / STRIDE].name));
	}
}

APART void in_helpers(struct buffers *buffers, struct record *counted)
{
	EACH_PAGE(at)
	{
		KEEP(through_two_frames(buffers->nested + at));
		KEEP(second_compared(buffers->decoy, buffers->jumped + at));
		KEEP(reader(buffers->pointed + at));
		count(&counted[at / STRIDE].hits);
		KEEP(((char *)fetch(buffers))[at]);
	}
}

APART void in_temporaries(struct buffers *buffers)
{
	EACH_PAGE(at)
	{
		struct wrapper wrapper = {0, buffers->wrapped + at};
		struct view view = {buffers->viewed + at, 1};
		KEEP(measurer(&wrapper, warm, length));
		KEEP(view_sum(&view));
	}
}

APART void before_it_is_stored(struct buffers *buffers)
{
	char *bytes = allocate();
	EACH_PAGE(at)
	memset(bytes + at, 1, length);
	buffers->cleared = bytes;
}

int main(void)
{
	struct buffers buffers = {FRESH_PAGES, FRESH_PAGES, FRESH_PAGES, FRESH_PAGES, FRESH_PAGES, warm,
	                          FRESH_PAGES, FRESH_PAGES, FRESH_PAGES, NULL,        FRESH_PAGES};
	KEEP(warm);
	in_library(&buffers, FRESH_PAGES);
	in_helpers(&buffers, FRESH_PAGES);
	in_temporaries(&buffers);
	before_it_is_stored(&buffers);
}
