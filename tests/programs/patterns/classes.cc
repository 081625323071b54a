// The ways in which C++ code reaches a field; pointers.c explains the comments. `...` stands for any text.
#include <list>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#define CASE extern "C" __attribute__((noinline, flatten))

namespace shop
{
struct Named {
	long id;
};
struct Priced {
	int price;
	int tax;
};
struct Item : Named, Priced {
	long stock;
};
template <typename T> struct Box {
	int label;
	T content;
};
class Shape
{
      public:
	virtual int area() const;
	int sides;
};
int Shape::area() const
{
	return sides;
}
} // namespace shop

/* expect: shop::Item.id shop::Item.tax shop::Item.stock */
CASE long inherited(const shop::Item &item)
{
	return item.id * item.tax + item.stock;
}

/* expect: shop::Item.stock */
CASE long downcast(const shop::Priced *priced)
{
	return static_cast<const shop::Item *>(priced)->stock;
}

/* expect: shop::Box<double>.content */
CASE double templated(const shop::Box<double> *box)
{
	return box->content;
}

/* expect: shop::Shape._vptr... shop::Shape.sides */
CASE int virtual_call(const shop::Shape &shape)
{
	return shape.area() + shape.sides;
}

/* expect: shop::Item.stock
 * allow: std::... */
CASE long in_vector(const std::vector<shop::Item> &items)
{
	long sum = 0;
	for (const auto &item : items)
		sum += item.stock;
	return sum;
}

/* expect: ...stock
 * allow: std::... */
CASE long in_list(const std::list<shop::Item> &items)
{
	long sum = 0;
	for (auto at = items.begin(); at != items.end(); ++at)
		sum += at->stock;
	return sum;
}

/* expect: ...price
 * allow: std::... */
CASE long in_map(const std::map<int, shop::Item> &items, int key)
{
	return items.find(key)->second.price;
}

/* expect: ...tax
 * allow: std::... */
CASE long in_hash_table(const std::unordered_map<int, shop::Item> &items)
{
	long sum = 0;
	for (const auto &entry : items)
		sum += entry.second.tax;
	return sum;
}

/* expect: shop::Item.stock shop::Item.price
 * allow: std::... */
CASE long smart_pointers(const std::unique_ptr<shop::Item> &owned, const std::shared_ptr<shop::Item> &shared)
{
	return owned->stock + shared->price;
}

int main(int argc, char **)
{
	std::list<shop::Item> list(argc);
	std::map<int, shop::Item> map{{1, {}}};
	std::unordered_map<int, shop::Item> table{{1, {}}};
	return in_list(list) + in_map(map, argc) + in_hash_table(table) + virtual_call(shop::Shape());
}
