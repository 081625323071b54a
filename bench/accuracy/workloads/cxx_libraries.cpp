// Debian's RapidJSON and robin-map: parses records, sums them by key and writes them out again.
#include "trace.h"

#include <memory>
#include <string>

#include <rapidjson/document.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>
#include <tsl/robin_map.h>

struct Totals {
	long count = 0;
	double amount = 0;
};

using JsonValue = rapidjson::Value;
using JsonMember = rapidjson::Value::Member;
using TotalsBucket = tsl::detail_robin_hash::bucket_entry<std::pair<int, Totals>, false>;

struct Pipeline {
	rapidjson::Document document;
	rapidjson::Reader reader;
	rapidjson::StringBuffer output;
	rapidjson::Writer<rapidjson::StringBuffer> writer{output};
	tsl::robin_map<int, Totals> totals;
};

static void track_children(const JsonValue &value)
{
	if (value.IsArray()) {
		TRACK_OWNED(JsonValue, value.Begin(), value.Size(), "Pipeline.document");
		for (const JsonValue &item : value.GetArray())
			track_children(item);
	} else if (value.IsObject()) {
		TRACK_OWNED(JsonMember, &*value.MemberBegin(), value.MemberCount(), "Pipeline.document");
		for (const JsonMember &member : value.GetObject())
			track_children(member.value);
	}
}

static void add_up(Pipeline &pipeline)
{
	for (JsonValue &order : pipeline.document.GetArray()) {
		for (const JsonValue &item : order["items"].GetArray()) {
			Totals &totals = pipeline.totals[item["product"].GetInt()];
			totals.count++;
			totals.amount += item["price"].GetDouble();
		}
		order["seen"].SetInt(order["seen"].GetInt() + 1);
	}
	for (auto entry = pipeline.totals.begin(); entry != pipeline.totals.end(); ++entry)
		entry.value().amount *= 0.5;
}

static void copy_through_text(Pipeline &pipeline, unsigned index)
{
	pipeline.output.Clear();
	pipeline.writer.Reset(pipeline.output);
	pipeline.document[index % pipeline.document.Size()].Accept(pipeline.writer);
	std::string text = pipeline.output.GetString();
	rapidjson::StringStream input(text.c_str());
	pipeline.output.Clear();
	pipeline.writer.Reset(pipeline.output);
	pipeline.reader.Parse(input, pipeline.writer);
}

static std::string orders_text()
{
	std::string text;
	for (int order = 0; order < 6; order++) {
		text += order ? "," : "[";
		text += R"({"customer":"a name too long to lie inside its value","seen":0,"paid":true,"items":[)";
		for (int item = 0; item < 3; item++)
			text += R"({"price":2.5,"product":)" + std::to_string(order * 16 + item * 5) +
			        (item < 2 ? "}," : "}]}");
	}
	return text + "]";
}

int main()
{
	auto pipeline = std::make_unique<Pipeline>();
	pipeline->document.Parse(orders_text().c_str());
	add_up(*pipeline);
	TRACK(Pipeline, pipeline.get(), 1);
	track_children(pipeline->document);
	// A bucket ends with its value.
	for (const auto &entry : pipeline->totals)
		TRACK_OWNED(TotalsBucket, reinterpret_cast<const char *>(&entry + 1) - sizeof(TotalsBucket), 1,
		            "Pipeline.totals");
	for (unsigned round = 0; trace_round(); round++) {
		add_up(*pipeline);
		copy_through_text(*pipeline, round);
	}
	return 0;
}
