/* An order book with a layout problem. Matching reads four small fields of each order, and they lie on four cache
 * lines, among text that it never needs. docs/guide/tutorial.md finds and fixes it.
 *
 *   cc -O2 -g orders.c -o orders && hotfield run -- ./orders */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MARKET_COUNT = 64, ORDERS_PER_MARKET = 4096, QUOTE_COUNT = 10000 };

struct order {
	uint64_t id;
	bool is_cancelled;
	char customer[63];
	int64_t price; /* In cents. */
	char account[56];
	uint64_t expires_at;
	char note[100];
	int32_t quantity;
};

struct market {
	struct order *orders[ORDERS_PER_MARKET];
	int64_t matched;
};

static struct market markets[MARKET_COUNT];

static uint32_t next_random(void)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(state >> 33);
}

static struct order *new_order(uint64_t id)
{
	struct order *order = calloc(1, sizeof(*order));
	if (!order)
		exit(EXIT_FAILURE);
	order->id = id;
	order->is_cancelled = next_random() % 100 == 0;
	order->price = 1000 + next_random() % 1000;
	order->expires_at = QUOTE_COUNT - next_random() % 100;
	order->quantity = (int32_t)(next_random() % 100);
	return order;
}

static __attribute__((noinline)) void match(struct market *market, int64_t quote, uint64_t now)
{
	for (int i = 0; i < ORDERS_PER_MARKET; i++) {
		const struct order *order = market->orders[i];
		if (order->is_cancelled || order->expires_at <= now)
			continue;
		if (order->price >= quote)
			market->matched += order->quantity;
	}
}

int main(void)
{
	for (uint64_t id = 0; id < MARKET_COUNT * ORDERS_PER_MARKET; id++)
		markets[id % MARKET_COUNT].orders[id / MARKET_COUNT] = new_order(id);
	for (uint64_t now = 0; now < QUOTE_COUNT; now++)
		match(&markets[next_random() % MARKET_COUNT], 900 + next_random() % 120, now);
	int64_t matched = 0;
	for (int market = 0; market < MARKET_COUNT; market++)
		matched += markets[market].matched;
	printf("%lld shares matched\n", (long long)matched);
	return EXIT_SUCCESS;
}
