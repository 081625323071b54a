#include "pages.h"

struct apple {
	long kind, weight;
};

struct order {
	long id, price;
};

APART long weight_of(const struct apple *apple)
{
	return apple->weight;
}

APART long price_of(const struct order *order)
{
	return order->price;
}

APART void weigh(const struct apple *apples)
{
	EACH_PAGE(at)
	KEEP(weight_of(&apples[at / sizeof(*apples)]));
}

APART void price(const struct order *orders)
{
	EACH_PAGE(at)
	KEEP(price_of(&orders[at / sizeof(*orders)]) + 1);
}

int main(void)
{
	weigh(FRESH_PAGES);
	price(FRESH_PAGES);
	price(FRESH_PAGES);
}
