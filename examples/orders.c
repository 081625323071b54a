/* An order book with a layout problem. Matching reads four small fields of each order, and they lie in three cache
 * lines among text that it never needs.
 *
 *   cc -O2 -g orders.c -o orders && hotfield run -- ./orders */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ORDER_COUNT = 1 << 18, MARKET_COUNT = 64, QUOTE_COUNT = 1500 };

struct order {
	struct order *next;
	char customer[56];
	uint64_t placed_at;
	int64_t price;
	char note[96];
	bool is_cancelled;
	uint64_t id;
	int32_t quantity;
};

struct market {
	struct order *orders;
	int64_t matched;
};

static struct market markets[MARKET_COUNT];

static uint32_t next_random(void)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(state >> 33);
}

static void place(struct order *order, uint64_t id)
{
	struct market *market = &markets[next_random() % MARKET_COUNT];
	*order = (struct order){.next = market->orders, .id = id, .placed_at = id};
	order->price = next_random() % 1000;
	order->quantity = (int32_t)(next_random() % 100);
	order->is_cancelled = next_random() % 16 == 0;
	market->orders = order;
}

static __attribute__((noinline)) void match(struct market *market, int64_t quote)
{
	for (const struct order *order = market->orders; order; order = order->next) {
		if (!order->is_cancelled && order->price >= quote)
			market->matched += order->quantity;
	}
}

int main(void)
{
	struct order *orders = malloc(ORDER_COUNT * sizeof(*orders));
	if (!orders)
		return EXIT_FAILURE;
	for (uint64_t id = 0; id < ORDER_COUNT; id++)
		place(&orders[id], id);
	for (int quote = 0; quote < QUOTE_COUNT; quote++)
		match(&markets[quote % MARKET_COUNT], next_random() % 200);
	int64_t matched = 0;
	for (int market = 0; market < MARKET_COUNT; market++)
		matched += markets[market].matched;
	printf("%lld shares matched\n", (long long)matched);
	free(orders);
	return EXIT_SUCCESS;
}
