/* Each function's first instruction is one known access, so that a test can place samples on it.
 * The names that start with HOSTILE are overwritten in the built file. */
struct link {
	struct link *next, *previous;
};

struct slot {
	int hits;
	int misses;
};

struct item {
	char tag;
	long key;
	struct link lru;
	unsigned dirty : 1, level : 3;
	union {
		double weight;
		unsigned char kind;
	};
	char name[40];
	struct slot slots[4];
	short tail;
};

struct HOSTILE_type_name_with_room_for_anything_ {
	long HOSTILE_field_name_with_room_for_anything;
};

#define KEEP __attribute__((noipa))

KEEP long read_key(struct item *item)
{
	return item->key;
}

KEEP void write_key(struct item *item, long key)
{
	item->key = key;
}

KEEP struct link *read_previous(struct item *item)
{
	return item->lru.previous;
}

KEEP void set_dirty(struct item *item)
{
	item->dirty = 1;
}

KEEP double read_weight(struct item *item)
{
	return item->weight;
}

KEEP int read_misses(struct item *item, long index)
{
	return item->slots[index].misses;
}

KEEP struct link *read_next(struct link *link)
{
	return link->next;
}

KEEP long read_anything(void *anything)
{
	return *(long *)anything;
}

KEEP long compute(long a, long b)
{
	return a * b;
}

KEEP long HOSTILE_function_name_with_room_for_all__(struct HOSTILE_type_name_with_room_for_anything_ *hostile)
{
	return hostile->HOSTILE_field_name_with_room_for_anything;
}

/* Two builds have two different types of this name. */
struct twin {
	long first, value;
#ifdef LONGER_TWIN
	long last;
#endif
};

KEEP long read_twin(struct twin *twin)
{
	return twin->value;
}

int main(void)
{
	return 0;
}
