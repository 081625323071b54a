/* Names are part of the saved format: add columns freely, but never rename one or change its meaning. A table's first
 * columns decide its order. */
#include "profile/tables.h"

#include "base/notices.h"
#include "types/language.h"

#define PLACE(member) offsetof(ROW, member), sizeof(((ROW *)0)->member)
#define NUMBER(name, member, ...)                                                                                      \
	{                                                                                                              \
		name, PLACE(member), COLUMN_NUMBER, __VA_ARGS__                                                        \
	}
#define FLAG(name, member) NUMBER(name, member, .limit = 2)
#define SUM(name, member) NUMBER(name, member, COLUMN_SUMMED)
#define WORD(name, member, count, function)                                                                            \
	{                                                                                                              \
		name, PLACE(member), COLUMN_WORD, .limit = (count), .word = (function)                                 \
	}
#define TEXT(name, member, ...)                                                                                        \
	{                                                                                                              \
		name, PLACE(member), COLUMN_TEXT, __VA_ARGS__                                                          \
	}
#define ID(name, member, table, ...)                                                                                   \
	{                                                                                                              \
		name, PLACE(member), COLUMN_ID, .target = (table), __VA_ARGS__                                         \
	}
#define MAYBE_ID(name, member, table) ID(name, member, table, .flags = COLUMN_OPTIONAL)
#define LIST(name, member, table)                                                                                      \
	{                                                                                                              \
		name, PLACE(member), COLUMN_LIST, .target = (table)                                                    \
	}
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name cannot stand in them. */
#define LINE(name, member) TEXT(name "_file", member.file, COLUMN_OPTIONAL), NUMBER(name, member.line)

static const char *kind_word(unsigned value)
{
	return attribution_kind_key(value);
}

static const char *reason_word(unsigned value)
{
	return value ? unknown_reason_key(value) : "";
}

static const char *evidence_word(unsigned value)
{
	return value ? evidence_key(value) : "";
}

static const char *end_word(unsigned value)
{
	return stack_end_key(value);
}

static const char *language_word(unsigned value)
{
	return language_facts(value)->name;
}

static const char *const type_kinds[] = {
	[TYPE_VOID] = "void",       [TYPE_INTEGER] = "integer",     [TYPE_FLOAT] = "float",
	[TYPE_ENUM] = "enum",       [TYPE_POINTER] = "pointer",     [TYPE_ARRAY] = "array",
	[TYPE_STRUCT] = "struct",   [TYPE_UNION] = "union",         [TYPE_FUNCTION] = "function",
	[TYPE_TYPEDEF] = "typedef", [TYPE_QUALIFIED] = "qualified",
};

static const char *type_kind_word(unsigned value)
{
	return type_kinds[value];
}

static const struct column words[] = {{"text", 0, sizeof(const char *), COLUMN_TEXT}};

#define ROW struct recorded_event
static const struct column recorded_events[] = {
	TEXT("name", name),
	NUMBER("rate", rate),
	NUMBER("sample_type", sample_type),
	NUMBER("precise_ip", precise_ip),
	FLAG("is_frequency", is_frequency),
	FLAG("is_software", is_software),
};
#undef ROW

#define ROW struct profile_input
static const struct column inputs[] = {
	NUMBER("order", order, COLUMN_UNSAVED),
	TEXT("path", path),
	TEXT("host", host_name, COLUMN_OPTIONAL),
	NUMBER("first_time", first_time),
	NUMBER("last_time", last_time),
	NUMBER("written_at", written_at),
	NUMBER("to_wall_clock", to_wall_clock),
	TEXT("labels", labels, COLUMN_OPTIONAL),
	TEXT("kernel_release", kernel_release, COLUMN_OPTIONAL),
	TEXT("recorder_version", recorder_version, COLUMN_OPTIONAL),
	TEXT("arch", arch_name, COLUMN_OPTIONAL),
	TEXT("cpu", cpu_description, COLUMN_OPTIONAL),
	LIST("command_line", command_line, TABLE_WORDS),
	LIST("events", events, TABLE_RECORDED_EVENTS),
	NUMBER("cpu_count", cpu_count),
	NUMBER("cache_line_size", cache_line_size),
	NUMBER("lost", lost),
	NUMBER("cut_stack_size", cut_stack_size),
	NUMBER("log_thinning", log_thinning, .limit = 64),
	FLAG("has_stacks", has_stacks),
	FLAG("is_arch_supported", is_arch_supported),
	FLAG("keeps_skid", keeps_skid),
	FLAG("is_compact", is_compact),
	FLAG("has_heap", has_heap),
	NUMBER("l1_size", cache_sizes[0]),
	NUMBER("l2_size", cache_sizes[1]),
	NUMBER("l3_size", cache_sizes[2]),
	NUMBER("l4_size", cache_sizes[3]),
};
#undef ROW

