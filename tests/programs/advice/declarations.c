/* Structs whose first and last hot fields lie on different cache lines, in many kinds of declaration. The tests put
 * new declarations between the OLD and END marks. Those marked SOURCE cannot be written from debug information. */
/* clang-format off */
#include <stdbool.h>
#include <stdint.h>

#define VISIT(name, type, sum) long visit_##name(type *it) { return sum; }
#define NAME_SIZE 100
#define COMMON_HEAD int kind; void *owner
#define BITMAP(name, bits) unsigned long name[(bits) / 64]
#define LINK(tag) struct { struct tag *next, *previous; }
#define WITH_LIMIT 1

typedef float four_floats __attribute__((vector_size(16)));
struct header { long references; char label[56]; };

/* OLD aligned_members */
struct aligned_members {
	char first;
	long double wide;
	char text[NAME_SIZE];
	_Alignas(32) int placed;
	four_floats vector;
	_Complex double number;
	_Atomic short last;
};
/* END */
VISIT(aligned_members, struct aligned_members, it->first + it->placed + it->last)

/* OLD bit_fields */
struct bit_fields {
	long first;
	unsigned cold : 3, colder : 30;
	char text[NAME_SIZE];
	bool is_set : 1;
	unsigned level : 5;
	unsigned long long large : 40;
	short last;
};
/* END */
VISIT(bit_fields, struct bit_fields, it->first + it->level + it->last)

/* OLD unions */
struct unions {
	int first;
	char text[NAME_SIZE];
	union { long number; char bytes[12]; } named;
	union {
		struct { short low, high; };
		int both;
	};
	enum { RED, GREEN = -4 } colour;
	struct { int x, y; };
};
/* END */
VISIT(unions, struct unions, it->first + it->named.number + it->high + it->y + GREEN)

/* OLD declarators */
struct declarators {
	int (*first)(int first, const char *format, ...);
	double grid[3][5];
	void (*handlers[4])(struct declarators *last);
	int (*row)[7];
	const char *const *volatile names;
	char *(*(*factory)(void))(int);
	int cold, *pointer, other[2], last;
};
/* END */
VISIT(declarators, struct declarators, (long)it->first + (long)it->pointer + it->last)

/* OLD flexible */
struct flexible {
	long first;
	char text[NAME_SIZE];
	int last;
	short items[];
};
/* END */
VISIT(flexible, struct flexible, it->first + it->last)

/* OLD packed */
struct __attribute__((packed)) packed {
	char tag;
	long first;
	char text[NAME_SIZE];
	int last;
};
/* END */
VISIT(packed, struct packed, it->first + it->last)

#pragma pack(push, 2)
/* OLD packed_by_two */
struct packed_by_two {
	char tag;
	long first;
	char text[NAME_SIZE + 1];
	int last;
};
/* END */
#pragma pack(pop)
VISIT(packed_by_two, struct packed_by_two, it->first + it->last)

/* OLD aligned */
struct aligned {
	long first;
	char text[NAME_SIZE];
	int last;
} __attribute__((aligned(128)));
/* END */
VISIT(aligned, struct aligned, it->first + it->last)

/* OLD unnamed_t */
typedef struct
{
	long first; char text[NAME_SIZE]; int last; // All on one line.
} unnamed_t;
/* END */
VISIT(unnamed_t, unnamed_t, it->first + it->last)

/* OLD derived */
struct derived {
	struct header base;
	long first;
	char text[NAME_SIZE];
	int last;
};
/* END */
VISIT(derived, struct derived, it->first + it->last)

/* OLD inner_types */
struct inner_types {
	long first;
	struct point { int x, y; } cold;
	enum state { IDLE, BUSY } old_state;
	char text[NAME_SIZE];
	struct point place;
	enum state last;
};
/* END */
VISIT(inner_types, struct inner_types, it->first + it->place.x + it->last + BUSY)

/* OLD commented SOURCE */
typedef struct commented { /* A comment with } and ; in it. */
	long first; /* Stays with first,
	             * over two lines. */
#define TEXT_SIZE (NAME_SIZE + 4)
	char text[TEXT_SIZE];

	/* Stays with flags. */
	unsigned flags;
#define FLAG_OPEN 1
#ifdef NEVER
	int disabled;
#endif
	BITMAP(map, 256);
	LINK(commented) link;
#if !WITH_LIMIT
	short limit;
#else
	long limit;
#endif
	int last; // Stays with last.
} commented_t, *commented_pointer;
/* END */
VISIT(commented, commented_t, it->first + (it->flags & FLAG_OPEN) + it->limit + it->last + sizeof(commented_pointer))

/* OLD with_macro SOURCE */
static struct with_macro {
	COMMON_HEAD;
	char text[NAME_SIZE];
	int last;
} the_only_one;
/* END */
VISIT(with_macro, struct with_macro, (long)it->owner + it->last + (it == &the_only_one))

int main(void)
{
	return 0;
}
