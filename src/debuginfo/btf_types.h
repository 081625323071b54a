/* Inside debuginfo/: the reader of BTF. Hold debuginfo->lock for every call. */
#pragma once
#include "debuginfo/type_reader.h"

#include <bpf/btf.h>

/* What one name stands for in one of BTF's name spaces. */
struct btf_name_entry {
	uint64_t hash;
	uint32_t id;
	bool is_ambiguous;
};

enum btf_name_space { BTF_RECORD_NAMES, BTF_FUNCTION_NAMES, BTF_VARIABLE_NAMES };

/* What has been made of one id. */
struct btf_slot {
	union {
		const struct type *type;
		const struct prototype *prototype;
	};
	uint32_t naming_typedef; /* For a record or enum without a tag. */
	bool is_started, is_per_cpu;
};

struct btf_global {
	uint64_t address;
	const struct global *global;
};

struct btf_per_cpu {
	uint64_t offset;
	uint32_t id;
};

struct btf_types {
	struct debuginfo_types common;
	struct btf *btf, *base; /* `btf` is NULL where the data is malformed. */
	uint32_t count;
	struct btf_slot *slots;
	struct table names, globals;
	struct type_list records;
	VEC(struct btf_per_cpu) per_cpu; /* Without its base's, by offset. */
};

/* btf_types.c */
/* Parses and indexes the data. Damage gives a notice and a count of 0. */
void btf_types_load(struct btf_types *types);
NEVER_NULL const struct type *btf_type_of(struct btf_types *types, uint32_t id);
/* NULL where the name is empty. */
const char *btf_name_at(const struct btf_types *types, uint32_t offset);
/* The id that the name stands for; 0 where there is none, or several that differ. */
uint32_t btf_find(const struct btf_types *types, enum btf_name_space space, const char *name, size_t length);