#define ROW struct remark
static const struct column remarks[] = {NUMBER("level", level, .limit = NOTICE_PARTIAL + 1), TEXT("text", text)};
#undef ROW

#define ROW struct profile_event
static const struct column events[] = {
	TEXT("name", name),
	NUMBER("occurrence", occurrence),
	NUMBER("order", order, COLUMN_UNSAVED),
	NUMBER("position", position),
	FLAG("period_is_nanoseconds", period_is_nanoseconds),
	FLAG("is_helper", is_helper),
	SUM("lost", lost),
	NUMBER("unlisted_samples", unlisted.samples, COLUMN_SUMMED | COLUMN_UNSAVED),
	NUMBER("unlisted_period", unlisted.period, COLUMN_SUMMED | COLUMN_UNSAVED),
};
#undef ROW

#define ROW struct profile_thread
static const struct column threads[] = {
	MAYBE_ID("input", input, TABLE_INPUTS),
	NUMBER("pid", pid),
	NUMBER("tid", tid),
	TEXT("comm", comm),
	TEXT("host", host, COLUMN_OPTIONAL),
	TEXT("labels", labels, COLUMN_OPTIONAL),
};
#undef ROW

#define ROW struct binary
static const struct column binaries[] = {
	TEXT("key", key),
	NUMBER("rank", rank),
	TEXT("path", path),
	TEXT("name", name),
	TEXT("build_id", build_id, COLUMN_OPTIONAL),
	TEXT("problem", problem, COLUMN_OPTIONAL),
	TEXT("cure", cure, COLUMN_OPTIONAL),
	FLAG("is_file", is_file),
	FLAG("has_lines", has_lines),
};
#undef ROW

#define ROW struct binary_path
static const struct column binary_paths[] = {ID("binary", binary, TABLE_BINARIES), TEXT("path", path)};
#undef ROW

#define ROW struct segment
static const struct column segments[] = {
	ID("binary", binary, TABLE_BINARIES),
	NUMBER("start", start),
	NUMBER("size", size),
	NUMBER("offset", offset),
};
#undef ROW

#define ROW struct function
static const struct column functions[] = {
	ID("binary", binary, TABLE_BINARIES),
	NUMBER("start", start, COLUMN_RISING),
	TEXT("name", name),
	TEXT("label", label),
	MAYBE_ID("whole", whole, TABLE_FUNCTIONS),
};
#undef ROW

#define ROW struct inlined_call
static const struct column inlined_calls[] = {TEXT("name", name), LINE("line", at), NUMBER("first_line", first_line)};
#undef ROW

#define ROW struct code_location
static const struct column locations[] = {
	MAYBE_ID("binary", binary, TABLE_BINARIES),
	NUMBER("address", address, COLUMN_RISING),
	FLAG("is_linked", is_linked),
	FLAG("is_kernel", is_kernel),
	MAYBE_ID("function", function, TABLE_FUNCTIONS),
	LINE("line", line),
	LIST("inlined", inlined, TABLE_INLINED_CALLS),
	NUMBER("first_line", first_line),
};
#undef ROW

