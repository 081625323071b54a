/* A bytecode interpreter: computed goto, a stack of tagged values, objects that start with a common header, hash
 * tables, call frames and a mark-and-sweep collector. */
#include "trace.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum object_kind { OBJECT_STRING, OBJECT_TABLE, OBJECT_PAIR, OBJECT_FUNCTION };

struct object {
	struct object *next;
	uint8_t kind;
	bool is_marked;
};

struct value {
	enum { VALUE_NIL, VALUE_INTEGER, VALUE_REAL, VALUE_OBJECT } tag;
	union {
		long integer;
		double real;
		struct object *object;
	} as;
};

struct string {
	struct object header;
	uint32_t hash, length;
	char text[];
};

struct slot {
	struct string *key;
	struct value value;
};

struct table {
	struct object header;
	uint32_t mask, count;
	struct slot *slots;
};

struct pair {
	struct object header;
	struct value first, rest;
};

enum opcode { CONSTANT, LOAD, STORE, GET, SET, ADD, LESS, JUMP, UNLESS, CONS, FIRST, REST, CALL, RETURN };

struct instruction {
	uint8_t opcode;
	int16_t operand;
};

struct function {
	struct object header;
	const struct instruction *code;
	struct value *constants;
	unsigned parameter_count, local_count, calls;
};

struct frame {
	struct function *function;
	const struct instruction *resume;
	struct value *locals;
};

enum { STACK_SIZE = 256, FRAME_LIMIT = 32, TABLE_SIZE = 8, CONSTANT_COUNT = 9 };

struct machine {
	struct value *stack, *top;
	struct frame frames[FRAME_LIMIT];
	unsigned depth;
	struct table *globals;
	struct object *objects;
	size_t allocated;
};

static void *allocate(struct machine *machine, enum object_kind kind, size_t size)
{
	struct object *object = calloc(1, size);
	static const char *const types[] = {"struct string", "struct table", "struct pair", "struct function"};
	trace_track(types[kind], object, size, 1);
	object->kind = kind;
	object->next = machine->objects;
	machine->objects = object;
	machine->allocated += size;
	return object;
}

static struct value integer_value(long integer)
{
	return (struct value){VALUE_INTEGER, {.integer = integer}};
}

static struct value object_value(void *object)
{
	return (struct value){VALUE_OBJECT, {.object = object}};
}

static struct slot *table_slot(struct table *table, const struct string *key)
{
	for (uint32_t i = key->hash;; i++) {
		struct slot *slot = &table->slots[i & table->mask];
		if (!slot->key || slot->key == key ||
		    (slot->key->length == key->length && slot->key->text[0] == key->text[0] &&
		     !strcmp(slot->key->text, key->text)))
			return slot;
	}
}

static void table_set(struct table *table, struct string *key, const struct value *value)
{
	struct slot *slot = table_slot(table, key);
	table->count += !slot->key;
	slot->key = key;
	slot->value = *value;
}

static double real_of(const struct value *value)
{
	return value->tag == VALUE_REAL ? value->as.real : (double)value->as.integer;
}

static void add(struct value *left, const struct value *right)
{
	if (left->tag == VALUE_INTEGER && right->tag == VALUE_INTEGER)
		left->as.integer += right->as.integer;
	else
		*left = (struct value){VALUE_REAL, {.real = real_of(left) + real_of(right)}};
}

static void mark(struct object *object);

static void mark_value(const struct value *value)
{
	if (value->tag == VALUE_OBJECT)
		mark(value->as.object);
}

static void mark(struct object *object)
{
	if (!object || object->is_marked)
		return;
	object->is_marked = true;
	if (object->kind == OBJECT_PAIR) {
		mark_value(&((struct pair *)object)->first);
		mark_value(&((struct pair *)object)->rest);
	} else if (object->kind == OBJECT_TABLE) {
		struct table *table = (struct table *)object;
		for (uint32_t i = 0; i <= table->mask; i++) {
			mark((struct object *)table->slots[i].key);
			mark_value(&table->slots[i].value);
		}
	} else if (object->kind == OBJECT_FUNCTION) {
		for (int i = 0; i < CONSTANT_COUNT; i++)
			mark_value(&((struct function *)object)->constants[i]);
	}
}

static void collect(struct machine *machine)
{
	mark(&machine->globals->header);
	for (struct object **link = &machine->objects, *object; (object = *link);) {
		if (object->is_marked) {
			object->is_marked = false;
			link = &object->next;
		} else {
			*link = object->next;
			free(object);
		}
	}
}

static struct frame *enter(struct machine *machine, struct function *function, struct value *top)
{
	struct frame *frame = &machine->frames[machine->depth++];
	function->calls++;
	*frame = (struct frame){function, function->code, top - function->parameter_count};
	for (machine->top = top; machine->top < frame->locals + function->local_count; machine->top++)
		machine->top->tag = VALUE_NIL;
	return frame;
}

#define NEXT() goto *handlers[(operand = next->operand, next++->opcode)] // NOLINT(bugprone-macro-parentheses)

