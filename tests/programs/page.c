/* Types that are hard to show. As in views.c, each function's first instruction is one known access. */
#define KEEP __attribute__((noipa))

#define TEN(p) long p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7, p##8, p##9;
#define FIFTY(p) TEN(p##0) TEN(p##1) TEN(p##2) TEN(p##3) TEN(p##4)
#define HUNDRED(p) FIFTY(p##a) FIFTY(p##b)

typedef struct state {
	HUNDRED(a) HUNDRED(b) HUNDRED(c) HUNDRED(d) HUNDRED(e) long needle;
} Interpreter;

/* It has a hole of 7 bytes, and struct order has one of 3 beside that. */
struct pair {
	char kind;
	long value;
};

struct order {
	long id;
	char is_cancelled;
	int quantity;
	struct pair pair;
	long count;
};

struct {
	long hits;
} reader_totals;

struct {
	long errors, bytes;
} writer_totals;

KEEP long read_needle(Interpreter *interpreter)
{
	return interpreter->needle;
}

KEEP char read_cancelled(struct order *order)
{
	return order->is_cancelled;
}

KEEP int read_quantity(struct order *order)
{
	return order->quantity;
}

KEEP long read_count(struct order *order)
{
	return order->count;
}

KEEP void write_count(struct order *order)
{
	order->count = 1;
}

KEEP void add_to_count(struct order *order)
{
	order->count++;
}

KEEP long read_inner_value(struct order *order)
{
	return order->pair.value;
}

KEEP long read_value(struct pair *pair)
{
	return pair->value;
}

KEEP long read_hits(void)
{
	return reader_totals.hits;
}

KEEP long read_errors(void)
{
	return writer_totals.errors;
}

int main(void)
{
	return 0;
}
