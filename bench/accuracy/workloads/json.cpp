// Debian's nlohmann/json and sparsehash: looks records up, sums them by key, compares them and writes them out.
#include "trace.h"

#include <memory>
#include <string>

#include <nlohmann/json.hpp>
#include <sparsehash/dense_hash_map>

struct Stock {
	long sold = 0;
	double revenue = 0;
};

using Json = nlohmann::json;
using JsonArray = Json::array_t;
using JsonObject = Json::object_t;
using JsonString = Json::string_t;
using JsonMember = std::_Rb_tree_node<JsonObject::value_type>;
using StockEntry = std::pair<const int, Stock>;

struct Shop {
	Json orders;
	google::dense_hash_map<int, Stock> stock;
	std::string receipt;
};

static void track_text(const std::string &text)
{
	if (text.capacity() > std::string().capacity())
		TRACK_DATA(text.data(), text.capacity() + 1, "Shop.orders");
}

static void track_children(const Json &value)
{
	if (const auto *array = value.get_ptr<const JsonArray *>()) {
		TRACK_OWNED(JsonArray, array, 1, "Shop.orders");
		TRACK_OWNED(Json, array->data(), array->size(), "Shop.orders");
		for (const Json &item : *array)
			track_children(item);
	} else if (const auto *object = value.get_ptr<const JsonObject *>()) {
		TRACK_OWNED(JsonObject, object, 1, "Shop.orders");
		for (auto member = object->begin(); member != object->end(); ++member) {
			TRACK_OWNED(JsonMember, member._M_node, 1, "Shop.orders");
			track_text(member->first);
			track_children(member->second);
		}
	} else if (const auto *text = value.get_ptr<const JsonString *>()) {
		TRACK_OWNED(JsonString, text, 1, "Shop.orders");
		track_text(*text);
	}
}

static long add_up(Shop &shop)
{
	long repeats = 0;
	for (Json &order : shop.orders) {
		for (const Json &item : order["items"]) {
			Stock &stock = shop.stock[item["product"].get<int>()];
			stock.sold++;
			stock.revenue += item.at("price_before_any_discount").get<double>();
		}
		order["seen"] = order["seen"].get<int>() + 1;
		repeats += order["customer"] == shop.orders.front()["customer"];
	}
	for (StockEntry &entry : shop.stock)
		entry.second.revenue *= 0.5;
	return repeats;
}

int main() // NOLINT(bugprone-exception-escape)
{
	auto shop = std::make_unique<Shop>();
	shop->stock.set_empty_key(-1);
	for (int order = 0; order < 8; order++) {
		Json items;
		for (int item = 0; item < 3; item++)
			items.push_back({{"price_before_any_discount", 2.5}, {"product", order * 16 + item * 5}});
		shop->orders.push_back({{"customer", "a customer with the number " + std::to_string(order % 3)},
		                        {"seen", 0},
		                        {"paid", true},
		                        {"items", items}});
	}
	long repeats = add_up(*shop);
	TRACK(Shop, shop.get(), 1);
	track_children(shop->orders);
	// An iterator's end is that of the table.
	size_t slots = shop->stock.bucket_count();
	TRACK_OWNED(StockEntry, shop->stock.begin().end - slots, slots, "Shop.stock");
	for (size_t round = 0; trace_round(); round++) {
		repeats += add_up(*shop);
		shop->receipt = shop->orders[round % shop->orders.size()].dump();
	}
	return repeats == 0;
}