#define ROW struct type_row
static const struct column type_rows[] = {
	MAYBE_ID("target", target, TABLE_TYPE_ROWS),
	NUMBER("offset", member.offset),
	NUMBER("role", role, .limit = TYPE_ROW_ROLE_COUNT),
	TEXT("name", name, COLUMN_OPTIONAL),
	NUMBER("alignment", alignment),
	WORD("kind", type.kind, COUNT_OF(type_kinds), type_kind_word),
	WORD("language", type.language, LANGUAGE_COUNT, language_word),
	NUMBER("size", type.size),
	NUMBER("count", type.count),
	FLAG("is_declaration", type.is_declaration),
	TEXT("qualified_name", qualified_name, COLUMN_OPTIONAL),
	FLAG("is_named_by_typedef", is_named_by_typedef),
	FLAG("is_class", is_class),
	FLAG("is_vector", is_vector),
	FLAG("is_complex", is_complex),
	FLAG("is_variadic", is_variadic),
	FLAG("is_unprototyped", is_unprototyped),
	FLAG("has_virtual_base", traits.has_virtual_base),
	FLAG("has_other_declarations", traits.has_other_declarations),
	LINE("line", origin),
	NUMBER("identity", identity),
	LIST("parts", parts, TABLE_TYPE_ROWS),
	NUMBER("bit_offset", member.bit_offset, .limit = 8),
	NUMBER("bit_size", member.bit_size),
	FLAG("is_base", member.is_base),
	FLAG("is_vtable_pointer", member.is_vtable_pointer),
	FLAG("is_variant", member.is_variant),
	NUMBER("value", value),
};
#undef ROW

#define ROW struct typedef_row
static const struct column typedefs[] = {TEXT("name", name), TEXT("record", record)};
#undef ROW

#define ROW struct step_row
static const struct column steps[] = {
	ID("type", type, TABLE_TYPE_ROWS),
	NUMBER("offset", offset),
	NUMBER("member", member),
};
#undef ROW

#define ROW struct answer_row
static const struct column answers[] = {
	MAYBE_ID("type", type, TABLE_TYPE_ROWS),
	NUMBER("offset", attribution.offset),
	WORD("kind", attribution.kind, ATTRIBUTION_KIND_COUNT, kind_word),
	WORD("reason", attribution.reason, REASON_COUNT, reason_word),
	WORD("evidence", attribution.evidence, EVIDENCE_COUNT, evidence_word),
	TEXT("name", attribution.name),
	TEXT("field", attribution.field, COLUMN_OPTIONAL),
	TEXT("scope", attribution.scope, COLUMN_OPTIONAL),
	LIST("steps", steps, TABLE_STEPS),
	NUMBER("width", attribution.width),
	FLAG("reads", attribution.reads),
	FLAG("writes", attribution.writes),
	FLAG("is_atomic", attribution.is_atomic),
	FLAG("is_indexed", attribution.is_indexed),
};
#undef ROW

#define ROW struct kept_answer
static const struct column kept_answers[] = {
	NUMBER("address", address, COLUMN_RISING),
	NUMBER("function", function, COLUMN_RISING),
	NUMBER("sampled_images", sampled_images),
	ID("answer", answer, TABLE_ANSWERS),
	TEXT("variable", variable, COLUMN_OPTIONAL),
	TEXT("owner", owner, COLUMN_OPTIONAL),
	NUMBER("pointer", pointer),
	NUMBER("object", object),
	NUMBER("exact_constant", exact.constant),
	NUMBER("exact_scale", exact.scale),
	NUMBER("exact_kind", exact.kind),
	NUMBER("exact_register", exact.reg),
	FLAG("exact_narrow_index", exact.narrow_index),
	FLAG("exact_wraps", exact.wraps),
	FLAG("exact_is_global", exact.is_global),
	NUMBER("exact_global", exact.global),
	FLAG("is_spilled", is_spilled),
	FLAG("has_own_place", has_own_place),
	FLAG("has_layout", has_layout),
	FLAG("has_owner", has_owner),
	FLAG("has_callers", has_callers),
};
#undef ROW

#define ROW struct site
static const struct column sites[] = {
	ID("sampled", sampled, TABLE_LOCATIONS, .flags = COLUMN_RISING),
	ID("charged", charged, TABLE_LOCATIONS, .flags = COLUMN_RISING),
	ID("answer", answer, TABLE_ANSWERS),
	ID("folded", folded, TABLE_ANSWERS),
	FLAG("is_precise", is_precise),
	FLAG("has_access", access.exists),
	FLAG("is_explicit", access.is_explicit),
	FLAG("reads", access.reads),
	FLAG("writes", access.writes),
	FLAG("is_atomic", access.is_atomic),
	NUMBER("width", access.width),
	LINE("own_line", own_line),
	TEXT("owner", owner, COLUMN_OPTIONAL),
	TEXT("own_frame_name", own_frame.name, COLUMN_OPTIONAL),
	LINE("own_frame", own_frame.at),
	TEXT("instruction", instruction, COLUMN_UNSAVED),
	TEXT("explanation", explanation, COLUMN_UNSAVED),
};
#undef ROW

