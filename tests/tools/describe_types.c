/* describe_types BINARY QUESTION...: prints what debuginfo/variables.h and types/type.h answer, one fact a line.
 * A question is "function:SYMBOL", "records:SYMBOL", "record:NAME", "global:USER:SYMBOL[+OFFSET]",
 * "thread:USER:OFFSET", "extern:USER:SYMBOL", "callee:USER:SYMBOL" or "everything". */
#include "base/vec.h"
#include "debuginfo/variables.h"
#include "image/image_set.h"

#include <inttypes.h>
#include <stdio.h>

static void print_member(const struct member *member)
{
	const char *name = member->is_base ? "(base)" : member->name ? member->name : "(anonymous)";
	printf("  %" PRIu64, member->offset);
	if (member->bit_size)
		printf(":%u:%u", member->bit_offset, member->bit_size);
	printf(" %s: %s%s", name, type_name(member->type), member->is_variant ? " variant" : "");
	const struct type *type = type_resolve(member->type);
	if (type->kind == TYPE_POINTER && type_is_record(type_resolve(type->target)))
		printf(" -> %" PRIu64, type_resolve(type->target)->size);
	putchar('\n');
}

static void print_record(const struct type *record)
{
	struct type_origin origin = type_declared_at(record);
	printf("%s size=%" PRIu64 " align=%" PRIu64 " packing=%" PRIu64 " identity=%016" PRIx64 " at=%s:%u\n",
	       type_name(record), record->size, type_alignment(record), type_packing(record), type_identity(record),
	       origin.file ? basename(origin.file) : "", origin.line);
	struct member_list members = type_members(record);
	VEC_EACH (member, &members)
		print_member(member);
	struct type_list arguments = type_arguments(record);
	VEC_EACH (argument, &arguments)
		printf("  argument: %s\n", type_name(*argument));
}

static void print_prototype(const struct prototype *prototype)
{
	if (!prototype) {
		puts("no prototype");
		return;
	}
	printf("prototype %s: %s\n", prototype->name, type_name(prototype->return_type));
	for (size_t i = 0; i < prototype->parameter_count; i++)
		printf("  parameter %s: %s in %d\n", prototype->parameters[i].name ? prototype->parameters[i].name : "",
		       type_name(prototype->parameters[i].type),
		       prototype->parameters[i].reg == NO_PARAMETER_REGISTER ? -1 : prototype->parameters[i].reg);
}

static void print_location(const struct location *location, uint64_t entry)
{
	static const char *const bases[] = {"register", "cfa", "entry", "absolute"};
	printf("    %+" PRId64 "..%+" PRId64 " %s %s%u%+" PRId64, (int64_t)(location->range.start.value - entry),
	       (int64_t)(location->range.end.value - entry), location->is_value ? "is" : "at", bases[location->base],
	       location->reg, location->base == LOCATION_ABSOLUTE ? 0 : location->offset);
	if (location->loads)
		printf(" loads%+" PRId64, location->addend);
	if (location->piece_size)
		printf(" piece %u:%u", location->piece_offset, location->piece_size);
	putchar('\n');
}

static void print_function(struct debuginfo *debuginfo, link_addr entry)
{
	print_prototype(debuginfo_prototype_at(debuginfo, entry));
	struct function_variables *function = debuginfo_read_variables(debuginfo, entry);
	if (!function)
		return;
	VEC_EACH (scope, &function->scopes)
		if (scope->name)
			printf("scope %s%s%s\n", scope->name, scope->owner ? " of " : "",
			       scope->owner ? type_name(scope->owner) : "");
	for (size_t i = 0; i < function->variables.count; i++) {
		printf("  variable %s: %s\n", function->variables.items[i].name,
		       type_name(function->variables.items[i].type));
		VEC_EACH (location, &function->locations)
			if (location->variable == i)
				print_location(location, entry.value);
	}
	function_variables_free(function);
}