static struct value run(struct machine *machine, struct function *function)
{
	static const void *const handlers[] = {&&constant, &&load,   &&store, &&get,   &&set,  &&add,  &&less,
	                                       &&jump,     &&unless, &&cons,  &&first, &&rest, &&call, &&leave};
	struct frame *frame = enter(machine, function, machine->stack);
	const struct instruction *next = frame->resume;
	struct value *top = machine->top;
	struct pair *pair;
	int operand;
	NEXT();
constant:
	*top++ = frame->function->constants[operand];
	NEXT();
load:
	*top++ = frame->locals[operand];
	NEXT();
store:
	frame->locals[operand] = *--top;
	NEXT();
get:
	*top++ = table_slot(machine->globals, (struct string *)frame->function->constants[operand].as.object)->value;
	NEXT();
set:
	table_set(machine->globals, (struct string *)frame->function->constants[operand].as.object, --top);
	NEXT();
add:
	top--;
	add(top - 1, top);
	NEXT();
less:
	top--;
	top[-1] = integer_value(real_of(top - 1) < real_of(top));
	NEXT();
jump:
	next = frame->function->code + operand;
	NEXT();
unless:
	top--;
	if (top->tag == VALUE_NIL || (top->tag == VALUE_INTEGER && !top->as.integer))
		next = frame->function->code + operand;
	NEXT();
cons:
	pair = allocate(machine, OBJECT_PAIR, sizeof(*pair));
	pair->rest = *--top;
	pair->first = top[-1];
	top[-1] = object_value(pair);
	NEXT();
first:
	top[-1] = ((struct pair *)top[-1].as.object)->first;
	NEXT();
rest:
	top[-1] = ((struct pair *)top[-1].as.object)->rest;
	NEXT();
call:
	frame->resume = next;
	top--;
	frame = enter(machine, (struct function *)top->as.object, top);
	next = frame->resume;
	top = machine->top;
	NEXT();
leave:
	*frame->locals = top[-1];
	top = frame->locals + 1;
	if (--machine->depth == 0)
		return top[-1];
	next = (--frame)->resume;
	NEXT();
}

enum { ZERO, ONE, LENGTH, HALF, NAME_SUM, NAME_TOTAL, NAME_LIST, NAME_MAIN, NAME_STEP };

/* sum(list) = list ? first(list) + sum(rest(list)) : 0 */
static const struct instruction sum_code[] = {{LOAD, 0}, {UNLESS, 10}, {LOAD, 0},        {FIRST},
                                              {LOAD, 0}, {REST},       {GET, NAME_SUM},  {CALL},
                                              {ADD},     {RETURN},     {CONSTANT, ZERO}, {RETURN}};

/* for (i = 0; i < LENGTH; i++) items = cons(i + step, items); list = items; total += sum(items) */
static const struct instruction main_code[] = {
	{CONSTANT, ZERO},  {STORE, 0},        {LOAD, 0}, {CONSTANT, LENGTH}, {LESS},    {UNLESS, 17},
	{LOAD, 0},         {GET, NAME_STEP},  {ADD},     {LOAD, 1},          {CONS},    {STORE, 1},
	{LOAD, 0},         {CONSTANT, ONE},   {ADD},     {STORE, 0},         {JUMP, 2}, {LOAD, 1},
	{SET, NAME_LIST},  {GET, NAME_TOTAL}, {LOAD, 1}, {GET, NAME_SUM},    {CALL},    {ADD},
	{SET, NAME_TOTAL}, {CONSTANT, ZERO},  {RETURN}};

static struct value new_string(struct machine *machine, const char *text)
{
	struct string *string = allocate(machine, OBJECT_STRING, sizeof(*string) + strlen(text) + 1);
	for (; *text; text++) {
		string->text[string->length++] = *text;
		string->hash = string->hash * 33 + (uint8_t)*text;
	}
	return object_value(string);
}

static void define(struct machine *machine, struct value name, struct value value)
{
	table_set(machine->globals, (struct string *)name.as.object, &value);
}

static struct function *new_function(struct machine *machine, struct function model)
{
	struct function *function = allocate(machine, OBJECT_FUNCTION, sizeof(*function));
	model.header = function->header;
	*function = model;
	return function;
}

int main(void)
{
	static struct machine *volatile running;
	static struct value constants[CONSTANT_COUNT];
	struct machine *machine = running = calloc(1, sizeof(*machine));
	machine->stack = calloc(STACK_SIZE, sizeof(struct value));
	machine->globals = allocate(machine, OBJECT_TABLE, sizeof(struct table));
	machine->globals->mask = TABLE_SIZE - 1;
	machine->globals->slots = calloc(TABLE_SIZE, sizeof(struct slot));
	constants[ZERO] = integer_value(0);
	constants[ONE] = integer_value(1);
	constants[LENGTH] = integer_value(20);
	constants[HALF] = (struct value){VALUE_REAL, {.real = 0.5}};
	static const char *const names[] = {"sum", "total", "list", "main", "step"};
	for (int i = NAME_SUM; i < CONSTANT_COUNT; i++)
		constants[i] = new_string(machine, names[i - NAME_SUM]);
	struct function *start = new_function(machine, (struct function){.code = main_code, constants, 0, 2});
	define(machine, constants[NAME_MAIN], object_value(start));
	define(machine, constants[NAME_SUM],
	       object_value(new_function(machine, (struct function){.code = sum_code, constants, 1, 1})));
	define(machine, constants[NAME_TOTAL], constants[ZERO]);
	TRACK(struct machine, machine, 1);
	TRACK_OWNED(struct value, machine->stack, STACK_SIZE, "machine.stack machine.top frame.locals machine.frames");
	TRACK(struct value, constants, CONSTANT_COUNT);
	TRACK_OWNED(struct slot, machine->globals->slots, TABLE_SIZE, "table.slots in machine.globals");
	TRACK(struct instruction, sum_code, sizeof(sum_code) / sizeof(*sum_code));
	TRACK(struct instruction, main_code, sizeof(main_code) / sizeof(*main_code));
	for (int round = 0; trace_round(); round++) {
		define(running, constants[NAME_STEP], constants[round % 2 ? HALF : ONE]);
		run(running, start);
		collect(running);
	}
	return 0;
}