#define ROW struct caller_stack
static const struct column stacks[] = {
	LIST("locations", locations, TABLE_LOCATIONS),
	WORD("end", end, STACK_END_COUNT, end_word),
};
#undef ROW

#define ROW struct allocation
static const struct column allocations[] = {
	WORD("kind", kind, ALLOCATION_KIND_COUNT, allocation_kind_key),
	TEXT("function", function, COLUMN_OPTIONAL),
	LINE("line", line),
	TEXT("type_name", type_name, COLUMN_OPTIONAL),
	MAYBE_ID("type", type, TABLE_TYPE_ROWS),
	NUMBER("type_offset", type_offset),
	WORD("shape", shape, OBJECT_SHAPE_COUNT, object_shape_key),
	WORD("type_evidence", basis, TYPE_BASIS_COUNT, type_basis_key),
	TEXT("owner", owner, COLUMN_OPTIONAL),
	TEXT("callers", callers, COLUMN_OPTIONAL),
	FLAG("is_inferred", is_inferred),
	NUMBER("smallest", smallest),
	NUMBER("largest", largest),
	SUM("allocations", allocations),
	SUM("bytes", bytes),
	SUM("resizes", resizes),
	SUM("never_freed", never_freed),
	SUM("peak_objects", peak_objects),
	SUM("peak_bytes", peak_bytes),
	SUM("peak_spare_bytes", peak_spare_bytes),
	SUM("allocating_samples", allocating.samples),
	SUM("allocating_period", allocating.period),
	SUM("freeing_samples", freeing.samples),
	SUM("freeing_period", freeing.period),
	SUM("agreeing_samples", agreeing_samples),
	SUM("disagreeing_samples", disagreeing_samples),
};
#undef ROW

#define ROW struct lifetime_count
static const struct column lifetimes[] = {
	ID("allocation", allocation, TABLE_ALLOCATIONS, .flags = COLUMN_RISING),
	NUMBER("bits", bits, .limit = HEAP_LIFETIME_CLASSES),
	SUM("objects", objects),
};
#undef ROW

#define ROW struct tally
static const struct column tallies[] = {
	ID("event", event, TABLE_EVENTS),
	ID("site", site, TABLE_SITES, .flags = COLUMN_RISING),
	ID("thread", thread, TABLE_THREADS),
	MAYBE_ID("stack", stack, TABLE_STACKS),
	NUMBER("cpu", cpu),
	NUMBER("data_source", data_source),
	MAYBE_ID("allocation", allocation, TABLE_ALLOCATIONS),
	SUM("samples", counts.samples),
	SUM("period", counts.period),
	SUM("weight", counts.weight),
};
#undef ROW

#define ROW struct accessed_global
static const struct column globals[] = {TEXT("name", name), MAYBE_ID("type", type, TABLE_TYPE_ROWS)};
#undef ROW

#define ROW struct logged_sample
static const struct column logged_samples[] = {
	NUMBER("time", time, COLUMN_RISING),
	ID("input", input, TABLE_INPUTS),
	ID("tally", tally, TABLE_TALLIES),
	NUMBER("period", period),
	NUMBER("weight", weight),
	NUMBER("lot", lot),
	FLAG("has_address", has_address),
	NUMBER("space", space),
	NUMBER("address", address),
	NUMBER("object", object),
	NUMBER("physical_address", physical_address),
	MAYBE_ID("global", global, TABLE_GLOBALS),
	NUMBER("global_offset", global_offset),
	NUMBER("goroutine", goroutine),
};
#undef ROW