static void print_global(const struct global *global, uint64_t address)
{
	if (global)
		printf("global %s+%" PRIu64 ": %s%s\n", global->name, address - global->address,
		       type_name(global->type), global->storage == STORAGE_PER_CPU ? " per CPU" : "");
	else
		puts("no global");
}

static void read_everything(struct image *image, struct debuginfo *debuginfo)
{
	struct symbol_list symbols = image_function_symbols(image);
	size_t functions = 0, locations = 0, members = 0;
	VEC_EACH (symbol, &symbols) {
		debuginfo_prototype_at(debuginfo, symbol->range.start);
		struct function_variables *function = debuginfo_read_variables(debuginfo, symbol->range.start);
		if (!function)
			continue;
		functions++;
		locations += function->locations.count;
		VEC_EACH (variable, &function->variables) {
			const struct type *type = type_resolve(variable->type);
			type = type->kind == TYPE_POINTER ? type_resolve(type->target) : type;
			members += type_identity(type) && *type_name(type) && type_alignment(type)
			                   ? type_members(type).count
			                   : 0;
		}
		function_variables_free(function);
	}
	printf("%zu functions, %zu locations, %zu members\n", functions, locations, members);
}

static link_addr address_of(struct image *image, const char *name)
{
	const struct symbol *symbol = name ? image_symbol_named(image, name) : NULL;
	return symbol ? symbol->range.start : (link_addr){0};
}

static void answer_near(struct image *image, struct debuginfo *debuginfo, const char *kind, char *rest)
{
	link_addr user = address_of(image, strsep(&rest, ":"));
	if (!strcmp(kind, "function")) {
		print_function(debuginfo, user);
	} else if (!strcmp(kind, "records")) {
		struct type_list records = debuginfo_records_near(debuginfo, user);
		VEC_EACH (record, &records)
			print_record(*record);
	} else if (rest && !strcmp(kind, "global")) {
		uint64_t address = address_of(image, strsep(&rest, "+")).value;
		address += rest ? strtoull(rest, NULL, 0) : 0;
		print_global(debuginfo_global_at(debuginfo, user, STORAGE_STATIC, address), address);
	} else if (rest && !strcmp(kind, "thread")) {
		uint64_t offset = strtoull(rest, NULL, 0);
		print_global(debuginfo_global_at(debuginfo, user, STORAGE_THREAD, offset), offset);
	} else if (rest && !strcmp(kind, "extern")) {
		const struct type *type = debuginfo_global_named(debuginfo, user, rest);
		puts(type ? type_name(type) : "no global");
	} else if (rest && !strcmp(kind, "callee")) {
		print_prototype(debuginfo_prototype_named(debuginfo, user, rest));
	}
}

static void answer(struct image *image, struct debuginfo *debuginfo, char *question)
{
	const char *kind = strsep(&question, ":");
	if (!question) {
		read_everything(image, debuginfo);
	} else if (!strcmp(kind, "record")) {
		const struct type *record = debuginfo_record_named(debuginfo, question);
		record ? print_record(record) : (void)puts("no record");
	} else {
		answer_near(image, debuginfo, kind, question);
	}
}

static void print_notice(__attribute__((unused)) void *context, const struct notice *notice)
{
	fprintf(stderr, "%s\n", notice->text);
}

int main(int count, char **words)
{
	struct notices *notices = notices_new();
	struct image_set *set = image_set_new(&(struct image_search){0}, notices);
	struct image *image = NULL;
	notices_add_error(notices, NOTICE_WARNING,
	                  count > 1 ? image_set_open(set, words[1], &image) : error_new("name a binary"));
	struct debuginfo *debuginfo = image ? image_debuginfo(image) : NULL;
	for (int i = 2; debuginfo && i < count; i++)
		answer(image, debuginfo, words[i]);
	notices_drain(notices, print_notice, NULL);
	image_set_free(set);
	notices_free(notices);
	return debuginfo ? 0 : 1;
}
