// A matching engine on the standard containers, with virtual functions, multiple inheritance and smart pointers.
#include "trace.h"

#include <algorithm>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <queue>
#include <string>
#include <unordered_map>
#include <vector>

namespace market
{

struct Account {
	std::string name;
	long cash = 0, position = 0;
	unsigned fills = 0;
};

struct Order {
	long id;
	int price, quantity;
	std::shared_ptr<Account> owner;
};

struct Level {
	long quantity = 0;
	std::list<Order> orders;
};

struct Trade {
	long time;
	int price, quantity;
};

struct Expiry {
	long time, order;
	bool operator<(const Expiry &other) const
	{
		return time > other.time;
	}
};

struct Place {
	int price;
	std::list<Order>::iterator order;
};

class Listener
{
      public:
	virtual ~Listener() = default;
	virtual void traded(const Trade &trade) = 0;
	bool enabled = true;
};

class Named
{
      public:
	virtual ~Named() = default;
	virtual size_t cost() const
	{
		return label.size() + uses;
	}
	std::string label = "indicator";
	unsigned uses = 0;
};

class Average : public Listener
{
      public:
	void traded(const Trade &trade) override
	{
		value += weight * (trade.price - value);
	}

      private:
	double value = 0, weight = 0.1;
};

template <typename Number> class Range : public Named, public Listener
{
      public:
	void traded(const Trade &trade) override
	{
		uses++;
		low = std::min<Number>(low, trade.price);
		high = std::max<Number>(high, trade.price);
		volumes[trade.price % 8] += trade.quantity;
	}

      private:
	Number low = 1000, high = 0, volumes[8] = {};
};

using LevelNode = std::_Rb_tree_node<std::pair<const int, Level>>;
using OrderNode = std::_List_node<Order>;
using PlaceNode = std::__detail::_Hash_node<std::pair<const long, Place>, false>;
using AccountBlock = std::_Sp_counted_ptr_inplace<Account, std::allocator<void>, __gnu_cxx::_S_atomic>;
using AccountPointer = std::shared_ptr<Account>;
using ListenerPointer = std::unique_ptr<Listener>;
using PriceRange = Range<long>;

class Book
{
      public:
	Book();
	void offer(const AccountPointer &owner, int price, int quantity);
	void buy(Account &buyer, int quantity);
	void expire();
	long depth(int limit) const;
	int median_price();

      private:
	void cancel(long id);
	void publish(const Trade &trade);

	long now = 0, next_id = 0;
	std::map<int, Level> levels;
	std::unordered_map<long, Place> places;
	std::vector<Expiry> expiries;
	std::deque<Trade> recent;
	std::vector<Trade> sorted;
	std::vector<ListenerPointer> listeners;
};

Book::Book()
{
	auto average = std::make_unique<Average>();
	auto range = std::make_unique<PriceRange>();
	TRACK_OWNED(Average, average.get(), 1, "Book.listeners");
	TRACK_OWNED(PriceRange, range.get(), 1, "Book.listeners");
	listeners.push_back(std::move(average));
	listeners.push_back(std::move(range));
	expiries.reserve(1024);
	sorted.reserve(32);
	TRACK_OWNED(ListenerPointer, listeners.data(), listeners.size(), "Book.listeners");
	TRACK_OWNED(Expiry, expiries.data(), expiries.capacity(), "Book.expiries");
	TRACK_OWNED(Trade, sorted.data(), sorted.capacity(), "Book.sorted");
}

void Book::offer(const AccountPointer &owner, int price, int quantity)
{
	auto level = levels.try_emplace(price).first;
	TRACK_OWNED(LevelNode, level._M_node, 1, "Book.levels");
	level->second.quantity += quantity;
	auto order = level->second.orders.insert(level->second.orders.end(), Order{next_id++, price, quantity, owner});
	TRACK_OWNED(OrderNode, order._M_node, 1, "Level.orders Place.order in Book.levels Book.places");
	TRACK_OWNED(PlaceNode, places.emplace(order->id, Place{price, order}).first._M_cur, 1, "Book.places");
	expiries.push_back({now + 3 + quantity, order->id});
	std::push_heap(expiries.begin(), expiries.end());
}

void Book::cancel(long id)
{
	auto place = places.find(id);
	if (place == places.end())
		return;
	auto level = levels.find(place->second.price);
	level->second.quantity -= place->second.order->quantity;
	level->second.orders.erase(place->second.order);
	if (level->second.orders.empty())
		levels.erase(level);
	places.erase(place);
}

void Book::publish(const Trade &trade)
{
	recent.push_back(trade);
	TRACK_OWNED(Trade, &recent.back(), 1, "Book.recent");
	if (recent.size() > 20)
		recent.pop_front();
	for (const auto &listener : listeners)
		if (listener->enabled)
			listener->traded(recent.back());
}

void Book::buy(Account &buyer, int quantity)
{
	while (quantity && !levels.empty()) {
		Level &best = levels.begin()->second;
		Order &order = best.orders.front();
		int taken = std::min(quantity, order.quantity);
		quantity -= taken;
		order.quantity -= taken;
		best.quantity -= taken;
		buyer.position += taken;
		order.owner->cash += long{taken} * order.price;
		order.owner->fills++;
		publish({now, order.price, taken});
		if (!order.quantity)
			cancel(order.id);
	}
}

void Book::expire()
{
	for (now++; !expiries.empty() && expiries.front().time <= now; expiries.pop_back()) {
		cancel(expiries.front().order);
		std::pop_heap(expiries.begin(), expiries.end());
	}
}

long Book::depth(int limit) const
{
	long total = 0;
	for (auto level = levels.begin(), end = levels.upper_bound(limit); level != end; ++level)
		for (const Order &order : level->second.orders)
			total += order.owner->name.empty() ? 0 : order.quantity;
	for (const auto &[id, place] : places)
		total += place.price > limit && id % 2;
	return total;
}

int Book::median_price()
{
	sorted.assign(recent.begin(), recent.end());
	std::sort(sorted.begin(), sorted.end(), [](const Trade &a, const Trade &b) { return a.price < b.price; });
	return sorted.empty() ? 0 : sorted[sorted.size() / 2].price;
}

} // namespace market

using namespace market;

static unsigned random_below(unsigned limit)
{
	static unsigned seed = 1;
	seed = seed * 1664525 + 1013904223;
	return (seed >> 8) % limit;
}

static long trade(Book &book, std::vector<AccountPointer> &accounts)
{
	for (int i = 0; i < 6; i++)
		book.offer(accounts[random_below(accounts.size())], 100 + random_below(24), 1 + random_below(9));
	book.buy(*accounts[random_below(accounts.size())], 12);
	book.expire();
	return book.depth(116) + book.median_price();
}

int main()
{
	auto book = std::make_unique<Book>();
	TRACK(Book, book.get(), 1);
	std::vector<AccountPointer> accounts;
	for (int i = 0; i < 8; i++) {
		accounts.push_back(std::make_shared<Account>(Account{"account " + std::to_string(i)}));
		// make_shared puts the object at the end of its control block.
		TRACK_OWNED(AccountBlock, reinterpret_cast<char *>(accounts.back().get() + 1) - sizeof(AccountBlock), 1,
		            "accounts Order.owner in Level.orders Book.levels");
	}
	TRACK_OWNED(AccountPointer, accounts.data(), accounts.size(), "accounts");
	long total = 0;
	for (int round = 0; round < 20 || trace_round(); round++)
		total += trade(*book, accounts);
	return total == 0;
}
