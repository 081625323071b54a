/* Inside tui/: a page is rows of text, each with what Enter opens. It is built anew, from a subject that holds only
 * names and numbers, whenever the selection, the width or the live profile changes. */
#pragma once
#include "ingest/ingest.h"
#include "query/histogram.h"
#include "tui/screen.h"

enum page_kind {
	PAGE_NONE,
	/* These are the tabs, in the order of their keys. */
	PAGE_TYPES,
	PAGE_FUNCTIONS,
	PAGE_CALLS,
	PAGE_HEAP,
	PAGE_ADVICE,
	PAGE_SHARING,
	PAGE_TIMELINE,
	PAGE_THREADS,
	PAGE_LAYOUT,
	PAGE_FIELD,
	PAGE_CODE,
	PAGE_HELP,
	PAGE_KIND_COUNT,
};

/* What a page is about. The text is untrusted, and NULL where it does not apply. */
struct subject {
	enum page_kind kind;
	const char *title;
	uint64_t type;      /* As attribution_type_key() gives it. */
	uint32_t member;    /* A hash of its offset, depth and path. */
	const char *binary; /* Its key. */
	uint64_t function;  /* Its start. */
	uint64_t address;   /* The instruction to show first. */
};

/* What every page is narrowed to. */
struct zoom {
	bool has_thread, has_time;
	uint32_t tid;
	const char *thread_name;
	const char *binary_path;
	struct time_range time;
	const struct dimension *dimension; /* With one of its values, such as an owner; or NULL. */
	const char *value;
};

static inline bool zoom_is_set(const struct zoom *zoom)
{
	return zoom->has_thread || zoom->has_time || zoom->binary_path || zoom->dimension;
}

struct page_row {
	const char *text;
	enum style style;
	uint64_t id;         /* Finds it again in a page that is built anew; 0 for a row that is never chosen. */
	const char *matches; /* More text that a search finds it by, or NULL. */
	struct subject opens;
	struct subject code; /* What `a` opens. */
	bool expands;
	struct zoom zooms; /* What Enter narrows to, where the row opens nothing. */
	const struct binary *binary;
};

struct page {
	const char *heading; /* Names the columns; or NULL. */
	VEC(struct page_row) rows;
	uint64_t first_id; /* The row to start on, or 0. */
	struct arena arena;
};

enum { PHASE_LETTERS = 26 };

/* The recording's time as a row of letters. Each stands for the hottest type of its moment. */
struct phases {
	char *strip;
	uint64_t types[PHASE_LETTERS]; /* From A on: those that are hottest for longest. */
};

struct page_request {
	const struct profile *profile;
	const struct ingest *ingest;       /* NULL where there is no code. */
	const struct selection *selection; /* The command line's. */
	struct zoom zoom;
	uint32_t event;
	const struct subject *subject;
	const struct table *toggled; /* The ids of the rows that are not expanded as they were at first. */
	unsigned width;
	bool is_live;
	struct phases phases;
	const char *sought; /* The calls that lead to such a name are expanded. */
};

typedef VEC(struct tally) tally_copies;

/* The selected samples of a page's event, with shares of themselves. */
struct page_samples {
	struct selected *selected;
	struct slice slice;
	tally_copies kept; /* Those of the slice, where a page has narrowed it further. */
};

#define AUTO_PAGE_SAMPLES CLEANUP(page_samples_free)

/* page.c */
/* Whether it takes an analysis: more than a running top works out each second, and more than a key may wait for. */
bool page_is_analysed(enum page_kind kind);
struct page page_build(const struct page_request *request);
void page_free(struct page *page);
struct page_samples page_samples(const struct page_request *request, struct profile_wants wants);
/* For a page that chooses a thread or a time, and so shows them all. */
struct page_samples page_samples_to_choose(const struct page_request *request, enum page_kind chooser);
void page_samples_free(struct page_samples *samples);
/* The row holds until the next is added. */
struct page_row *page_add(struct page *page, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* As many rows as it takes; only the first is returned. */
struct page_row *page_add_wrapped(const struct page_request *request, struct page *page, enum style style,
                                  const char *format, ...) PRINTF_LIKE(4);
/* " 12.34% ####    ", then the text. */
struct page_row *page_add_share(struct page *page, double percent, const char *format, ...) PRINTF_LIKE(3);
/* What is left of a row after such a share. */
size_t page_room(const struct page_request *request, size_t used);
const char *page_short_name(struct page *page, const char *name, size_t room);
const char *page_bar(struct page *page, double share, unsigned width);
/* PAGE_NONE for a place without a symbol. */
struct subject page_code_subject(const struct place *place);
bool page_is_toggled(const struct page_request *request, uint64_t id);

/* type_pages.c */
void page_of_types(const struct page_request *request, struct page *page);
void page_of_layout(const struct page_request *request, struct page *page);
void page_of_field(const struct page_request *request, struct page *page);

/* code_pages.c */
void page_of_functions(const struct page_request *request, struct page *page);
void page_of_calls(const struct page_request *request, struct page *page);
void page_of_code(const struct page_request *request, struct page *page);
/* A row for each of the commonest ways that some tallies were called. */
void page_add_callers(const struct page_request *request, struct page *page, const struct slice *slice,
                      struct sample_counts whole);

/* text_pages.c */
void page_of_heap(const struct page_request *request, struct page *page);
void page_of_advice(const struct page_request *request, struct page *page);
void page_of_sharing(const struct page_request *request, struct page *page);
void page_of_help(const struct page_request *request, struct page *page);

/* zoom_pages.c */
void page_of_timeline(const struct page_request *request, struct page *page);
void page_of_threads(const struct page_request *request, struct page *page);
/* The caller frees the strip. */
struct phases phases_find(const struct page_request *request);
/* A space for a type that has none. */
char phase_letter(const struct phases *phases, uint64_t type);