#define ROW struct outlined_block
static const struct column blocks[] = {
	ID("function", function, TABLE_FUNCTIONS),
	NUMBER("start", start, COLUMN_RISING),
	NUMBER("end", end, COLUMN_RISING),
	NUMBER("index", index),
	NUMBER("loop", loop),
	NUMBER("tree_order", tree_order),
	NUMBER("tree_size", tree_size),
	NUMBER("loop_order", loop_order),
	NUMBER("loop_size", loop_size),
};
#undef ROW

#define ROW struct outlined_access
static const struct column accesses[] = {
	ID("function", function, TABLE_FUNCTIONS),
	NUMBER("address", address, COLUMN_RISING),
	ID("block", block, TABLE_BLOCKS, .flags = COLUMN_RISING),
	MAYBE_ID("callee", callee, TABLE_FUNCTIONS),
	NUMBER("callee_address", callee_address),
	NUMBER("argument", argument),
	MAYBE_ID("answer", answer, TABLE_ANSWERS),
	NUMBER("object", object),
	NUMBER("pointer", pointer),
	NUMBER("least_step", least_step),
	NUMBER("greatest_step", greatest_step),
	FLAG("is_foreseeable", is_foreseeable),
	LINE("call_line", call_line),
};
#undef ROW

#define SHAPE(vector, columns, ...)                                                                                    \
	{                                                                                                              \
#vector, offsetof(struct profile, vector), VEC_ITEM_SIZE(&((struct profile *)0)->vector), columns,     \
			COUNT_OF(columns), __VA_ARGS__                                                                 \
	}

const struct table_shape table_shapes[PROFILE_TABLE_COUNT] = {
	[TABLE_WORDS] = SHAPE(words, words),
	[TABLE_RECORDED_EVENTS] = SHAPE(recorded_events, recorded_events),
	[TABLE_INPUTS] = SHAPE(inputs, inputs, .life = LIVES_ALWAYS, .keeps_repeats = true),
	[TABLE_REMARKS] = SHAPE(remarks, remarks, .life = LIVES_ALWAYS),
	[TABLE_EVENTS] = SHAPE(events, events, .key_count = 2, .life = LIVES_ALWAYS, .is_ordered_by_rest = true),
	[TABLE_THREADS] = SHAPE(threads, threads),
	[TABLE_BINARIES] = SHAPE(binaries, binaries, .key_count = 1, .is_ordered_by_rest = true),
	[TABLE_BINARY_PATHS] = SHAPE(binary_paths, binary_paths, .life = LIVES_WITH_FIRST_ID),
	[TABLE_SEGMENTS] = SHAPE(segments, segments, .life = LIVES_WITH_FIRST_ID),
	[TABLE_FUNCTIONS] = SHAPE(functions, functions),
	[TABLE_INLINED_CALLS] = SHAPE(inlined_calls, inlined_calls),
	[TABLE_LOCATIONS] = SHAPE(locations, locations),
	[TABLE_TYPE_ROWS] = SHAPE(type_rows, type_rows),
	[TABLE_TYPEDEFS] = SHAPE(typedefs, typedefs, .life = LIVES_ALWAYS),
	[TABLE_STEPS] = SHAPE(steps, steps),
	[TABLE_ANSWERS] = SHAPE(answers, answers),
	[TABLE_KEPT_ANSWERS] = SHAPE(kept_answers, kept_answers, .life = LIVES_ALWAYS),
	[TABLE_SITES] = SHAPE(sites, sites),
	[TABLE_STACKS] = SHAPE(stacks, stacks),
	[TABLE_ALLOCATIONS] = SHAPE(allocations, allocations, .life = LIVES_ALWAYS),
	[TABLE_LIFETIMES] = SHAPE(lifetimes, lifetimes, .life = LIVES_ALWAYS),
	[TABLE_TALLIES] = SHAPE(tallies, tallies, .life = LIVES_ALWAYS),
	[TABLE_GLOBALS] = SHAPE(globals, globals),
	[TABLE_LOG] = SHAPE(log, logged_samples, .life = LIVES_ALWAYS, .keeps_repeats = true),
	[TABLE_BLOCKS] = SHAPE(blocks, blocks, .life = LIVES_ALWAYS),
	[TABLE_ACCESSES] = SHAPE(accesses, accesses, .life = LIVES_ALWAYS),
};
