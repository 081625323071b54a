// C++ ways to reach a field that no variable's type describes. The comments are as in pointers.c.
#include <cstddef>
#include <map>
#include <new>
#include <type_traits>
#include <vector>

#define CASE extern "C" __attribute__((noinline))

struct Counted {
	long references = 0, owner = 0;
};
struct Job : virtual Counted {
	Job *next = this;
	virtual struct Order *order() const;
};
struct Order {
	long id, quantity;
	double price;
};
Order *Job::order() const
{
	return nullptr;
}

template <class Value> struct Small {
	std::size_t size;
	alignas(Value) unsigned char bytes[4 * sizeof(Value)];
	Value *data()
	{
		return reinterpret_cast<Value *>(bytes);
	}
	Value &operator[](std::size_t index)
	{
		return data()[index];
	}
};

template <class Value> struct Maybe {
	bool is_set;
	typename std::aligned_storage<sizeof(Value), alignof(Value)>::type storage;
	Value *operator->()
	{
		return reinterpret_cast<Value *>(&storage);
	}
};

struct Erased {
	void *begin;
	unsigned size;
};
template <class Value> struct Typed : Erased {
	Value &at(unsigned index)
	{
		return static_cast<Value *>(begin)[index];
	}
};

/* expect: Counted.owner
 * allow: Job._vptr... */
CASE long virtual_base(const Job *job)
{
	return job->owner;
}

/* expect: Order.price
 * allow: Job._vptr... */
CASE double returned_by_a_virtual_call(const Job *job)
{
	return job->order()->price;
}

/* expect: ...quantity
 * allow: Small<Order>.size */
CASE long in_raw_bytes(Small<Order> &orders, std::size_t index)
{
	return orders[index].quantity;
}

/* expect: ...price
 * allow: Maybe<Order>.is_set */
CASE double in_aligned_storage(Maybe<Order> &order)
{
	return order.is_set ? order->price : 0;
}

/* expect: Order.quantity
 * allow: ...begin */
CASE long behind_an_erased_pointer(Typed<Order> &orders, unsigned index)
{
	return orders.at(index).quantity;
}

/* expect: Order.id */
CASE long static_cast_in_place(void *any)
{
	return static_cast<Order *>(any)->id;
}

CASE void fill(std::map<long, Order> &orders)
{
	for (long id = 0; id < 9; id++)
		orders[id * 7 % 9].id = id;
}

/* expect: ...quantity
 * allow: std::... */
CASE long map_on_the_stack(long id)
{
	long before[8] = {};
	std::map<long, Order> orders;
	long after[8] = {};
	asm volatile("" : : "r"(before), "r"(after) : "memory");
	fill(orders);
	long sum = 0;
	for (const auto &order : orders)
		sum += order.second.quantity;
	return sum + orders.lower_bound(id)->second.quantity;
}

// A temporary has no variable to show that `fill` can change its header.
/* expect: ...quantity
 * allow: std::... */
CASE long map_in_a_temporary()
{
	auto filled = [](std::map<long, Order> &&orders) -> std::map<long, Order> & {
		fill(orders);
		return orders;
	};
	long beside[8] = {};
	asm volatile("" : : "r"(beside) : "memory");
	return filled({}).begin()->second.quantity;
}

struct Variant {
	long kind;
	union {
		std::vector<Order> *orders;
		std::vector<char> *bytes;
	} as;
};
struct Cursor {
	Variant *variant;
	std::vector<Order>::iterator at;
};

// gcc gives the load of the union a line of the vector's iterator.
/* expect: Cursor.variant Variant.as... std::vector<Order..._M_finish
 * allow: Cursor.at... */
CASE bool inlined_after_a_union(const Cursor *cursor)
{
	return cursor->at != cursor->variant->as.orders->end();
}

int main()
{
	return !new Job || !new std::vector<Order> || !new std::vector<char>;
}
