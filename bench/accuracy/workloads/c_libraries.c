/* Debian's uthash, utlist and stb: a glyph cache that lexes text, looks words up and packs rectangles. */
#include "trace.h"

#define STB_RECT_PACK_IMPLEMENTATION
#define STB_C_LEXER_IMPLEMENTATION
#include <stb/stb_c_lexer.h>
#include <stb/stb_rect_pack.h>
#include <uthash.h>
#include <utlist.h>

enum { WORD_LIMIT = 24, ATLAS_WIDTH = 64 };

struct word {
	char text[16];
	int uses, width;
	struct word *prev, *next;
	UT_hash_handle hh;
};

struct cache {
	struct word *by_text, *by_age;
	stb_lexer lexer;
	stbrp_context atlas;
	stbrp_node nodes[ATLAS_WIDTH];
	stbrp_rect rectangles[WORD_LIMIT];
};

static const char source[] =
	"static int parse(struct reader *reader, const char *name) { int depth = 0x10; /* nested */\n"
	"while (reader->next < reader->end && depth >= 1) { depth += step(reader, name, 2.5); }\n"
	"if (failed || limit != depth) return report(\"too deep\", line, column); else goto done;\n"
	"for (index = first; index <= last; index++) total = total * scale + weights[index]; }";

static void use_word(struct cache *cache, const char *text)
{
	struct word *word;
	HASH_FIND_STR(cache->by_text, text, word);
	if (word) {
		DL_DELETE(cache->by_age, word);
	} else {
		word = calloc(1, sizeof(*word));
		TRACK_OWNED(struct word, word, 1, "cache.by_text cache.by_age");
		strncpy(word->text, text, sizeof(word->text) - 1);
		word->width = (int)strlen(text);
		HASH_ADD_STR(cache->by_text, text, word);
		TRACK_OWNED(UT_hash_table, word->hh.tbl, 1, "cache.by_text word.hh");
		TRACK_OWNED(UT_hash_bucket, word->hh.tbl->buckets, word->hh.tbl->num_buckets, "cache.by_text word.hh");
	}
	word->uses++;
	DL_APPEND(cache->by_age, word);
	if (HASH_COUNT(cache->by_text) > WORD_LIMIT) {
		struct word *oldest = cache->by_age;
		HASH_DEL(cache->by_text, oldest);
		DL_DELETE(cache->by_age, oldest);
		free(oldest);
	}
}

static int by_uses(const struct word *a, const struct word *b)
{
	return b->uses - a->uses;
}

static void lay_out(struct cache *cache)
{
	char store[64];
	stb_c_lexer_init(&cache->lexer, source, source + sizeof(source) - 1, store, sizeof(store));
	while (stb_c_lexer_get_token(&cache->lexer))
		if (cache->lexer.token == CLEX_id)
			use_word(cache, cache->lexer.string);
	HASH_SORT(cache->by_text, by_uses);
	int count = 0;
	for (const struct word *word = cache->by_text; word; word = word->hh.next, count++)
		cache->rectangles[count] = (stbrp_rect){.id = count, .w = 2 * word->width, .h = 3 + word->uses % 5};
	stbrp_init_target(&cache->atlas, ATLAS_WIDTH, 256, cache->nodes, ATLAS_WIDTH);
	stbrp_pack_rects(&cache->atlas, cache->rectangles, count);
}

int main(void)
{
	static struct cache *volatile cache;
	cache = calloc(1, sizeof(*cache));
	TRACK(struct cache, cache, 1);
	TRACK_DATA(source, sizeof(source), "");
	while (trace_round())
		lay_out(cache);
	return 0;
}
