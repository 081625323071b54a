/* C and C++ source: its macros, and the members that each statement names. */
#include "fuzz.h"
#include "source/mentions.h"
#include "types/source.h"

enum { LINE_LIMIT = 16 };

static void load_parts(struct type_node *node, struct type_parts *parts)
{
	static struct type_node pointer, array;
	static struct member members[2];
	pointer.type = (struct type){.kind = TYPE_POINTER, .size = 8, .target = &node->type};
	array.type = (struct type){.kind = TYPE_ARRAY, .size = 16, .target = &pointer.type, .count = 2};
	members[0] = (struct member){"next", &pointer.type};
	members[1] = (struct member){"items", &array.type, 8};
	parts->members = (struct member_list){members, COUNT_OF(members)};
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct type_source source = {&lock, .load_parts = load_parts};
static struct type_node record = {{.kind = TYPE_STRUCT, .size = 24}, .source = &source};

static const struct type *pointer_named(__attribute__((unused)) void *context, const char *name)
{
	return name[0] == 'p' ? type_members(&record.type).items->type : NULL;
}

static const struct type *type_named(__attribute__((unused)) void *context, const char *name, bool is_tag)
{
	return is_tag || name[0] == 'T' ? &record.type : NULL;
}

static const struct type *owner_of(__attribute__((unused)) void *context, const char *member)
{
	return member[0] == 'n' ? &record.type : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = as_file((struct span){data, size});
	struct sources *sources = sources_new();
	struct names names = {NULL, pointer_named, type_named, pointer_named, owner_of, &record.type};
	for (uint32_t line = 1; line <= LINE_LIMIT; line++) {
		CLEANUP(statement_free) struct statement statement;
		AUTO_VEC mention_vec mentions = {0};
		if (sources_statement_at(sources, &(struct compilation){.built_at = UINT64_MAX}, path, line, line % 2,
		                         line % 3, &statement))
			mentions_in(&statement, &names, &mentions);
		VEC_EACH (mention, &mentions)
			EXPECT(!mention->record || mention->record == &record.type);
	}
	sources_free(sources);
	return 0;
}
