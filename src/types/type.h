/* Types as the program declared them, whether DWARF or BTF described them.
 *
 * Each unit has its own copy of a record (struct, class or union) that many define, since what its pointers lead to
 * differs between them. Compare with type_same(), by which those copies are one type, and two different records with
 * one name are two. Members load on first use. Types live as long as their binary's debug information, every function
 * here is thread-safe, and no answer depends on the order of the questions. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum type_kind {
	TYPE_VOID, /* Also whatever could not be read. */
	TYPE_INTEGER,
	TYPE_FLOAT,
	TYPE_ENUM,
	TYPE_POINTER, /* References too. */
	TYPE_ARRAY,   /* One dimension. SIMD vectors too. */
	TYPE_STRUCT,  /* Classes and Rust enums too. */
	TYPE_UNION,
	TYPE_FUNCTION,
	TYPE_TYPEDEF,
	TYPE_QUALIFIED, /* const, volatile, restrict, _Atomic */
};

enum type_language { LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_RUST, LANGUAGE_GO, LANGUAGE_COUNT };

/* How deep anything follows members, elements and typedefs. It also ends cycles in malformed input. */
enum { TYPE_DEPTH_LIMIT = 64 };

struct type {
	enum type_kind kind;
	enum type_language language;
	uint64_t size;             /* In bytes; 0 for void, functions, declarations and open arrays. */
	const struct type *target; /* Pointee, element, return type or underlying type; never NULL for those kinds. */
	uint64_t count;            /* An array's elements; 0 where it is flexible. */
	bool is_declaration;       /* A record without a definition here; see type_resolve(). */
};

struct member {
	const char *name;        /* NULL for an anonymous member and for a base class. */
	const struct type *type; /* Never NULL. */
	uint64_t offset;         /* Of its first byte; for a bit-field, of the byte that holds its lowest bit. */
	uint8_t bit_offset;      /* 0 to 7, from the low end of that byte. */
	uint16_t bit_size;       /* 0 unless it is a bit-field. */
	bool is_base;            /* For virtual ones, see type_virtual_bases(). */
	bool is_vtable_pointer;
	bool is_variant;    /* One of a Rust enum's variants, which overlap as a union's members do. */
	uint32_t alignment; /* What its declaration asks for, or 0. */
};

struct member_list {
	const struct member *items;
	size_t count;
};

struct type_list {
	const struct type *const *items;
	size_t count;
};

struct enumerator {
	const char *name;
	int64_t value;
};

struct enumerator_list {
	const struct enumerator *items;
	size_t count;
};

struct type_origin {
	const char *file; /* The full path; NULL where it is not known. */
	uint32_t line;
};

/* What a record's declaration says beyond its members. */
struct record_traits {
	uint32_t alignment; /* What it asks for, or 0. */
	bool has_virtual_base;
	bool has_other_declarations; /* Functions, static members or nested typedefs. */
};

const struct type *type_void(void);

/* The slow part of type_resolve(). */
const struct type *type_follow(const struct type *type);

/* Strips typedefs and qualifiers, and turns a declaration into its definition, where the binary or else its
 * libraries have just one. Never NULL. It may search every unit, so call it on a pointer's target only when the pointer
 * is followed. */
static inline const struct type *type_resolve(const struct type *type)
{
	bool is_indirect = type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED || type->is_declaration;
	return is_indirect ? type_follow(type) : type;
}

/* As reports print it: "struct node", "class ns::Tree<int>", "char *", "char[56]". A record without a tag takes its
 * typedef's name. Untrusted text. */
const char *type_name(const struct type *type);
/* Without the keyword: "node", "ns::Tree<int>". */
const char *type_bare_name(const struct type *type);
/* The name in a record's or enum's own declaration, without its scope; NULL where it has none. */
const char *type_tag(const struct type *type);
bool type_is_reference(const struct type *type);
/* The type that a C declaration of `type` starts with: what its pointers, arrays and functions end in. */
const struct type *type_specifier(const struct type *type);
/* A C declaration of `name`: "int (*name)[4]". `specifier`, unless NULL, is written in place of type_specifier().
 * The caller frees it. */
char *type_declaration(const struct type *type, const char *name, const char *specifier);
/* Of a record, enum or typedef. */
struct type_origin type_declared_at(const struct type *type);

/* A resolved record's data members and bases, by rising offset. The raw storage in which a container
 * keeps a value has that value's type. */
struct member_list type_members(const struct type *record);
/* A resolved record's virtual bases that take room, direct or not, by their offsets in a complete object: they lie
 * elsewhere where the record is itself a base. None where the ABI's rules do not give the record's size. */
struct member_list type_virtual_bases(const struct type *record);
/* The direct virtual base whose distance lies at `vtable_offset` from where the record's vtable pointer points,
 * resolved; or NULL. */
const struct type *type_virtual_base_by_vtable(const struct type *record, int64_t vtable_offset);
/* A resolved record's template or generic type arguments, in order. */
struct type_list type_arguments(const struct type *record);
/* A resolved function type's parameters, `this` included. */
struct type_list type_parameters(const struct type *function);
/* A resolved enum's constants. */
struct enumerator_list type_enumerators(const struct type *enumeration);
struct record_traits type_traits(const struct type *record);

/* In bytes. Debug information states only what was asked for; the rest follows from the ABI and the offsets. */
uint64_t type_alignment(const struct type *type);
/* The highest alignment that a resolved record grants its members: 1 where it is packed, N under
 * `#pragma pack(N)`, and 0 where its layout shows no packing. */
uint64_t type_packing(const struct type *record);

/* Equal for resolved types of the same name and layout, in any binary and in any run. */
uint64_t type_identity(const struct type *type);

static inline bool type_is_record(const struct type *type)
{
	return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

/* For resolved types; either may be NULL. */
static inline bool type_same(const struct type *a, const struct type *b)
{
	return a == b || (a && b && a->kind == b->kind && a->size == b->size && type_identity(a) == type_identity(b));
}
