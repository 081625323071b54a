#include "base/hash.h"
#include "record/heap/objects.h"
#include "unit.h"

#include <malloc.h>

enum { PLACE_COUNT = 3000 };

/* Places of every size class, side by side, each of which holds an object or none. */
struct model {
	uint64_t starts[PLACE_COUNT + 1];
	struct live_object objects[PLACE_COUNT];
};

static void lay_out(struct model *model)
{
	model->starts[0] = 0x7f0000001ff8;
	for (uint64_t place = 0; place < PLACE_COUNT; place++) {
		uint64_t random = hash_mix(1, place);
		model->starts[place + 1] =
			model->starts[place] + (UINT64_C(8) << (random % 8 ? random / 8 % 8 : random / 8 % 22));
	}
}

static void change_at_random(struct objects *objects, struct model *model, uint64_t seed)
{
	for (uint64_t step = 0; step < 20000; step++) {
		uint64_t random = hash_mix(seed, step), place = random % PLACE_COUNT;
		struct live_object *object = &model->objects[place], taken;
		assert_int_equal(objects_remove(objects, model->starts[place], &taken), object->size != 0);
		if (object->size) {
			assert_int_equal(taken.stack, object->stack);
			assert_int_equal(taken.is_inherited, object->is_inherited);
			object->size = 0;
			continue;
		}
		uint64_t room = model->starts[place + 1] - model->starts[place];
		*object =
			(struct live_object){model->starts[place], 1 + (random >> 20) % room, .stack = (uint32_t)step};
		assert_false(objects_add(objects, object, &taken));
	}
}

static void check_every_place(const struct objects *objects, const struct model *model)
{
	for (size_t place = 0; place < PLACE_COUNT; place++) {
		const struct live_object *object = &model->objects[place];
		struct live_object found;
		if (model->starts[place] + object->size < model->starts[place + 1])
			assert_false(objects_find(objects, model->starts[place] + object->size, &found));
		if (!object->size)
			continue;
		assert_true(objects_find(objects, object->start + object->size - 1, &found));
		assert_int_equal(found.start, object->start);
		assert_int_equal(found.size, object->size);
		assert_int_equal(found.stack, object->stack);
	}
}

static void a_parent_and_its_child_each_find_their_own_objects(void **state)
{
	static struct model parent_model, child_model;
	struct objects parent, child;
	(void)state;
	lay_out(&parent_model);
	objects_init(&parent, 1);
	objects_init(&child, 2);
	change_at_random(&parent, &parent_model, 1);
	objects_inherit(&child, &parent);
	child_model = parent_model;
	for (size_t place = 0; place < PLACE_COUNT; place++)
		child_model.objects[place].is_inherited = true;
	change_at_random(&parent, &parent_model, 2);
	check_every_place(&child, &child_model);
	change_at_random(&child, &child_model, 3);
	check_every_place(&parent, &parent_model);
	objects_clear(&parent, NULL, NULL);
	check_every_place(&child, &child_model);
	objects_clear(&child, NULL, NULL);
}

static size_t bytes_in_use(void)
{
	struct mallinfo2 usage = mallinfo2();
	return usage.uordblks + usage.hblkhd;
}

static void an_object_takes_at_most_32_bytes(void **state)
{
	static const uint64_t sizes[] = {8, 24, 200, 1000, 1024, 5000, 60000, 70000};
	enum { COUNT = 50000 };
	(void)state;
	for (size_t kind = 0; kind < COUNT_OF(sizes); kind++) {
		struct objects objects;
		struct live_object stale;
		size_t before = bytes_in_use();
		objects_init(&objects, 1);
		for (uint64_t index = 0; index < COUNT; index++)
			objects_add(&objects, &(struct live_object){(1 << 20) + index * (sizes[kind] + 8), sizes[kind]},
			            &stale);
		size_t used = bytes_in_use() - before;
		objects_clear(&objects, NULL, NULL);
		/* A sanitizer's allocator keeps no such figures. */
		if (!used)
			skip();
		assert_in_range(used / COUNT, 16, 32);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_parent_and_its_child_each_find_their_own_objects),
		cmocka_unit_test(an_object_takes_at_most_32_bytes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
